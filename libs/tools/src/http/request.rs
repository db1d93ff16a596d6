//! Turns a call's arguments into an HTTP request.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use planaria_proto::Fault;
use planaria_team::{Endpoint, Part, Template, variable};
use reqwest::Method;
use reqwest::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

use super::client::{configured_headers, parse_url};
use crate::How;
use crate::outcome::bad_setup;
use crate::slots::as_text;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const PREFER_JSON: HeaderValue = HeaderValue::from_static("application/json, */*;q=0.8");

/// All that a tool's requests have in common, with variables expanded.
pub(crate) struct Blueprint {
    method: Method,
    /// The URL up to its first argument.
    start: String,
    /// Each argument of the URL, and the text that follows it.
    rest: Vec<(String, String)>,
    headers: HeaderMap,
}

pub(super) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
}

impl Blueprint {
    pub fn new(method: &str, endpoint: &Endpoint) -> Result<Self, Fault> {
        let method = Method::try_from(method).map_err(bad_setup)?;
        let (start, rest) = split_at_arguments(&endpoint.url)?;
        if let Some((name, following)) = rest.first()
            && extends_host(&start, following)
        {
            return Err(bad_setup(format!("`{{{name}}}` would be part of the URL's host; put a `/` before it")));
        }
        let mut headers = configured_headers(endpoint)?;
        add_basic_headers(&mut headers, has_body(&method));
        Ok(Self { method, start, rest, headers })
    }

    pub(super) fn request(&self, arguments: &Map<String, Value>, how: How) -> Result<Request, Fault> {
        let mut text = self.start.clone();
        for (name, following) in &self.rest {
            text.extend(utf8_percent_encode(&arguments.get(name).map(as_text).unwrap_or_default(), RESERVED));
            text += following;
        }
        let mut url = parse_url(&text)?;
        let others = arguments.iter().filter(|(name, _)| self.rest.iter().all(|(in_url, _)| in_url != *name));
        let body = if !has_body(&self.method) {
            append_query(&mut url, others);
            None
        } else if self.rest.is_empty() {
            Some(serde_json::to_vec(arguments))
        } else {
            Some(serde_json::to_vec(&others.map(|(name, value)| (name.clone(), value.clone())).collect::<Map<_, _>>()))
        };
        let mut headers = self.headers.clone();
        if how.no_cache {
            headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        }
        if let Some(key) = how.key {
            headers.insert(IDEMPOTENCY_KEY, HeaderValue::from_str(key).map_err(bad_setup)?);
        }
        Ok(Request { method: self.method.clone(), url, headers, body: body.transpose().map_err(bad_setup)? })
    }
}

pub(super) fn add_basic_headers(headers: &mut HeaderMap, has_body: bool) {
    headers.entry(ACCEPT).or_insert(PREFER_JSON);
    if has_body {
        headers.entry(CONTENT_TYPE).or_insert(JSON);
    }
}

fn has_body(method: &Method) -> bool {
    !matches!(*method, Method::GET | Method::HEAD | Method::DELETE)
}

fn split_at_arguments(url: &Template) -> Result<(String, Vec<(String, String)>), Fault> {
    let (mut start, mut rest) = (String::new(), Vec::<(String, String)>::new());
    for part in url.parts() {
        let text = rest.last_mut().map_or(&mut start, |(_, following)| following);
        match part {
            Part::Text(words) => *text += words,
            Part::Variable { name, default } => {
                *text += &variable(name).or_else(|unset| default.clone().ok_or(unset)).map_err(bad_setup)?;
            }
            Part::Argument(name) => rest.push((name.clone(), String::new())),
        }
    }
    Ok((start, rest))
}

/// In `https://shop.example{path}`, the value `.evil.example` would send the headers to a stranger.
fn extends_host(before: &str, after: &str) -> bool {
    let is_open_host = |host: &str| !host.is_empty() && !host.contains(['/', '?', '#', ':']);
    before.split_once("://").is_some_and(|(_, host)| is_open_host(host)) && !after.starts_with(['.', '-'])
}

/// A list repeats its name and null is left out. What the team file put in the query cannot be overridden.
fn append_query<'a>(url: &mut Url, arguments: impl Iterator<Item = (&'a String, &'a Value)>) {
    let pairs: Vec<_> = arguments
        .filter(|(name, _)| url.query_pairs().all(|(fixed, _)| fixed != **name))
        .flat_map(|(name, value)| {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            values.iter().filter(|value| !value.is_null()).map(move |value| (name, as_text(value)))
        })
        .collect();
    if !pairs.is_empty() {
        url.query_pairs_mut().extend_pairs(pairs);
    }
}
