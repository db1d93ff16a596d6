//! What follows from one message to a run. No I/O, and no clock of its own.
//!
//! ```text
//! Ready ─attempt─► Answered ─judge─► Approved ─► Finished
//!   ▲                 │                 │
//!   └─── reflect ◄────┴── Rejected ◄────┘
//! ```

use planaria_calls::agent_named;
use planaria_contracts::excerpt;
use planaria_fabric::Letter;
use planaria_journal::{JobState, Run, Stage, Task, names};
use planaria_proto::run_event::Kind as Event;
use planaria_proto::run_message::Kind as Input;
use planaria_proto::{
    FORMAT, Fault, FaultClass, JobAssigned, JobKind, JobOpened, Plan, PlannedTask, RunEnded, RunEvent, RunMessage,
    RunRecord, RunStatus, TaskFinished, TaskRetried,
};
use planaria_team::{Planning, Team};

use crate::{assignment, budget};

const QUOTED_BYTES: usize = 1000;

/// What to do, in this order, before the message is settled.
#[derive(Debug, Default)]
pub struct Step {
    pub record: Option<RunRecord>,
    pub letters: Vec<Letter>,
}

/// Applies its events to `run` as it goes, so a run whose append fails must be folded afresh.
pub fn decide(run: &mut Run, team: &Team, message: &RunMessage, now_ms: u64) -> Step {
    let Some(first) = news(run, message) else {
        // A crash may have come between this message's record and its letters.
        let is_owed = |&number: &u32| {
            let job = &run.jobs[number as usize];
            job.state == JobState::Assigned && job.cause == message.id
        };
        let owed = (0..run.jobs.len() as u32).filter(is_owed);
        return Step { record: None, letters: owed.map(|number| assignment::letter(run, team, number)).collect() };
    };
    run.open_record(now_ms, &message.id);
    let mut moves = Moves { run, team, events: Vec::new(), letters: Vec::new() };
    moves.record(first);
    moves.advance();
    let record = RunRecord { min_reader: FORMAT, at_ms: now_ms, cause: message.id.clone(), events: moves.events };
    Step { record: Some(record), letters: moves.letters }
}

/// The message as an event, unless it is late or a repeat.
fn news(run: &Run, message: &RunMessage) -> Option<Event> {
    match message.kind.as_ref().filter(|_| run.ended.is_none())? {
        Input::Start(started) => run.started.is_none().then(|| Event::Started(started.clone())),
        Input::Report(report) => {
            let job = run.jobs.get(report.job as usize)?;
            report.outcome.as_ref()?.kind.as_ref()?;
            (job.state == JobState::Assigned && job.round == report.round).then(|| Event::Reported(report.clone()))
        }
        Input::Decision(decision) => {
            let (_, request) = run.requests().find(|(_, request)| request.id == decision.request)?;
            request.kind().accepts(decision.choice()).then(|| Event::Decided(decision.clone()))
        }
    }
}

struct Moves<'a> {
    run: &'a mut Run,
    team: &'a Team,
    events: Vec<RunEvent>,
    letters: Vec<Letter>,
}

impl Moves<'_> {
    fn record(&mut self, event: Event) {
        self.run.apply(&event).expect("events are made from the run's own state");
        self.events.push(RunEvent { kind: Some(event) });
    }

    fn advance(&mut self) {
        if self.run.failing.is_none()
            && let Err(fault) = self.make_progress()
        {
            self.record(Event::Failing(fault));
        }
        if let Some(ended) = self.ending() {
            self.record(Event::Ended(ended));
        }
    }

    fn make_progress(&mut self) -> Result<(), Fault> {
        if let Some((job, fault)) = &self.run.failed_job {
            let message = format!("{} failed: {}", describe(&self.run.jobs[*job as usize].task), fault.message);
            return Err(Fault::new(fault.class(), message));
        }
        if self.run.tasks.is_empty() {
            self.plan();
        }
        self.move_tasks()?;
        self.assign_jobs();
        // With no job left to give anything back, whatever still lacks budget will never get it.
        match self.run.assigned {
            0 => self.shortage().map_or(Ok(()), Err),
            _ => Ok(()),
        }
    }

    /// A task with an empty goal takes the run's.
    fn plan(&mut self) {
        let whole_goal = |id: &str, agent: &str, needs| PlannedTask {
            id: id.to_owned(),
            agent: agent.to_owned(),
            goal: String::new(),
            needs,
        };
        let tasks = match (&self.team.planning, &self.run.proposal) {
            (Planning::Single, _) => self.team.agents.keys().map(|name| whole_goal(name, name, Vec::new())).collect(),
            (Planning::Fixed(tasks), _) => tasks.clone(),
            (Planning::Planner(_), Some(Plan { tasks })) => {
                let all = tasks.iter().map(|task| task.id.clone()).collect();
                tasks.iter().cloned().chain([whole_goal(names::FINAL_TASK, names::PLANNER_AGENT, all)]).collect()
            }
            (Planning::Planner(_), None) if self.run.jobs.is_empty() => {
                return self.record(self.opening(JobKind::Plan, names::PLAN_TASK));
            }
            (Planning::Planner(_), None) => return,
        };
        self.record(Event::Planned(Plan { tasks }));
    }

    fn move_tasks(&mut self) -> Result<(), Fault> {
        // A move may make any other task due, so each pass starts afresh.
        loop {
            let before = self.events.len();
            for place in self.run.due.clone() {
                if let Some(event) = self.next_move(&self.run.tasks[place])? {
                    self.record(event);
                }
            }
            if self.events.len() == before {
                return Ok(());
            }
        }
    }

    fn next_move(&self, task: &Task) -> Result<Option<Event>, Fault> {
        let id = &task.planned.id;
        Ok(Some(match &task.stage {
            Stage::Ready if id == names::FINAL_TASK => self.opening(JobKind::FinalAnswer, id),
            Stage::Ready => self.opening(JobKind::Attempt, id),
            Stage::Answered if agent_named(self.team, &task.planned.agent).has_judge() => {
                self.opening(JobKind::Judge, id)
            }
            Stage::Answered | Stage::Approved => Event::Finished(TaskFinished { task: id.clone() }),
            Stage::Unreflected => self.opening(JobKind::Reflect, id),
            Stage::Rejected(evidence) if task.attempts >= budget::max_attempts(self.team) => {
                return Err(never_passed(task, evidence));
            }
            Stage::Rejected(_) if budget::free(self.run, self.team).recoveries > 0 => {
                Event::Retried(TaskRetried { task: id.clone(), reflect: self.team.critic.is_some() })
            }
            _ => return Ok(None),
        }))
    }

    fn opening(&self, kind: JobKind, task: &str) -> Event {
        Event::Opened(JobOpened { job: self.run.jobs.len() as u32, kind: kind.into(), task: task.to_owned() })
    }

    fn assign_jobs(&mut self) {
        let share = budget::fair_share(self.run, self.team);
        for number in self.run.unassigned.clone() {
            let job = &self.run.jobs[number as usize];
            if let Some(grant) = budget::grant(&job.state, share, budget::free(self.run, self.team)) {
                let allowance = Some(job.held() + grant);
                self.record(Event::Assigned(JobAssigned { job: number, round: job.round + 1, allowance }));
                self.letters.push(assignment::letter(self.run, self.team, number));
            }
        }
    }

    fn shortage(&self) -> Option<Fault> {
        if let Some(task) = self.run.due.first().map(|&place| &self.run.tasks[place])
            && let Stage::Rejected(evidence) = &task.stage
        {
            return Some(never_passed(task, evidence));
        }
        let job = &self.run.jobs[*self.run.unassigned.first()? as usize];
        let (ceiling, task) = (budget::ceiling(self.run, self.team), describe(&job.task));
        let message = match &job.state {
            JobState::NeedsRecovery(fault) => format!(
                "all {} recoveries are spent, and {task} has another fault ({}): {}. \
                 Mend the cause, or raise `budget.recoveries`",
                ceiling.recoveries,
                fault.class(),
                excerpt(fault.message.trim_end_matches('.'), QUOTED_BYTES),
            ),
            _ => format!("all {} steps are spent, and {task} needs more. Raise `budget.steps`", ceiling.steps),
        };
        Some(Fault::new(FaultClass::Budget, message))
    }

    fn ending(&self) -> Option<RunEnded> {
        let run = &self.run;
        if let Some(failure) = run.failing.as_ref() {
            return (run.assigned == 0).then(|| {
                let mut failure = failure.clone();
                for write in run.jobs.iter().filter_map(|job| job.in_doubt.as_ref()) {
                    let arguments = excerpt(&write.arguments, QUOTED_BYTES);
                    failure.message += &format!(". Check whether `{}` took effect for {arguments}", write.tool);
                }
                RunEnded { status: RunStatus::Failed.into(), output: None, failure: Some(failure) }
            });
        }
        let (_, last) = run.tasks.last().filter(|_| run.finished_tasks == run.tasks.len())?;
        let is_degraded = run.tasks.values().any(|task| task.degraded);
        let status = if is_degraded { RunStatus::Degraded } else { RunStatus::Succeeded };
        Some(RunEnded { status: status.into(), output: last.answer.clone(), failure: None })
    }
}

fn never_passed(task: &Task, evidence: &str) -> Fault {
    let message = format!(
        "{} did not pass its checks in {} attempt{}. {}. Mend the cause, or raise `budget.recoveries`",
        describe(&task.planned.id),
        task.attempts,
        if task.attempts == 1 { "" } else { "s" },
        excerpt(evidence.trim_end().trim_end_matches('.'), QUOTED_BYTES),
    );
    Fault::new(FaultClass::Budget, message)
}

fn describe(task: &str) -> String {
    match task {
        names::PLAN_TASK => "planning".into(),
        names::FINAL_TASK => "the final answer".into(),
        _ => format!("task `{task}`"),
    }
}
