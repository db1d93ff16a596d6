//! One task of a run's plan, across all its attempts.

use planaria_proto::{Answer, JobKind, PlannedTask, Reflection, Report, Write, outcome};

const REMEMBERED_REFLECTIONS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Waits for this many other tasks.
    Blocked(usize),
    Ready,
    /// One of its jobs is open.
    Working,
    /// Passed the checks in code.
    Answered,
    /// Passed the judge too.
    Approved,
    /// Failed a check, with this evidence.
    Rejected(String),
    /// Will be tried again once the critic has reflected.
    Unreflected,
    Finished,
    Failed,
}

impl Stage {
    /// Whether the orchestrator has the next move.
    pub fn is_due(&self) -> bool {
        matches!(self, Self::Ready | Self::Answered | Self::Approved | Self::Rejected(_) | Self::Unreflected)
    }
}

#[derive(Clone, Debug)]
pub struct Task {
    pub planned: PlannedTask,
    pub stage: Stage,
    pub attempts: u32,
    /// The latest attempt's answer, its account of its calls, and whether a tool fault went unhealed in it.
    pub answer: Option<Answer>,
    pub calls: String,
    pub degraded: bool,
    pub reflections: Vec<Reflection>,
    pub writes: Vec<Write>,
    pub(crate) dependents: Vec<usize>,
}

impl Task {
    pub(crate) fn new(planned: PlannedTask) -> Self {
        Self {
            stage: Stage::Blocked(planned.needs.len()),
            planned,
            attempts: 0,
            answer: None,
            calls: String::new(),
            degraded: false,
            reflections: Vec::new(),
            writes: Vec::new(),
            dependents: Vec::new(),
        }
    }

    /// Takes in a job's last report, and returns the stage that follows.
    pub(crate) fn conclude(&mut self, kind: JobKind, report: &Report, outcome: &outcome::Kind) -> Stage {
        if matches!(kind, JobKind::Attempt | JobKind::FinalAnswer) {
            self.attempts += 1;
            self.calls.clone_from(&report.calls);
            self.degraded = report.degraded;
            self.writes.extend_from_slice(&report.writes);
        }
        match outcome {
            outcome::Kind::Answered(answer) => {
                self.answer = Some(answer.clone());
                Stage::Answered
            }
            outcome::Kind::Rejected(rejection) => {
                self.answer.clone_from(&rejection.answer);
                Stage::Rejected(rejection.evidence.clone())
            }
            outcome::Kind::Judged(verdict) if verdict.pass => Stage::Approved,
            outcome::Kind::Judged(verdict) => Stage::Rejected(format!("The judge said: {}", verdict.reason)),
            outcome::Kind::Reflected(reflected) => {
                if let Some(latest) = self.reflections.last_mut() {
                    *latest = Reflection { evidence: std::mem::take(&mut latest.evidence), ..reflected.clone() };
                }
                Stage::Ready
            }
            // The evidence alone is critique enough.
            outcome::Kind::Failed(_) if kind == JobKind::Reflect => Stage::Ready,
            _ => Stage::Failed,
        }
    }

    pub(crate) fn remember_rejection(&mut self) {
        if let Stage::Rejected(evidence) = &self.stage {
            self.reflections.push(Reflection { evidence: evidence.clone(), ..Reflection::default() });
            self.reflections.drain(..self.reflections.len().saturating_sub(REMEMBERED_REFLECTIONS));
        }
    }
}
