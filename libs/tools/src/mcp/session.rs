//! One connection to an MCP server, from the handshake to its end.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use planaria_proto::{Fault, FaultClass};
use planaria_team::{Tool, Transport};
use rmcp::model::{self, CallToolRequestParams, CallToolResponse, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::stdio::ServerProcess;
use super::{content, faults, web};
use crate::Reply;
use crate::outcome::bad_setup;

const MOST_PAGES: usize = 1000;
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
/// Where a call's `_meta` holds the idempotency key. The protocol has no place of its own for one.
const KEY_FIELD: &str = "planaria/idempotency-key";

type Service = RunningService<RoleClient, ClientConfig>;

pub(super) struct Session {
    pub tools: Vec<model::Tool>,
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    process: Option<ServerProcess>,
    is_broken: AtomicBool,
}

impl Session {
    pub async fn open(tool: &Tool, folder: &Path, limit: Duration) -> Result<Self, Fault> {
        let mut process = None;
        let opening = timeout(limit, async {
            let service = handshake(&tool.transport, folder, &mut process).await?;
            let listed = service.list_all_tools_with_max_pages(MOST_PAGES).await;
            Ok((service, listed.map_err(|error| faults::of_request(&error))?.items))
        });
        let too_slow = |_| Err(Fault::new(FaultClass::Timeout, format!("it listed no tools within {limit:?}")));
        match opening.await.unwrap_or_else(too_slow) {
            Ok((service, tools)) => Ok(Self {
                tools,
                peer: service.peer().clone(),
                service: Mutex::new(Some(service)),
                process,
                is_broken: AtomicBool::new(false),
            }),
            Err(fault) => Err(with_last_words(fault, process.as_ref()).await),
        }
    }

    pub fn is_usable(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed)
            && !self.peer.is_transport_closed()
            && self.process.as_ref().is_none_or(ServerProcess::is_running)
    }

    /// Dropping the future tells the server to cancel.
    pub async fn call(&self, tool: &str, arguments: &Map<String, Value>, key: Option<&str>) -> Result<Reply, Fault> {
        let mut call = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone());
        call.meta = key.map(|key| Map::from_iter([(KEY_FIELD.to_owned(), key.into())]).into());
        match self.peer.call_tool_once(call).await {
            Ok(CallToolResponse::Complete(result)) => Ok(content::reply(result)),
            Ok(_) => {
                Err(Fault::new(FaultClass::Setup, "the MCP tool needs a dialogue or a task, which are not offered"))
            }
            Err(ServiceError::McpError(error)) if faults::is_refusal(&error) => {
                Ok(Reply::Refused(faults::describe(&error)))
            }
            Err(error) => Err(self.fail(&error).await),
        }
    }

    async fn fail(&self, error: &ServiceError) -> Fault {
        let fault = faults::of_request(error);
        let is_disconnected = matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_));
        if self.process.is_some() && is_disconnected {
            self.is_broken.store(true, Ordering::Relaxed);
            return with_last_words(fault, self.process.as_ref()).await;
        }
        if self.process.is_none() && faults::may_mean_lost_session(error) {
            self.is_broken.store(true, Ordering::Relaxed);
        }
        fault
    }

    pub async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(service) = service {
            // This closes stdin, or ends the HTTP session. Neither is worth a long wait.
            let _ = timeout(GOODBYE_TIMEOUT, service.cancel()).await;
        }
        if let Some(process) = &self.process {
            process.stop().await;
        }
    }
}

/// Tries `initialize` first. An old server may ignore the newer `server/discover`, or die of it, while a server that
/// knows only the newer way says so at once.
async fn handshake(
    transport: &Transport,
    folder: &Path,
    process: &mut Option<ServerProcess>,
) -> Result<Service, Fault> {
    let mut connect = async |version, lifecycle| {
        let about = Implementation::new("planaria", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(Default::default(), about).with_protocol_version(version);
        match transport {
            Transport::McpStdio(program) => {
                if let Some(earlier) = process.take() {
                    earlier.stop().await;
                }
                let (started, pipes) = ServerProcess::start(program, folder)?;
                *process = Some(started);
                Ok(client.serve_with_lifecycle(pipes, lifecycle).await)
            }
            Transport::McpHttp(endpoint) => Ok(client.serve_with_lifecycle(web::transport(endpoint)?, lifecycle).await),
            Transport::Http { .. } | Transport::Command(_) => Err(bad_setup("it is not an MCP server")),
        }
    };
    match connect(ProtocolVersion::LATEST_WITH_INITIALIZE, ClientLifecycleMode::Initialize).await? {
        Err(refusal) if faults::may_mean_newer_protocol(&refusal) => {
            let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            connect(ProtocolVersion::LATEST, discover).await?.map_err(|_| faults::of_handshake(&refusal))
        }
        outcome => outcome.map_err(|error| faults::of_handshake(&error)),
    }
}

/// Stops the server. How it ended and what it printed are most often the real cause of `fault`.
async fn with_last_words(mut fault: Fault, process: Option<&ServerProcess>) -> Fault {
    if let Some(process) = process {
        fault.message = format!("{}; {}", fault.message, process.stop().await);
    }
    fault
}
