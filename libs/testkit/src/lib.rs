//! Real servers for tests.

use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/nats.conf");

/// A loopback address that was free a moment ago.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port")
}

/// The `nats-server` on `PATH`, as `deploy/` sets it up, in a folder of its own. Clients wait for it to come up.
pub struct NatsServer {
    address: SocketAddr,
    store: TempDir,
    process: Option<Child>,
}

impl NatsServer {
    pub fn start() -> Self {
        let mut server = Self::stopped();
        server.restart();
        server
    }

    /// Has an address, but does not listen until `restart`.
    pub fn stopped() -> Self {
        Self { address: free_address(), store: tempfile::tempdir().expect("a temporary folder"), process: None }
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.address)
    }

    pub fn restart(&mut self) {
        self.kill();
        let process = Command::new("nats-server")
            .args(["-c", CONFIG, "-p", &self.address.port().to_string(), "-sd"])
            .arg(self.store.path())
            .stderr(Stdio::null())
            .spawn();
        self.process = Some(process.expect("nats-server should be on PATH; see docs/testing.md"));
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

impl Drop for NatsServer {
    fn drop(&mut self) {
        self.kill();
    }
}
