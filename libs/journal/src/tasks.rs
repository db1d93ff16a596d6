//! One task of a run's plan, across all its attempts.

use planaria_proto::{
    Action, Answer, Fault, FaultClass, JobKind, Plan, PlannedTask, Recovery, Reflection, Report, Scored, Write, outcome,
};

const REMEMBERED_REFLECTIONS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stage {
    /// Waits for this many other tasks.
    Blocked(usize),
    #[default]
    Ready,
    /// Has this job open.
    Working(u32),
    /// Passed the checks in code.
    Answered,
    /// Passed the judge too.
    Approved,
    /// Its answer failed a check, and the message is the evidence.
    Rejected(Fault),
    /// One of its jobs gave up.
    Failed(Fault),
    /// Will be tried again once the critic has reflected.
    Unreflected,
    /// Will be replaced once the planner has replanned.
    Unplanned,
    Proposed(Plan),
    Finished,
    Replaced,
}

impl Stage {
    /// Whether the orchestrator has the next move.
    pub fn is_due(&self) -> bool {
        !self.is_settled() && !matches!(self, Self::Blocked(_) | Self::Working(_))
    }

    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Finished | Self::Replaced)
    }
}

/// What one attempt gave.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub answer: Option<Answer>,
    pub calls: String,
    /// A tool fault went unhealed in it, or it is a best draft that never passed.
    pub degraded: bool,
    pub scored: Option<Scored>,
    fingerprint: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Task {
    pub planned: PlannedTask,
    pub stage: Stage,
    pub latest: Draft,
    /// The highest-scoring of those that missed their score.
    pub best: Option<Box<Draft>>,
    /// Since the start or an approved escalation; on the present model; and since the score last rose.
    pub attempts: u32,
    pub attempts_on_tier: u32,
    pub attempts_since_best: u32,
    pub tier: u32,
    pub reflections: Vec<Reflection>,
    pub writes: Vec<Write>,
    pub doubts: Vec<Write>,
    /// The first of the tasks that this one replaces, and how many replans lie between.
    pub origin: Option<String>,
    pub generation: u32,
    /// The fault for which the planner was asked to replace it.
    pub replanned_for: Option<Fault>,
    /// A recovery whose first job is not open yet.
    pub(crate) cure: Option<Recovery>,
    pub(crate) dependents: Vec<usize>,
}

impl Task {
    /// It inherits all that the old task did to the world.
    pub(crate) fn replacement(&self, planned: PlannedTask) -> Self {
        Self {
            planned,
            writes: self.writes.clone(),
            doubts: self.doubts.clone(),
            origin: Some(self.origin().to_owned()),
            generation: self.generation + 1,
            ..Self::default()
        }
    }

    pub fn origin(&self) -> &str {
        self.origin.as_ref().unwrap_or(&self.planned.id)
    }

    /// Takes in a job's last report, and returns the stage that follows.
    pub(crate) fn conclude(&mut self, kind: JobKind, report: &Report, outcome: &outcome::Kind) -> Stage {
        if matches!(kind, JobKind::Attempt | JobKind::FinalAnswer) {
            for attempts in [&mut self.attempts, &mut self.attempts_on_tier, &mut self.attempts_since_best] {
                *attempts += 1;
            }
            let Report { calls, degraded, scored, fingerprint, .. } = report;
            let (calls, scored) = (calls.clone(), scored.clone());
            self.latest = Draft { answer: None, calls, degraded: *degraded, scored, fingerprint: *fingerprint };
            self.writes.extend_from_slice(&report.writes);
            self.doubts.extend_from_slice(&report.doubts);
        }
        match outcome {
            outcome::Kind::Answered(answer) => {
                self.latest.answer = Some(answer.clone());
                Stage::Answered
            }
            outcome::Kind::Rejected(rejection) => {
                self.latest.answer.clone_from(&rejection.answer);
                Stage::Rejected(Fault::new(rejection.class(), &rejection.evidence))
            }
            outcome::Kind::Judged(verdict) if verdict.pass => Stage::Approved,
            outcome::Kind::Judged(verdict) => {
                Stage::Rejected(Fault::new(FaultClass::FailedCheck, format!("The judge said: {}", verdict.reason)))
            }
            outcome::Kind::Scored(scored) => {
                self.latest.scored = Some(scored.clone());
                Stage::Approved
            }
            outcome::Kind::Reflected(Reflection { diagnosis, fix, .. }) => {
                if let Some(latest) = self.reflections.last_mut() {
                    (latest.diagnosis, latest.fix) = (diagnosis.clone(), fix.clone());
                }
                Stage::Ready
            }
            outcome::Kind::Planned(plan) => Stage::Proposed(plan.clone()),
            // The evidence alone is critique enough.
            outcome::Kind::Failed(_) if kind == JobKind::Reflect => Stage::Ready,
            outcome::Kind::Failed(fault) => Stage::Failed(fault.clone()),
            _ => Stage::Failed(Fault::new(FaultClass::Unknown, "it was told to stop")),
        }
    }

    pub(crate) fn miss_score(&mut self, evidence: &str) -> Stage {
        let score = |draft: &Draft| draft.scored.as_ref().map(|scored| scored.score);
        if self.best.as_ref().is_none_or(|best| score(&self.latest) > score(best)) {
            (self.best, self.attempts_since_best) = (Some(Box::new(self.latest.clone())), 0);
        }
        Stage::Rejected(Fault::new(FaultClass::LowScore, evidence))
    }

    pub(crate) fn retry(&mut self, action: Action, reflect: bool) -> Stage {
        let (Stage::Rejected(fault) | Stage::Failed(fault)) = &self.stage else { return self.stage.clone() };
        let (evidence, fingerprint) = (fault.message.clone(), self.latest.fingerprint);
        self.reflections.push(Reflection { evidence, fingerprint, class: fault.class, ..Reflection::default() });
        self.reflections.drain(..self.reflections.len().saturating_sub(REMEMBERED_REFLECTIONS));
        self.cure = Some(Recovery::new(fault.class(), action));
        match action {
            Action::Replan => {
                self.replanned_for = Some(fault.clone());
                return Stage::Unplanned;
            }
            Action::Upgrade => (self.tier, self.attempts_on_tier, self.attempts_since_best) = (self.tier + 1, 0, 0),
            _ => {}
        }
        if reflect { Stage::Unreflected } else { Stage::Ready }
    }

    /// A person has given it another chance, and may have mended what its checks rest on.
    pub(crate) fn renew(&mut self) -> Stage {
        let stage = self.retry(Action::Reflect, false);
        (self.attempts, self.attempts_on_tier, self.attempts_since_best, self.replanned_for) = (0, 0, 0, None);
        self.reflections.iter_mut().for_each(|reflection| reflection.fingerprint = 0);
        stage
    }

    pub(crate) fn settle_for_best(&mut self) {
        if let Some(best) = self.best.take() {
            self.latest = Draft { degraded: true, ..*best };
        }
    }
}
