//! A team as the runtime sees it: validated, with names resolved and schemas and expressions compiled.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use indexmap::IndexMap;
use planaria_contracts::{Expression, Schema};
use planaria_proto::{Effect, PlannedTask};

use crate::{Secrets, Template};

#[derive(Debug)]
pub struct Team {
    pub name: String,
    /// Where the file was read from. Relative paths start beside it.
    pub path: PathBuf,
    /// The file's text, unexpanded.
    pub source: String,
    pub models: IndexMap<String, Model>,
    pub tools: IndexMap<String, Tool>,
    pub agents: IndexMap<String, Agent>,
    pub planning: Planning,
    /// The critic's model.
    pub critic: Option<String>,
    /// `supervisor.max_steps`: the turns after which an attempt is told to finish.
    pub max_steps: Option<u32>,
    pub budget: Budget,
    pub(crate) secrets: OnceLock<Secrets>,
}

impl Team {
    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
    Local,
}

#[derive(Debug)]
pub struct Model {
    pub provider: Provider,
    pub model: Template,
    /// The Hugging Face revision of a local model.
    pub revision: Option<String>,
    pub base_url: Option<Template>,
    /// The variable that holds the key, with the provider's default applied.
    pub api_key_env: Option<String>,
    /// The longest silence before or within a reply.
    pub timeout: Duration,
    pub context_window: Option<u64>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub price: Option<Price>,
}

/// USD per million tokens.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

#[derive(Debug)]
pub struct Tool {
    pub description: String,
    pub transport: Transport,
    /// Without `parameters`, an object with a required string for each `{name}`. Unused for an MCP server.
    pub parameters: Schema,
    /// Absent only for an MCP server whose hints decide.
    pub effect: Option<Effect>,
    pub timeout: Duration,
}

#[derive(Debug)]
pub enum Transport {
    /// `method` is in capitals.
    Http {
        method: String,
        endpoint: Endpoint,
    },
    Command(Program),
    McpStdio(Program),
    McpHttp(Endpoint),
}

#[derive(Debug)]
pub struct Endpoint {
    pub url: Template,
    pub headers: Vec<(String, Template)>,
}

#[derive(Debug)]
pub struct Program {
    /// The program and its arguments; never empty.
    pub words: Vec<Template>,
    pub env: Vec<(String, Template)>,
}

#[derive(Debug)]
pub struct Agent {
    pub description: String,
    pub model: String,
    pub instructions: String,
    /// Each is a key of `Team::tools`, or `server.tool` for one tool of an MCP server.
    pub tools: Vec<String>,
    pub pool: String,
    pub output: Option<Schema>,
    pub checks: Vec<Check>,
}

impl Agent {
    pub fn has_judge(&self) -> bool {
        self.checks.iter().any(|check| matches!(check, Check::Judge(_)))
    }
}

#[derive(Debug)]
pub enum Check {
    Called(String),
    Grounded(Vec<String>),
    Expr(Expression),
    Command { program: Program, timeout: Duration },
    Judge(String),
}

#[derive(Debug)]
pub enum Planning {
    /// The one agent takes the goal as its task.
    Single,
    /// The last task gives the output.
    Fixed(Vec<PlannedTask>),
    Planner(Planner),
}

#[derive(Debug)]
pub struct Planner {
    /// The planner as it writes the final answer: no tools, and the first agent's pool.
    pub agent: Agent,
    /// Whether its tasks see the run's goal.
    pub share_goal: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub recoveries: Option<u64>,
    pub steps: Option<u64>,
    pub time: Option<Duration>,
}
