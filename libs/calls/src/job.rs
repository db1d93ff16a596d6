//! The state that every job has: its conversation, what it has spent, and the fault that it is healing.

use std::sync::Arc;

use planaria_gates::Patience;
use planaria_healing::{actions_for, choose, delay, is_dead_end};
use planaria_models::{Completion, Entry};
use planaria_proto::{
    Action, Allowance, Assignment, Brief, Compacted, DeadEnd, Fault, FaultClass, Faulted, ModelReplied, Outcome,
    Recovering, Recovery, Report, Shortage, Usage, outcome,
};
use planaria_team::Team;

use crate::casting::first_model;
use crate::history::History;
use crate::tries::Circumstances;
use crate::{Callee, Command, Event, ModelCall, Next, Tries};

/// Without `budget.time`, a job may last this long from each claim, so that a run can be resumed days later.
const DEFAULT_TIME_MS: u64 = 4 * 60 * 60 * 1000;

#[derive(Debug)]
pub struct Job {
    pub team: Arc<Team>,
    pub assignment: Arc<Assignment>,
    pub history: History,
    /// As of the latest claim.
    pub round: u32,
    pub holder: String,
    pub outcome: Option<Outcome>,
    pub deadline_ms: u64,
    usage: Usage,
    recoveries: Vec<Recovery>,
    dead_ends: Vec<DeadEnd>,
    /// A fallback keeps the job, so that each turn does not pay for the same fault again.
    model: Tries,
}

#[derive(Debug)]
pub enum Healing {
    Recover(Event),
    /// There is a cure, but no recovery left in the allowance.
    Short(Fault),
    GiveUp(Fault),
}

impl Job {
    pub fn new(team: Arc<Team>, assignment: Arc<Assignment>) -> Self {
        Self {
            team,
            assignment,
            history: History::default(),
            round: 0,
            holder: String::new(),
            outcome: None,
            deadline_ms: u64::MAX,
            usage: Usage::default(),
            recoveries: Vec::new(),
            dead_ends: Vec::new(),
            model: Tries::default(),
        }
    }

    pub fn brief(&self) -> &Brief {
        self.assignment.brief()
    }

    fn model_name(&self) -> &str {
        self.model.fallback.as_deref().unwrap_or_else(|| first_model(&self.team, &self.assignment))
    }

    fn left(&self) -> Allowance {
        self.assignment.allowance.unwrap_or_default() - Allowance::spent(self.usage, self.recoveries.len())
    }

    /// The model's turns are left for the machine to add to the history, once it has their results.
    pub fn apply(&mut self, event: &Event) {
        self.usage.count(event);
        match event {
            Event::Claimed(claimed) => {
                (self.round, self.holder, self.outcome) = (claimed.round, claimed.holder.clone(), None);
                self.deadline_ms = self.assignment.deadline_ms.unwrap_or(claimed.at_ms + DEFAULT_TIME_MS);
            }
            Event::ModelReplied(replied) => {
                self.history.measure(replied.usage.unwrap_or_default().input_tokens);
                self.model.succeed();
            }
            Event::Faulted(Faulted { call: None, fault: Some(fault), .. }) => {
                self.note_dead_end(self.model_name().to_owned(), "", fault);
                self.model.fault = Some(fault.clone());
            }
            Event::Recovering(recovering) => self.recover(recovering),
            Event::Compacted(compacted) => self.history.compact(compacted.bytes as usize),
            Event::Ended(outcome) => self.outcome = Some(outcome.clone()),
            _ => {}
        }
    }

    fn recover(&mut self, recovering: &Recovering) {
        self.recoveries.extend(recovering.recovery.filter(|_| !recovering.is_free));
        if recovering.call.is_some() {
            return;
        }
        self.model.recover(recovering);
        if recovering.recovery.unwrap_or_default().action() == Action::Compact {
            self.history.compact_after_overflow();
        }
        if !recovering.note.is_empty() {
            self.history.push(Entry::Note(recovering.note.clone()));
        }
    }

    /// A model has no arguments.
    pub fn note_dead_end(&mut self, name: String, arguments: &str, fault: &Fault) {
        if is_dead_end(fault) {
            self.dead_ends.push(DeadEnd { name, arguments: arguments.to_owned(), fault: Some(fault.clone()) });
        }
    }

    /// The fault that this call has met before in this run, and would meet again.
    pub fn dead_end(&self, name: &str, arguments: &str) -> Option<Fault> {
        let mut known = self.assignment.dead_ends.iter().chain(&self.dead_ends);
        let fault = known.find(|known| known.name == name && known.arguments == arguments)?.fault.clone()?;
        Some(Fault { is_down: true, is_lasting: true, ..fault.not_done() })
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
        let (callee, model) = (Callee::Model(first_model(&self.team, &self.assignment)), self.model_name());
        let short = |fault| Next::end(outcome::Kind::Short(Shortage { fault, can_degrade: false }));
        if let Some(fault) = &self.model.fault {
            return match self.heal(None, fault, &self.model, callee, now_ms) {
                Healing::Recover(event) => Next::Record(event),
                Healing::Short(fault) => short(Some(fault)),
                Healing::GiveUp(fault) => Next::end(outcome::Kind::Failed(fault)),
            };
        }
        if let Some(fault) = self.dead_end(model, "") {
            return Next::Record(Self::record_fault(fault));
        }
        if self.left().lack().is_some() {
            return short(None);
        }
        if let Some(bytes) = self.history.size_to_fit(&self.team.models[model]) {
            return Next::Record(Event::Compacted(Compacted { bytes: bytes as u64 }));
        }
        Next::Await(vec![match self.model.not_before_ms {
            until_ms if until_ms > now_ms => Command::Sleep { until_ms },
            _ => Command::AskModel(ModelCall {
                model: model.to_owned(),
                history: self.history.entries(),
                needs_paging: self.history.needs_paging,
                patience: self.patience(&self.model, callee),
            }),
        }])
    }

    pub fn patience(&self, tries: &Tries, callee: Callee) -> Patience {
        let can_skip = tries.next_in_chain(callee, &self.team).is_some_and(|(_, is_new)| is_new);
        Patience { can_skip, deadline_ms: self.deadline_ms }
    }

    pub fn heal(&self, call: Option<u32>, fault: &Fault, tries: &Tries, callee: Callee, now_ms: u64) -> Healing {
        let now = Circumstances {
            // What is down is paced by its gate.
            wait_ms: if fault.is_down { 0 } else { self.wait_ms(call, fault, tries) },
            time_left_ms: self.deadline_ms.saturating_sub(now_ms),
            // Other jobs may use up a stated budget before this one gets more. The default is too roomy for that.
            is_last_recovery: self.left().recoveries == 1
                && (self.assignment.has_last_recoveries || self.team.budget.recoveries.is_some()),
            can_compact: self.history.can_shrink(),
        };
        let actions = actions_for(fault.class());
        let Some(action) = choose(fault.class(), |action| tries.fit(action, fault, callee, &self.team, &now)) else {
            let mut fault = fault.clone();
            if actions.contains(&Action::Retry) && !fault.is_lasting {
                fault.message = format!("{}. A retry would pass `budget.time`", fault.message.trim_end_matches('.'));
            }
            return Healing::GiveUp(fault);
        };
        if !fault.is_down && self.left().recoveries == 0 {
            return Healing::Short(fault.clone());
        }
        let waits = action == Action::Retry || (action == Action::Refresh && tries.no_cache);
        let fallback = tries.next_in_chain(callee, &self.team).filter(|_| action == Action::Fallback);
        let is_for_the_model = actions.contains(&Action::Reprompt) || action == Action::Nudge;
        Healing::Recover(Event::Recovering(Recovering {
            call,
            recovery: Some(Recovery::new(fault.class(), action)),
            not_before_ms: if waits { now_ms + now.wait_ms } else { 0 },
            note: if is_for_the_model { fault.message.clone() } else { String::new() },
            fallback: fallback.map(|(name, _)| name.to_owned()).unwrap_or_default(),
            is_free: fault.is_down,
        }))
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
            dead_ends: self.dead_ends.clone(),
            outcome: self.outcome.clone(),
            ..Report::default()
        }
    }
}
