//! What a role supplies: a machine that decides, and hands that act.

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use planaria_journal::names::PLANNER_AGENT;
use planaria_models::{Completion, Entry};
use planaria_proto::{Advice, Assignment, Effect, Fault, Outcome, Report, Step, outcome};
use planaria_team::{Agent, Planning, Team};

pub use planaria_proto::job_event::Kind as Event;

use crate::Job;

/// Only `apply` changes state, so recovery is a fold, followed by `next`.
pub trait Machine {
    fn job(&self) -> &Job;

    fn apply(&mut self, event: &Event);

    /// The events that record a reply.
    fn react(&self, reply: Reply) -> Vec<Event>;

    fn next(&self, now_ms: u64) -> Next;

    fn report(&self) -> Report {
        self.job().report()
    }
}

#[derive(Debug)]
pub enum Next {
    Record(Event),
    /// All that should be under way, whether or not it is already.
    Await(Vec<Command>),
}

impl Next {
    pub fn end(outcome: outcome::Kind) -> Self {
        Self::Record(Event::Ended(Outcome { kind: Some(outcome) }))
    }
}

#[derive(Clone, Debug)]
pub enum Command {
    AskModel {
        history: Vec<Arc<Entry>>,
    },
    CallTool {
        call: u32,
        tool: String,
        arguments: String,
        effect: Effect,
        key: Option<String>,
    },
    /// Runs the `command` check at this place among the agent's checks.
    RunCheck {
        check: usize,
        answer: String,
    },
    Supervise(Step),
    Sleep {
        until_ms: u64,
    },
}

#[derive(Debug)]
pub enum Reply {
    Model(Completion),
    Tool {
        call: u32,
        outcome: ToolOutcome,
    },
    Check(ToolOutcome),
    /// `None` if no supervisor answered, or it saw nothing wrong.
    Advice(Option<Advice>),
    Woke {
        until_ms: u64,
    },
}

#[derive(Clone, Debug)]
pub enum ToolOutcome {
    Done(String),
    /// An ordinary "no", which is neither a fault nor a success.
    Refused(String),
    /// A "no" that may only mean that an earlier try is still under way.
    Conflict(String),
    Faulted(Fault),
}

pub trait Hands {
    /// Sleeping is left to the actor.
    fn perform(&self, command: Command) -> LocalBoxFuture<'static, Reply>;
}

/// A role, set up for one version of a team.
pub trait Role: Send + Sync {
    fn machine(&self, assignment: &Arc<Assignment>) -> Box<dyn Machine>;

    fn hands(self: Arc<Self>, assignment: &Arc<Assignment>) -> Box<dyn Hands>;

    /// Stops whatever the role has started.
    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// Panics on a name that is not the team's, which no accepted plan holds.
pub fn agent_named<'t>(team: &'t Team, name: &str) -> &'t Agent {
    match &team.planning {
        Planning::Planner(planner) if name == PLANNER_AGENT => &planner.agent,
        _ => &team.agents[name],
    }
}
