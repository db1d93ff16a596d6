//! A team's tools: finds one by its name, hands the call to its transport, and masks what comes back.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use planaria_contracts::excerpt;
use planaria_proto::Fault;
use planaria_team::{Agent, Program, Team, Transport};
use serde_json::{Map, Value};
use tokio::time::timeout;

use crate::outcome::{bad_setup, timed_out};
use crate::slots::Slots;
use crate::{Offer, Reply, command, http, mcp, offer};

const LONGEST_FAULT_MESSAGE: usize = 1000;

/// Shared by all runs of a team. Clients and servers start when they are first needed.
pub struct Toolbox {
    team: Arc<Team>,
    declared: HashMap<String, Declared>,
    servers: HashMap<String, mcp::Server>,
    clients: http::Clients,
    /// By an agent's list of tools.
    offers: Mutex<HashMap<Vec<String>, Arc<[Offer]>>>,
}

/// What goes with a call besides its arguments.
#[derive(Clone, Copy, Debug, Default)]
pub struct How<'a> {
    /// The idempotency key of a call that is not a read.
    pub key: Option<&'a str>,
    /// An earlier result was stale.
    pub no_cache: bool,
}

/// What is worked out once for an HTTP or command tool.
struct Declared {
    slots: Slots,
    blueprint: OnceLock<Result<http::Blueprint, Fault>>,
}

impl Toolbox {
    pub fn new(team: Arc<Team>) -> Self {
        let (mut declared, mut servers) = (HashMap::new(), HashMap::new());
        for (name, tool) in &team.tools {
            if matches!(tool.transport, Transport::McpStdio(_) | Transport::McpHttp(_)) {
                servers.insert(name.clone(), mcp::Server::new(team.clone(), name));
            } else {
                declared
                    .insert(name.clone(), Declared { slots: Slots::of(&tool.transport), blueprint: OnceLock::new() });
            }
        }
        Self { team, declared, servers, clients: http::Clients::default(), offers: Mutex::default() }
    }

    /// The agent's tools, in its order. The same list of tools always gives the same `Arc`.
    pub async fn offers(&self, agent: &Agent) -> Result<Arc<[Offer]>, Fault> {
        if let Some(offers) = self.offers.lock().get(&agent.tools) {
            return Ok(offers.clone());
        }
        let listed = try_join_all(agent.tools.iter().map(|name| self.offers_named(name))).await;
        let mut offers: Vec<_> = listed.map_err(|fault| self.mask_fault(fault))?.into_iter().flatten().collect();
        let mut seen = HashSet::new();
        offers.retain(|offer| seen.insert(offer.name.clone()));
        offer::make_distinct(&mut offers);
        Ok(self.offers.lock().entry(agent.tools.clone()).or_insert_with(|| offers.into()).clone())
    }

    /// Makes one call of the tool whose `Offer::name` is `tool`. Dropping the future stops the call.
    pub async fn call(&self, tool: &str, arguments: &Map<String, Value>, how: How<'_>) -> Result<Reply, Fault> {
        self.mask(self.dispatch(tool, arguments, how).await)
    }

    /// Runs a `command` check with the answer on stdin. Unless it exits with 0, the refusal holds its output.
    pub async fn run_check(&self, program: &Program, timeout: Duration, answer: &str) -> Result<Reply, Fault> {
        self.mask(command::check(program, self.team.folder(), timeout, answer).await)
    }

    /// Stops the MCP servers for good. Merely dropping the toolbox kills them without warning.
    pub async fn close(&self) {
        join_all(self.servers.values().map(mcp::Server::close)).await;
    }

    async fn offers_named(&self, name: &str) -> Result<Vec<Offer>, Fault> {
        if self.declared.contains_key(name) {
            return Ok(vec![Offer::declared(name, &self.team.tools[name])]);
        }
        if let Some(server) = self.servers.get(name) {
            return server.offers(None, self.team.secrets()).await;
        }
        let (server, tool) = self.server_of(name)?;
        server.offers(Some(tool), self.team.secrets()).await
    }

    /// The slower transports are boxed, to keep the future of an HTTP call small.
    async fn dispatch(&self, name: &str, arguments: &Map<String, Value>, how: How<'_>) -> Result<Reply, Fault> {
        let Some(declared) = self.declared.get(name) else {
            let (server, tool) = self.server_of(name)?;
            return Box::pin(server.call(tool, arguments, how.key)).await;
        };
        // Not all arguments come from a model, by way of `Offer::admit`.
        if let Err(reason) = declared.slots.check(arguments) {
            return Ok(Reply::Refused(reason));
        }
        let tool = &self.team.tools[name];
        match &tool.transport {
            Transport::Http { method, endpoint } => {
                let blueprint = declared.blueprint.get_or_init(|| http::Blueprint::new(method, endpoint));
                let blueprint = blueprint.as_ref().map_err(Fault::clone)?;
                let call = http::call(&self.clients, blueprint, tool.effect.unwrap_or_default(), arguments, how);
                timeout(tool.timeout, call).await.map_err(|_| timed_out(tool.timeout))?
            }
            Transport::Command(program) => {
                Box::pin(command::call(program, self.team.folder(), tool.timeout, arguments, how)).await
            }
            Transport::McpStdio(_) | Transport::McpHttp(_) => unreachable!("servers are not among the declared tools"),
        }
    }

    /// Splits `server.tool`. The tool's own name may hold dots too.
    fn server_of<'a>(&self, name: &'a str) -> Result<(&mcp::Server, &'a str), Fault> {
        name.match_indices('.')
            .find_map(|(dot, _)| Some((self.servers.get(&name[..dot])?, &name[dot + 1..])))
            .ok_or_else(|| bad_setup(format!("the team has no tool `{name}`")))
    }

    fn mask(&self, outcome: Result<Reply, Fault>) -> Result<Reply, Fault> {
        match outcome {
            Ok(Reply::Done(text)) => Ok(Reply::Done(self.team.secrets().mask(text))),
            Ok(Reply::Refused(text)) => Ok(Reply::Refused(self.team.secrets().mask(text))),
            Err(fault) => Err(self.mask_fault(fault)),
        }
    }

    /// Masks before it cuts, as half a secret would not be found.
    fn mask_fault(&self, fault: Fault) -> Fault {
        let message = self.team.secrets().mask(fault.message);
        Fault { message: excerpt(&message, LONGEST_FAULT_MESSAGE).into(), ..fault }
    }
}
