//! How long to wait before a retry.

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(20);
/// The schedule is flat from here on.
const DOUBLINGS: usize = 8;

/// The wait after `retries` earlier retries: never less than the server asked, with up to half as much jitter again.
/// The same seed gives the same wait, so a machine that calls this stays a pure function.
pub fn delay(retries: u32, asked_ms: Option<u64>, seed: u64) -> Duration {
    // The library's own clock and dice are switched off.
    let mut schedule: ExponentialBackoff = ExponentialBackoffBuilder::new()
        .with_initial_interval(FIRST)
        .with_max_interval(LONGEST)
        .with_multiplier(2.0)
        .with_randomization_factor(0.0)
        .with_max_elapsed_time(None)
        .build();
    let base = std::iter::from_fn(|| schedule.next_backoff()).nth(DOUBLINGS.min(retries as usize)).unwrap_or(LONGEST);
    let jitter = base.mul_f64(fastrand::Rng::with_seed(seed).f64() / 2.0);
    base.max(Duration::from_millis(asked_ms.unwrap_or(0))).saturating_add(jitter)
}
