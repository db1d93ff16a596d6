//! The tool calls of one turn. Neighbouring reads run together; any other call runs alone, in its order.

use planaria_calls::{Event, Job, Next, ToolReply};
use planaria_models::Entry;
use planaria_proto::{CallDeferred, CallFinished, CallStarted, Effect, Turn, Write};

use crate::call::{Call, Move};
use crate::ledger::Ledger;

const PARALLEL_READS: usize = 32;

pub struct OpenTurn {
    /// Its calls are kept beside it, until they have finished.
    turn: Turn,
    calls: Vec<Call>,
}

impl OpenTurn {
    pub fn new(mut turn: Turn) -> Self {
        Self { calls: (0..).zip(turn.calls.drain(..)).map(|(place, call)| Call::new(place, call)).collect(), turn }
    }

    fn unfinished(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| !call.is_finished())
    }

    pub fn apply(&mut self, event: &Event, job: &mut Job, ledger: &mut Ledger) {
        let place = match event {
            Event::Claimed(_) => return self.calls.iter_mut().for_each(Call::lose_reply),
            Event::Decided(_) => self.unfinished().next().map(|call| call.place),
            Event::CallStarted(CallStarted { call })
            | Event::CallDeferred(CallDeferred { call })
            | Event::CallFinished(CallFinished { call, .. }) => Some(*call),
            Event::Faulted(faulted) => faulted.call,
            Event::Recovering(recovering) => recovering.call,
            _ => None,
        };
        if let Some(call) = place.and_then(|place| self.calls.get_mut(place as usize)) {
            call.apply(event, job, ledger);
        }
    }

    pub fn record(&self, place: u32, reply: ToolReply) -> Option<Event> {
        Some(self.calls.get(place as usize)?.record(reply))
    }

    pub fn take_if_finished(&mut self) -> Option<Entry> {
        if self.unfinished().next().is_some() {
            return None;
        }
        let (calls, results) = self.calls.drain(..).map(Call::into_exchange).unzip();
        Some(Entry::Turn { turn: Turn { calls, ..std::mem::take(&mut self.turn) }, results })
    }

    pub fn doubt(&self) -> Option<Write> {
        self.unfinished().next()?.doubt()
    }

    pub fn next(&self, job: &Job, ledger: &Ledger, now_ms: u64) -> Next {
        let reads = self.unfinished().take_while(|call| call.effect() == Effect::Read).take(PARALLEL_READS);
        let (mut commands, mut pause) = (Vec::new(), None);
        for call in self.unfinished().take(reads.count().max(1)) {
            match call.next(job, ledger, now_ms) {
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
