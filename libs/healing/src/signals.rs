//! Reads what a server said, and names the fault.

use std::error::Error;
use std::time::SystemTime;

use planaria_proto::{Fault, FaultClass};

/// The fault behind a tool's HTTP status, or `None` for a success or an ordinary "no".
pub fn tool_status(status: u16, message: String) -> Option<Fault> {
    Some(match status {
        401 | 407 => Fault::new(FaultClass::Auth, message).not_done(),
        429 => Fault::new(FaultClass::RateLimit, message).not_done(),
        408 | 504 => Fault::new(FaultClass::Timeout, message),
        // Even a 503 may follow the work: proxies send it after forwarding.
        500.. => Fault::new(FaultClass::Unavailable, message),
        _ => return None,
    })
}

const BROKEN_CALL: [&str; 4] =
    ["tool_use_failed", "error parsing tool call", "failed to parse tool call", "failed to parse input at pos"];
/// llama.cpp reports these with a 500, yet the same request always fails.
const UNSUPPORTED: [&str; 4] =
    ["failed to parse tools", "requires --jinja", "jinja exception", "json schema conversion failed"];
const NO_CREDIT: [&str; 3] = ["insufficient_quota", "billing_error", "credit balance is too low"];
const BAD_KEY: [&str; 3] = ["api_key_invalid", "invalid_api_key", "authentication_error"];
const RATE_LIMIT: [&str; 2] = ["rate_limit", "resource_exhausted"];
const FILTERED: [&str; 4] =
    ["\"content_filter\"", "\"flagged_input\"", "content_policy_violation", "blocked the prompt"];
const OVERFLOW: [&str; 11] = [
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "prompt is too long",
    "exceeds the maximum number of tokens",
    "exceed context limit",
    "exceeds the context",
    "exceeds the available context",
    "context size has been exceeded",
    "longer than the maximum model length",
    "context length is only",
];

/// The class of a provider's error. `status` is absent, or a success, for an error inside a stream.
pub fn model_error(status: Option<u16>, body: &str) -> FaultClass {
    let body = body.to_ascii_lowercase();
    let says = |marks: &[&str]| marks.iter().any(|mark| body.contains(mark));
    match status {
        // First, because this error quotes the model, which may have written anything.
        _ if says(&BROKEN_CALL) => FaultClass::BadCall,
        _ if says(&NO_CREDIT) => FaultClass::Quota,
        Some(429) => FaultClass::RateLimit,
        _ if says(&OVERFLOW) => FaultClass::ContextOverflow,
        _ if says(&BAD_KEY) => FaultClass::Auth,
        _ if says(&FILTERED) => FaultClass::Refusal,
        _ if says(&UNSUPPORTED) => FaultClass::Setup,
        Some(401 | 403 | 407) => FaultClass::Auth,
        Some(402) => FaultClass::Quota,
        Some(408 | 504) => FaultClass::Timeout,
        Some(413) => FaultClass::ContextOverflow,
        Some(409) => FaultClass::Unavailable,
        Some(300..500) => FaultClass::Setup,
        _ if says(&RATE_LIMIT) => FaultClass::RateLimit,
        _ => FaultClass::Unavailable,
    }
}

/// The wait that a reply's headers ask for. Nonsense is no hint, and an absurd wait saturates.
pub fn retry_after_ms<'a>(header: impl Fn(&str) -> Option<&'a str>, now: SystemTime) -> Option<u64> {
    let scaled = |text: &str, unit: f64| {
        let number = text.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        Some((number * unit).ceil() as u64)
    };
    header("retry-after-ms").and_then(|text| scaled(text, 1.0)).or_else(|| {
        let text = header("retry-after")?;
        scaled(text, 1000.0).or_else(|| {
            let wait = httpdate::parse_http_date(text.trim()).ok()?.duration_since(now).ok()?;
            u64::try_from(wait.as_millis()).ok()
        })
    })
}

/// The last error of a chain names the cause; those above it name the libraries.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
