//! Reads and validates a team file.

mod environment;
mod error;
mod file;
mod personal;
mod plan;
mod read;
mod secrets;
mod spec;
mod template;
mod wording;
mod yaml;

pub use environment::Unset;
pub use error::TeamError;
pub use personal::Personal;
pub use plan::{MAX_TASKS, PlanFault, check_plan, is_name};
pub use secrets::Secrets;
pub use spec::*;
pub use template::*;
