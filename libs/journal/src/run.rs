//! A run's state: a fold over its log.

use std::collections::BTreeSet;

use planaria_proto::run_event::Kind as Event;
use planaria_proto::{
    Allowance, Choice, DeadEnd, Decision, Escalated, Fault, FaultClass, JobKind, JobOpened, Report, Request,
    RequestKind, RunEnded, RunRecord, RunStarted, RunStatus, RunSummary, TaskFinished, TaskRecovery, Usage, outcome,
};

use crate::graph::set_member;
use crate::{Graph, JobEntry, JobState, Stage, Unreadable, decode};

const REMEMBERED_DEAD_ENDS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub started: Option<RunStarted>,
    /// The id of the message that started the run.
    pub nonce: String,
    pub started_ms: u64,
    /// From when `budget.time` counts. Waiting for people moves it on.
    pub clock_ms: u64,
    pub graph: Graph,
    /// A job's number is its place here.
    pub jobs: Vec<JobEntry>,
    pub unassigned: BTreeSet<u32>,
    pub assigned: usize,
    /// As last reported; that and what assigned jobs were granted; and what was spent before the last renewal.
    pub spent: Allowance,
    pub held: Allowance,
    pub forgiven: Option<Allowance>,
    pub is_planning: bool,
    /// How the latest job that belongs to no task ended: the planning, or the last resort.
    pub loose_end: Option<outcome::Kind>,
    pub dead_ends: Vec<DeadEnd>,
    pub decisions: Vec<Decision>,
    pub escalation: Option<(Request, Fault)>,
    pub failing: Option<Fault>,
    pub ended: Option<RunEnded>,
    asking: BTreeSet<u32>,
    recoveries: Vec<TaskRecovery>,
    updated_ms: u64,
    cause: String,
}

impl Run {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// Folds a stored record in. A damaged one fails this run, and no other.
    pub fn absorb(&mut self, bytes: &[u8]) -> Result<(), Unreadable> {
        if self.ended.is_some() {
            return Ok(());
        }
        let damage = match decode(bytes, |record: &RunRecord| record.min_reader) {
            Err(Unreadable::TooNew) => return Err(Unreadable::TooNew),
            Err(damage) => damage,
            Ok(record) => {
                self.open_record(record.at_ms, &record.cause);
                if record.events.iter().all(|event| event.kind.as_ref().and_then(|event| self.apply(event)).is_some()) {
                    return Ok(());
                }
                Unreadable::Damaged("it does not follow from those before it".into())
            }
        };
        let failure = Fault::new(FaultClass::Damaged, format!("{damage}. Restore the store, or start a new run"));
        self.started.get_or_insert_default();
        self.ended = Some(RunEnded { status: RunStatus::Failed.into(), output: None, failure: Some(failure) });
        Ok(())
    }

    /// Comes before the events of each record.
    pub fn open_record(&mut self, at_ms: u64, cause: &str) {
        if self.status() == RunStatus::Waiting {
            self.clock_ms += at_ms.saturating_sub(self.updated_ms);
        }
        self.updated_ms = at_ms;
        cause.clone_into(&mut self.cause);
    }

    /// `None` if the event names a task or a job that does not exist.
    pub fn apply(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::Started(started) => {
                (self.started, self.nonce) = (Some(started.clone()), self.cause.clone());
                (self.started_ms, self.clock_ms) = (self.updated_ms, self.updated_ms);
            }
            Event::Planned(plan) => {
                self.loose_end = None;
                self.graph.adopt(plan)?;
            }
            Event::Opened(opened) => self.open_job(opened)?,
            Event::Assigned(assigned) => {
                let (allowance, cause) = (assigned.allowance?, self.cause.clone());
                self.change_job(assigned.job, |job| {
                    (job.state, job.round, job.allowance) = (JobState::Assigned, assigned.round, allowance);
                    (job.cause, job.has_last_recoveries) = (cause, assigned.has_last_recoveries);
                })?;
            }
            Event::Reported(report) => self.take_report(report)?,
            Event::Missed(missed) => self.graph.change(&missed.task, |task| task.miss_score(&missed.evidence))?,
            Event::Retried(retried) => {
                let action = retried.recovery?.action();
                self.graph.change(&retried.task, |task| task.retry(action, retried.reflect))?;
                self.held.recoveries += 1;
                self.spent.recoveries += 1;
                self.recoveries.push(TaskRecovery { task: retried.task.clone(), recovery: retried.recovery });
            }
            Event::Replanned(replanned) => {
                self.is_planning = false;
                self.graph.replace(&replanned.task, replanned.plan.as_ref()?)?;
            }
            Event::Finished(finished) => self.finish_task(finished)?,
            Event::Escalated(Escalated { request, failure }) => {
                let (id, failure, kind) = (request.clone(), failure.clone()?, RequestKind::Escalation.into());
                let request = Request { id, kind, reason: failure.message.clone(), ..Request::default() };
                self.escalation = Some((request, failure));
            }
            Event::Decided(decision) => self.take_decision(decision)?,
            Event::Failing(fault) => self.failing = Some(fault.clone()),
            Event::Ended(ended) => self.ended = Some(ended.clone()),
        }
        Some(())
    }

    fn open_job(&mut self, opened: &JobOpened) -> Option<()> {
        let number = self.jobs.len() as u32;
        self.unassigned.insert(number);
        let cure = self.graph.tasks.get_mut(&opened.task).and_then(|task| task.cure.take());
        self.jobs.push(JobEntry { cure, ..JobEntry::new(opened.kind(), opened.task.clone()) });
        self.is_planning |= matches!(opened.kind(), JobKind::Plan | JobKind::Replan);
        match opened.kind() {
            JobKind::Plan | JobKind::LastResort => self.loose_end = None,
            _ => self.graph.change(&opened.task, |_| Stage::Working(number))?,
        }
        Some(())
    }

    fn take_report(&mut self, report: &Report) -> Option<()> {
        let outcome = report.outcome.as_ref()?.kind.as_ref()?;
        let job = self.jobs.get(report.job as usize)?;
        let (kind, task) = (job.kind, job.task.clone());
        let new_recoveries = report.recoveries.iter().skip(job.recoveries);
        self.recoveries.extend(new_recoveries.map(|&new| TaskRecovery { task: task.clone(), recovery: Some(new) }));
        for dead_end in &report.dead_ends {
            if self.dead_ends.len() < REMEMBERED_DEAD_ENDS && !self.dead_ends.contains(dead_end) {
                self.dead_ends.push(dead_end.clone());
            }
        }

        let state = match outcome {
            _ if kind == JobKind::LastResort => JobState::Closed,
            outcome::Kind::Short(short) => match short.fault.clone() {
                Some(fault) => JobState::NeedsRecovery { fault, can_degrade: short.can_degrade },
                None => JobState::NeedsStep,
            },
            outcome::Kind::Asked(request) => JobState::Asking(request.clone()),
            _ => JobState::Closed,
        };
        let is_closed = state == JobState::Closed;
        self.change_job(report.job, |job| {
            (job.state, job.usage) = (state, report.usage.unwrap_or(job.usage));
            (job.recoveries, job.doubts) = (report.recoveries.len().max(job.recoveries), report.doubts.clone());
        })?;
        if !is_closed {
            return Some(());
        }
        // A replan keeps the floor until its tasks are in, so that no other is made from an old graph.
        self.is_planning &=
            !matches!((kind, outcome), (JobKind::Plan, _) | (JobKind::Replan, outcome::Kind::Failed(_)));
        match kind {
            JobKind::Plan | JobKind::LastResort => self.loose_end = Some(outcome.clone()),
            _ => self.graph.change(&task, |task| task.conclude(kind, report, outcome))?,
        }
        Some(())
    }

    fn finish_task(&mut self, finished: &TaskFinished) -> Option<()> {
        if let Stage::Working(abandoned) = self.graph.tasks.get(&finished.task)?.stage {
            self.change_job(abandoned, |job| job.state = JobState::Closed)?;
        }
        self.graph.change(&finished.task, |task| {
            if finished.with_best_draft {
                task.settle_for_best();
            }
            Stage::Finished
        })
    }

    fn take_decision(&mut self, decision: &Decision) -> Option<()> {
        self.decisions.push(decision.clone());
        match self.escalation.take_if(|(request, _)| request.id == decision.request) {
            Some(_) if decision.choice() == Choice::Approve => {
                (self.forgiven, self.clock_ms) = (Some(self.spent), self.updated_ms);
                (self.loose_end, self.dead_ends) = (None, Vec::new());
                self.graph.renew();
            }
            Some((_, failure)) => self.failing = Some(failure),
            None => {
                let (number, _) = self.job_requests().find(|(_, request)| request.id == decision.request)?;
                self.change_job(number, |job| (job.state, job.decision) = (JobState::Decided, Some(decision.clone())))?;
            }
        }
        Some(())
    }

    fn change_job(&mut self, number: u32, change: impl FnOnce(&mut JobEntry)) -> Option<()> {
        let job = self.jobs.get_mut(number as usize)?;
        let (held, spent, was_assigned) = (job.held(), job.spent(), job.state == JobState::Assigned);
        change(job);
        (self.held, self.spent) = (self.held - held + job.held(), self.spent - spent + job.spent());
        self.assigned = self.assigned + usize::from(job.state == JobState::Assigned) - usize::from(was_assigned);
        let is_unassigned =
            matches!(job.state, JobState::NeedsStep | JobState::NeedsRecovery { .. } | JobState::Decided);
        set_member(&mut self.unassigned, number, is_unassigned);
        set_member(&mut self.asking, number, matches!(job.state, JobState::Asking(_)));
        Some(())
    }

    fn job_requests(&self) -> impl Iterator<Item = (u32, &Request)> {
        self.asking.iter().filter_map(|&number| match &self.jobs[number as usize].state {
            JobState::Asking(request) => Some((number, request)),
            _ => None,
        })
    }

    /// The questions that a person can answer now.
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        let is_open = self.ended.is_none() && self.failing.is_none();
        let escalation = self.escalation.iter().map(|(request, _)| request);
        escalation.chain(self.job_requests().map(|(_, request)| request)).filter(move |_| is_open)
    }

    pub fn status(&self) -> RunStatus {
        match &self.ended {
            Some(ended) => ended.status(),
            None if self.assigned == 0 && self.requests().next().is_some() => RunStatus::Waiting,
            None => RunStatus::Running,
        }
    }

    pub fn summary(&self) -> RunSummary {
        let mut usage = Usage::default();
        self.jobs.iter().for_each(|job| usage += job.usage);
        let ended = self.ended.clone().unwrap_or_default();
        RunSummary {
            id: self.id.clone(),
            started: self.started.clone(),
            started_ms: self.started_ms,
            updated_ms: self.updated_ms,
            status: self.status().into(),
            output: ended.output,
            failure: ended.failure,
            waiting: self.requests().cloned().collect(),
            recoveries: self.recoveries.clone(),
            usage: Some(usage),
        }
    }
}
