//! Scripted models, in OpenAI's streamed format, and scripted HTTP tools.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

#[derive(Clone)]
pub enum Act {
    Say(String),
    Call(Vec<(String, Value)>),
    Http(u16, Value),
    RetryAfter(&'static str),
    Hang,
    /// Waits until the test opens the gate.
    Gated(Box<Act>),
}

pub fn say(text: impl ToString) -> Act {
    Act::Say(text.to_string())
}

pub fn call(tool: &str, arguments: Value) -> Act {
    Act::Call(vec![(tool.into(), arguments)])
}

pub fn ok(body: Value) -> Act {
    Act::Http(200, body)
}

pub fn status(code: u16) -> Act {
    Act::Http(code, json!({"error": {"message": "scripted"}}))
}

pub fn gated(act: Act) -> Act {
    Act::Gated(Box::new(act))
}

#[derive(Clone)]
pub struct Request {
    /// How many came before it, to this model or tool.
    pub number: usize,
    pub body: Value,
    pub headers: HeaderMap,
}

impl Request {
    fn contents(&self, is_wanted: impl Fn(&Value) -> bool) -> Vec<String> {
        let messages = self.body["messages"].as_array().unwrap().iter().filter(|message| is_wanted(&message["role"]));
        messages.map(|it| it["content"].as_str().map_or_else(|| it["content"].to_string(), str::to_owned)).collect()
    }

    pub fn says(&self, text: &str) -> bool {
        self.contents(|_| true).iter().any(|content| content.contains(text))
    }

    pub fn results(&self) -> Vec<String> {
        self.contents(|role| role == "tool")
    }

    pub fn key(&self) -> &str {
        self.headers["idempotency-key"].to_str().unwrap()
    }
}

type Script = Box<dyn Fn(&Request) -> Act + Send>;

pub struct Mock {
    parts: Mutex<HashMap<String, (Script, Vec<Request>)>>,
    gate: Semaphore,
}

impl Mock {
    pub async fn start() -> (Arc<Self>, String) {
        let mock = Arc::new(Self { parts: Mutex::default(), gate: Semaphore::new(0) });
        let routes = axum::Router::new()
            .route("/{name}", axum::routing::any(respond))
            .route("/{name}/chat/completions", axum::routing::post(respond))
            .layer(axum::extract::DefaultBodyLimit::disable())
            .with_state(mock.clone());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        (mock, url)
    }

    pub fn script(&self, name: &str, script: impl Fn(&Request) -> Act + Send + 'static) {
        self.parts.lock().unwrap().insert(name.into(), (Box::new(script), Vec::new()));
    }

    pub fn seen(&self, name: &str) -> Vec<Request> {
        self.parts.lock().unwrap()[name].1.clone()
    }

    pub fn open_gate(&self) {
        self.gate.close();
    }
}

async fn respond(State(mock): State<Arc<Mock>>, Path(name): Path<String>, headers: HeaderMap, body: Bytes) -> Response {
    let mut act = {
        let mut parts = mock.parts.lock().unwrap();
        let (script, seen) = parts.get_mut(&name).unwrap();
        seen.push(Request { number: seen.len(), body: serde_json::from_slice(&body).unwrap_or_default(), headers });
        script(seen.last().unwrap())
    };
    loop {
        match act {
            Act::Say(text) => return stream(json!({"content": text}), "stop"),
            Act::Call(calls) => {
                let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
                    let function = json!({"name": name, "arguments": arguments.to_string()});
                    json!({"index": index, "id": format!("c{index}"), "type": "function", "function": function})
                });
                return stream(json!({"tool_calls": calls.collect::<Vec<_>>()}), "tool_calls");
            }
            Act::Http(code, body) => return (StatusCode::from_u16(code).unwrap(), axum::Json(body)).into_response(),
            Act::RetryAfter(wait) => return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait)]).into_response(),
            Act::Hang => std::future::pending().await,
            Act::Gated(next) => {
                let _ = mock.gate.acquire().await;
                act = *next;
            }
        }
    }
}

fn stream(delta: Value, finish_reason: &str) -> Response {
    let chunks = [
        json!({"choices": [{"index": 0, "delta": delta}]}),
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}}),
    ];
    let events = chunks.map(|chunk| format!("data: {chunk}\n\n")).concat() + "data: [DONE]\n\n";
    ([("content-type", "text/event-stream")], events).into_response()
}
