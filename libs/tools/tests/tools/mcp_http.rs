use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use planaria_proto::FaultClass::*;
use serde_json::{Value, json};

use crate::support::Failed::*;
use crate::support::*;

fn result(seen: &Seen, result: Value) -> Json<Value> {
    Json(json!({ "jsonrpc": "2.0", "id": seen.body["id"], "result": result }))
}

fn hello(seen: &Seen) -> Response {
    result(seen, json!({ "content": [{ "type": "text", "text": "hello" }] })).into_response()
}

/// A server that numbers its sessions from 0, and leaves calls to `on_call`.
async fn server(on_call: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Site {
    let sessions = AtomicUsize::new(0);
    Site::new(move |seen| match seen.body["method"].as_str() {
        Some("initialize") => {
            let about = json!({ "name": "web", "version": "1" });
            let opened = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about });
            ([("mcp-session-id", sessions.fetch_add(1, SeqCst).to_string())], result(seen, opened)).into_response()
        }
        Some("tools/list") => {
            result(seen, json!({ "tools": [{ "name": "greet", "inputSchema": {} }] })).into_response()
        }
        Some("tools/call") => on_call(seen),
        Some(_) => StatusCode::ACCEPTED.into_response(),
        None => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    })
    .await
}

async fn forgets_its_first_session(status: StatusCode) -> Site {
    server(move |seen| if seen.headers["mcp-session-id"] == "0" { status.into_response() } else { hello(seen) }).await
}

fn bench(url: &str) -> Bench {
    Bench::with_tool(json!({ "mcp": { "url": url, "headers": { "X-Api-Key": "k" } } }))
}

async fn greet(bench: &Bench) -> Outcome {
    bench.call("it.greet", json!({})).await
}

#[tokio::test]
async fn a_session_carries_the_headers_and_is_ended_on_closing() {
    let site = server(hello).await;
    let bench = bench(&site.url);
    assert_eq!(greet(&bench).await, done("hello"));
    bench.toolbox.close().await;
    assert!(site.seen().iter().all(|seen| seen.headers["x-api-key"] == "k"));
    assert!(site.lines().contains(&"DELETE /".to_owned()));
}

#[tokio::test]
async fn an_expired_session_is_opened_again_within_the_call() {
    let site = forgets_its_first_session(StatusCode::NOT_FOUND).await;
    assert_eq!(greet(&bench(&site.url)).await, done("hello"));
}

#[tokio::test]
async fn a_session_lost_with_a_400_is_replaced_for_the_next_call() {
    let site = forgets_its_first_session(StatusCode::BAD_REQUEST).await;
    let bench = bench(&site.url);
    assert_eq!(failure(&greet(&bench).await), NotDone(Unavailable));
    assert_eq!(greet(&bench).await, done("hello"));
}

#[tokio::test]
async fn statuses_mean_what_they_do_for_other_tools() {
    for (status, expected) in [(429, NotDone(RateLimit)), (401, NotDone(Auth)), (503, InDoubt(Unavailable))] {
        let site = server(move |_| StatusCode::from_u16(status).unwrap().into_response()).await;
        assert_eq!(failure(&greet(&bench(&site.url)).await), expected);
        assert_eq!(site.seen().iter().filter(|seen| seen.body["method"] == "tools/call").count(), 1);
    }
    let site = server(|_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")]).into_response()).await;
    assert_eq!(greet(&bench(&site.url)).await.unwrap_err().retry_after_ms, Some(3000));
}

#[tokio::test]
async fn a_stream_that_ends_without_the_result_is_noticed() {
    let site = server(|_| ([("content-type", "text/event-stream")], ": working\n\n").into_response()).await;
    assert_eq!(failure(&greet(&bench(&site.url)).await), InDoubt(Unavailable));
}

#[tokio::test]
async fn a_server_that_is_down_did_nothing() {
    let (url, _port) = closed_port();
    assert_eq!(failure(&greet(&bench(&url)).await), NotDone(Unavailable));
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_not_followed() {
    let other = server(hello).await;
    let target = other.url.clone();
    let site = Site::new(move |_| (StatusCode::TEMPORARY_REDIRECT, [("location", target.clone())])).await;
    assert_eq!(failure(&greet(&bench(&site.url)).await), NotDone(Setup));
    assert!(other.seen().is_empty());
}
