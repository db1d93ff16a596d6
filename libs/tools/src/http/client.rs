//! Builds HTTP clients and headers, and reads the client's errors.

use std::sync::OnceLock;
use std::time::Duration;

use planaria_healing::root_cause;
use planaria_proto::{Fault, FaultClass};
use planaria_team::Endpoint;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, redirect, retry};
use url::Url;

use crate::outcome::bad_setup;

/// A call that cannot connect in this time is known not to have been made.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Made on first use. They follow no redirect.
#[derive(Default)]
pub(crate) struct Clients {
    plain: OnceLock<Result<Client, Fault>>,
    secure: OnceLock<Result<Client, Fault>>,
}

impl Clients {
    pub fn for_url(&self, url: &Url) -> Result<&Client, Fault> {
        let client = if url.scheme() == "https" { &self.secure } else { &self.plain };
        client.get_or_init(|| build(url, |builder| builder)).as_ref().map_err(Fault::clone)
    }
}

/// A client for URLs with the scheme of `url`.
pub(crate) fn build(url: &Url, adjust: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client, Fault> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider in the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("planaria/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none())
        .retry(retry::never());
    // Loading the system's roots takes longer than many runs do.
    let builder = if url.scheme() == "https" || proxy_uses_tls() { builder } else { builder.tls_certs_only([]) };
    adjust(builder).build().map_err(|error| bad_setup(format!("cannot set up HTTP: {}", root_cause(&error))))
}

fn proxy_uses_tls() -> bool {
    ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:")))
}

/// The error leaves the URL out, as it may hold a credential.
pub(crate) fn parse_url(text: &str) -> Result<Url, Fault> {
    let url = Url::parse(text).map_err(|error| bad_setup(format!("the URL is not valid: {error}")))?;
    if is_web(&url) { Ok(url) } else { Err(bad_setup("the URL must start with http:// or https://")) }
}

pub(super) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(crate) fn configured_headers(endpoint: &Endpoint) -> Result<HeaderMap, Fault> {
    let mut headers = HeaderMap::new();
    for (name, value) in &endpoint.headers {
        // A token that was read from a file often ends in a line break.
        let value = HeaderValue::from_str(value.expand().map_err(bad_setup)?.trim());
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), value) else {
            return Err(bad_setup(format!("the header `{name}` holds a character that HTTP does not allow")));
        };
        value.set_sensitive(true);
        headers.append(header, value);
    }
    Ok(headers)
}

/// The fault of a request that got no reply.
pub(crate) fn send_fault(error: &reqwest::Error) -> Fault {
    let cause = root_cause(error);
    let server = error.url().map_or_else(|| "the server".to_owned(), |url| url.origin().ascii_serialization());
    if error.is_builder() {
        bad_setup(format!("cannot build the request: {cause}"))
    } else if error.is_connect() {
        let class =
            if cause.contains("invalid peer certificate") { FaultClass::Setup } else { FaultClass::Unavailable };
        Fault::new(class, format!("cannot connect to {server}: {cause}")).not_done()
    } else {
        Fault::new(FaultClass::Unavailable, format!("no reply from {server}: {cause}"))
    }
}
