//! One tool call, across its tries.
//!
//! ```text
//!        ┌─► Deferred ─┐ while its tool is down or at a limit
//! Due ─► Started ◄─────┘ ─► Finished
//!  ▲        │ a fault, or a claim after a crash
//!  ├─ a cure┤
//!  └─ not done ◄─ a person ─ done ─► Settled ─► Finished
//! ```

use planaria_calls::{Callee, Command, Event, Healing, Job, ToolOutcome, ToolReply, ToolTry, Tries};
use planaria_healing::needs_person;
use planaria_proto::{
    Action, CallDeferred, CallFinished, CallStarted, CallStatus, Choice, Decision, Effect, Fault, FaultClass, Faulted,
    Request, RequestKind, Shortage, ToolCall, Usage, Write, outcome,
};

use crate::ledger::Ledger;
use crate::paging;

const OLD_RESULT: &str = "[The tool failed. This is its last good result, and may be out of date.]";

pub struct Call {
    pub place: u32,
    asked: ToolCall,
    state: State,
    tries: Tries,
    is_approved: bool,
    /// A try went out, and nobody knows whether it took effect.
    is_in_doubt: bool,
}

#[derive(PartialEq)]
enum State {
    Due,
    Started,
    Deferred,
    /// Has a result without a call, which is still to be stored.
    Settled(CallStatus, String),
    Finished(String),
}

pub enum Move {
    Record(Event),
    Await(Command),
    Pause(outcome::Kind),
}

impl Call {
    pub fn new(place: u32, asked: ToolCall) -> Self {
        Self { place, asked, state: State::Due, tries: Tries::default(), is_approved: false, is_in_doubt: false }
    }

    pub fn effect(&self) -> Effect {
        self.asked.effect()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished(_))
    }

    pub fn into_exchange(self) -> (ToolCall, String) {
        (self.asked, if let State::Finished(result) = self.state { result } else { String::new() })
    }

    pub fn doubt(&self) -> Option<Write> {
        let ToolCall { tool, arguments, .. } = &self.asked;
        (self.is_in_doubt && self.effect().is_recorded()).then(|| Write {
            tool: tool.clone(),
            arguments: arguments.clone(),
            ..Write::default()
        })
    }

    fn current_tool(&self) -> &str {
        self.tries.fallback.as_ref().unwrap_or(&self.asked.tool)
    }

    /// A fallback would not know the idempotency key of a try that may have taken effect.
    fn callee(&self) -> Callee<'_> {
        let is_pinned = !self.asked.problem.is_empty() || self.doubt().is_some();
        if is_pinned { Callee::Pinned } else { Callee::Tool(&self.asked.tool) }
    }

    pub fn apply(&mut self, event: &Event, job: &mut Job, ledger: &mut Ledger) {
        match event {
            Event::CallStarted(_) => self.state = State::Started,
            Event::CallDeferred(_) => self.state = State::Deferred,
            Event::CallFinished(CallFinished { result, status, .. }) => {
                let status = CallStatus::try_from(*status).unwrap_or(CallStatus::Refused);
                let number = job.history.next_result() + self.place as usize;
                ledger.add(
                    number,
                    &self.asked,
                    status,
                    result,
                    self.doubt().filter(|_| status == CallStatus::Unhealed),
                );
                let shown =
                    if status == CallStatus::LastGood { format!("{OLD_RESULT}\n{result}") } else { result.clone() };
                self.state = State::Finished(shown);
            }
            Event::Faulted(Faulted { fault: Some(fault), .. }) => {
                job.note_dead_end(self.current_tool().to_owned(), &self.asked.arguments, fault);
                self.is_in_doubt |= self.state == State::Started && !fault.not_done;
                (self.state, self.tries.fault) = (State::Due, Some(fault.clone()));
            }
            Event::Recovering(recovering) => {
                self.tries.recover(recovering);
                if recovering.recovery.is_some_and(|recovery| recovery.action() == Action::Reprompt) {
                    self.state = State::Settled(CallStatus::Refused, recovering.note.clone());
                }
            }
            Event::Decided(decision) => self.decide(decision),
            _ => {}
        }
    }

    pub fn lose_reply(&mut self) {
        if self.state == State::Started {
            (self.state, self.is_in_doubt) = (State::Due, true);
            if !self.effect().is_repeatable() {
                self.tries.fault = Some(Fault::new(FaultClass::Unavailable, "the process ended during the call"));
            }
        }
    }

    fn decide(&mut self, decision: &Decision) {
        let settled =
            |status, verdict: &str| State::Settled(status, format!("{verdict} {}", decision.reason).trim_end().into());
        (self.tries.fault, self.is_in_doubt) = (None, false);
        match decision.choice() {
            Choice::Approve | Choice::NotDone => self.is_approved = true,
            Choice::Deny => self.state = settled(CallStatus::Refused, "A person denied this call, so it was not made."),
            Choice::Done => {
                self.state =
                    settled(CallStatus::Done, "The reply was lost. A person confirmed that the call took effect.");
            }
        }
    }

    fn finished(&self, status: CallStatus, result: String) -> CallFinished {
        CallFinished { call: self.place, status: status.into(), result, ..CallFinished::default() }
    }

    fn unhealed(&self, fault: &Fault) -> Event {
        Event::CallFinished(self.finished(CallStatus::Unhealed, format!("The call failed. {}", fault.message)))
    }

    fn faulted(&self, fault: Fault, side_calls: u32) -> Event {
        let usage = (side_calls > 0).then(|| Usage { tool_calls: side_calls.into(), ..Usage::default() });
        Event::Faulted(Faulted { call: Some(self.place), fault: Some(fault), usage })
    }

    pub fn record(&self, reply: ToolReply) -> Event {
        let (outcome, repairs, side_calls) = match reply {
            ToolReply::Called { outcome, repairs, side_calls } => (outcome, repairs, side_calls),
            ToolReply::Deferred => return Event::CallDeferred(CallDeferred { call: self.place }),
            ToolReply::Admitted(Ok(())) => return Event::CallStarted(CallStarted { call: self.place }),
            ToolReply::Admitted(Err(fault)) => return self.faulted(fault, 0),
            ToolReply::Recalled(Some(result)) => {
                return Event::CallFinished(self.finished(CallStatus::LastGood, result));
            }
            ToolReply::Recalled(None) => return self.unhealed(&self.tries.fault.clone().unwrap_or_default()),
        };
        let (status, result) = match outcome {
            ToolOutcome::Done(result) => (CallStatus::Done, result),
            ToolOutcome::Conflict(result) if self.doubt().is_some() => {
                return self.faulted(Fault::new(FaultClass::Unavailable, result), side_calls);
            }
            ToolOutcome::Refused(result) | ToolOutcome::Conflict(result) => (CallStatus::Refused, result),
            ToolOutcome::Faulted(fault) => return self.faulted(fault, side_calls),
        };
        Event::CallFinished(CallFinished { repairs, side_calls, ..self.finished(status, result) })
    }

    pub fn next(&self, job: &Job, ledger: &Ledger, now_ms: u64) -> Move {
        let (call, asked) = (self.place, &self.asked);
        match (&self.state, &self.tries.fault) {
            (State::Settled(status, result), _) => self.finish(*status, result.clone()),
            (State::Started, _) => Move::Await(Command::CallTool(ToolTry {
                call,
                tool: asked.tool.clone(),
                fallback: self.tries.fallback.clone(),
                arguments: asked.arguments.clone(),
                effect: asked.effect(),
                key: (asked.effect() != Effect::Read).then(|| ledger.key(asked)),
                no_cache: self.tries.no_cache,
            })),
            (State::Deferred, _) => {
                let patience = job.patience(&self.tries, self.callee());
                Move::Await(Command::AwaitTool { call, tool: self.current_tool().to_owned(), patience })
            }
            (_, Some(fault)) => self.heal(fault, job, now_ms),
            _ if self.tries.not_before_ms > now_ms => {
                Move::Await(Command::Sleep { until_ms: self.tries.not_before_ms })
            }
            _ => self.begin(job, ledger),
        }
    }

    fn begin(&self, job: &Job, ledger: &Ledger) -> Move {
        let asked = &self.asked;
        if !asked.problem.is_empty() {
            return Move::Record(self.faulted(Fault::new(FaultClass::BadCall, &asked.problem).not_done(), 0));
        }
        if asked.tool == paging::NAME {
            return self.finish(CallStatus::Paged, paging::page(&asked.arguments, ledger).unwrap_or_else(|why| why));
        }
        if let Some(result) = ledger.recorded_result(asked) {
            return self.finish(CallStatus::Recorded, result.to_owned());
        }
        match (job.dead_end(self.current_tool(), &asked.arguments), ledger.reason_to_ask(asked)) {
            (Some(fault), _) => Move::Record(self.faulted(fault, 0)),
            (None, Some(reason)) if !self.is_approved => self.ask(job, RequestKind::Approval, reason),
            _ => Move::Record(Event::CallStarted(CallStarted { call: self.place })),
        }
    }

    fn heal(&self, fault: &Fault, job: &Job, now_ms: u64) -> Move {
        if needs_person(fault, self.effect()) {
            return self.ask(job, RequestKind::UnknownOutcome, &fault.message);
        }
        let ToolCall { tool, arguments, problem, .. } = &self.asked;
        let can_degrade = problem.is_empty() && job.team.tools.get(tool).is_some_and(|tool| tool.last_good.is_some());
        match job.heal(Some(self.place), fault, &self.tries, self.callee(), now_ms) {
            Healing::Recover(event) => Move::Record(event),
            Healing::Short(fault) if !(can_degrade && job.assignment.has_last_recoveries) => {
                Move::Pause(outcome::Kind::Short(Shortage { fault: Some(fault), can_degrade }))
            }
            Healing::GiveUp(fault) if !can_degrade => Move::Record(self.unhealed(&fault)),
            _ => Move::Await(Command::Recall { call: self.place, tool: tool.clone(), arguments: arguments.clone() }),
        }
    }

    fn finish(&self, status: CallStatus, result: String) -> Move {
        Move::Record(Event::CallFinished(self.finished(status, result)))
    }

    fn ask(&self, job: &Job, kind: RequestKind, reason: &str) -> Move {
        Move::Pause(outcome::Kind::Asked(Request {
            id: format!("q{}-{}", job.assignment.job, job.round),
            kind: kind.into(),
            tool: self.current_tool().to_owned(),
            arguments: self.asked.arguments.clone(),
            reason: reason.to_owned(),
        }))
    }
}
