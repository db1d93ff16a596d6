use std::io::{self, Write};
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{StreamExt, stream};
use planaria_proto::FaultClass::*;
use planaria_tools::{RESULT_LIMIT, Reply};
use serde_json::{Value, json};

use crate::support::Failed::*;
use crate::support::*;

fn tool(method: &str, url: &str) -> Value {
    json!({ "http": { "method": method, "url": url } })
}

async fn outcome_of<R: IntoResponse>(reply: impl Fn() -> R + Send + Sync + 'static) -> Outcome {
    let site = Site::new(move |_| reply()).await;
    let outcome = Bench::with_tool(tool("POST", &site.url)).call("it", json!({})).await;
    assert_eq!(site.seen().len(), 1, "a call is sent once");
    outcome
}

fn gzipped(bytes: &[u8]) -> impl IntoResponse + use<> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    ([("content-encoding", "gzip")], encoder.finish().unwrap())
}

#[tokio::test]
async fn a_get_has_its_arguments_in_path_and_query() {
    let site = Site::new(|_| "found").await;
    let bench = Bench::with_tool(tool("GET", &format!("{}/orders/{{id}}?shop=ours", site.url)));
    let arguments = json!({ "id": "../a?b#é", "n": 9007199254740993u64, "tag": ["x", "y&z"], "no": null, "shop": "x" });
    assert_eq!(bench.call("it", arguments).await, done("found"));
    assert_eq!(site.lines(), ["GET /orders/..%2Fa%3Fb%23%C3%A9?shop=ours&n=9007199254740993&tag=x&tag=y%26z"]);
    assert!(!site.seen()[0].headers.contains_key("idempotency-key"));
}

#[tokio::test]
async fn a_post_has_its_other_arguments_in_the_body_and_carries_the_key() {
    let site = Site::new(|_| "paid").await;
    let bench = Bench::with_tool(tool("POST", &format!("{}/orders/{{id}}/refunds", site.url)));
    let arguments = json!({ "id": 7, "amount": 12.5 });
    assert_eq!(bench.toolbox.call("it", arguments.as_object().unwrap(), crate::support::KEYED).await, done("paid"));
    let seen = &site.seen()[0];
    assert_eq!((&*seen.line, &seen.body), ("POST /orders/7/refunds", &json!({ "amount": 12.5 })));
    assert_eq!([&seen.headers["idempotency-key"], &seen.headers["content-type"]], ["k1", "application/json"]);
}

#[tokio::test]
async fn a_call_that_skipped_admission_still_cannot_climb_out_of_its_path() {
    let site = Site::new(|_| "").await;
    let outcome =
        Bench::with_tool(tool("GET", &format!("{}/a/{{id}}", site.url))).call("it", json!({ "id": ".." })).await;
    assert!(matches!(outcome, Ok(Reply::Refused(_))) && site.seen().is_empty());
}

#[tokio::test]
async fn a_404_is_an_ordinary_no() {
    assert_eq!(outcome_of(|| (StatusCode::NOT_FOUND, "no order")).await, refused("HTTP 404 Not Found: no order"));
}

#[tokio::test]
async fn only_some_statuses_prove_that_nothing_was_done() {
    let limited = outcome_of(|| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")])).await;
    assert_eq!(failure(&limited), NotDone(RateLimit));
    assert_eq!(limited.unwrap_err().retry_after_ms, Some(2000));
    assert_eq!(failure(&outcome_of(|| StatusCode::UNAUTHORIZED).await), NotDone(Auth));
    assert_eq!(failure(&outcome_of(|| StatusCode::SERVICE_UNAVAILABLE).await), InDoubt(Unavailable));
}

#[tokio::test]
async fn a_call_that_never_left_is_not_done() {
    let (url, _port) = closed_port();
    assert_eq!(failure(&Bench::with_tool(tool("POST", &url)).call("it", json!({})).await), NotDone(Unavailable));
    let unset = Bench::with_tool(tool("POST", "${PLANARIA_NEVER_SET}/x")).call("it", json!({})).await;
    assert_eq!(failure(&unset), NotDone(Setup));
    assert!(unset.unwrap_err().message.contains("PLANARIA_NEVER_SET"));
}

#[tokio::test]
async fn an_argument_cannot_extend_the_host() {
    let bench = Bench::with_tool(tool("GET", "${PLANARIA_NEVER_SET:-http://127.0.0.1}{path}"));
    // Were the guard gone, this value would still make no address.
    let fault = bench.call("it", json!({ "path": " " })).await.unwrap_err();
    assert!(fault.message.contains("part of the URL's host"), "{fault:?}");
}

#[tokio::test]
async fn a_success_counts_only_once_its_body_has_ended_well() {
    let cut = outcome_of(|| {
        let end = stream::once(async {
            // The pause makes the server send what it has.
            tokio::time::sleep(Duration::from_millis(50)).await;
            Err(io::Error::other("cut"))
        });
        Body::from_stream(stream::iter([Ok("{}")]).chain(end))
    });
    assert_eq!(failure(&cut.await), InDoubt(Malformed));
    let broken = outcome_of(|| ([("content-type", "application/hal+JSON; charset=utf-8")], r#"{"total": 4"#));
    assert_eq!(failure(&broken.await), InDoubt(Malformed));
}

#[tokio::test]
async fn the_timeout_covers_the_body() {
    let site = Site::new(|_| Body::from_stream(stream::iter([io::Result::Ok("{")]).chain(stream::pending()))).await;
    let bench = Bench::with_tool(json!({ "http": { "method": "POST", "url": site.url }, "timeout": "300ms" }));
    assert_eq!(failure(&bench.call("it", json!({})).await), InDoubt(Timeout));
}

#[tokio::test]
async fn any_success_gives_readable_text() {
    assert_eq!(outcome_of(|| StatusCode::NO_CONTENT).await, done("HTTP 204 No Content"));
    assert_eq!(outcome_of(|| ([("content-type", "application/json")], "\u{feff}[1]")).await, done("[1]"));
    assert_eq!(outcome_of(|| b"caf\xe9".to_vec()).await, done("caf\u{fffd}"));
    assert_eq!(outcome_of(|| b"\x89PNG\0".to_vec()).await, done("[binary data of 5 bytes, not shown]"));
}

#[tokio::test]
async fn gzip_is_decoded_within_the_limit() {
    assert_eq!(outcome_of(|| gzipped(b"small")).await, done("small"));
    assert_eq!(failure(&outcome_of(|| gzipped(&vec![b'a'; RESULT_LIMIT + 1])).await), InDoubt(TooLarge));
}

#[tokio::test]
async fn a_secret_that_comes_back_is_masked() {
    for status in [StatusCode::OK, StatusCode::CONFLICT, StatusCode::BAD_GATEWAY] {
        let site = Site::new(move |seen| (status, format!("you sent {:?}", seen.headers["x-api-key"]))).await;
        let http = json!({ "method": "GET", "url": site.url, "headers": { "X-Api-Key": SECRET_VARIABLE } });
        let outcome = format!("{:?}", Bench::with_tool(json!({ "http": http })).call("it", json!({})).await);
        assert_eq!(site.seen()[0].headers["x-api-key"], SECRET);
        assert!(outcome.contains("you sent") && !outcome.contains(SECRET), "{outcome}");
    }
}
