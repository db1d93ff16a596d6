//! A team with given tools, and a web server that records what it gets.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use planaria_proto::{Fault, FaultClass};
use planaria_team::Team;
use planaria_tools::{How, Offer, Reply, Toolbox};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket};

pub const KEYED: How = How { key: Some("k1"), no_cache: false };

/// A test cannot safely set a variable, so one that Cargo sets plays the secret.
pub const SECRET_VARIABLE: &str = "${CARGO_PKG_DESCRIPTION}";
pub const SECRET: &str = env!("CARGO_PKG_DESCRIPTION");

pub type Outcome = Result<Reply, Fault>;

pub struct Bench {
    pub toolbox: Toolbox,
    pub team: Arc<Team>,
    pub folder: TempDir,
}

impl Bench {
    /// A team whose only tool is called `it`.
    pub fn with_tool(tool: Value) -> Self {
        Self::new(json!({ "it": tool }), json!({ "tools": ["it"] }))
    }

    pub fn new(tools: Value, mut agent: Value) -> Self {
        agent["model"] = "any".into();
        agent["instructions"] = "Work.".into();
        let models = json!({ "any": { "provider": "ollama", "model": "unused" } });
        let source = json!({ "name": "trial", "models": models, "tools": tools, "agents": { "clerk": agent } });
        let folder = TempDir::new().unwrap();
        let team = Arc::new(Team::parse(&folder.path().join("team.yaml"), &source.to_string()).unwrap());
        Self { toolbox: Toolbox::new(team.clone()), team, folder }
    }

    pub async fn offers(&self) -> Result<Arc<[Offer]>, Fault> {
        self.toolbox.offers(&self.team.agents["clerk"]).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.toolbox.call(tool, arguments.as_object().unwrap(), How::default()).await
    }

    pub fn write(&self, file: &str, text: &str) {
        std::fs::write(self.folder.path().join(file), text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(file)).unwrap_or_default()
    }

    /// Waits for the end of the process whose id is in `file`. A zombie has ended.
    pub async fn until_gone(&self, file: &str) {
        let id = self.read(file).trim().parse().unwrap();
        let is_zombie = || std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z "));
        until(|| nix::sys::signal::kill(nix::unistd::Pid::from_raw(id), None).is_err() || is_zombie()).await;
    }
}

pub async fn until(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), waiting).await.expect("it never happened");
}

pub fn done(text: &str) -> Outcome {
    Ok(Reply::Done(text.to_owned()))
}

pub fn refused(text: &str) -> Outcome {
    Ok(Reply::Refused(text.to_owned()))
}

#[derive(Debug, PartialEq)]
pub enum Failed {
    NotDone(FaultClass),
    InDoubt(FaultClass),
}

#[track_caller]
pub fn failure(outcome: &Outcome) -> Failed {
    let fault = outcome.as_ref().unwrap_err();
    if fault.not_done { Failed::NotDone(fault.class()) } else { Failed::InDoubt(fault.class()) }
}

#[derive(Clone, Debug)]
pub struct Seen {
    /// Such as `GET /orders?id=1`.
    pub line: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub struct Site {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Site {
    pub async fn new<R: IntoResponse>(reply: impl Fn(&Seen) -> R + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let log = site.seen.clone();
        let reply: Arc<dyn Fn(&Seen) -> Response + Send + Sync> = Arc::new(move |seen| reply(seen).into_response());
        let handler = move |request: Request| async move {
            let (head, body) = request.into_parts();
            let body = serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.unwrap());
            let line = format!("{} {}", head.method, head.uri);
            let seen = Seen { line, headers: head.headers, body: body.unwrap_or_default() };
            log.lock().push(seen.clone());
            reply(&seen)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        site
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.seen().into_iter().map(|seen| seen.line).collect()
    }
}

/// A URL that refuses connections. The socket keeps others from taking its port.
pub fn closed_port() -> (String, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), socket)
}
