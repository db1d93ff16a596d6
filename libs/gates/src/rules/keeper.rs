//! One process's side of a gate: its line of callers and its calls in flight.
//!
//! A round is `plan`, a compare-and-set of the board if that has changed, then `settle`. It serves the whole line.

use std::collections::BTreeMap;
use std::time::Duration;

use planaria_proto::{Fault, FaultClass};
use planaria_team::{Breaker, Limits};

use super::board::{Board, HEARTBEAT, LEASE, Seat, Terms};
use super::health::Health;
use super::window::Window;
use super::{Micros, SECOND, micros};
use crate::Patience;

/// How often a gate in use reads the board.
const REFRESH: Micros = SECOND / 4;
/// How often it does while it waits for another process to make room.
const POLL: Micros = SECOND / 50;
/// How long an idle gate goes on reading it.
const LINGER: Micros = 2 * SECOND;
/// A hold this short is waited for even by a caller that has a fallback.
const SHORT_HOLD: Micros = SECOND;

pub type Answer = Result<Admission, Fault>;

/// Goes back to its keeper, through `finish` or `release`.
#[derive(Debug)]
pub struct Admission {
    started: Option<Micros>,
    is_probe: bool,
}

/// `R` is where a caller's answer goes.
pub struct Keeper<R> {
    seat_name: String,
    terms: Terms,
    breaker: Breaker,
    phase: Phase,
    last_used: Micros,
    health: Health,
    /// As of the last round.
    board: Board,
    line: BTreeMap<u64, Caller<R>>,
    next_ticket: u64,
    /// The last round left callers waiting for a limit.
    is_full: bool,
    admitted: u64,
    unstarted: u64,
    is_probing: bool,
    /// Starts that the stored board lacks: those in the round under way, and those since.
    sending: Window,
    unsent: Window,
}

#[derive(PartialEq)]
enum Phase {
    Asleep,
    /// What it knows is old, so callers wait for one round.
    Waking,
    Awake,
}

struct Caller<R> {
    since: Micros,
    /// `None` waits for nothing.
    patience: Option<Patience>,
    reply: R,
}

pub struct Plan {
    board: Board,
    is_shared: bool,
    is_news: bool,
    admissions: u64,
    is_probe: bool,
    /// Callers from this ticket on came too late for the plan.
    horizon: u64,
}

impl Plan {
    pub fn board_to_write(&self) -> Option<&Board> {
        (self.is_shared && self.is_news).then_some(&self.board)
    }
}

impl<R> Keeper<R> {
    pub fn new(seat_name: String, limits: Limits) -> Self {
        Self {
            seat_name,
            terms: Terms::of(limits),
            breaker: limits.breaker,
            phase: Phase::Asleep,
            last_used: 0,
            health: Health::default(),
            board: Board::default(),
            line: BTreeMap::new(),
            next_ticket: 0,
            is_full: false,
            admitted: 0,
            unstarted: 0,
            is_probing: false,
            sending: Window::default(),
            unsent: Window::default(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.health.is_open(self.breaker)
    }

    /// `None` means that the caller must `join` the line. An admission from here has started.
    pub fn answer_at_once(&mut self, patience: Option<Patience>, now: Micros) -> Option<Answer> {
        self.last_used = now;
        if self.phase != Phase::Awake || self.is_probe_due(&self.board, now) {
            return None;
        }
        if !self.terms.is_limited() && !self.is_blocked(now) {
            self.admitted += 1;
            return Some(Ok(Admission { started: Some(now), is_probe: false }));
        }
        let is_hopeless = self.is_blocked(now) || (self.is_full && !self.line.is_empty());
        is_hopeless.then(|| self.refusal(patience, now)).flatten().map(Err)
    }

    /// Returns whether it was asleep, so that rounds must begin.
    pub fn wake(&mut self) -> bool {
        let was_asleep = self.phase == Phase::Asleep;
        if was_asleep {
            self.phase = Phase::Waking;
        }
        was_asleep
    }

    /// Whether one more caller is worth a round. Behind a line that is stuck, it is not.
    pub fn is_arrival_news(&self, now: Micros) -> bool {
        self.line.is_empty() || !(self.is_full || self.is_blocked(now))
    }

    pub fn join(&mut self, patience: Option<Patience>, reply: R, now: Micros) -> u64 {
        self.line.insert(self.next_ticket, Caller { since: now, patience, reply });
        self.next_ticket += 1;
        self.next_ticket - 1
    }

    pub fn leave(&mut self, ticket: u64) {
        self.line.remove(&ticket);
    }

    pub fn start(&mut self, admission: &mut Admission, now: Micros) {
        admission.started = Some(now);
        self.unstarted -= 1;
        if let Some((_, per)) = self.terms.rate {
            self.unsent.add(now, 1, per);
        }
    }

    /// Returns whether a round is due.
    pub fn finish(&mut self, admission: Admission, fault: Option<&Fault>, now: Micros) -> bool {
        let is_news = self.health.record(fault, admission.started.unwrap_or(now), now, self.breaker);
        if admission.is_probe {
            self.health.end_probe(now);
        }
        self.release(admission, now) || is_news
    }

    /// Returns whether a round is due.
    pub fn release(&mut self, admission: Admission, now: Micros) -> bool {
        self.last_used = now;
        self.admitted -= 1;
        self.unstarted -= u64::from(admission.started.is_none());
        self.is_probing &= !admission.is_probe;
        admission.is_probe || self.terms.concurrency.is_some() || admission.started.is_none()
    }

    /// `stored` is `None` while the store is out of reach. A plan whose write fails is just dropped.
    pub fn plan(&mut self, stored: Option<Board>, now: Micros) -> Plan {
        let is_shared = stored.is_some();
        let mut stored = stored.unwrap_or_else(|| Board { window: self.board.window.clone(), ..Board::default() });
        stored.expire(now);
        self.health.forget_if_ahead(now);
        self.health.merge(&stored.health, self.breaker);
        self.sending.add_all(&std::mem::take(&mut self.unsent));
        self.sending.expire(now);

        let mut board = Board { health: self.health.clone(), ..stored.clone() };
        board.window.add_all(&self.sending);
        let old_seat = board.seats.remove(&self.seat_name);
        let room = board.room(&self.seat(0), now);
        let is_probe = self.is_probe_due(&board, now) && room > 0 && !self.line.is_empty();
        let admissions = match self.line.values().next() {
            Some(first) if !self.is_blocked(now) => room.saturating_sub(board.waiting_before(first.since, self.terms)),
            _ => u64::from(is_probe),
        };
        let admissions = admissions.min(self.line.len() as u64);

        let mut seat = Seat { is_probing: self.is_probing || is_probe, ..self.seat(admissions) };
        if let Some(first) = self.line.values().next().filter(|_| is_probe) {
            board.health.begin_probe(self.breaker, first.since, now);
        }
        if let Some(next) = self.line.values().nth(admissions as usize).filter(|_| !self.is_blocked(now)) {
            (seat.waiting, seat.waiting_since) = (self.line.len() as u64 - admissions, next.since);
        }
        if seat.is_probing || seat.slots + seat.reserved + seat.waiting > 0 {
            let is_current =
                |old: &Seat| *old == Seat { renewed: old.renewed, ..seat } && now < old.renewed + HEARTBEAT;
            let seat = old_seat.filter(is_current).unwrap_or(Seat { renewed: now, ..seat });
            board.seats.insert(self.seat_name.clone(), seat);
        }
        Plan { is_news: board.is_news_to(&stored), board, is_shared, admissions, is_probe, horizon: self.next_ticket }
    }

    /// Returns the answers, and the longest pause before the next round. With none, the keeper has gone to sleep.
    pub fn settle(&mut self, plan: Plan, now: Micros) -> (Vec<(R, Answer)>, Option<Duration>) {
        let Plan { mut board, is_shared, admissions, is_probe, horizon, .. } = plan;
        self.health.merge(&board.health, self.breaker);
        // While the board was being written, a call may have failed, or this process may have been frozen.
        let has_lapsed = board.seats.remove(&self.seat_name).is_some_and(|seat| now >= seat.renewed + LEASE);
        let is_void = has_lapsed || if is_probe { !self.is_probe_due(&board, now) } else { self.is_blocked(now) };
        if is_shared {
            (self.board, self.sending) = (board, Window::default());
        } else {
            self.board.seats.clear();
        }
        self.phase = Phase::Awake;

        let mut answers = Vec::new();
        while !is_void
            && (answers.len() as u64) < admissions
            && let Some((_, caller)) = self.line.pop_first()
        {
            (self.admitted, self.unstarted) = (self.admitted + 1, self.unstarted + 1);
            self.is_probing |= is_probe;
            answers.push((caller.reply, Ok(Admission { started: None, is_probe })));
        }
        let is_as_planned = answers.len() as u64 == admissions;
        let refuse = |(ticket, caller): (&u64, &Caller<R>)| Some((*ticket, self.refusal(caller.patience, now)?));
        let refusals: Vec<_> = self.line.range(..horizon).filter_map(refuse).collect();
        let is_seat_right = is_as_planned && refusals.is_empty();
        for (ticket, fault) in refusals {
            answers.extend(self.line.remove(&ticket).map(|caller| (caller.reply, Err(fault))));
        }
        self.is_full = !self.is_blocked(now) && self.line.range(..horizon).next().is_some();
        let pause =
            if is_seat_right && self.line.range(horizon..).next().is_none() { self.pause(now) } else { Some(0) };
        if pause.is_none() {
            self.phase = Phase::Asleep;
        }
        (answers, pause.map(Duration::from_micros))
    }

    fn seat(&self, admissions: u64) -> Seat {
        let slots = self.terms.concurrency.map_or(0, |_| self.admitted + admissions);
        let reserved = self.terms.rate.map_or(0, |_| self.unstarted + admissions);
        Seat { terms: self.terms, slots, reserved, ..Seat::default() }
    }

    fn is_blocked(&self, now: Micros) -> bool {
        self.is_open() || self.health.hold(now).is_some()
    }

    fn is_probe_due(&self, others: &Board, now: Micros) -> bool {
        self.is_open()
            && !(self.is_probing || others.is_probed())
            && self.health.hold(now).is_none()
            && now >= self.health.next_probe(self.breaker)
    }

    /// Why a caller that cannot go now should not wait either.
    fn refusal(&self, patience: Option<Patience>, now: Micros) -> Option<Fault> {
        let down = |class, message: String, is_lasting| {
            Some(Fault { is_down: true, is_lasting, ..Fault::new(class, message).not_done() })
        };
        let Some(Patience { can_skip, deadline_ms }) = patience else { return Some(Fault::default()) };
        if let Some(hold) = self.health.hold(now) {
            let is_too_long = hold.until / 1000 > deadline_ms;
            if is_too_long || (can_skip && hold.until - now > SHORT_HOLD) {
                let class = if hold.is_rate_limit { FaultClass::RateLimit } else { FaultClass::Unavailable };
                let seconds = (hold.until - now).div_ceil(SECOND);
                let why = if is_too_long { ", which is more time than the run has left" } else { "" };
                return down(class, format!("it asked for no calls in the next {seconds} s{why}"), is_too_long);
            }
        }
        let open_for = self.is_open().then(|| self.health.open_for(now))?;
        let is_watched = self.is_probing || self.board.is_probed() || !self.health.is_unwatched(self.breaker, now);
        let is_lasting = is_watched && open_for > micros(self.breaker.give_up);
        if !(can_skip || is_lasting) {
            return None;
        }
        let message = format!("it is down: its circuit breaker has been open for {} s", open_for / SECOND);
        down(FaultClass::Unavailable, message, is_lasting)
    }

    fn pause(&self, now: Micros) -> Option<Micros> {
        if self.line.is_empty() {
            let is_idle = self.admitted == 0 && self.unsent.is_empty() && now.abs_diff(self.last_used) >= LINGER;
            return (!is_idle).then_some(REFRESH);
        }
        let window = &self.board.window;
        let is_rate_spent = self.terms.rate.is_some_and(|(most, per)| window.count(per, now) >= most);
        let moments = [
            self.health.hold(now).map(|hold| hold.until),
            self.is_open().then(|| self.health.next_probe(self.breaker)),
            self.terms.rate.and_then(|(_, per)| window.next_fall(per, now)),
            (self.is_full && !is_rate_spent && !self.board.seats.is_empty()).then_some(now + POLL),
        ];
        Some(moments.into_iter().flatten().filter(|at| *at > now).map(|at| at - now).fold(REFRESH, Micros::min))
    }
}
