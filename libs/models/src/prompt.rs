//! What a role asks a model, and what comes back.

use std::sync::Arc;

use futures::future::BoxFuture;
use planaria_proto::{Assignment, Fault, Turn, Usage};
use planaria_team::{Model, Team};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Prompt {
    pub opening: Arc<Opening>,
    pub history: Vec<Arc<Entry>>,
}

/// The part of a prompt that stays the same for a whole job.
#[derive(Debug)]
pub struct Opening {
    /// May be empty.
    pub system: String,
    pub user: String,
    pub tools: Arc<[ToolSpec]>,
    /// The JSON Schema of the answer, which `system` also states.
    pub output: Option<Value>,
    /// What `system` and `user` were made from, for a model that needs its own wording.
    pub job: Arc<Assignment>,
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    /// Legal for every provider.
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Debug)]
pub enum Entry {
    /// A reply of the model, with one result for each of its calls.
    Turn { turn: Turn, results: Vec<String> },
    /// A correction or a nudge from the runtime.
    Note(String),
}

#[derive(Debug)]
pub struct Completion {
    /// Counts the call and its tokens even if the reply is unusable.
    pub usage: Usage,
    /// In each call, `tool` and `effect` are left for the worker to fill in.
    pub reply: Result<Turn, Fault>,
}

/// Serves `provider: local`. Only the `planaria` command carries one.
pub trait InProcess: Send + Sync {
    fn complete<'a>(&'a self, team: &'a Team, model: &'a Model, prompt: &'a Prompt) -> BoxFuture<'a, Completion>;
}
