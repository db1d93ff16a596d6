//! Who may call. With a token, its bearers; without one, only programs on this machine.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use planaria_service::BadInput;
use planaria_team::variable;
use subtle::ConstantTimeEq;

use crate::{Api, Problem};

pub struct Guard {
    token: Option<String>,
    approver_token: Option<String>,
}

impl Guard {
    pub fn from_env(address: SocketAddr) -> Result<Self, BadInput> {
        let read = |name| variable(name).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let guard = Self { token: read("PLANARIA_TOKEN"), approver_token: read("PLANARIA_APPROVER_TOKEN") };
        match guard.token.is_some() || address.ip().is_loopback() {
            true => Ok(guard),
            false => Err(BadInput(format!("others could reach {address}. Set PLANARIA_TOKEN, or listen on 127.0.0.1"))),
        }
    }

    /// The approver may read and decide, and nobody else may decide.
    pub fn may_decide(&self, headers: &HeaderMap) -> Result<(), Problem> {
        match self.approver_token.as_ref().is_none_or(|token| bears(headers, token)) {
            true => Ok(()),
            false => Err(Problem::new(StatusCode::FORBIDDEN, "only PLANARIA_APPROVER_TOKEN may answer a request")),
        }
    }

    pub fn may_start(&self, headers: &HeaderMap) -> Result<(), Problem> {
        match self.token.as_ref().is_none_or(|token| bears(headers, token)) {
            true => Ok(()),
            false => Err(Problem::new(StatusCode::FORBIDDEN, "only PLANARIA_TOKEN may start a run")),
        }
    }

    fn may_enter(&self, headers: &HeaderMap) -> Result<(), Problem> {
        match &self.token {
            Some(token) if self.approver_token.iter().chain([token]).any(|token| bears(headers, token)) => Ok(()),
            Some(_) => Err(Problem::new(StatusCode::UNAUTHORIZED, "send PLANARIA_TOKEN as a bearer token")),
            None if is_local(headers) => Ok(()),
            None => Err(Problem::new(StatusCode::FORBIDDEN, "without PLANARIA_TOKEN, Host and Origin must be local")),
        }
    }
}

pub async fn admit(State(api): State<Arc<Api>>, request: Request, next: Next) -> Result<Response, Problem> {
    api.guard.may_enter(request.headers())?;
    Ok(next.run(request).await)
}

fn bears(headers: &HeaderMap, token: &str) -> bool {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
    })
}

/// A web page can make a browser call a loopback port, but cannot choose these two headers.
fn is_local(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok()) else {
        return false;
    };
    let name = host.host().trim_matches(['[', ']']);
    let is_loopback = name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    is_loopback && headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
}
