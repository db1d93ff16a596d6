//! The HTTP exchange under rig. rig's own has no size limits, and drops the body of a 200 that is not a stream.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use planaria_proto::Fault;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, Url};
use rig_core::ProviderError;
use rig_core::driver::{Exchange, Opened, Opening, Transport};
use rig_core::http_client::framing::{NdjsonFramer, SseFramer};
use rig_core::wire::{Body, Encoded, Framing, Wire, WireFrame};
use serde_json::Value;

use crate::faults;
use crate::watch::Watch;

/// The most text, reasoning and arguments in one reply: about a million tokens.
pub const REPLY_LIMIT: usize = 4 << 20;
/// A stream wraps each token in a few hundred bytes.
pub const STREAM_LIMIT: usize = 64 << 20;
const ERROR_BODY_LIMIT: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const EVENT_STREAM: &str = "text/event-stream";

/// Why an exchange ended without a reply or a provider's error.
#[derive(Debug, thiserror::Error)]
pub enum Breakdown {
    #[error("no reply came")]
    Unanswered(#[source] reqwest::Error),
    #[error("the reply broke off")]
    Cut(#[source] reqwest::Error),
    #[error("the reply is not a stream")]
    NotAStream(String),
    #[error("the reply is too large")]
    TooLarge,
}

impl From<Breakdown> for ProviderError {
    fn from(breakdown: Breakdown) -> Self {
        Self::from_transport_error(rig_core::http_client::Error::instance(breakdown))
    }
}

#[derive(Clone)]
pub struct Http {
    client: Client,
    /// rig gives every call to one model the same URL, so it is parsed once.
    url: Arc<OnceLock<Option<Url>>>,
    google_key: Option<HeaderValue>,
    amend: Option<fn(&mut Value)>,
    watch: Watch,
}

impl Http {
    pub fn new(url: &Url, silence: Duration) -> Result<Self, Fault> {
        // This fails only where a provider is already installed.
        #[expect(deprecated, reason = "the workspace builds ring alone, since two providers make TLS ambiguous")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("planaria/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(silence)
            .retry(reqwest::retry::never())
            // reqwest would send `x-api-key`, and the prompt, wherever a redirect points.
            .redirect(reqwest::redirect::Policy::none());
        if url.scheme() == "http" {
            // Spares loading the system's roots. Without redirects, this client never needs them.
            builder = builder.tls_certs_only([]);
        }
        if is_loopback(url) {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| {
            let cause = planaria_healing::root_cause(&error);
            faults::setup(format!("HTTPS cannot be set up ({cause}). Install the system's CA certificates."))
        })?;
        Ok(Self { client, url: Arc::default(), google_key: None, amend: None, watch: Watch::default() })
    }

    /// Sends Gemini's key as a header. rig would put it in the URL, which proxies log.
    pub fn with_google_key(self, key: String) -> Self {
        let mut google_key = HeaderValue::try_from(key).ok().filter(|key| !key.is_empty());
        google_key.iter_mut().for_each(|key| key.set_sensitive(true));
        Self { google_key, ..self }
    }

    /// Sends every call to `url`. rig would put its path after the query.
    pub fn with_url(self, url: Url) -> Self {
        Self { url: Arc::new(Some(url).into()), ..self }
    }

    /// Edits each body once rig has written it, at the cost of parsing it again.
    pub fn amending(self, amend: Option<fn(&mut Value)>) -> Self {
        Self { amend, ..self }
    }

    pub fn for_one_call(&self) -> (Self, Watch) {
        let watch = Watch::default();
        (Self { watch: watch.clone(), ..self.clone() }, watch)
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl<W: Wire<Payload = Encoded, Frame = WireFrame>> Transport<W> for Http {
    fn send(&self, encoded: Encoded, _: Exchange) -> Opening<WireFrame> {
        let (mut head, Body::Bytes(mut body)) = encoded.request.into_parts() else {
            return Opening::failed(ProviderError::request("a chat request is not JSON"));
        };
        if let Some(amend) = self.amend
            && let Ok(mut parsed) = serde_json::from_slice::<Value>(&body)
        {
            amend(&mut parsed);
            body = parsed.to_string().into();
        }
        if encoded.framing == Framing::Sse {
            head.headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        }
        if let Some(key) = &self.google_key {
            head.headers.insert("x-goog-api-key", key.clone());
        }
        // rig ends Gemini's URL with a key, even an empty one.
        let Some(url) = self.url.get_or_init(|| head.uri.to_string().trim_end_matches("&key=").parse().ok()) else {
            return Opening::failed(ProviderError::request("the URL is not valid"));
        };
        let request = self.client.post(url.clone()).headers(head.headers).body(body);
        Opening::new(open(request, encoded.framing, self.watch.clone()))
    }
}

async fn open(request: RequestBuilder, framing: Framing, watch: Watch) -> Result<Opened<WireFrame>, ProviderError> {
    let mut response = request.send().await.map_err(|error| Breakdown::Unanswered(error.without_url()))?;
    if !response.status().is_success() {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let body = start_of_body(response).await;
        return Err(ProviderError::from_http_response(status, body).with_response_headers(Some(headers)));
    }
    let framer = match framing {
        Framing::Sse if is_other_than_events(&response) => Framer::Undecided(Vec::new()),
        Framing::Sse => Framer::Events(SseFramer::new()),
        Framing::Ndjson | Framing::Whole => Framer::Lines(NdjsonFramer::new()),
    };
    let frames = Frames { response, framer, watch, ready: VecDeque::new(), received: 0, unframed: 0 };
    let frames = futures::stream::try_unfold(frames, |mut frames| async move {
        Ok(frames.next().await?.map(|frame| (frame, frames)))
    });
    // Without a document, rig parses every frame again to rebuild one, and nothing here would read it.
    Ok(Opened::new(frames).with_document(Value::Null))
}

fn is_other_than_events(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes);
    content_type.is_some_and(|stated| !stated.to_ascii_lowercase().starts_with(EVENT_STREAM.as_bytes()))
}

async fn start_of_body(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() < ERROR_BODY_LIMIT
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body.truncate(ERROR_BODY_LIMIT);
    String::from_utf8_lossy(&body).into_owned()
}

enum Framer {
    Events(SseFramer),
    Lines(NdjsonFramer),
    /// Not labelled as a stream. It may be one all the same, or a whole reply from a server that cannot stream.
    Undecided(Vec<u8>),
}

struct Frames {
    response: Response,
    framer: Framer,
    watch: Watch,
    ready: VecDeque<WireFrame>,
    received: usize,
    /// Bytes since the last whole frame.
    unframed: usize,
}

impl Frames {
    async fn next(&mut self) -> Result<Option<WireFrame>, Breakdown> {
        while self.ready.is_empty() {
            match self.response.chunk().await.map_err(|error| Breakdown::Cut(error.without_url()))? {
                Some(chunk) => self.push(&chunk)?,
                None => return self.last(),
            }
        }
        self.unframed = 0;
        Ok(self.ready.pop_front())
    }

    fn push(&mut self, chunk: &[u8]) -> Result<(), Breakdown> {
        self.received += chunk.len();
        self.unframed += chunk.len();
        if self.received > STREAM_LIMIT || self.unframed > REPLY_LIMIT {
            return Err(Breakdown::TooLarge);
        }
        match &mut self.framer {
            Framer::Events(framer) => {
                for event in framer.push(chunk).filter(|event| !event.data.trim().is_empty()) {
                    self.watch.inspect(&event.data);
                    self.ready.push_back(WireFrame::Text(event.data));
                }
            }
            Framer::Lines(framer) => self.ready.extend(framer.push(chunk).map(WireFrame::from_bytes)),
            Framer::Undecided(body) => {
                body.extend_from_slice(chunk);
                let start = body.trim_ascii_start();
                if ["data:", "event:", ":"].iter().any(|field| start.starts_with(field.as_bytes())) {
                    let body = std::mem::take(body);
                    (self.framer, self.received, self.unframed) = (Framer::Events(SseFramer::new()), 0, 0);
                    return self.push(&body);
                }
                if body.len() > ERROR_BODY_LIMIT && !start.starts_with(b"{") {
                    return Err(Breakdown::NotAStream(String::from_utf8_lossy(body).into_owned()));
                }
            }
        }
        Ok(())
    }

    /// A last line needs no newline, but an event without its blank line is unfinished.
    fn last(&mut self) -> Result<Option<WireFrame>, Breakdown> {
        match std::mem::replace(&mut self.framer, Framer::Events(SseFramer::new())) {
            Framer::Events(_) => Ok(None),
            Framer::Lines(mut framer) => Ok(framer.finish().map(WireFrame::from_bytes)),
            Framer::Undecided(body) => {
                let body = String::from_utf8_lossy(&body).into_owned();
                let whole: Value = serde_json::from_str(&body).unwrap_or_default();
                if whole["error"].is_null() && whole["choices"][0].is_null() {
                    return Err(Breakdown::NotAStream(body));
                }
                self.watch.inspect(&body);
                Ok(Some(WireFrame::Text(body)))
            }
        }
    }
}
