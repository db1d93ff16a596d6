use axum::http::StatusCode;
use axum::response::IntoResponse;
use planaria_proto::FaultClass::Setup;
use serde_json::json;

use crate::support::Failed::*;
use crate::support::*;

/// Sends `/old` on to `target`, and answers any other path.
async fn moved(status: u16, target: String) -> Site {
    Site::new(move |seen| {
        let redirect = (StatusCode::from_u16(status).unwrap(), [("location", &target)]);
        if seen.line.contains("/old") { redirect.into_response() } else { "here".into_response() }
    })
    .await
}

async fn call(site: &Site, method: &str, effect: &str) -> Outcome {
    let http = json!({ "method": method, "url": format!("{}/old", site.url), "headers": { "X-Api-Key": "k" } });
    let bench = Bench::with_tool(json!({ "http": http, "effect": effect, "parameters": { "type": "object" } }));
    bench.call("it", json!({ "n": 1 })).await
}

#[tokio::test]
async fn a_read_keeps_its_headers_and_body_within_its_origin() {
    let site = moved(307, "/new".into()).await;
    assert_eq!(call(&site, "POST", "read").await, done("here"));
    let second = &site.seen()[1];
    assert_eq!((&*second.line, &second.body), ("POST /new", &json!({ "n": 1 })));
    assert_eq!(second.headers["x-api-key"], "k");
}

#[tokio::test]
async fn no_configured_header_goes_to_another_origin() {
    let other = Site::new(|_| "elsewhere").await;
    assert_eq!(call(&moved(302, other.url.clone()).await, "GET", "read").await, done("elsewhere"));
    assert!(!other.seen()[0].headers.contains_key("x-api-key"));
}

#[tokio::test]
async fn a_write_is_neither_sent_again_nor_turned_into_a_get() {
    for (status, expected) in [(302, InDoubt(Setup)), (303, InDoubt(Setup)), (307, NotDone(Setup))] {
        let site = moved(status, "/new".into()).await;
        assert_eq!(failure(&call(&site, "POST", "write").await), expected);
        assert_eq!(site.lines(), ["POST /old"]);
    }
}

#[tokio::test]
async fn a_circle_of_redirects_ends() {
    let fault = call(&moved(302, "/old".into()).await, "GET", "read").await.unwrap_err();
    assert_eq!(fault.message, "more than 10 redirects");
}
