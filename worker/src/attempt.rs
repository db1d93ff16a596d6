//! The machine of one attempt.
//!
//! ```text
//! ask the model ─calls─► make them ─► supervise ─► ask the model ...
//!       └──────answer──► run the checks ─► Answered or Rejected
//! ```

use std::sync::Arc;

use planaria_calls::{Event, Job, Machine, Next, Reply, agent_named};
use planaria_proto::{Assignment, JobKind, ModelReplied, Outcome, Report, Supervised, advice, outcome};
use planaria_team::{Agent, Team};

use crate::last_resort;
use crate::ledger::Ledger;
use crate::review::Review;
use crate::turn::OpenTurn;
use crate::watch::Watch;

pub struct Attempt {
    job: Job,
    phase: Phase,
    ledger: Ledger,
    watch: Watch,
}

enum Phase {
    Asking,
    Calling(OpenTurn),
    Supervised,
    Checking(Review),
}

impl Attempt {
    pub fn new(team: Arc<Team>, assignment: Arc<Assignment>) -> Self {
        Self {
            watch: Watch::new(&team),
            job: Job::new(team, assignment.clone()),
            phase: Phase::Asking,
            ledger: Ledger::new(assignment),
        }
    }

    fn agent(&self) -> &Agent {
        agent_named(&self.job.team, &self.job.brief().agent)
    }

    fn close_turn_if_done(&mut self) {
        let Phase::Calling(turn) = &mut self.phase else { return };
        if let Some(entry) = turn.take_if_finished() {
            self.phase = if self.watch.observe(&entry) { Phase::Supervised } else { Phase::Asking };
            self.job.history.push(entry);
        }
    }
}

impl Machine for Attempt {
    fn job(&self) -> &Job {
        &self.job
    }

    fn apply(&mut self, event: &Event) {
        self.job.apply(event);
        self.watch.apply(event);
        match (event, &mut self.phase) {
            (Event::ModelReplied(ModelReplied { turn: Some(turn), .. }), _) => {
                self.phase = match turn.calls.is_empty() {
                    true => Phase::Checking(Review::new(self.agent(), &turn.text)),
                    false => Phase::Calling(OpenTurn::new(turn.clone())),
                };
            }
            (Event::Supervised(_), _) => self.phase = Phase::Asking,
            (_, Phase::Checking(review)) => review.apply(event),
            (_, Phase::Calling(turn)) => {
                turn.apply(event, &mut self.job, &mut self.ledger);
                self.close_turn_if_done();
            }
            _ => {}
        }
    }

    fn react(&self, reply: Reply) -> Vec<Event> {
        match (reply, &self.phase) {
            (Reply::Model(completion), _) => vec![Job::record_completion(completion)],
            (Reply::Tool { call, reply }, Phase::Calling(turn)) => Vec::from_iter(turn.record(call, reply)),
            (Reply::Check(outcome), Phase::Checking(review)) => vec![review.record_command(self.agent(), outcome)],
            (Reply::Advice(advice), _) => {
                let consequence = advice.and_then(|advice| advice.kind).map(|kind| match kind {
                    advice::Kind::Nudge(fault) => Job::record_fault(fault),
                    advice::Kind::Halt(fault) => Event::Ended(Outcome { kind: Some(outcome::Kind::Failed(fault)) }),
                });
                [Event::Supervised(Supervised {})].into_iter().chain(consequence).collect()
            }
            _ => Vec::new(),
        }
    }

    fn next(&self, now_ms: u64) -> Next {
        match &self.phase {
            Phase::Asking if self.job.assignment.kind() == JobKind::LastResort => {
                last_resort::next(&self.job, &self.ledger)
            }
            Phase::Asking => self.job.ask_model(now_ms),
            Phase::Calling(turn) => turn.next(&self.job, &self.ledger, now_ms),
            Phase::Supervised => Next::Await(vec![self.watch.command()]),
            Phase::Checking(review) => review.next(self.agent(), self.job.brief(), &self.ledger),
        }
    }

    fn report(&self) -> Report {
        let open_doubt = if let Phase::Calling(turn) = &self.phase { turn.doubt() } else { None };
        let mut report = Report {
            degraded: self.ledger.has_unhealed_fault(),
            doubts: self.ledger.doubts.iter().cloned().chain(open_doubt).collect(),
            ..self.job.report()
        };
        let may_run_again = match self.job.outcome.as_ref().and_then(|outcome| outcome.kind.as_ref()) {
            Some(outcome::Kind::Answered(_)) => self.agent().has_judge() || self.agent().score.is_some(),
            outcome => matches!(outcome, Some(outcome::Kind::Rejected(_) | outcome::Kind::Failed(_))),
        };
        if may_run_again {
            report.writes = self.ledger.writes();
            if let Phase::Checking(review) = &self.phase {
                report.fingerprint =
                    if review.is_inconclusive { 0 } else { self.ledger.fingerprint(&review.answer.text) };
                report.scored.clone_from(&review.scored);
                report.calls = if self.job.team.critic.is_some() { self.ledger.account() } else { String::new() };
            }
        }
        report
    }
}
