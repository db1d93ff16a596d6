//! Decides whether a provider is asked to hold an answer to its schema, and in which words.

use planaria_team::{Model, Provider};
use serde_json::{Value, json};

use crate::Opening;
use crate::address::Server;
use crate::schema::Closed;

pub struct StructuredOutput {
    provider: Provider,
    when: When,
}

#[derive(Clone, Copy, PartialEq)]
enum When {
    Never,
    /// Beside tools, the schema would stop the model from calling them, or earn a 400.
    WithoutTools,
    WhereItFits,
    Always,
}

impl StructuredOutput {
    /// `name` is the provider's name for the model.
    pub fn new(model: &Model, name: &str, server: Server) -> Self {
        let when = match (model.structured_output, model.provider) {
            (Some(true), _) => When::Always,
            (Some(false), _) => When::Never,
            // A grammar breaks the reply format of gpt-oss.
            (None, Provider::Ollama) if !name.contains("gpt-oss") => When::WithoutTools,
            // Nothing says what another server takes, or which model an Azure deployment runs.
            (None, _) if server != Server::Official => When::Never,
            (None, Provider::OpenAi) if openai_offers_it(name) => When::WhereItFits,
            (None, Provider::Anthropic) if name.starts_with("claude-") && version(name) >= (4, 5) => When::WhereItFits,
            (None, Provider::Gemini) if name.contains("gemini-") && version(name) >= (2, 5) => When::WithoutTools,
            (None, _) => When::Never,
        };
        Self { provider: model.provider, when }
    }

    /// Costs nothing, and settles most calls.
    pub fn may_apply(&self, opening: &Opening) -> bool {
        opening.output.is_some()
            && match self.when {
                When::Never => false,
                When::WithoutTools => opening.tools.is_empty(),
                When::WhereItFits | When::Always => true,
            }
    }

    /// What to add to the request's body.
    pub fn fields(&self, opening: &Opening) -> Option<Value> {
        let written = opening.output.as_ref().filter(|_| self.may_apply(opening))?;
        let is_forced = self.when == When::Always;
        // A team may ask for fields that its schema does not list, so an open object is closed only on request.
        let closed = Closed::new(written).filter(|closed| self.takes(closed) && (is_forced || !closed.is_narrower));
        let strict = closed.is_some();
        let schema = closed.map(|closed| closed.schema).or_else(|| is_forced.then(|| written.clone()))?;
        Some(match self.provider {
            Provider::Anthropic => json!({"output_config": {"format": {"type": "json_schema", "schema": schema}}}),
            Provider::Gemini => {
                json!({"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}})
            }
            Provider::Ollama => json!({"format": schema}),
            Provider::OpenAi | Provider::Local => {
                let format = json!({"name": "answer", "strict": strict, "schema": schema});
                json!({"response_format": {"type": "json_schema", "json_schema": format}})
            }
        })
    }

    fn takes(&self, closed: &Closed) -> bool {
        let root = &closed.schema["type"];
        match self.provider {
            Provider::OpenAi | Provider::Local => root == "object" && !closed.has_optional_fields,
            Provider::Anthropic => root == "object",
            Provider::Gemini | Provider::Ollama => root == "object" || root == "array",
        }
    }
}

fn openai_offers_it(name: &str) -> bool {
    let is_recent = ["gpt-4o", "o3", "o4"].iter().any(|family| name.starts_with(family))
        || name.starts_with("gpt-") && version(name) >= (4, 1) && !name.starts_with("gpt-4-");
    is_recent && !["2024-05-13", "audio", "realtime", "search", "chat"].iter().any(|kind| name.contains(kind))
}

/// The first two short numbers in a name: `claude-opus-4-1-20250805` is 4.1, and `claude-opus-4-20250514` is 4.0.
fn version(name: &str) -> (u8, u8) {
    let number = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
    let mut parts = name.split(['-', '.']).map(number).skip_while(Option::is_none);
    (parts.next().flatten().unwrap_or(0), parts.next().flatten().unwrap_or(0))
}
