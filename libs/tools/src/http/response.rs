//! Reads an HTTP response to its end, and says what it means.

use std::time::{Duration, SystemTime};

use planaria_healing::{retry_after_ms, root_cause, tool_status};
use planaria_proto::{Fault, FaultClass};
use reqwest::Response;
use serde_json::value::RawValue;
use tokio::time::timeout;

use crate::outcome::{RESULT_LIMIT, Reply, readable, too_large, with_details};

/// An error's status says enough, so its body is not worth a long wait.
const ERROR_BODY_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn interpret(mut response: Response) -> Result<Reply, Fault> {
    if response.status().is_success() {
        return success(response).await.map(Reply::Done);
    }
    let body = timeout(ERROR_BODY_WAIT, body(&mut response)).await.ok().and_then(Result::ok).unwrap_or_default();
    let message = with_details(&status_line(&response), &body);
    match tool_status(response.status().as_u16(), message.clone()) {
        None => Ok(Reply::Refused(message)),
        Some(fault) => {
            let retry_after_ms = retry_after_ms(|name| header(&response, name), SystemTime::now());
            Err(Fault { retry_after_ms, ..fault })
        }
    }
}

async fn success(mut response: Response) -> Result<String, Fault> {
    let text = body(&mut response).await?;
    if text.trim().is_empty() {
        let location = header(&response, "location").map(|place| format!("see {place}")).unwrap_or_default();
        return Ok(with_details(&status_line(&response), &location));
    }
    if is_declared_json(&response)
        && let Err(error) = serde_json::from_str::<&RawValue>(&text)
    {
        return Err(Fault::new(FaultClass::Malformed, format!("the reply is declared JSON, but is not: {error}")));
    }
    Ok(text)
}

/// Chunks arrive decoded, so the limit holds for gzip too.
async fn body(response: &mut Response) -> Result<String, Fault> {
    let broken = |error| Fault::new(FaultClass::Malformed, format!("the reply broke off: {}", root_cause(&error)));
    let announced = response.content_length().unwrap_or(0);
    if announced > RESULT_LIMIT as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(announced as usize);
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if bytes.len() + chunk.len() > RESULT_LIMIT {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    let mut text = readable(bytes);
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

fn is_declared_json(response: &Response) -> bool {
    let media_type = header(response, "content-type").and_then(|value| value.split(';').next()).unwrap_or_default();
    media_type.trim().rsplit(['/', '+']).next().is_some_and(|format| format.eq_ignore_ascii_case("json"))
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn status_line(response: &Response) -> String {
    let status = response.status();
    format!("HTTP {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()).trim_end().to_owned()
}
