//! The tool calls of one turn. Neighbouring reads run together; any other call runs alone, in its order.
//!
//! ```text
//! Due ─CallStarted─► Started ─CallFinished─► Finished
//!  ▲                    │ a fault, or a claim after a crash
//!  ├── repeatable ◄─────┤
//!  └── not done ◄── a person ─done─► Settled ─► Finished
//! ```

use planaria_calls::{Command, Event, Healing, Job, Next, ToolOutcome, Tries};
use planaria_contracts::excerpt;
use planaria_healing::Target;
use planaria_models::Entry;
use planaria_proto::{
    Action, CallFinished, CallStarted, CallStatus, Choice, Decision, Effect, Fault, FaultClass, Faulted, Request,
    RequestKind, ToolCall, Turn, Write, outcome,
};

use crate::ledger::Ledger;

const PARALLEL_READS: usize = 32;
/// The model sees this much of a result. The journal and the checks have all of it.
const SHOWN_BYTES: usize = 100_000;

pub struct OpenTurn {
    turn: Turn,
    calls: Vec<Progress>,
}

#[derive(Default)]
struct Progress {
    state: State,
    tries: Tries,
    is_approved: bool,
    /// A try went out, and nobody knows whether it took effect.
    is_in_doubt: bool,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Due,
    Started,
    /// Has a result without a call, which is still to be stored.
    Settled(CallStatus, String),
    Finished(String),
}

enum Move {
    Record(Event),
    Await(Command),
    Pause(outcome::Kind),
}

impl OpenTurn {
    pub fn new(turn: Turn) -> Self {
        Self { calls: turn.calls.iter().map(|_| Progress::default()).collect(), turn }
    }

    fn unfinished(&self) -> impl Iterator<Item = (u32, &ToolCall, &Progress)> {
        let calls = (0..).zip(&self.turn.calls).zip(&self.calls).map(|((place, call), it)| (place, call, it));
        calls.filter(|(.., progress)| !matches!(progress.state, State::Finished(_)))
    }

    pub fn apply(&mut self, event: &Event, ledger: &mut Ledger) {
        let place = match event {
            Event::Claimed(_) => return self.lose_replies(),
            Event::Decided(_) => self.unfinished().next().map(|(place, ..)| place),
            Event::CallStarted(CallStarted { call }) | Event::CallFinished(CallFinished { call, .. }) => Some(*call),
            Event::Faulted(faulted) => faulted.call,
            Event::Recovering(recovering) => recovering.call,
            _ => None,
        };
        let Some(place) = place.map(|place| place as usize).filter(|&place| place < self.calls.len()) else { return };
        let progress = &mut self.calls[place];
        match event {
            Event::CallStarted(_) => progress.state = State::Started,
            Event::CallFinished(finished) => {
                ledger.add(&self.turn.calls[place], finished);
                progress.state = State::Finished(excerpt(&finished.result, SHOWN_BYTES).into_owned());
            }
            Event::Faulted(Faulted { fault: Some(fault), .. }) => {
                progress.is_in_doubt |= progress.state == State::Started && !fault.not_done;
                (progress.state, progress.tries.fault) = (State::Due, Some(fault.clone()));
            }
            Event::Recovering(recovering) => {
                progress.tries.recover(recovering);
                if recovering.recovery.is_some_and(|recovery| recovery.action() == Action::Reprompt) {
                    progress.state = State::Settled(CallStatus::Refused, recovering.note.clone());
                }
            }
            Event::Decided(decision) => progress.decide(decision),
            _ => {}
        }
    }

    fn lose_replies(&mut self) {
        let calls = self.turn.calls.iter().zip(&mut self.calls);
        for (call, progress) in calls.filter(|(_, progress)| progress.state == State::Started) {
            (progress.state, progress.is_in_doubt) = (State::Due, true);
            if !call.effect().is_repeatable() {
                progress.tries.fault = Some(Fault::new(FaultClass::Unavailable, "the process ended during the call"));
            }
        }
    }

    pub fn record(&self, call: u32, outcome: ToolOutcome) -> Event {
        let finished =
            |status: CallStatus, result| Event::CallFinished(CallFinished { call, status: status.into(), result });
        let faulted = |fault| Event::Faulted(Faulted { call: Some(call), fault: Some(fault), usage: None });
        match outcome {
            ToolOutcome::Done(result) => finished(CallStatus::Done, result),
            ToolOutcome::Conflict(result) if self.in_doubt().is_some() => {
                faulted(Fault::new(FaultClass::Unavailable, result))
            }
            ToolOutcome::Refused(result) | ToolOutcome::Conflict(result) => finished(CallStatus::Refused, result),
            ToolOutcome::Faulted(fault) => faulted(fault),
        }
    }

    pub fn take_if_finished(&mut self) -> Option<Entry> {
        if self.unfinished().next().is_some() {
            return None;
        }
        let results = self.calls.drain(..).filter_map(|progress| match progress.state {
            State::Finished(result) => Some(result),
            _ => None,
        });
        Some(Entry::Turn { results: results.collect(), turn: std::mem::take(&mut self.turn) })
    }

    pub fn in_doubt(&self) -> Option<Write> {
        let (_, call, progress) = self.unfinished().next()?;
        (progress.is_in_doubt && call.effect().is_recorded()).then(|| Write {
            tool: call.tool.clone(),
            arguments: call.arguments.clone(),
            ..Write::default()
        })
    }

    pub fn next(&self, job: &Job, ledger: &Ledger, now_ms: u64) -> Next {
        let reads = self.unfinished().take_while(|(_, call, _)| call.effect() == Effect::Read).take(PARALLEL_READS);
        let (mut commands, mut pause) = (Vec::new(), None);
        for (place, call, progress) in self.unfinished().take(reads.count().max(1)) {
            match progress.next(place, call, job, ledger, now_ms) {
                Move::Record(event) => return Next::Record(event),
                Move::Await(command) => commands.push(command),
                Move::Pause(outcome) => pause = pause.or(Some(outcome)),
            }
        }
        match pause {
            Some(outcome) if commands.is_empty() => Next::end(outcome),
            _ => Next::Await(commands),
        }
    }
}

impl Progress {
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

    fn next(&self, place: u32, call: &ToolCall, job: &Job, ledger: &Ledger, now_ms: u64) -> Move {
        let finish = |status: CallStatus, result: String| {
            Move::Record(Event::CallFinished(CallFinished { call: place, status: status.into(), result }))
        };
        let ask = |kind: RequestKind, reason: String| {
            Move::Pause(outcome::Kind::Asked(Request {
                id: format!("q{}-{}", job.assignment.job, job.round),
                kind: kind.into(),
                tool: call.tool.clone(),
                arguments: call.arguments.clone(),
                reason,
            }))
        };
        match (&self.state, &self.tries.fault) {
            (State::Settled(status, result), _) => finish(*status, result.clone()),
            (State::Started, _) => Move::Await(Command::CallTool {
                call: place,
                tool: call.tool.clone(),
                arguments: call.arguments.clone(),
                effect: call.effect(),
                key: (call.effect() != Effect::Read).then(|| ledger.key(call)),
            }),
            (_, Some(fault)) => match job.heal(Some(place), fault, &self.tries, Target::Tool(call.effect()), now_ms) {
                Healing::Recover(event) => Move::Record(event),
                Healing::Pause(outcome) => Move::Pause(outcome),
                Healing::AskPerson => ask(RequestKind::UnknownOutcome, fault.message.clone()),
                Healing::GiveUp(fault) => finish(CallStatus::Unhealed, format!("The call failed. {}", fault.message)),
            },
            _ if !call.problem.is_empty() => {
                let fault = Some(Fault::new(FaultClass::BadCall, &call.problem).not_done());
                Move::Record(Event::Faulted(Faulted { call: Some(place), fault, usage: None }))
            }
            _ if self.tries.not_before_ms > now_ms => {
                Move::Await(Command::Sleep { until_ms: self.tries.not_before_ms })
            }
            _ => match (ledger.recorded_result(call), ledger.reason_to_ask(call)) {
                (Some(result), _) => finish(CallStatus::Recorded, result.to_owned()),
                (None, Some(reason)) if !self.is_approved => ask(RequestKind::Approval, reason.into()),
                _ => Move::Record(Event::CallStarted(CallStarted { call: place })),
            },
        }
    }
}
