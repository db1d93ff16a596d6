//! A scripted provider on a loopback port, and short ways to write teams and prompts.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use planaria_models::{Completion, Entry, Models, Opening, Prompt, ToolSpec};
use planaria_proto::{Fault, FaultClass, ToolCall, Turn};
use planaria_team::{Provider, Team};
use serde_json::{Value, json};

/// Setting a variable is unsafe, so one that Cargo sets for tests serves as the key.
pub const WITH_KEY: &str = "api_key_env: CARGO_PKG_NAME";
pub const KEY: &str = env!("CARGO_PKG_NAME");

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
    piece: usize,
    pub then: Then,
}

#[derive(Clone, Copy)]
pub enum Then {
    End,
    Reset,
    Stall,
    Repeat,
    /// Not even the status line is sent.
    SayNothing,
}

impl Reply {
    pub fn raw(status: u16, content_type: &str, body: impl Into<String>) -> Self {
        let headers = vec![("content-type", content_type.to_owned())];
        Self { status, headers, body: body.into(), piece: usize::MAX, then: Then::End }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::raw(status, "application/json", body.to_string())
    }

    /// A string goes as it is, and an event with a `type` is named after it.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let framed = events.into_iter().map(|event| match (event.as_str(), event["type"].as_str()) {
            (Some(text), _) => format!("data: {text}\n\n"),
            (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            _ => format!("data: {event}\r\n\r\n"),
        });
        Self::raw(200, "text/event-stream; charset=utf-8", framed.collect::<String>())
    }

    pub fn lines(lines: impl IntoIterator<Item = Value>) -> Self {
        Self::raw(200, "application/x-ndjson", lines.into_iter().map(|line| format!("{line}\n")).collect::<String>())
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }

    pub fn byte_by_byte(self) -> Self {
        Self { piece: 1, ..self }
    }

    async fn send(self) -> Response {
        let pieces: Vec<_> = self.body.as_bytes().chunks(self.piece).map(Bytes::copy_from_slice).collect();
        let start = stream::iter(pieces).map(Ok);
        let body = match self.then {
            Then::End => start.boxed(),
            Then::Reset => start.chain(stream::iter([Err(io::Error::other("reset"))])).boxed(),
            Then::Stall => start.chain(stream::pending()).boxed(),
            Then::Repeat => stream::repeat(Bytes::from(self.body)).map(Ok).boxed(),
            Then::SayNothing => return std::future::pending().await,
        };
        // Each piece is written before the next is offered.
        let body = body.then(|piece| async {
            tokio::task::yield_now().await;
            piece
        });
        let head = Response::builder().status(self.status);
        let head = self.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        head.body(Body::from_stream(body)).unwrap()
    }
}

#[derive(Clone)]
pub struct Request {
    pub target: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub async fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Arc::new(Mutex::new(replies.into_iter().collect::<VecDeque<_>>()));
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = requests.clone();
        let answer = move |target: Uri, headers: HeaderMap, body: Bytes| {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            seen.lock().push(Request { target: target.to_string(), headers, body });
            replies.lock().pop_front().expect("a call that the script does not expect").send()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, requests }
    }

    /// A team whose model `smart` is served here.
    pub fn models(&self, settings: &str) -> Models {
        Models::new(team(&format!("{settings}, base_url: '{}'", self.url)), None)
    }

    pub fn request(&self, place: usize) -> Request {
        self.requests.lock()[place].clone()
    }

    pub fn count(&self) -> usize {
        self.requests.lock().len()
    }
}

pub fn team(settings: &str) -> Arc<Team> {
    let source = format!(
        "name: test\nmodels:\n  smart: {{ {settings} }}\nagents:\n  clerk: {{ model: smart, instructions: Help. }}\n"
    );
    Arc::new(Team::parse(std::path::Path::new("team.yaml"), &source).unwrap())
}

/// One call with [`prompt`], which must reach the server exactly once.
pub async fn ask(settings: &str, reply: Reply) -> Completion {
    let mock = Mock::start([reply]).await;
    let completion = mock.models(settings).complete("smart", &prompt([])).await;
    assert_eq!((mock.count(), completion.usage.model_calls), (1, 1), "{completion:?}");
    completion
}

pub fn fault(completion: Completion, class: FaultClass) -> Fault {
    let fault = completion.reply.unwrap_err();
    assert_eq!(fault.class(), class, "{}", fault.message);
    assert!(fault.message.starts_with("model `smart`: "), "{}", fault.message);
    fault
}

pub fn tokens(completion: &Completion) -> (u64, u64) {
    (completion.usage.input_tokens, completion.usage.output_tokens)
}

pub fn schema() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
}

/// Offers one tool, `lookup`, if it is given `parameters`.
pub fn opening(parameters: Option<Value>, output: Option<Value>) -> Opening {
    let tool = |parameters| ToolSpec { name: "lookup".into(), description: "Look it up.".into(), parameters };
    let tools = parameters.into_iter().map(tool).collect();
    Opening { system: "Be brief.".into(), user: "Find it.".into(), tools, output, job: Arc::default() }
}

pub fn prompt_from(opening: Opening, history: impl IntoIterator<Item = Entry>) -> Prompt {
    Prompt { opening: Arc::new(opening), history: history.into_iter().map(Arc::new).collect() }
}

pub fn prompt(history: impl IntoIterator<Item = Entry>) -> Prompt {
    prompt_from(opening(Some(schema()), None), history)
}

/// The body that carries `prompt` to the provider that `settings` names.
pub async fn sent(settings: &str, prompt: &Prompt) -> Value {
    let says = match team(settings).models["smart"].provider {
        Provider::Anthropic => crate::anthropic::says,
        Provider::Gemini => crate::gemini::says,
        Provider::Ollama => crate::ollama::says,
        Provider::OpenAi | Provider::Local => crate::openai::says,
    };
    let mock = Mock::start([says("Done.")]).await;
    mock.models(settings).complete("smart", prompt).await.reply.unwrap();
    mock.request(0).body
}

pub const RESULT: &str = "{\"total\":  9007199254740993}";

/// Gives each of the turn's calls [`RESULT`].
pub fn answered(turn: Turn) -> Entry {
    Entry::Turn { results: vec![RESULT.into(); turn.calls.len()], turn }
}

pub fn called(id: &str, alias: &str, arguments: &str) -> Turn {
    let call = ToolCall { id: id.into(), alias: alias.into(), arguments: arguments.into(), ..ToolCall::default() };
    Turn { calls: vec![call], ..Turn::default() }
}

/// Takes a turn from `first`, answers it, and returns the turn with the request that carried it back.
pub async fn round_trip(settings: &str, first: Reply, second: Reply) -> (Turn, Value) {
    let mock = Mock::start([first, second]).await;
    let turn = mock.models(settings).complete("smart", &prompt([])).await.reply.unwrap();
    // New `Models`, as after a crash: only the stored turn links the two calls.
    mock.models(settings).complete("smart", &prompt([answered(turn.clone())])).await.reply.unwrap();
    (turn, mock.request(1).body)
}
