//! Where a model's calls go, and which server that is.

use planaria_proto::Fault;
use planaria_team::Provider;
use reqwest::Url;

use crate::faults;

/// The last dated version of Azure's API that is not a preview.
const AZURE_API_VERSION: &str = "2024-10-21";
const AZURE_DOMAINS: [&str; 3] = [".openai.azure.", ".cognitiveservices.azure.", ".services.ai.azure."];

/// Who answers at an address, as far as the address tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    /// The provider's own service.
    Official,
    Azure,
    OpenRouter,
    /// Gemini in OpenAI's format.
    Google,
    Other,
}

#[derive(Debug)]
pub struct Address {
    /// For OpenAI's format, the whole URL of a call. For the others, its start.
    pub url: Url,
    pub server: Server,
}

impl Address {
    pub fn new(provider: Provider, base_url: Option<&str>, model: &str) -> Result<Self, Fault> {
        let (usual_host, usual_base) = usual(provider);
        let url = Url::parse(base_url.unwrap_or(usual_base).trim()).ok();
        let mut url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            faults::setup("`base_url` is not an HTTP address. Write one like http://127.0.0.1:8080/v1.")
        })?;
        let is_official = url.host_str() == Some(usual_host);
        if provider != Provider::OpenAi {
            return Ok(Self { url, server: if is_official { Server::Official } else { Server::Other } });
        }
        // Consoles show the whole URL of a call, and people paste it.
        let mut path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        let server = if is_official { Server::Official } else { compatible_server(&url, &path) };
        if server == Server::Azure {
            if matches!(path.as_str(), "" | "/openai") {
                path = if has_version(&url) { format!("/openai/deployments/{model}") } else { "/openai/v1".into() };
            } else if is_deployment(&path) && !has_version(&url) {
                url.query_pairs_mut().append_pair("api-version", AZURE_API_VERSION);
            }
        }
        url.set_path(&format!("{path}/chat/completions"));
        Ok(Self { url, server })
    }
}

fn usual(provider: Provider) -> (&'static str, &'static str) {
    match provider {
        Provider::Anthropic => ("api.anthropic.com", "https://api.anthropic.com"),
        Provider::Gemini => ("generativelanguage.googleapis.com", "https://generativelanguage.googleapis.com"),
        Provider::Ollama => ("localhost", "http://localhost:11434"),
        Provider::OpenAi | Provider::Local => ("api.openai.com", "https://api.openai.com/v1"),
    }
}

fn compatible_server(url: &Url, path: &str) -> Server {
    let host = url.host_str().unwrap_or_default();
    // A gateway hides Azure's host, but not the shape of its URLs.
    if AZURE_DOMAINS.iter().any(|domain| host.contains(domain)) || has_version(url) || is_deployment(path) {
        Server::Azure
    } else if host == "openrouter.ai" || host.ends_with(".openrouter.ai") {
        Server::OpenRouter
    } else if path.ends_with("/v1beta/openai") {
        Server::Google
    } else {
        Server::Other
    }
}

fn has_version(url: &Url) -> bool {
    url.query_pairs().any(|(name, _)| name == "api-version")
}

fn is_deployment(path: &str) -> bool {
    path.contains("/openai/deployments/")
}
