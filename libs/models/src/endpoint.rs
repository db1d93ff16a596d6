//! One remote model: its address, its key and its provider's wire format.

use planaria_proto::Fault;
use planaria_team::{Model, Provider, Team, UnsetVariable, variable};
use rig_core::ProviderError;
use rig_core::completion::{CompletionRequest, ToolDefinition};
use rig_core::providers::anthropic::completion::CacheTtl;
use rig_core::providers::anthropic::wire::{AnthropicConfig, Messages, ToolInputStreaming};
use rig_core::providers::gemini::{GeminiConfig, completion::GenerateContent};
use rig_core::providers::ollama::{self, OllamaConfig};
use rig_core::providers::openai::wire::{Auth, OpenAIConfig};
use rig_core::streaming::CompletionStream;
use rig_core::wire::{Encoded, Wire, WireFrame};
use serde_json::{Value, json};

use crate::address::{Address, Server};
use crate::faults::{self, Callee};
use crate::memo::Memo;
use crate::native::Author;
use crate::schema::ParameterRules;
use crate::structured::StructuredOutput;
use crate::transport::Http;
use crate::{Completion, Opening, Prompt, ToolSpec, history, reply, signatures, window};

/// Anthropic demands `max_tokens`. This is for a model whose own ceiling rig does not know.
const ANTHROPIC_MAX_TOKENS: u64 = 8192;

type Open = dyn Fn(Http, CompletionRequest) -> Result<CompletionStream, Box<ProviderError>> + Send + Sync;

pub struct Endpoint {
    format: Format,
    http: Http,
    /// Scheme, host and port: the rest of a URL may be private.
    origin: String,
    parameter_rules: ParameterRules,
    tools: Memo<[ToolSpec], Vec<ToolDefinition>>,
    structured: StructuredOutput,
    output_fields: Memo<Opening, Option<Value>>,
}

struct Format {
    open: Box<Open>,
    author: Author,
}

impl Format {
    fn new<W>(wire: W) -> Self
    where
        W: Wire<Op = rig_core::operation::Completion, Payload = Encoded, Frame = WireFrame>,
    {
        Self::fitted(wire, |_, _| {})
    }

    /// `fit` adjusts the wire's settings to each request.
    fn fitted<W>(wire: W, fit: fn(&mut W, &CompletionRequest)) -> Self
    where
        W: Wire<Op = rig_core::operation::Completion, Payload = Encoded, Frame = WireFrame>,
    {
        let described = wire.describe();
        let author = Author { provider: described.name.into(), model: described.model.unwrap_or_default().into() };
        let open = Box::new(move |http, request| {
            let mut wire = wire.clone();
            fit(&mut wire, &request);
            rig_core::Model::new(wire, http).stream(request).map_err(Box::new)
        });
        Self { open, author }
    }
}

impl Endpoint {
    pub fn new(model: &Model) -> Result<Self, Fault> {
        let name = model.model.expand().map_err(unset)?;
        let key = api_key(model)?;
        let base_url = model.base_url.as_ref().map(|base| base.expand()).transpose().map_err(unset)?;
        let Address { url, server } = Address::new(model.provider, base_url.as_deref(), &name)?;
        let base = url.as_str().trim_end_matches('/');
        let structured = StructuredOutput::new(model, &name, server);
        let http = Http::new(&url, model.timeout)?;
        let (format, http) = match model.provider {
            Provider::Anthropic => (Format::fitted(anthropic(base, key, name), place_cache_breakpoints), http),
            Provider::Gemini => {
                let config = GeminiConfig::new("").with_base_url(base.trim_end_matches("/v1beta"));
                let wire = GenerateContent::new(config, name.trim_start_matches("models/"));
                let sign = name.ends_with("-latest").then_some(signatures::sign_contents as _);
                (Format::new(wire), http.with_google_key(key).amending(sign))
            }
            Provider::Ollama => {
                let config = OllamaConfig::new().with_base_url(base.trim_end_matches("/v1")).with_api_key(key);
                (Format::new(ollama::Chat::new(config, name)), http)
            }
            Provider::OpenAi | Provider::Local => {
                // A Microsoft Entra token is a JWT, and goes as a bearer token.
                let is_azure_key = server == Server::Azure && !key.is_empty() && !key.starts_with("eyJ");
                let auth = if is_azure_key { Auth::ApiKeyHeader } else { Auth::OptionalBearer };
                // rig only reads the host, for the quirks of its server.
                let config = OpenAIConfig::new(key).with_base_url(url.origin().ascii_serialization()).with_auth(auth);
                let sign = (server == Server::Google).then_some(signatures::sign_messages as _);
                (Format::new(config.chat(name)), http.with_url(url.clone()).amending(sign))
            }
        };
        Ok(Self {
            format,
            http,
            origin: url.origin().ascii_serialization(),
            parameter_rules: ParameterRules::new(model.provider, server),
            tools: Memo::new(),
            structured,
            output_fields: Memo::new(),
        })
    }

    /// Fails only if nothing was sent.
    pub async fn call(&self, team: &Team, model: &Model, prompt: &Prompt) -> Result<Completion, Fault> {
        let callee = Callee { team, model, origin: &self.origin };
        let (http, watch) = self.http.for_one_call();
        let stream =
            (self.format.open)(http, self.request(model, prompt)).map_err(|error| callee.unsendable(&error))?;
        let received = reply::receive(stream).await;
        let seen = watch.finish();
        let tokens = received.as_ref().map_or_else(|_| seen.tokens(), reply::Reply::tokens);
        let reply = match (seen.error, received) {
            (Some(error), _) => {
                Err(callee.failed(&ProviderError::from_provider_body(json!({"error": error}).to_string())))
            }
            (None, Ok(reply)) => reply.into_turn(seen.refused, &callee),
            (None, Err(error)) => Err(callee.failed(&error)),
        };
        Ok(Completion { usage: tokens.of_one_call(model.price), reply })
    }

    fn request(&self, model: &Model, prompt: &Prompt) -> CompletionRequest {
        let opening = &prompt.opening;
        let mut request = CompletionRequest::from(history::messages(prompt, &self.format.author));
        if !opening.tools.is_empty() {
            request.tools = self.tools.get(&opening.tools, || history::tools(&opening.tools, self.parameter_rules));
        }
        request.temperature = model.temperature;
        request.max_tokens = model.max_tokens;
        if self.structured.may_apply(opening) {
            // rig's `output_schema` would make optional fields required, and send the schema only after a tool result.
            request.additional_params = self.output_fields.get(opening, || self.structured.fields(opening));
        }
        if model.provider == Provider::Ollama {
            // A server that knows `truncate` reports an overflow; an older one drops the start of the prompt.
            let fields = request.additional_params.get_or_insert_default();
            (fields["num_ctx"], fields["truncate"]) = (window::size(model).into(), false.into());
        }
        request
    }
}

/// Tools and instructions are always cached. The conversation is too where it will grow: a write costs extra.
fn place_cache_breakpoints(wire: &mut Messages, request: &CompletionRequest) {
    wire.prompt_caching = !request.tools.is_empty();
    wire.static_prefix_cache_ttl = request.tools.is_empty().then_some(CacheTtl::FiveMinutes);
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
