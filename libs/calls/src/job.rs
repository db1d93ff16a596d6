//! The state that every job has: its conversation, what it has spent, and the fault that it is healing.

use std::sync::Arc;

use planaria_healing::{Cure, Target, cure, delay};
use planaria_models::{Completion, Entry};
use planaria_proto::{
    Action, Assignment, Brief, Fault, FaultClass, Faulted, ModelReplied, Outcome, Recovering, Recovery, Report,
    Shortage, Usage, outcome,
};

use crate::{Command, Event, Next};

/// Without `budget.time`, a job may last this long from each claim, so that a run can be resumed days later.
const DEFAULT_TIME_MS: u64 = 4 * 60 * 60 * 1000;

#[derive(Debug)]
pub struct Job {
    pub assignment: Arc<Assignment>,
    pub history: Vec<Arc<Entry>>,
    /// As of the latest claim.
    pub round: u32,
    pub holder: String,
    pub outcome: Option<Outcome>,
    pub deadline_ms: u64,
    usage: Usage,
    recoveries: Vec<Recovery>,
    model: Tries,
}

/// How one call has fared so far.
#[derive(Clone, Debug, Default)]
pub struct Tries {
    /// The fault that has no cure yet.
    pub fault: Option<Fault>,
    pub not_before_ms: u64,
    retries: u32,
}

impl Tries {
    pub fn recover(&mut self, recovering: &Recovering) {
        *self = Self { fault: None, not_before_ms: recovering.not_before_ms, retries: self.retries + 1 };
    }
}

#[derive(Debug)]
pub enum Healing {
    Recover(Event),
    /// There is a cure, but no recovery left in the allowance.
    Pause(outcome::Kind),
    AskPerson,
    GiveUp(Fault),
}

impl Job {
    pub fn new(assignment: Arc<Assignment>) -> Self {
        Self {
            assignment,
            history: Vec::new(),
            round: 0,
            holder: String::new(),
            outcome: None,
            deadline_ms: u64::MAX,
            usage: Usage::default(),
            recoveries: Vec::new(),
            model: Tries::default(),
        }
    }

    pub fn brief(&self) -> &Brief {
        self.assignment.brief()
    }

    /// The model's turns are left for the machine to add to the history, once it has their results.
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Claimed(claimed) => {
                (self.round, self.holder, self.outcome) = (claimed.round, claimed.holder.clone(), None);
                self.deadline_ms = self.assignment.deadline_ms.unwrap_or(claimed.at_ms + DEFAULT_TIME_MS);
            }
            Event::ModelReplied(replied) => {
                self.usage += replied.usage.unwrap_or_default();
                self.model = Tries::default();
            }
            Event::Faulted(Faulted { call: None, fault, usage }) => {
                self.usage += usage.unwrap_or_default();
                self.model.fault.clone_from(fault);
            }
            Event::Recovering(recovering) => {
                self.recoveries.extend(recovering.recovery);
                if recovering.call.is_none() {
                    self.model.recover(recovering);
                    if !recovering.note.is_empty() {
                        self.history.push(Arc::new(Entry::Note(recovering.note.clone())));
                    }
                }
            }
            Event::CallStarted(_) => self.usage.tool_calls += 1,
            Event::Ended(outcome) => self.outcome = Some(outcome.clone()),
            _ => {}
        }
    }

    pub fn record_completion(Completion { usage, reply }: Completion) -> Event {
        match reply {
            Ok(turn) => Event::ModelReplied(ModelReplied { turn: Some(turn), usage: Some(usage) }),
            Err(fault) => Event::Faulted(Faulted { call: None, fault: Some(fault), usage: Some(usage) }),
        }
    }

    /// A fault of the conversation as a whole, such as a bad plan or a loop.
    pub fn record_fault(fault: Fault) -> Event {
        Event::Faulted(Faulted { call: None, fault: Some(fault), usage: None })
    }

    /// The next move towards a reply from the model.
    pub fn ask_model(&self, now_ms: u64) -> Next {
        if let Some(fault) = &self.model.fault {
            return match self.heal(None, fault, &self.model, Target::Model, now_ms) {
                Healing::Recover(event) => Next::Record(event),
                Healing::Pause(outcome) => Next::end(outcome),
                Healing::GiveUp(fault) => Next::end(outcome::Kind::Failed(fault)),
                Healing::AskPerson => Next::end(outcome::Kind::Failed(fault.clone())),
            };
        }
        if self.usage.model_calls >= self.assignment.allowance.unwrap_or_default().steps {
            return Next::end(outcome::Kind::Short(Shortage { fault: None }));
        }
        Next::Await(vec![match self.model.not_before_ms {
            until_ms if until_ms > now_ms => Command::Sleep { until_ms },
            _ => Command::AskModel { history: self.history.clone() },
        }])
    }

    pub fn heal(&self, call: Option<u32>, fault: &Fault, tries: &Tries, target: Target, now_ms: u64) -> Healing {
        let action = match cure(fault, target) {
            Cure::Act(action) => action,
            Cure::AskPerson => return Healing::AskPerson,
            Cure::None => return Healing::GiveUp(fault.clone()),
        };
        let (not_before_ms, note) = match action {
            Action::Retry => (now_ms.saturating_add(self.wait_ms(call, fault, tries)), String::new()),
            _ => (0, fault.message.clone()),
        };
        if not_before_ms >= self.deadline_ms {
            let message = format!("{}. The wait before a retry would pass `budget.time`", fault.message);
            return Healing::GiveUp(Fault { message, ..fault.clone() });
        }
        if self.recoveries.len() as u64 >= self.assignment.allowance.unwrap_or_default().recoveries {
            return Healing::Pause(outcome::Kind::Short(Shortage { fault: Some(fault.clone()) }));
        }
        let recovery = Some(Recovery::new(fault.class(), action));
        Healing::Recover(Event::Recovering(Recovering { call, recovery, not_before_ms, note }))
    }

    fn wait_ms(&self, call: Option<u32>, fault: &Fault, tries: &Tries) -> u64 {
        let Assignment { nonce, job, .. } = &*self.assignment;
        let seed = xxhash_rust::xxh3::xxh3_64(format!("{nonce} {job} {call:?} {}", self.recoveries.len()).as_bytes());
        delay(tries.retries, fault.retry_after_ms, seed).as_millis().try_into().unwrap_or(u64::MAX)
    }

    pub fn out_of_time() -> outcome::Kind {
        outcome::Kind::Failed(Fault::new(FaultClass::Budget, "time ran out. Raise `budget.time`"))
    }

    pub fn report(&self) -> Report {
        Report {
            job: self.assignment.job,
            round: self.assignment.round,
            usage: Some(self.usage),
            recoveries: self.recoveries.clone(),
            outcome: self.outcome.clone(),
            ..Report::default()
        }
    }
}
