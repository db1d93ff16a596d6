//! Real servers for tests.

use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/nats.conf");

/// A loopback address that was free a moment ago.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port")
}

/// A server that a test can kill and start again. It listens on loopback, and clients wait for it to come up.
pub struct RealServer {
    address: SocketAddr,
    command: Command,
    process: Option<Child>,
    _store: Option<TempDir>,
}

impl RealServer {
    /// The `nats-server` on `PATH`, as `deploy/` sets it up, in a folder of its own. It is not started yet.
    pub fn nats() -> Self {
        let (address, store) = (free_address(), tempfile::tempdir().expect("a temporary folder"));
        let mut command = Command::new("nats-server");
        command.args(["-c", CONFIG, "-p", &address.port().to_string(), "-sd"]).arg(store.path());
        Self { address, command, process: None, _store: Some(store) }
    }

    /// llama.cpp with a small model, as `.ci/llama/install` sets it up. It is not started yet.
    pub fn llama_cpp() -> Self {
        let (address, mut command) = (free_address(), Command::new("planaria-llama-server"));
        command.arg(address.port().to_string());
        Self { address, command, process: None, _store: None }
    }

    pub fn started(mut self) -> Self {
        self.restart();
        self
    }

    pub fn address(&self) -> String {
        self.address.to_string()
    }

    pub fn restart(&mut self) {
        self.kill();
        let process = self.command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let program = self.command.get_program().display();
        self.process = Some(process.unwrap_or_else(|_| panic!("{program} should be on PATH; see docs/testing.md")));
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

impl Drop for RealServer {
    fn drop(&mut self) {
        self.kill();
    }
}
