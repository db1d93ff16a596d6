//! What a role supplies: a machine that decides, and hands that act.

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use planaria_gates::Patience;
use planaria_models::{Completion, Entry};
use planaria_proto::{Advice, Assignment, Effect, Fault, Outcome, Report, Step, outcome};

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
    AskModel(ModelCall),
    CallTool(ToolTry),
    /// Waits until a tool that is down or at a limit can be called.
    AwaitTool {
        call: u32,
        tool: String,
        patience: Patience,
    },
    /// Looks for the call's last good result.
    Recall {
        call: u32,
        tool: String,
        arguments: String,
    },
    /// Runs the `command` at this place among the agent's checks, or else that of its score.
    RunCheck {
        check: Option<usize>,
        answer: String,
    },
    Supervise(Step),
    Sleep {
        until_ms: u64,
    },
}

#[derive(Clone, Debug)]
pub struct ModelCall {
    pub model: String,
    pub history: Vec<Arc<Entry>>,
    /// Some result is shown only in part.
    pub needs_paging: bool,
    pub patience: Patience,
}

#[derive(Clone, Debug)]
pub struct ToolTry {
    pub call: u32,
    /// The tool that the model asked for, and the fallback that has taken the call over.
    pub tool: String,
    pub fallback: Option<String>,
    pub arguments: String,
    pub effect: Effect,
    pub key: Option<String>,
    pub no_cache: bool,
}

#[derive(Debug)]
pub enum Reply {
    Model(Completion),
    Tool {
        call: u32,
        reply: ToolReply,
    },
    Check(ToolOutcome),
    /// `None` if no supervisor answered, or it saw nothing wrong.
    Advice(Option<Advice>),
    Woke {
        until_ms: u64,
    },
}

#[derive(Debug)]
pub enum ToolReply {
    Called {
        outcome: ToolOutcome,
        repairs: Vec<String>,
        side_calls: u32,
    },
    /// The call did not leave, and must wait its turn.
    Deferred,
    Admitted(Result<(), Fault>),
    Recalled(Option<String>),
}

impl From<ToolOutcome> for ToolReply {
    fn from(outcome: ToolOutcome) -> Self {
        Self::Called { outcome, repairs: Vec::new(), side_calls: 0 }
    }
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
