//! Serves the tiny model as Hugging Face would, with faults on demand.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{AUTHORIZATION, CONTENT_RANGE, ETAG, RANGE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use futures::{StreamExt, stream};
use indicatif::{MultiProgress, ProgressDrawTarget};
use planaria_local::hub::{CONFIG, TOKENIZER, WEIGHTS};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::tiny;

pub const MODEL: &str = "acme/tiny";
pub const BRANCH: &str = "main";
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

pub fn no_bars() -> MultiProgress {
    MultiProgress::with_draw_target(ProgressDrawTarget::hidden())
}

#[derive(Default)]
pub struct Site {
    pub files: HashMap<&'static str, Vec<u8>>,
    pub requests: Vec<Request>,
    pub refusal: Option<StatusCode>,
    pub ignores_ranges: bool,
    pub sends_no_tags: bool,
    /// The next reply with the weights stops after this many bytes, and breaks when the sender is dropped.
    pub stall: Option<(usize, oneshot::Receiver<()>)>,
    /// The address of another site that has the weights.
    pub storage: Option<String>,
}

#[derive(Debug)]
pub struct Request {
    pub file: String,
    pub from: Option<usize>,
    pub authorization: Option<String>,
}

pub struct MockHub {
    pub endpoint: String,
    site: Arc<Mutex<Site>>,
}

impl MockHub {
    pub async fn start() -> MockHub {
        let folder = tiny::folder();
        let files = [CONFIG, TOKENIZER, WEIGHTS].map(|name| (name, tiny::read(folder.path(), name))).into();
        let site = Arc::new(Mutex::new(Site { files, ..Site::default() }));
        let route = |revision| format!("/{MODEL}/resolve/{revision}/{{file}}");
        let router = Router::new().route(&route(BRANCH), get(serve)).route(&route(COMMIT), get(serve));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router.with_state(site.clone())).into_future());
        MockHub { endpoint, site }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    /// Where each request for the weights asked to start.
    pub fn weight_requests(&self) -> Vec<Option<usize>> {
        self.site().requests.iter().filter(|request| request.file == WEIGHTS).map(|request| request.from).collect()
    }
}

async fn serve(State(site): State<Arc<Mutex<Site>>>, Path(file): Path<String>, headers: HeaderMap) -> Response {
    let mut site = site.lock().unwrap();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap().to_owned());
    let from = header(RANGE).map(|range| range.trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap());
    site.requests.push(Request { file: file.clone(), from, authorization: header(AUTHORIZATION) });
    if let Some(status) = site.refusal {
        return status.into_response();
    }
    if let Some(storage) = site.storage.as_ref().filter(|_| file == WEIGHTS) {
        return Redirect::temporary(&format!("{storage}/{MODEL}/resolve/{COMMIT}/{file}")).into_response();
    }
    let Some(mut bytes) = site.files.get(file.as_str()).cloned() else { return StatusCode::NOT_FOUND.into_response() };
    let mut response = Response::builder();
    if !site.sends_no_tags {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        response = response.header(ETAG, format!("\"{}\"", hasher.finish()));
    }
    if let Some(from) = from.filter(|_| !site.ignores_ranges) {
        if from >= bytes.len() {
            return StatusCode::RANGE_NOT_SATISFIABLE.into_response();
        }
        let range = format!("bytes {from}-{}/{}", bytes.len() - 1, bytes.len());
        response = response.status(StatusCode::PARTIAL_CONTENT).header(CONTENT_RANGE, range);
        bytes.drain(..from);
    }
    let Some((length, release)) = site.stall.take_if(|_| file == WEIGHTS) else {
        return response.body(bytes.into()).unwrap();
    };
    bytes.truncate(length);
    let break_off = stream::once(release).map(|_| Err(io::Error::other("the line broke")));
    response.body(Body::from_stream(stream::iter([Ok(bytes)]).chain(break_off))).unwrap()
}
