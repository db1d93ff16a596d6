//! The `models` section.

use std::time::Duration;

use super::transports::Arguments;
use super::{Keys, Reader, Section};
use crate::template::is_variable_name;
use crate::yaml::Node;
use crate::{Model, Price, Provider, Template};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_LOCAL_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const MAX_TEMPERATURE: f64 = 2.0;
const MAX_PRICE: f64 = 1e6;

const MODEL: Keys = Keys {
    known: &[
        "provider",
        "model",
        "revision",
        "base_url",
        "api_key_env",
        "timeout",
        "context_window",
        "temperature",
        "max_tokens",
        "price",
        "structured_output",
        "fallback",
        "stronger",
        "concurrency",
        "rate",
        "breaker",
    ],
    unsupported: &[],
};
const PRICE: Keys = Keys { known: &["input", "output", "cache_read", "cache_write"], unsupported: &[] };
const PROVIDERS: [(&str, Provider); 5] = [
    ("openai", Provider::OpenAi),
    ("anthropic", Provider::Anthropic),
    ("gemini", Provider::Gemini),
    ("ollama", Provider::Ollama),
    ("local", Provider::Local),
];

impl Reader<'_> {
    pub(super) fn model(&mut self, node: &Node, what: &str) -> Option<Model> {
        let section = self.section(node, what, &MODEL)?;
        let provider = self.required(&section, "provider").and_then(|node| self.one_of(node, "`provider`", &PROVIDERS));
        match provider {
            Some(Provider::Local) => {
                let help = "remove it; for a server on this machine, use `provider: openai` or `ollama`";
                self.forbid(&section, "base_url", "`provider: local`", help);
                self.forbid(&section, "api_key_env", "`provider: local`", help);
            }
            Some(_) => self.forbid(&section, "revision", "this provider", "remove it; it is for `provider: local`"),
            None => {}
        }
        let model = self.model_id(&section, provider);
        let revision = section.get("revision").and_then(|node| self.filled_text(node, "`revision`")).map(String::from);
        let base_url = section.get("base_url").and_then(|node| self.url(node, "`base_url`", Arguments::Refused));
        let api_key_env = match section.get("api_key_env") {
            Some(node) => self.key_variable(node),
            // The provider's key must not go to another server unasked.
            None => provider.and_then(usual_key_variable).filter(|_| base_url.is_none()).map(String::from),
        };
        let timeout = self.duration(&section, "timeout").unwrap_or(DEFAULT_TIMEOUT);
        let context_window = self.count(&section, "context_window", 1);
        let temperature = section.get("temperature").and_then(|at| self.amount(at, "`temperature`", MAX_TEMPERATURE));
        let max_tokens = self.count(&section, "max_tokens", 1);
        let price = section.get("price").and_then(|node| self.price(node, what));
        let structured_output = self.flag(&section, "structured_output");
        let [fallback, stronger] = ["fallback", "stronger"].map(|key| self.successor(super::MODEL, &section, key));
        let limits = self.limits(&section);
        let (provider, model) = (provider?, model?);
        Some(Model {
            provider,
            model,
            revision,
            base_url,
            api_key_env,
            timeout,
            context_window,
            temperature,
            max_tokens,
            price,
            structured_output,
            fallback,
            stronger,
            limits,
        })
    }

    fn model_id(&mut self, section: &Section, provider: Option<Provider>) -> Option<Template> {
        if section.get("model").is_none() && provider? == Provider::Local {
            return Template::parse(DEFAULT_LOCAL_MODEL).ok();
        }
        let node = self.required(section, "model")?;
        self.filled_text(node, "`model`")?;
        self.fixed_template(node, "`model`")
    }

    fn key_variable(&mut self, node: &Node) -> Option<String> {
        let name = self.text(node, "`api_key_env`")?;
        if !is_variable_name(name) {
            let message = "`api_key_env` is not the name of a variable".into();
            let help = "give only the name, as in `api_key_env: OPENAI_API_KEY`: no `$`, and never the key itself";
            return self.refuse("bad_variable", node, message, help);
        }
        Some(name.to_owned())
    }

    fn price(&mut self, node: &Node, model: &str) -> Option<Price> {
        let what = format!("the price of {model}");
        let price = self.section(node, &what, &PRICE)?;
        let [input, output] = ["input", "output"]
            .map(|key| self.required(&price, key).and_then(|node| self.amount(node, "a price", MAX_PRICE)));
        let [cache_read, cache_write] =
            ["cache_read", "cache_write"].map(|key| self.amount(price.get(key)?, "a price", MAX_PRICE));
        Some(Price { input: input?, output: output?, cache_read, cache_write })
    }
}

fn usual_key_variable(provider: Provider) -> Option<&'static str> {
    match provider {
        Provider::OpenAi => Some("OPENAI_API_KEY"),
        Provider::Anthropic => Some("ANTHROPIC_API_KEY"),
        Provider::Gemini => Some("GEMINI_API_KEY"),
        Provider::Ollama | Provider::Local => None,
    }
}
