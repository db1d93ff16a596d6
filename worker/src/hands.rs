//! Carries out an attempt's commands.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use parking_lot::Mutex;
use planaria_calls::{Caller, Command, Hands, Machine, ModelCall, Reply, Role, ToolOutcome, ToolReply, agent_named};
use planaria_fabric::Fabric;
use planaria_journal::names::SUPERVISOR_TOPIC;
use planaria_models::{Completion, Opening, ToolSpec};
use planaria_proto::{Advice, Assignment, Message, Step, Usage};
use planaria_team::{Agent, Check, Score, Scorer};
use planaria_tools::{Offer, Toolbox};

use crate::carrier::{self, Passes};
use crate::{Attempt, admit, paging, prompt};

/// An attempt goes on without a supervisor that is slower than this. The budget still holds.
const SUPERVISOR_PATIENCE: Duration = Duration::from_secs(1);

/// An agent's tools as the toolbox lists them, and as a model is shown them.
type Menu = (Arc<[Offer]>, Arc<[ToolSpec]>);

pub struct Worker {
    pub caller: Caller,
    pub toolbox: Toolbox,
    pub fabric: Arc<dyn Fabric>,
    menus: Mutex<HashMap<String, Menu>>,
}

impl Worker {
    pub fn new(caller: Caller, fabric: Arc<dyn Fabric>) -> Self {
        Self { toolbox: Toolbox::new(caller.team.clone()), caller, fabric, menus: Mutex::default() }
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
        Box::new(Attempt::new(self.caller.team.clone(), assignment.clone()))
    }

    fn hands(self: Arc<Self>, assignment: &Arc<Assignment>) -> Box<dyn Hands> {
        let bench =
            Bench { worker: self, job: assignment.clone(), openings: Default::default(), passes: Passes::default() };
        Box::new(AttemptHands(Rc::new(bench)))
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
            Command::AskModel(call) => Box::pin(async move { Reply::Model(bench.ask_model(call).await) }),
            Command::CallTool(call) => Box::pin(async move {
                Reply::Tool {
                    call: call.call,
                    reply: carrier::call(&bench.worker, &bench.job, &bench.passes, &call).await,
                }
            }),
            Command::AwaitTool { call, tool, patience } => Box::pin(async move {
                let pass = bench.worker.caller.tool_gate(&tool).enter(patience).await;
                let admitted = pass.map(|pass| drop(bench.passes.borrow_mut().insert(call, pass)));
                Reply::Tool { call, reply: ToolReply::Admitted(admitted.map_err(|fault| carrier::named(&tool, fault))) }
            }),
            Command::Recall { call, tool, arguments } => Box::pin(async move {
                let result = carrier::recall(&bench.worker, &bench.job, &tool, &arguments).await;
                Reply::Tool { call, reply: ToolReply::Recalled(result) }
            }),
            Command::RunCheck { check, answer } => {
                Box::pin(async move { Reply::Check(bench.run_check(check, &answer).await) })
            }
            Command::Supervise(step) => Box::pin(async move { Reply::Advice(bench.supervise(step).await) }),
            Command::Sleep { .. } => unreachable!("the actor sleeps"),
        }
    }
}

struct Bench {
    worker: Arc<Worker>,
    job: Arc<Assignment>,
    /// Without the paging tool, and with it.
    openings: [OnceCell<Arc<Opening>>; 2],
    passes: Passes,
}

impl Bench {
    fn agent(&self) -> &Agent {
        agent_named(&self.worker.caller.team, &self.job.brief().agent)
    }

    /// Listing an MCP server's tools is part of the call, so a fault there heals in the same way.
    async fn ask_model(&self, call: ModelCall) -> Completion {
        let (agent, job) = (self.agent(), &self.job);
        let offers = match self.worker.toolbox.offers(agent).await {
            Ok(offers) => offers,
            Err(fault) => return Completion { usage: Usage::default(), reply: Err(fault) },
        };
        let opening = self.openings[usize::from(call.needs_paging)].get_or_init(|| {
            let specs = self.worker.specs(&job.brief().agent, &offers);
            Arc::new(Opening {
                system: prompt::system(agent, job),
                user: prompt::user(job),
                tools: if call.needs_paging { specs.iter().cloned().chain([paging::spec()]).collect() } else { specs },
                output: agent.output.as_ref().map(|schema| schema.source().clone()),
                job: job.clone(),
            })
        });
        let Completion { usage, reply } = self.worker.caller.ask(opening.clone(), call).await;
        Completion { usage, reply: reply.and_then(|turn| admit(turn, &offers)) }
    }

    async fn run_check(&self, check: Option<usize>, answer: &str) -> ToolOutcome {
        let (program, timeout) = match (check.map(|place| &self.agent().checks[place]), &self.agent().score) {
            (Some(Check::Command { program, timeout }), _) => (program, timeout),
            (None, Some(Score { scorer: Scorer::Command { program, timeout }, .. })) => (program, timeout),
            _ => unreachable!("the machine runs other checks itself"),
        };
        let personal = &self.worker.caller.team.personal;
        match self.worker.toolbox.run_check(program, *timeout, answer).await {
            Ok(planaria_tools::Reply::Done(output)) => ToolOutcome::Done(personal.mask(output)),
            Ok(planaria_tools::Reply::Refused(output)) => ToolOutcome::Refused(personal.mask(output)),
            Err(fault) => ToolOutcome::Faulted(fault),
        }
    }

    async fn supervise(&self, step: Step) -> Option<Advice> {
        let advice = self.worker.fabric.ask(SUPERVISOR_TOPIC, step.encode_to_vec().into(), SUPERVISOR_PATIENCE).await?;
        Advice::decode(advice).ok()
    }
}
