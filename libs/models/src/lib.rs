//! Carries one streamed call to a model provider and reports what happened. It never retries.

mod address;
mod arguments;
mod endpoint;
mod faults;
mod history;
mod memo;
mod models;
mod native;
mod prompt;
mod reply;
mod schema;
mod signatures;
mod structured;
mod tokens;
mod transport;
mod watch;
mod window;

pub use address::{Address, Server};
pub use models::Models;
pub use prompt::*;
pub use structured::StructuredOutput;
pub use window::size as context_window;
