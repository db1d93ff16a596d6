//! Runs as they are stored: where their events go, how they fold into a state, and how callers start and follow them.

mod client;
mod graph;
mod jobs;
pub mod names;
mod object;
mod records;
mod run;
mod tasks;
mod teams;

pub use client::{MAX_GOAL_BYTES, Runs, check_request, check_same_request, new_run_id};
pub use graph::Graph;
pub use jobs::{JobEntry, JobState};
pub use object::RunObject;
pub use records::{Unreadable, decode, letter_to_orchestrator, now_ms};
pub use run::Run;
pub use tasks::{Stage, Task};
pub use teams::{Cache, Teams};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Fabric(#[from] planaria_fabric::Error),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("{0}")]
    BadRequest(String),
    #[error("there is no run `{0}`")]
    NoSuchRun(String),
    /// The request contradicts what the run holds.
    #[error("{0}")]
    Clash(String),
}
