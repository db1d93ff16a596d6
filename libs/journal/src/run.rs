//! A run's state: a fold over its log. The sets beside the lists keep each event's cost flat in a large plan.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use planaria_proto::run_event::Kind as Event;
use planaria_proto::{
    Action, Allowance, Fault, FaultClass, JobKind, Plan, Recovery, Report, Request, RunEnded, RunRecord, RunStarted,
    RunStatus, RunSummary, TaskRecovery, Usage, outcome,
};

use crate::{JobEntry, JobState, Stage, Task, Unreadable, decode};

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub id: String,
    pub started: Option<RunStarted>,
    /// The id of the message that started the run.
    pub nonce: String,
    pub started_ms: u64,
    /// Time spent waiting for people, which the budget leaves out.
    pub waited_ms: u64,
    /// A planner's plan, between its report and its adoption.
    pub proposal: Option<Plan>,
    /// The last one gives the output.
    pub tasks: IndexMap<String, Task>,
    pub finished_tasks: usize,
    /// The places of the tasks whose stage is due.
    pub due: BTreeSet<usize>,
    /// A job's number is its place here.
    pub jobs: Vec<JobEntry>,
    pub unassigned: BTreeSet<u32>,
    pub assigned: usize,
    /// Spent, or granted to assigned jobs.
    pub held: Allowance,
    /// The first job that failed, and why.
    pub failed_job: Option<(u32, Fault)>,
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
            self.waited_ms += at_ms.saturating_sub(self.updated_ms);
        }
        self.updated_ms = at_ms;
        cause.clone_into(&mut self.cause);
    }

    /// `None` if the event names a task or a job that does not exist.
    pub fn apply(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::Started(started) => {
                (self.started, self.nonce) = (Some(started.clone()), self.cause.clone());
                self.started_ms = self.updated_ms;
            }
            Event::Planned(plan) => self.adopt(plan)?,
            Event::Opened(opened) => {
                self.unassigned.insert(self.jobs.len() as u32);
                self.jobs.push(JobEntry::new(opened.kind(), opened.task.clone()));
                if opened.kind() != JobKind::Plan {
                    self.move_task(self.tasks.get_index_of(&opened.task)?, Stage::Working);
                }
            }
            Event::Assigned(assigned) => {
                let (allowance, cause) = (assigned.allowance?, self.cause.clone());
                self.change_job(assigned.job, |job| {
                    (job.state, job.round, job.allowance) = (JobState::Assigned, assigned.round, allowance);
                    job.cause = cause;
                })?;
            }
            Event::Reported(report) => self.take_report(report)?,
            Event::Retried(retried) => {
                let (place, _, task) = self.tasks.get_full_mut(&retried.task)?;
                task.remember_rejection();
                self.move_task(place, if retried.reflect { Stage::Unreflected } else { Stage::Ready });
                self.held.recoveries += 1;
                let recovery = Some(Recovery::new(FaultClass::FailedCheck, Action::Reflect));
                self.recoveries.push(TaskRecovery { task: retried.task.clone(), recovery });
            }
            Event::Finished(finished) => self.finish_task(self.tasks.get_index_of(&finished.task)?),
            Event::Decided(decision) => {
                let (number, _) = self.requests().find(|(_, request)| request.id == decision.request)?;
                self.change_job(number, |job| {
                    job.state = JobState::Decided;
                    job.decisions.push(decision.clone());
                })?;
            }
            Event::Failing(fault) => self.failing = Some(fault.clone()),
            Event::Ended(ended) => self.ended = Some(ended.clone()),
        }
        Some(())
    }

    fn adopt(&mut self, plan: &Plan) -> Option<()> {
        self.proposal = None;
        self.tasks = plan.tasks.iter().map(|task| (task.id.clone(), Task::new(task.clone()))).collect();
        for planned in &plan.tasks {
            let place = self.tasks.get_index_of(&planned.id)?;
            for need in &planned.needs {
                self.tasks.get_mut(need)?.dependents.push(place);
            }
            if planned.needs.is_empty() {
                self.move_task(place, Stage::Ready);
            }
        }
        Some(())
    }

    fn take_report(&mut self, report: &Report) -> Option<()> {
        let outcome = report.outcome.as_ref()?.kind.as_ref()?;
        let job = self.jobs.get(report.job as usize)?;
        let (kind, task) = (job.kind, job.task.clone());
        let new_recoveries = report.recoveries.iter().skip(job.recoveries);
        self.recoveries.extend(new_recoveries.map(|&new| TaskRecovery { task: task.clone(), recovery: Some(new) }));

        let state = match outcome {
            outcome::Kind::Short(short) => short.fault.clone().map_or(JobState::NeedsStep, JobState::NeedsRecovery),
            outcome::Kind::Asked(request) => JobState::Asking(request.clone()),
            _ => JobState::Closed,
        };
        let is_closed = state == JobState::Closed;
        self.change_job(report.job, |job| {
            (job.state, job.usage) = (state, report.usage.unwrap_or(job.usage));
            (job.recoveries, job.in_doubt) = (report.recoveries.len().max(job.recoveries), report.in_doubt.clone());
        })?;

        match outcome {
            outcome::Kind::Planned(plan) => self.proposal = Some(plan.clone()),
            outcome::Kind::Failed(fault) if kind != JobKind::Reflect && self.failed_job.is_none() => {
                self.failed_job = Some((report.job, fault.clone()));
            }
            outcome::Kind::Stopped(_) if self.failed_job.is_none() => {
                self.failed_job = Some((report.job, Fault::new(FaultClass::Unknown, "it was told to stop")));
            }
            _ => {}
        }
        if is_closed && let Some((place, _, task)) = self.tasks.get_full_mut(&task) {
            let stage = task.conclude(kind, report, outcome);
            self.move_task(place, stage);
        }
        Some(())
    }

    fn finish_task(&mut self, place: usize) {
        self.move_task(place, Stage::Finished);
        self.finished_tasks += 1;
        for dependent in std::mem::take(&mut self.tasks[place].dependents) {
            if let Stage::Blocked(needs) = self.tasks[dependent].stage {
                self.move_task(dependent, if needs > 1 { Stage::Blocked(needs - 1) } else { Stage::Ready });
            }
        }
    }

    fn move_task(&mut self, place: usize, stage: Stage) {
        set_member(&mut self.due, place, stage.is_due());
        self.tasks[place].stage = stage;
    }

    fn change_job(&mut self, number: u32, change: impl FnOnce(&mut JobEntry)) -> Option<()> {
        let job = self.jobs.get_mut(number as usize)?;
        let (held, was_assigned) = (job.held(), job.state == JobState::Assigned);
        change(job);
        self.held = self.held - held + job.held();
        self.assigned = self.assigned + usize::from(job.state == JobState::Assigned) - usize::from(was_assigned);
        let is_unassigned = matches!(job.state, JobState::NeedsStep | JobState::NeedsRecovery(_) | JobState::Decided);
        set_member(&mut self.unassigned, number, is_unassigned);
        set_member(&mut self.asking, number, matches!(job.state, JobState::Asking(_)));
        Some(())
    }

    /// The questions that a person can answer now, each with its job.
    pub fn requests(&self) -> impl Iterator<Item = (u32, &Request)> {
        let is_open = self.ended.is_none() && self.failing.is_none();
        self.asking.iter().filter_map(move |&number| match &self.jobs[number as usize].state {
            JobState::Asking(request) if is_open => Some((number, request)),
            _ => None,
        })
    }

    pub fn status(&self) -> RunStatus {
        match &self.ended {
            Some(ended) => ended.status(),
            None if self.assigned == 0 && !self.asking.is_empty() => RunStatus::Waiting,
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
            waiting: self.requests().map(|(_, request)| request.clone()).collect(),
            recoveries: self.recoveries.clone(),
            usage: Some(usage),
        }
    }
}

fn set_member<T: Ord>(set: &mut BTreeSet<T>, value: T, is_member: bool) {
    if is_member {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}
