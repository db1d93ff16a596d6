//! Says what rmcp's errors mean.

use std::time::SystemTime;

use planaria_healing::{retry_after_ms, tool_status};
use planaria_proto::{Fault, FaultClass};
use rmcp::ServiceError;
use rmcp::model::{ErrorCode, ErrorData};
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::http::client::send_fault;
use crate::outcome::{bad_setup, too_large};

type HttpError = StreamableHttpError<reqwest::Error>;

/// Whether the server turned the call down. Any other error may have come half-way through the work, like a 500.
pub(super) fn is_refusal(error: &ErrorData) -> bool {
    [ErrorCode::INVALID_PARAMS, ErrorCode::METHOD_NOT_FOUND, ErrorCode::RESOURCE_NOT_FOUND].contains(&error.code)
}

pub(super) fn describe(error: &ErrorData) -> String {
    let data = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
    format!("MCP error {}: {}{data}", error.code.0, error.message)
}

pub(super) fn of_request(error: &ServiceError) -> Fault {
    match error {
        ServiceError::McpError(error) if is_refusal(error) => bad_setup(describe(error)),
        ServiceError::McpError(error) => Fault::new(FaultClass::Unavailable, describe(error)),
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed | ServiceError::Cancelled { .. } => disconnected(),
        ServiceError::ResponseTooLarge { .. } => too_large(),
        other => Fault::new(FaultClass::Malformed, format!("the MCP server's reply cannot be used: {other}")),
    }
}

pub(super) fn of_handshake(error: &ClientInitializeError) -> Fault {
    match error {
        ClientInitializeError::TransportError { error, .. } => of_transport(error),
        ClientInitializeError::ConnectionClosed(_) => disconnected(),
        ClientInitializeError::JsonRpcError(error) => of_request(&ServiceError::McpError(error.clone())),
        other => bad_setup(other),
    }
}

pub(super) fn may_mean_newer_protocol(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::TransportError { error, .. } => is_bad_request(error),
        ClientInitializeError::ConnectionClosed(_) => false,
        _ => true,
    }
}

/// After a restart, many servers answer an unknown session with a 400 where the protocol asks for a 404.
pub(super) fn may_mean_lost_session(error: &ServiceError) -> bool {
    match error {
        ServiceError::McpError(error) => error.code != ErrorCode::INTERNAL_ERROR,
        ServiceError::TransportSend(error) => {
            !matches!(error.error.downcast_ref(), Some(HttpError::HttpStatus(_) | HttpError::Client(_)))
        }
        _ => false,
    }
}

fn disconnected() -> Fault {
    Fault::new(FaultClass::Unavailable, "the connection to the MCP server closed")
}

fn of_transport(error: &DynamicTransportError) -> Fault {
    let Some(error) = error.error.downcast_ref::<HttpError>() else {
        // A write to stdin failed, so the server never had the whole line.
        return disconnected().not_done();
    };
    let message = error.to_string();
    match error {
        HttpError::Client(error) => send_fault(error),
        HttpError::HttpStatus(reply) => {
            let header = |name: &str| reply.retry_after.as_deref().filter(|_| name == "retry-after");
            Fault { retry_after_ms: retry_after_ms(header, SystemTime::now()), ..of_status(reply.status, message) }
        }
        HttpError::AuthRequired(_) | HttpError::InsufficientScope(_) => {
            Fault::new(FaultClass::Auth, message).not_done()
        }
        HttpError::SessionExpired | HttpError::ReinitializationFailed(_) => {
            Fault::new(FaultClass::Unavailable, message).not_done()
        }
        HttpError::ResponseBodyTooLarge { .. } => too_large(),
        HttpError::ReservedHeaderConflict(_) => bad_setup(message),
        HttpError::UnexpectedServerResponse(text) => match status_in(text) {
            Some(status) => of_status(status, text.to_string()),
            None => Fault::new(FaultClass::Malformed, message),
        },
        HttpError::UnexpectedContentType(_) => Fault::new(FaultClass::Malformed, message),
        _ => Fault::new(FaultClass::Unavailable, message),
    }
}

/// A tool's own "no" comes inside a 200, so a 4xx is about the connection.
fn of_status(status: u16, message: String) -> Fault {
    tool_status(status, message.clone()).unwrap_or_else(|| match status {
        400 => Fault::new(FaultClass::Unavailable, message).not_done(),
        403 => Fault::new(FaultClass::Auth, message).not_done(),
        _ => Fault { not_done: status > 400, ..Fault::new(FaultClass::Setup, message) },
    })
}

fn is_bad_request(error: &DynamicTransportError) -> bool {
    let Some(HttpError::UnexpectedServerResponse(text)) = error.error.downcast_ref() else { return false };
    matches!(status_in(text), Some(400 | 404 | 405))
}

/// rmcp keeps most statuses only as text, such as `HTTP 401 Unauthorized: ...`.
fn status_in(text: &str) -> Option<u16> {
    text.strip_prefix("HTTP ")?.get(..3)?.parse().ok()
}
