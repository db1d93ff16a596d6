//! What follows from one message to a run. No I/O, and no clock of its own.

use planaria_fabric::Letter;
use planaria_journal::{JobState, Run, Stage, names};
use planaria_proto::run_event::Kind as Event;
use planaria_proto::run_message::Kind as Input;
use planaria_proto::{
    Escalated, FORMAT, Fault, FaultClass, JobAssigned, JobKind, Plan, PlannedTask, RunEvent, RunMessage, RunRecord,
    outcome,
};
use planaria_team::{OnFailure, Planning, Team};

use crate::tasks::{best_draft, next_move, opening};
use crate::{assignment, budget, ending};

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
            let request = run.requests().find(|request| request.id == decision.request)?;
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
            && self.run.escalation.is_none()
            && let Err(failure) = self.make_progress()
        {
            self.give_up(failure);
        }
        let ended = match self.run.failing.clone() {
            None => ending::success(self.run),
            Some(_) if self.run.assigned > 0 || self.open_last_resort() => None,
            Some(failure) => Some(ending::failure(self.run, self.team, failure)),
        };
        if let Some(ended) = ended {
            self.record(Event::Ended(ended));
        }
    }

    fn give_up(&mut self, failure: Fault) {
        // After damage, nobody knows what another attempt would repeat.
        if !matches!(self.team.on_failure, OnFailure::Escalate) || failure.class() == FaultClass::Damaged {
            self.record(Event::Failing(failure));
        } else if self.run.assigned == 0 {
            let request = format!("e{}", self.run.decisions.len() + 1);
            self.record(Event::Escalated(Escalated { request, failure: Some(failure) }));
        }
    }

    fn open_last_resort(&mut self) -> bool {
        let is_tried = self.run.jobs.last().is_some_and(|job| job.kind == JobKind::LastResort);
        if is_tried || !matches!(self.team.on_failure, OnFailure::Tool { .. }) {
            return false;
        }
        let (job, allowance) = (self.run.jobs.len() as u32, Some(budget::free(self.run, self.team)));
        self.record(opening(self.run, JobKind::LastResort, names::LAST_RESORT_TASK));
        self.assign(JobAssigned { job, round: 1, allowance, has_last_recoveries: true });
        true
    }

    fn make_progress(&mut self) -> Result<(), Fault> {
        if self.run.graph.tasks.is_empty() {
            self.plan()?;
        }
        loop {
            self.move_tasks()?;
            self.assign_jobs();
            // With no job left to give anything back, whatever still lacks budget will never get it.
            match if self.run.assigned == 0 { self.way_out()? } else { None } {
                Some(event) => self.record(event),
                None => return Ok(()),
            }
        }
    }

    /// A task with an empty goal takes the run's.
    fn plan(&mut self) -> Result<(), Fault> {
        let whole_goal = |id: &str, agent: &str, needs| PlannedTask {
            id: id.to_owned(),
            agent: agent.to_owned(),
            goal: String::new(),
            needs,
        };
        let planned = |tasks| Event::Planned(Plan { tasks });
        let event = match (&self.team.planning, &self.run.loose_end) {
            (Planning::Single, _) => {
                planned(self.team.agents.keys().map(|it| whole_goal(it, it, Vec::new())).collect())
            }
            (Planning::Fixed(tasks), _) => planned(tasks.clone()),
            (_, Some(outcome::Kind::Planned(Plan { tasks }))) => {
                let all = tasks.iter().map(|task| task.id.clone()).collect();
                planned(
                    tasks.iter().cloned().chain([whole_goal(names::FINAL_TASK, names::PLANNER_AGENT, all)]).collect(),
                )
            }
            (_, Some(outcome::Kind::Failed(fault))) => return Err(ending::gave_up(names::PLAN_TASK, fault)),
            (_, Some(_)) => return Err(Fault::new(FaultClass::Unknown, "planning was told to stop")),
            (_, None) if self.run.is_planning => return Ok(()),
            (_, None) => opening(self.run, JobKind::Plan, names::PLAN_TASK),
        };
        self.record(event);
        Ok(())
    }

    fn move_tasks(&mut self) -> Result<(), Fault> {
        // A move may make any other task due, so each pass starts afresh.
        loop {
            let before = self.events.len();
            for place in self.run.graph.due.clone() {
                if let Some(event) = next_move(self.run, self.team, &self.run.graph.tasks[place])? {
                    self.record(event);
                }
            }
            if self.events.len() == before {
                return Ok(());
            }
        }
    }

    fn assign_jobs(&mut self) {
        let share = budget::fair_share(self.run, self.team);
        for number in self.run.unassigned.clone() {
            if let Some(round) = budget::next_round(self.run, self.team, number, share) {
                self.assign(round);
            }
        }
    }

    fn assign(&mut self, round: JobAssigned) {
        self.record(Event::Assigned(round));
        self.letters.push(assignment::letter(self.run, self.team, round.job));
    }

    /// For the first task that is stuck for lack of budget: its best draft, or else the run's failure.
    fn way_out(&self) -> Result<Option<Event>, Fault> {
        let (run, team) = (&*self.run, self.team);
        for task in run.graph.due.iter().map(|&place| &run.graph.tasks[place]) {
            if let Stage::Rejected(fault) | Stage::Failed(fault) = &task.stage {
                return best_draft(team, task).map(Some).ok_or_else(|| ending::out_of_recoveries(task, fault));
            }
        }
        let Some(job) = run.unassigned.first().map(|&number| &run.jobs[number as usize]) else { return Ok(None) };
        let best = run.graph.tasks.get(&job.task).and_then(|task| best_draft(team, task));
        best.map(Some).ok_or_else(|| ending::out_of_budget(run, team, job))
    }
}
