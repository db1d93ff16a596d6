//! All that processes share about one gate. It changes only by compare-and-set.

use std::collections::BTreeMap;

use planaria_team::Limits;
use serde::{Deserialize, Serialize};

use super::health::Health;
use super::window::Window;
use super::{Micros, SECOND, WORST_SKEW, micros};

pub const HEARTBEAT: Micros = SECOND;
/// A seat that is not renewed for this long is taken to be dead.
pub const LEASE: Micros = 4 * SECOND;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Board {
    pub(super) health: Health,
    pub(super) window: Window,
    pub(super) seats: BTreeMap<String, Seat>,
}

/// What one process holds, and what it waits for.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Seat {
    pub renewed: Micros,
    pub terms: Terms,
    pub slots: u64,
    /// Calls that may start at any moment. They count against the rate until their real starts are in the window.
    pub reserved: u64,
    pub is_probing: bool,
    pub waiting: u64,
    pub waiting_since: Micros,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Terms {
    pub concurrency: Option<u64>,
    /// So many calls in so long.
    pub rate: Option<(u64, Micros)>,
}

impl Terms {
    pub fn of(limits: Limits) -> Self {
        let rate = limits.rate.map(|rate| (rate.calls.into(), micros(rate.per)));
        Self { concurrency: limits.concurrency.map(u64::from), rate }
    }

    pub fn is_limited(self) -> bool {
        self != Self::default()
    }
}

impl Board {
    pub(super) fn expire(&mut self, now: Micros) {
        self.health.forget_if_ahead(now);
        self.seats.retain(|_, seat| {
            let is_alive = seat.renewed <= now + WORST_SKEW && now < seat.renewed + LEASE;
            if let (false, 1.., Some((_, per))) = (is_alive, seat.reserved, seat.terms.rate) {
                self.window.add(now.min(seat.renewed + LEASE), seat.reserved, per);
            }
            is_alive
        });
        self.window.expire(now);
    }

    pub(super) fn is_probed(&self) -> bool {
        self.seats.values().any(|seat| seat.is_probing)
    }

    /// How many more calls the limits allow, beside those of the board's seats and of `own`.
    pub(super) fn room(&self, own: &Seat, now: Micros) -> u64 {
        let taken = |part: fn(&Seat) -> u64| self.seats.values().chain([own]).map(part).sum::<u64>();
        let slots = own.terms.concurrency.map(|most| most.saturating_sub(taken(|seat| seat.slots)));
        let starts = (own.terms.rate)
            .map(|(most, per)| most.saturating_sub(self.window.count(per, now) + taken(|seat| seat.reserved)));
        slots.into_iter().chain(starts).min().unwrap_or(u64::MAX)
    }

    /// Room is left for lines that began earlier. A line under other limits may not be able to use it.
    pub(super) fn waiting_before(&self, since: Micros, terms: Terms) -> u64 {
        let earlier = self.seats.values().filter(|seat| seat.terms == terms && seat.waiting_since < since);
        earlier.map(|seat| seat.waiting).sum()
    }

    /// Expiry alone is no news: every reader works it out.
    pub(super) fn is_news_to(&self, stored: &Self) -> bool {
        self.health.is_news_to(&stored.health) || self.seats != stored.seats || self.window != stored.window
    }
}
