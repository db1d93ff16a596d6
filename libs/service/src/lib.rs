//! What all of Planaria's binaries share: settings, logging, probes and draining.

mod process;
mod server;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use planaria_fabric::{Fabric, Nats};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use process::{BAD_INPUT, BadInput, INTERRUPTED, drain_on_signal, log_to_stderr, main};
pub use settings::{DEFAULT_SLOTS, Flags, Settings};

const DEFAULT_NATS: &str = "nats://127.0.0.1:4222";
/// How long replies may take to leave once the work has drained.
const LAST_REPLIES: Duration = Duration::from_secs(1);

pub struct Service {
    pub fabric: Arc<dyn Fabric>,
    /// Cancelled by SIGTERM or Ctrl-C.
    pub drain: CancellationToken,
    servers: TaskTracker,
}

impl Service {
    pub fn new(fabric: Arc<dyn Fabric>) -> anyhow::Result<Self> {
        Ok(Self { fabric, drain: drain_on_signal()?, servers: TaskTracker::new() })
    }

    pub async fn on_nats(settings: &Settings) -> anyhow::Result<Self> {
        let nats =
            Nats::connect(settings.nats.as_deref().unwrap_or(DEFAULT_NATS)).await.map_err(BadInput::from_cause)?;
        Self::new(Arc::new(nats))
    }

    /// On NATS, with the probes served if there is an address for them.
    pub async fn with_probes(settings: &Settings) -> anyhow::Result<Self> {
        let service = Self::on_nats(settings).await?;
        if let Some(address) = settings.listen {
            service.listen(address, Router::new())?;
        }
        Ok(service)
    }

    /// Runs a role until it has drained.
    pub async fn finish<E: Into<anyhow::Error>>(
        &self,
        role: impl Future<Output = Result<(), E>>,
    ) -> anyhow::Result<()> {
        let outcome = role.await;
        self.fabric.flush().await;
        self.servers.close();
        let _ = tokio::time::timeout(LAST_REPLIES, self.servers.wait()).await;
        outcome.map_err(Into::into)
    }
}
