//! One call over HTTP.

pub(crate) mod client;
pub(crate) mod redirect;
mod request;
mod response;

use planaria_proto::{Effect, Fault, FaultClass};
use serde_json::{Map, Value};

pub(crate) use client::Clients;
use redirect::MOST_REDIRECTS;
pub(crate) use request::Blueprint;

use crate::How;
use crate::Reply;

pub(crate) async fn call(
    clients: &Clients,
    blueprint: &Blueprint,
    effect: Effect,
    arguments: &Map<String, Value>,
    how: How<'_>,
) -> Result<Reply, Fault> {
    let mut request = blueprint.request(arguments, how)?;
    for _ in 0..=MOST_REDIRECTS {
        // The builder turns a user and password in the URL into a header.
        let mut sending = clients.for_url(&request.url)?.request(request.method.clone(), request.url.clone());
        if let Some(body) = &request.body {
            sending = sending.body(body.clone());
        }
        let response = sending.headers(request.headers.clone()).send().await;
        let response = response.map_err(|error| client::send_fault(&error))?;
        if !redirect::is_redirect(&response) {
            return response::interpret(response).await;
        }
        redirect::follow(&mut request, &response, effect)?;
    }
    Err(Fault::new(FaultClass::Setup, format!("more than {MOST_REDIRECTS} redirects")))
}
