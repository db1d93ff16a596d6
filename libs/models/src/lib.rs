//! Carries one streamed call to a model provider and reports what happened. It never retries.

mod arguments;
mod endpoint;
mod faults;
mod history;
mod models;
mod native;
mod prompt;
mod reply;
mod transport;
mod window;

pub use models::Models;
pub use prompt::*;
