//! What a gate decides, with no I/O. Time is an argument.

mod board;
mod health;
mod keeper;
mod window;

use std::time::Duration;

pub use board::Board;
pub use keeper::{Admission, Answer, Keeper, Plan};

/// Microseconds: a span, or Unix time.
pub type Micros = u64;

pub const SECOND: Micros = 1_000_000;
/// A stamp further ahead than this comes from a clock that was wrong.
const WORST_SKEW: Micros = 60 * SECOND;

/// Capped, so that sums of a few spans and a time cannot overflow.
pub fn micros(span: Duration) -> Micros {
    span.as_micros().min(1 << 60) as Micros
}
