//! What a run's log knows of one of its jobs.

use planaria_proto::{Allowance, Decision, Fault, JobKind, Request, Usage, Write};

#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    /// New, or out of steps.
    NeedsStep,
    NeedsRecovery(Fault),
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
    pub state: JobState,
    pub round: u32,
    pub allowance: Allowance,
    /// The id of the message that led to the latest round.
    pub cause: String,
    /// As of the latest report.
    pub usage: Usage,
    pub recoveries: usize,
    pub in_doubt: Option<Write>,
    pub decisions: Vec<Decision>,
}

impl JobEntry {
    pub(crate) fn new(kind: JobKind, task: String) -> Self {
        Self {
            kind,
            task,
            state: JobState::NeedsStep,
            round: 0,
            allowance: Allowance::default(),
            cause: String::new(),
            usage: Usage::default(),
            recoveries: 0,
            in_doubt: None,
            decisions: Vec::new(),
        }
    }

    /// The part of the run's budget that others cannot have: a job at rest holds only what it spent.
    pub fn held(&self) -> Allowance {
        match self.state {
            JobState::Assigned => self.allowance,
            _ => Allowance { steps: self.usage.model_calls, recoveries: self.recoveries as u64 },
        }
    }
}
