//! What the roles of one process share, and the way from there to a model.

use std::sync::Arc;

use planaria_gates::{Gate, Gates, Pass};
use planaria_journal::Runs;
use planaria_models::{Completion, InProcess, Models, Opening, Prompt};
use planaria_proto::{Fault, FaultClass, Usage};
use planaria_team::Team;
use tokio_util::sync::CancellationToken;

use crate::ModelCall;

#[derive(Clone)]
pub struct Hosting {
    pub runs: Runs,
    /// The most jobs that each role works on at once.
    pub slots: usize,
    /// Roles work until this is cancelled.
    pub drain: CancellationToken,
    pub in_process: Option<Arc<dyn InProcess>>,
    gates: Arc<Gates>,
}

impl Hosting {
    pub fn new(runs: Runs, slots: usize, drain: CancellationToken) -> Self {
        Self { gates: Arc::new(Gates::new(runs.fabric.clone())), runs, slots, drain, in_process: None }
    }
}

/// Makes one team's calls through their breakers and limits.
pub struct Caller {
    pub team: Arc<Team>,
    models: Models,
    gates: Arc<Gates>,
}

impl Caller {
    pub fn new(team: Arc<Team>, hosting: &Hosting) -> Self {
        Self { models: Models::new(team.clone(), hosting.in_process.clone()), team, gates: hosting.gates.clone() }
    }

    pub async fn ask(
        &self,
        opening: Arc<Opening>,
        ModelCall { model, history, patience, .. }: ModelCall,
    ) -> Completion {
        let gate = self.gates.gate(&format!("{}/model/{model}", self.team.name), self.team.models[&model].limits);
        let pass = match gate.enter(patience).await {
            Ok(pass) => pass,
            Err(fault) => {
                let message = format!("model `{model}`: {}", fault.message);
                return Completion { usage: Usage::default(), reply: Err(Fault { message, ..fault }) };
            }
        };
        let Completion { usage, reply } = self.models.complete(&model, &Prompt { opening, history }).await;
        Completion { usage, reply: Self::leave(pass, reply) }
    }

    /// The tools of an MCP server share its gate.
    pub fn tool_gate(&self, tool: &str) -> Arc<Gate> {
        let name = tool.split('.').next().unwrap_or(tool);
        self.gates.gate(&format!("{}/tool/{name}", self.team.name), self.team.tools[name].limits)
    }

    /// Tells the gate how a call went, and marks its fault if the breaker is now open.
    pub fn leave<T>(pass: Pass, outcome: Result<T, Fault>) -> Result<T, Fault> {
        let is_open = pass.finish(outcome.as_ref().err());
        outcome.map_err(|fault| {
            let is_outage = matches!(fault.class(), FaultClass::Timeout | FaultClass::Unavailable);
            Fault { is_down: is_open && is_outage, ..fault }
        })
    }
}
