//! A team as the runtime sees it: validated, with names resolved and schemas and expressions compiled.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use indexmap::IndexMap;
use planaria_contracts::{Expression, Schema};
use planaria_proto::{Effect, PlannedTask};

use crate::{Personal, Secrets, Template};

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
    pub on_failure: OnFailure,
    /// What `mask` names.
    pub personal: Personal,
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
    /// Whether the provider is asked to hold replies to their schema. Absent: wherever that is known to work.
    pub structured_output: Option<bool>,
    /// Takes over when this model fails. Chains end.
    pub fallback: Option<String>,
    /// Takes over a task that this model keeps getting wrong. Chains end.
    pub stronger: Option<String>,
    pub limits: Limits,
}

/// USD per million tokens.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input read from the provider's cache, and written to it. Absent: as `input`.
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

/// What all workers together may ask of one model or tool.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub concurrency: Option<u32>,
    pub rate: Option<Rate>,
    pub breaker: Breaker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub calls: u32,
    pub per: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Breaker {
    /// This many failures in a row open it.
    pub failures: u32,
    /// How long it stays open before one call may probe.
    pub pause: Duration,
    /// Once it has been open for this long, calls fail instead of waiting.
    pub give_up: Duration,
}

impl Default for Breaker {
    fn default() -> Self {
        Self { failures: 10, pause: Duration::from_secs(2), give_up: Duration::from_secs(600) }
    }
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
    pub limits: Limits,
    // The rest is only for HTTP and command tools, and names only such tools.
    pub returns: Option<Schema>,
    pub checks: Vec<ResultCheck>,
    /// A tool of the same effect, called with the same arguments. Chains end.
    pub fallback: Option<String>,
    /// Only on a read.
    pub poll: Option<Poll>,
    /// Only on a read: how old a result may be and still stand in when nothing else heals a call.
    pub last_good: Option<Duration>,
}

/// Expressions here see `result` and `args`. Fields are dotted paths.
#[derive(Debug)]
pub enum ResultCheck {
    Expr(Expression),
    Fresh {
        field: String,
        within: Duration,
    },
    /// `tool` is a read.
    AgreesWith {
        tool: String,
        fields: Vec<String>,
    },
}

#[derive(Debug)]
pub struct Poll {
    pub until: Expression,
    pub every: Duration,
    /// The file's `for`.
    pub limit: Duration,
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
    /// The `score` among the file's checks. It is taken once all the others pass.
    pub score: Option<Score>,
}

#[derive(Debug)]
pub struct Score {
    pub scorer: Scorer,
    pub at_least: f64,
    /// Whether the best draft is returned, as degraded, if none reaches `at_least`.
    pub keep_best: bool,
}

#[derive(Debug)]
pub enum Scorer {
    /// Gives a number, and sees what an `expr` check sees.
    Expr(Expression),
    /// Prints the score on its last line, and feedback before it.
    Command { program: Program, timeout: Duration },
    /// The critic's model scores from 0 to 1.
    Judge(String),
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
#[expect(clippy::large_enum_variant, reason = "a team has one")]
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
    pub tokens: Option<u64>,
    /// USD.
    pub cost: Option<f64>,
    pub time: Option<Duration>,
}

#[derive(Debug, Default)]
pub enum OnFailure {
    #[default]
    Fail,
    Escalate,
    /// Text, or any other JSON value.
    Answer(serde_json::Value),
    /// A read. The expressions see `goal`, and `failure` as `{class, message}`.
    Tool {
        tool: String,
        with: Vec<(String, Expression)>,
    },
}
