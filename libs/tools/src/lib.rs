//! Carries one tool call over HTTP, a command or MCP, and reports what happened. It never retries.

mod command;
mod http;
mod mcp;
mod offer;
mod outcome;
mod process;
mod slots;
mod toolbox;

pub use offer::Offer;
pub use outcome::{RESULT_LIMIT, Reply};
pub use toolbox::{How, Toolbox};
