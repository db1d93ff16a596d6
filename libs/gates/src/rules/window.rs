//! The calls that started lately, in bounded space whatever the rate.

use serde::{Deserialize, Serialize};

use super::{Micros, WORST_SKEW};

/// Starts within one such part of the period all count from the last of them, which errs on the safe side.
const PARTS: Micros = 256;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Window(Vec<Starts>);

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
struct Starts {
    at: Micros,
    count: u64,
    /// The period of the rate that let them start, after which they are forgotten.
    per: Micros,
}

impl Window {
    pub fn add(&mut self, at: Micros, count: u64, per: Micros) {
        let part = |time| time / (per / PARTS).max(1);
        match self.0.iter_mut().rfind(|starts| starts.per == per && part(starts.at) == part(at)) {
            Some(starts) => (starts.at, starts.count) = (starts.at.max(at), starts.count + count),
            None => self.0.push(Starts { at, count, per }),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for starts in &other.0 {
            self.add(starts.at, starts.count, starts.per);
        }
    }

    pub fn expire(&mut self, now: Micros) {
        self.0.retain(|starts| starts.at <= now + WORST_SKEW && starts.at + starts.per > now);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self, per: Micros, now: Micros) -> u64 {
        self.within(per, now).map(|starts| starts.count).sum()
    }

    /// When the count next falls.
    pub fn next_fall(&self, per: Micros, now: Micros) -> Option<Micros> {
        self.within(per, now).map(|starts| starts.at + per).min()
    }

    fn within(&self, per: Micros, now: Micros) -> impl Iterator<Item = &Starts> {
        self.0.iter().filter(move |starts| starts.at + per > now)
    }
}
