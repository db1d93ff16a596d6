//! What a run's log knows of one of its jobs.

use planaria_proto::{Allowance, Decision, Fault, JobKind, Recovery, Request, Usage, Write};

#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    /// New, or out of steps, tokens or money.
    NeedsStep,
    NeedsRecovery {
        fault: Fault,
        can_degrade: bool,
    },
    /// A person has answered, and the job can go on.
    Decided,
    /// Queued, or in a role's hands.
    Assigned,
    Asking(Request),
    Closed,
}

#[derive(Clone, Debug)]
pub struct JobEntry {
    pub kind: JobKind,
    pub task: String,
    /// The recovery that this job is the first part of.
    pub cure: Option<Recovery>,
    pub state: JobState,
    pub round: u32,
    pub allowance: Allowance,
    pub has_last_recoveries: bool,
    /// The id of the message that led to the latest round.
    pub cause: String,
    /// As of the latest report.
    pub usage: Usage,
    pub recoveries: usize,
    pub doubts: Vec<Write>,
    pub decision: Option<Decision>,
}

impl JobEntry {
    pub(crate) fn new(kind: JobKind, task: String) -> Self {
        Self {
            kind,
            task,
            cure: None,
            state: JobState::NeedsStep,
            round: 0,
            allowance: Allowance::default(),
            cause: String::new(),
            usage: Usage::default(),
            recoveries: 0,
            has_last_recoveries: false,
            doubts: Vec::new(),
            decision: None,
        }
    }

    pub fn spent(&self) -> Allowance {
        Allowance::spent(self.usage, self.recoveries)
    }

    /// The part of the run's budget that others cannot have: a job at rest holds only what it spent.
    pub fn held(&self) -> Allowance {
        if self.state == JobState::Assigned { self.allowance } else { self.spent() }
    }
}
