//! Which redirects are followed, and with what.

use planaria_proto::{Effect, Fault, FaultClass};
use reqwest::{Method, Response, StatusCode};
use url::{Position, Url};

use super::client::is_web;
use super::request::{Request, add_basic_headers};
use super::response::{header, status_line};

pub(crate) const MOST_REDIRECTS: usize = 10;

pub(super) fn is_redirect(response: &Response) -> bool {
    matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308)
}

pub(crate) fn keeps_method(status: StatusCode) -> bool {
    matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
}

/// Points `request` to where `response` says, unless that could repeat a write or leak a credential.
pub(super) fn follow(request: &mut Request, response: &Response, effect: Effect) -> Result<(), Fault> {
    let status = response.status();
    let refuse = |reason: &str| Fault {
        // The other redirects are also how servers answer a form that they have taken.
        not_done: keeps_method(status),
        ..Fault::new(FaultClass::Setup, format!("{} {reason}", status_line(response)))
    };
    let target = header(response, "location").and_then(|location| request.url.join(location).ok()).filter(is_web);
    let target = target.ok_or_else(|| refuse("names no web address"))?;
    let not_followed = |why: &str| refuse(&format!("to {} is not followed: {why}", without_credentials(&target)));
    if effect != Effect::Read {
        return Err(not_followed("only a read is sent a second time"));
    }
    if request.url.scheme() == "https" && target.scheme() != "https" {
        return Err(not_followed("it leaves HTTPS"));
    }
    if !keeps_method(status) && !matches!(request.method, Method::GET | Method::HEAD) {
        if status != StatusCode::SEE_OTHER {
            return Err(not_followed("the arguments would be lost; set `url` to the new address"));
        }
        (request.method, request.body) = (Method::GET, None);
    }
    if target.origin() != request.url.origin() {
        request.headers.clear();
        add_basic_headers(&mut request.headers, request.body.is_some());
    }
    request.url = target;
    Ok(())
}

fn without_credentials(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}
