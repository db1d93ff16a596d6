//! From a signal to a fault class, and from a fault to the cheapest action that can work. No I/O.

mod policy;
mod schedule;
mod signals;

pub use policy::{Fit, POLICY, actions_for, choose, is_dead_end, needs_person};
pub use schedule::delay;
pub use signals::{model_error, retry_after_ms, root_cause, tool_status};
