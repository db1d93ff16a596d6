//! What a caller asks, and what it gets back.

use serde_json::Value;

/// A request in parts, because a small model needs its own wording for each role.
#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub instructions: String,
    pub goal: String,
    /// What was wrong with earlier attempts, or nudges.
    pub critiques: Vec<String>,
    pub role: Role,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Role {
    Agent {
        /// `None` when the team keeps it from tasks.
        run_goal: Option<String>,
        /// The outputs of the tasks that this one needs.
        inputs: Vec<String>,
        tools: Vec<Tool>,
        exchanges: Vec<Exchange>,
        /// A JSON Schema for the answer.
        output: Option<Value>,
    },
    /// Replies `{"tasks": [{"id", "agent", "goal", "needs"}]}`.
    Planner {
        /// Each agent's name and description.
        agents: Vec<(String, String)>,
    },
    FinalAnswer {
        results: Vec<String>,
        output: Option<Value>,
    },
    /// The goal holds the whole question, and the reply is JSON of the schema `shape`.
    Critic {
        shape: Value,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
}

/// An earlier call of a tool in this task, and what came of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exchange {
    pub tool: String,
    pub arguments: String,
    pub result: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Completion {
    pub reply: Reply,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Answer(String),
    Call { tool: String, arguments: String },
}
