//! One remote model: its address, its key and its provider's wire format.

use planaria_proto::{Fault, Usage};
use planaria_team::{Model, Provider, Team, UnsetVariable, variable};
use reqwest::Url;
use rig_core::ProviderError;
use rig_core::completion::CompletionRequest;
use rig_core::providers::anthropic::wire::{AnthropicConfig, Messages, ToolInputStreaming};
use rig_core::providers::gemini::{GeminiConfig, completion::GenerateContent};
use rig_core::providers::ollama::{self, OllamaConfig};
use rig_core::providers::openai::wire::{Auth, OpenAIConfig};
use rig_core::streaming::CompletionStream;
use rig_core::wire::{Encoded, Wire, WireFrame};
use serde_json::json;

use crate::faults::{self, Callee};
use crate::native::Author;
use crate::transport::Http;
use crate::{Completion, Prompt, history, reply, window};

/// Anthropic demands `max_tokens`. This is for a model whose own ceiling rig does not know.
const ANTHROPIC_MAX_TOKENS: u64 = 8192;

type Open = dyn Fn(Http, CompletionRequest) -> Result<CompletionStream, Box<ProviderError>> + Send + Sync;

pub struct Endpoint {
    open: Box<Open>,
    http: Http,
    author: Author,
    /// Scheme, host and port: the rest of a URL may be private.
    origin: String,
}

impl Endpoint {
    pub fn new(model: &Model) -> Result<Self, Fault> {
        let name = model.model.expand().map_err(unset)?;
        let key = api_key(model)?;
        let base = match &model.base_url {
            Some(base) => base.expand().map_err(unset)?,
            None => usual_base(model.provider).to_owned(),
        };
        let base = base.trim().trim_end_matches('/');
        let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            faults::setup("`base_url` is not an HTTP address. Write one like http://127.0.0.1:8080/v1.")
        })?;
        let http = Http::new(&url, model.timeout)?;
        Ok(match model.provider {
            Provider::Anthropic => Self::speaking(anthropic(base, key, name), http, &url),
            Provider::Gemini => {
                let config = GeminiConfig::new("").with_base_url(base.trim_end_matches("/v1beta"));
                let wire = GenerateContent::new(config, name.trim_start_matches("models/"));
                Self::speaking(wire, http.with_google_key(key), &url)
            }
            Provider::Ollama => {
                let config = OllamaConfig::new().with_base_url(base.trim_end_matches("/v1")).with_api_key(key);
                Self::speaking(ollama::Chat::new(config, name), http, &url)
            }
            Provider::OpenAi | Provider::Local => {
                let config = OpenAIConfig::new(key).with_base_url(base).with_auth(Auth::OptionalBearer);
                Self::speaking(config.chat(name), http, &url)
            }
        })
    }

    fn speaking<W>(wire: W, http: Http, url: &Url) -> Self
    where
        W: Wire<Op = rig_core::operation::Completion, Payload = Encoded, Frame = WireFrame>,
    {
        let described = wire.describe();
        let author = Author { provider: described.name.into(), model: described.model.unwrap_or_default().into() };
        let open =
            Box::new(move |http, request| rig_core::Model::new(wire.clone(), http).stream(request).map_err(Box::new));
        Self { open, http, author, origin: url.origin().ascii_serialization() }
    }

    /// Fails only if nothing was sent.
    pub async fn call(&self, team: &Team, model: &Model, prompt: &Prompt) -> Result<Completion, Fault> {
        let callee = Callee { team, model, origin: &self.origin };
        let (http, refusal) = self.http.for_one_call();
        let stream = (self.open)(http, self.request(model, prompt)).map_err(|error| callee.unsendable(&error))?;
        Ok(match reply::receive(stream).await {
            Ok(reply) => Completion { usage: reply.usage(), reply: reply.into_turn(refusal.seen(), &callee) },
            Err(error) => Completion { usage: Usage::default(), reply: Err(callee.failed(&error)) },
        })
    }

    fn request(&self, model: &Model, prompt: &Prompt) -> CompletionRequest {
        let mut request = CompletionRequest::from(history::messages(prompt, &self.author));
        request.tools = history::tools(prompt);
        request.temperature = model.temperature;
        request.max_tokens = model.max_tokens;
        if model.provider == Provider::Ollama {
            // A server that knows `truncate` reports an overflow; an older one drops the start of the prompt.
            request.additional_params = Some(json!({ "num_ctx": window::size(model), "truncate": false }));
        }
        request
    }
}

fn usual_base(provider: Provider) -> &'static str {
    match provider {
        Provider::Anthropic => "https://api.anthropic.com",
        Provider::Gemini => "https://generativelanguage.googleapis.com",
        Provider::Ollama => "http://localhost:11434",
        Provider::OpenAi | Provider::Local => "https://api.openai.com/v1",
    }
}

fn anthropic(base: &str, key: String, model: String) -> Messages {
    let provider = AnthropicConfig::new(key).with_base_url(base);
    Messages {
        default_max_tokens: provider.dialect.default_max_tokens(&model).or(Some(ANTHROPIC_MAX_TOKENS)),
        provider,
        model,
        prompt_caching: false,
        static_prefix_cache_ttl: None,
        strict_tools: false,
        // Eager streaming skips the provider's own check of the arguments, and nothing here reads them early.
        tool_input_streaming: ToolInputStreaming::Off,
    }
}

/// Empty for a server that needs none.
fn api_key(model: &Model) -> Result<String, Fault> {
    let Some(name) = &model.api_key_env else { return Ok(String::new()) };
    let key = variable(name).map_err(|unset| faults::setup(format!("{unset}. Set it to the API key.")))?;
    let key = key.trim();
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(faults::setup(format!(
            "the environment variable {name} holds spaces or characters that no API key has. Set it to the key alone."
        )));
    }
    Ok(key.to_owned())
}

fn unset(variable: UnsetVariable) -> Fault {
    faults::setup(format!("{variable}. Set it, or give a default with ${{{}:-value}}.", variable.0))
}
