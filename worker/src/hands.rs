//! Carries out an attempt's commands.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::LocalBoxFuture;
use parking_lot::Mutex;
use planaria_calls::{Command, Hands, Machine, Reply, Role, ToolOutcome, agent_named};
use planaria_fabric::Fabric;
use planaria_journal::names::SUPERVISOR_TOPIC;
use planaria_models::{Completion, Entry, InProcess, Models, Opening, Prompt, ToolSpec};
use planaria_proto::{Advice, Assignment, Fault, FaultClass, Message, Step, Usage};
use planaria_team::{Agent, Check, Team};
use planaria_tools::{Offer, Toolbox};

use crate::{Attempt, admit, prompt};

/// An attempt goes on without a supervisor that is slower than this. The budget still holds.
const SUPERVISOR_PATIENCE: Duration = Duration::from_secs(1);

/// An agent's tools as the toolbox lists them, and as a model is shown them.
type Menu = (Arc<[Offer]>, Arc<[ToolSpec]>);

pub struct Worker {
    team: Arc<Team>,
    models: Models,
    toolbox: Toolbox,
    fabric: Arc<dyn Fabric>,
    menus: Mutex<HashMap<String, Menu>>,
}

impl Worker {
    pub fn new(team: Arc<Team>, in_process: Option<Arc<dyn InProcess>>, fabric: Arc<dyn Fabric>) -> Self {
        let (models, toolbox) = (Models::new(team.clone(), in_process), Toolbox::new(team.clone()));
        Self { team, models, toolbox, fabric, menus: Mutex::default() }
    }

    fn specs(&self, agent: &str, offers: &Arc<[Offer]>) -> Arc<[ToolSpec]> {
        let mut menus = self.menus.lock();
        if let Some((_, specs)) = menus.get(agent).filter(|(known, _)| Arc::ptr_eq(known, offers)) {
            return specs.clone();
        }
        let spec = |offer: &Offer| ToolSpec {
            name: offer.alias.clone(),
            description: offer.description.clone(),
            parameters: offer.parameters.clone(),
        };
        let specs: Arc<[ToolSpec]> = offers.iter().map(spec).collect();
        menus.insert(agent.to_owned(), (offers.clone(), specs.clone()));
        specs
    }
}

impl Role for Worker {
    fn machine(&self, assignment: &Arc<Assignment>) -> Box<dyn Machine> {
        Box::new(Attempt::new(self.team.clone(), assignment.clone()))
    }

    fn hands(self: Arc<Self>, assignment: &Arc<Assignment>) -> Box<dyn Hands> {
        Box::new(AttemptHands(Rc::new(Bench {
            worker: self,
            assignment: assignment.clone(),
            opening: OnceLock::new(),
        })))
    }

    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.toolbox.close())
    }
}

struct AttemptHands(Rc<Bench>);

impl Hands for AttemptHands {
    fn perform(&self, command: Command) -> LocalBoxFuture<'static, Reply> {
        let bench = self.0.clone();
        match command {
            Command::AskModel { history } => Box::pin(async move { Reply::Model(bench.ask_model(history).await) }),
            Command::CallTool { call, tool, arguments, key, .. } => Box::pin(async move {
                Reply::Tool { call, outcome: outcome_of(bench.call_tool(&tool, &arguments, key.as_deref()).await) }
            }),
            Command::RunCheck { check, answer } => Box::pin(async move {
                let Check::Command { program, timeout } = &bench.agent().checks[check] else {
                    unreachable!("the machine runs other checks itself")
                };
                Reply::Check(outcome_of(bench.worker.toolbox.run_check(program, *timeout, &answer).await))
            }),
            Command::Supervise(step) => Box::pin(async move { Reply::Advice(bench.supervise(step).await) }),
            Command::Sleep { .. } => unreachable!("the actor sleeps"),
        }
    }
}

struct Bench {
    worker: Arc<Worker>,
    assignment: Arc<Assignment>,
    opening: OnceLock<Arc<Opening>>,
}

impl Bench {
    fn agent(&self) -> &Agent {
        agent_named(&self.worker.team, &self.assignment.brief().agent)
    }

    /// Listing an MCP server's tools is part of the call, so a fault there heals in the same way.
    async fn ask_model(&self, history: Vec<Arc<Entry>>) -> Completion {
        let (agent, job) = (self.agent(), &self.assignment);
        let offers = match self.worker.toolbox.offers(agent).await {
            Ok(offers) => offers,
            Err(fault) => return Completion { usage: Usage::default(), reply: Err(fault) },
        };
        let opening = self.opening.get_or_init(|| {
            let tools = self.worker.specs(&job.brief().agent, &offers);
            Arc::new(Opening { system: prompt::system(agent, job), user: prompt::user(job), tools, job: job.clone() })
        });
        let prompt = Prompt { opening: opening.clone(), history };
        let Completion { usage, reply } = self.worker.models.complete(&agent.model, &prompt).await;
        Completion { usage, reply: reply.and_then(|turn| admit(turn, &offers)) }
    }

    async fn call_tool(&self, tool: &str, arguments: &str, key: Option<&str>) -> Result<planaria_tools::Reply, Fault> {
        let arguments = serde_json::from_str(arguments)
            .map_err(|error| Fault::new(FaultClass::Damaged, format!("its stored arguments: {error}")).not_done())?;
        let reply = self.worker.toolbox.call(tool, &arguments, key).await;
        reply.map_err(|fault| Fault { message: format!("tool `{tool}`: {}", fault.message), ..fault })
    }

    async fn supervise(&self, step: Step) -> Option<Advice> {
        let advice = self.worker.fabric.ask(SUPERVISOR_TOPIC, step.encode_to_vec().into(), SUPERVISOR_PATIENCE).await?;
        Advice::decode(advice).ok()
    }
}

fn outcome_of(reply: Result<planaria_tools::Reply, Fault>) -> ToolOutcome {
    let is_conflict = reply.as_ref().is_ok_and(planaria_tools::Reply::is_conflict);
    match reply {
        Ok(planaria_tools::Reply::Refused(result)) if is_conflict => ToolOutcome::Conflict(result),
        Ok(planaria_tools::Reply::Done(result)) => ToolOutcome::Done(result),
        Ok(planaria_tools::Reply::Refused(result)) => ToolOutcome::Refused(result),
        Err(fault) => ToolOutcome::Faulted(fault),
    }
}
