//! A binary that listens on HTTP.

use planaria_testkit::free_address;
use reqwest::{Client, Method};
use serde_json::Value;

use super::{Process, Stage, binary, until};

pub struct Server {
    pub process: Process,
    pub headers: Vec<(&'static str, &'static str)>,
    url: String,
    client: Client,
}

impl Stage {
    /// Returns once it is alive, which may be before it is ready.
    pub async fn server(&self, name: &str, args: &[&str]) -> Server {
        #[expect(deprecated, reason = "ring is the one provider in the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let address = free_address().to_string();
        let server = Server {
            process: self.spawn(binary(name), &[args, &["--listen", &address]].concat()),
            headers: Vec::new(),
            url: format!("http://{address}"),
            client: Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
        };
        until(name, async || server.get("/healthz").await.0 == 200).await;
        server
    }

    pub async fn serve(&self) -> Server {
        self.server("planaria", &["serve", "team.yaml"]).await
    }
}

impl Server {
    pub async fn until_ready(&self) {
        until("readiness", async || self.get("/readyz").await.0 == 200).await;
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        self.send(Method::GET, path, String::new()).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> (u16, Value) {
        self.send(Method::POST, path, body.to_string()).await
    }

    /// The status is 0 if nothing answered.
    async fn send(&self, method: Method, path: &str, body: String) -> (u16, Value) {
        let request = self.client.request(method, format!("{}{path}", self.url)).body(body);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let Ok(reply) = request.timeout(std::time::Duration::from_secs(60)).send().await else {
            return (0, Value::Null);
        };
        (reply.status().as_u16(), serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap_or_default())
    }
}
