//! The way to an MCP server that speaks streamable HTTP.

use planaria_proto::Fault;
use planaria_team::Endpoint;
use reqwest::Client;
use reqwest::redirect::{Action, Attempt, Policy};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};

use crate::http::client::{build, configured_headers, parse_url};
use crate::http::redirect::{MOST_REDIRECTS, keeps_method};
use crate::outcome::{RESULT_LIMIT, bad_setup};

const MOST_REQUESTS_AT_ONCE: usize = 256;

pub(super) fn transport(endpoint: &Endpoint) -> Result<StreamableHttpClientTransport<Client>, Fault> {
    let url = parse_url(&endpoint.url.expand().map_err(bad_setup)?)?;
    let headers = configured_headers(endpoint)?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        .max_concurrent_requests(MOST_REQUESTS_AT_ONCE)
        .max_json_response_size(RESULT_LIMIT)
        .max_sse_event_size(RESULT_LIMIT)
        // A 404 for the session means that the call was not made, so even a write may be sent again.
        .reinit_on_expired_session(true);
    let client = build(&url, |builder| builder.redirect(Policy::custom(within_origin)))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// Many servers send `/mcp` on to `/mcp/`, without having handled the message.
fn within_origin(attempt: Attempt) -> Action {
    let is_same_origin = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
    if is_same_origin && keeps_method(attempt.status()) && attempt.previous().len() <= MOST_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
