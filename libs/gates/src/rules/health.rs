//! The breaker and the `Retry-After` hold. Each process keeps its own view, and views merge in any order.

use planaria_proto::{Fault, FaultClass};
use planaria_team::Breaker;
use serde::{Deserialize, Serialize};

use super::{Micros, SECOND, WORST_SKEW, micros};

const LONGEST_HOLD: Micros = 300 * SECOND;
/// Once a probe is overdue by this much, nobody has been watching, and the outage may be long over.
const UNWATCHED: Micros = 10 * SECOND;
/// Successes are shared only this often, unless they clear a failure.
const SUCCESS_GRAIN: Micros = SECOND;
/// More than most thresholds need, because another version of the team may have a higher one.
const FEWEST_KEPT: usize = 64;
const HIGHEST_THRESHOLD: usize = 4096;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Health {
    /// The latest end and the latest start among calls that found the target up.
    success: Call,
    /// Those that no success has followed, in the order of their ends.
    failures: Vec<Call>,
    opened: Micros,
    /// When it opened, or a probe last came back without closing it.
    tried: Micros,
    hold: Hold,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct Call {
    ended: Micros,
    started: Micros,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Hold {
    pub until: Micros,
    pub is_rate_limit: bool,
}

fn threshold(breaker: Breaker) -> usize {
    (breaker.failures as usize).clamp(1, HIGHEST_THRESHOLD)
}

impl Health {
    pub fn is_open(&self, breaker: Breaker) -> bool {
        self.failures.len() >= threshold(breaker)
    }

    pub fn hold(&self, now: Micros) -> Option<Hold> {
        Some(self.hold).filter(|hold| hold.until > now)
    }

    pub fn next_probe(&self, breaker: Breaker) -> Micros {
        self.tried + micros(breaker.pause)
    }

    pub fn is_unwatched(&self, breaker: Breaker, now: Micros) -> bool {
        now > self.next_probe(breaker).max(self.hold.until) + UNWATCHED
    }

    pub fn open_for(&self, now: Micros) -> Micros {
        now.saturating_sub(self.opened)
    }

    /// Returns whether other processes should hear of it at once.
    pub fn record(&mut self, fault: Option<&Fault>, started: Micros, now: Micros, breaker: Breaker) -> bool {
        let (call, before) = (Call { ended: now, started }, (self.failures.len(), self.hold));
        match fault.map(|fault| (fault.class(), fault.retry_after_ms)) {
            Some((class @ (FaultClass::Timeout | FaultClass::Unavailable | FaultClass::RateLimit), retry_after_ms)) => {
                let is_rate_limit = class == FaultClass::RateLimit;
                if let Some(wait_ms) = retry_after_ms {
                    let until = now + wait_ms.saturating_mul(1000).min(LONGEST_HOLD);
                    self.hold = self.hold.max(Hold { until, is_rate_limit });
                }
                if !is_rate_limit {
                    self.failures.push(call);
                }
            }
            _ => self.succeed(call),
        }
        self.recount(breaker);
        before != (self.failures.len(), self.hold)
    }

    /// An outage that nobody was watching when the probing caller arrived begins afresh.
    pub fn begin_probe(&mut self, breaker: Breaker, arrived: Micros, now: Micros) {
        if self.is_unwatched(breaker, arrived) {
            self.opened = now;
        }
    }

    pub fn end_probe(&mut self, now: Micros) {
        self.tried = self.tried.max(now);
    }

    pub fn merge(&mut self, other: &Self, breaker: Breaker) {
        self.succeed(other.success);
        self.failures.extend(&other.failures);
        self.opened = self.opened.max(other.opened);
        self.tried = self.tried.max(other.tried);
        self.hold = self.hold.max(other.hold);
        self.recount(breaker);
    }

    /// Otherwise a clock that was set back would keep the breaker open, or shut, until it had caught up.
    pub fn forget_if_ahead(&mut self, now: Micros) {
        let failed = self.failures.last().map_or(0, |call| call.ended);
        let stamps =
            [self.success.ended, failed, self.opened, self.tried, self.hold.until.saturating_sub(LONGEST_HOLD)];
        if stamps.into_iter().any(|stamp| stamp > now + WORST_SKEW) {
            *self = Self::default();
        }
    }

    pub fn is_news_to(&self, stored: &Self) -> bool {
        (&self.failures, self.opened, self.tried, self.hold)
            != (&stored.failures, stored.opened, stored.tried, stored.hold)
            || self.success.started.abs_diff(stored.success.started) > SUCCESS_GRAIN
    }

    fn succeed(&mut self, call: Call) {
        self.success.ended = self.success.ended.max(call.ended);
        self.success.started = self.success.started.max(call.started);
    }

    /// Hung calls time out in bunches, so a failure is also void if a call that started later has succeeded.
    fn recount(&mut self, breaker: Breaker) {
        let success = self.success;
        self.failures.retain(|call| call.ended > success.ended && call.started >= success.started);
        self.failures.sort_unstable();
        self.failures.dedup();
        self.failures.drain(..self.failures.len().saturating_sub(threshold(breaker).max(FEWEST_KEPT)));
        if let Some(last) = self.failures.last().filter(|_| self.is_open(breaker) && self.opened <= success.ended) {
            (self.opened, self.tried) = (last.ended, self.tried.max(last.ended));
        }
    }
}
