//! Turns what went wrong into a fault with a class, a wait and a message that says what to do.

use std::time::SystemTime;

use planaria_healing::{model_error, retry_after_ms, root_cause};
use planaria_proto::{Fault, FaultClass};
use planaria_team::{Model, Team};
use rig_core::{ProviderError, ProviderResponseError, http_client};
use serde_json::Value;

use crate::transport::{Breakdown, REPLY_LIMIT, STREAM_LIMIT};

const LONGEST_QUOTE: usize = 300;

pub fn setup(message: impl Into<String>) -> Fault {
    Fault::new(FaultClass::Setup, message)
}

/// The model that a fault is about.
pub struct Callee<'a> {
    pub team: &'a Team,
    pub model: &'a Model,
    pub origin: &'a str,
}

impl Callee<'_> {
    /// `detail` is text from outside, and may be empty.
    pub fn fault(&self, class: FaultClass, what: &str, detail: &str) -> Fault {
        // Masked first, as a secret that is cut in two would no longer be found.
        let detail = shorten(&self.team.secrets().mask(detail.to_owned()));
        let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
        Fault::new(class, format!("{what}{detail}. {}", self.advice(class)))
    }

    pub fn unsendable(&self, error: &ProviderError) -> Fault {
        self.fault(FaultClass::Setup, "the request cannot be sent", &root_cause(error))
    }

    pub fn failed(&self, error: &ProviderError) -> Fault {
        if let Some(response) = error.provider_response() {
            return self.rejected(response);
        }
        match error {
            ProviderError::Http(cause)
                if let http_client::Error::Instance(cause) = &**cause
                    && let Some(breakdown) = cause.downcast_ref() =>
            {
                self.broke_down(breakdown)
            }
            ProviderError::Truncated => self.fault(FaultClass::Malformed, "the reply stopped before its end", ""),
            _ => self.fault(FaultClass::Malformed, "the reply cannot be read", &root_cause(error)),
        }
    }

    fn broke_down(&self, breakdown: &Breakdown) -> Fault {
        use FaultClass::{Malformed, Setup, Timeout, TooLarge, Unavailable};
        let origin = self.origin;
        let (class, what, detail) = match breakdown {
            Breakdown::Unanswered(error) if error.is_builder() => {
                (Setup, "the request cannot be sent".into(), root_cause(error))
            }
            Breakdown::Unanswered(error) if error.is_connect() => {
                (Unavailable, format!("{origin} cannot be reached"), root_cause(error))
            }
            Breakdown::Unanswered(error) | Breakdown::Cut(error) if error.is_timeout() => {
                (Timeout, format!("{origin} was silent for {:?}", self.model.timeout), String::new())
            }
            Breakdown::Unanswered(error) => (Unavailable, format!("{origin} did not reply"), root_cause(error)),
            Breakdown::Cut(error) => (Malformed, breakdown.to_string(), root_cause(error)),
            Breakdown::NotAStream(body) => (Malformed, format!("{origin} did not reply with a stream"), body.clone()),
            Breakdown::TooLarge => {
                let (reply, stream) = (REPLY_LIMIT >> 20, STREAM_LIMIT >> 20);
                (TooLarge, format!("the reply is over {reply} MiB, or its stream over {stream} MiB"), String::new())
            }
        };
        self.fault(class, &what, &detail)
    }

    fn rejected(&self, response: &ProviderResponseError) -> Fault {
        let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
        // Gemini may wrap its error in a list.
        let body = body.get(0).unwrap_or(&body);
        let error = body.get("error").unwrap_or(body);
        let status = response.status.map(|status| status.as_u16());
        // Inside a stream, some servers give the status as the error's code.
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let code = code.and_then(|code| u16::try_from(code).ok());
        let class = if response.refusal { FaultClass::Refusal } else { model_error(status.or(code), &response.body) };
        let what = match status {
            Some(status @ 300..400) => format!("{} answered {status}, and redirects are not followed", self.origin),
            Some(status) => format!("{} answered {status}", self.origin),
            None => format!("{} reported an error", self.origin),
        };
        // OpenRouter's own message says only that the provider behind it failed.
        let said = [&error["metadata"]["raw"], &error["message"], error].into_iter().find_map(Value::as_str);
        let said = said.unwrap_or(&response.body);
        Fault { retry_after_ms: wait(response, error), ..self.fault(class, &what, said) }
    }

    fn advice(&self, class: FaultClass) -> String {
        let advice = match class {
            FaultClass::Auth => match &self.model.api_key_env {
                Some(name) => return format!("Check the API key in {name}."),
                None => "Set `api_key_env` to the variable that holds the API key.",
            },
            FaultClass::Quota => "Add credit at the provider, or use another model.",
            FaultClass::RateLimit => "Run fewer tasks at once, or raise the limit at the provider.",
            FaultClass::Timeout => "If the model needs longer, raise its `timeout`.",
            FaultClass::Unavailable => "If this lasts, check that the server is up.",
            FaultClass::ContextOverflow => "Split the task, or use a larger context window.",
            FaultClass::Refusal => "Reword the task, or use another model.",
            // The model reads this one too.
            FaultClass::BadCall => "A call must name an offered tool, and give its arguments as one JSON object.",
            FaultClass::TooLarge => "Set `max_tokens`.",
            FaultClass::Setup => "Check the model's settings, above all `model` and `base_url`.",
            _ => "If this lasts, check the server and `base_url`.",
        };
        advice.to_owned()
    }
}

/// From the headers, or else from Gemini's `retryDelay`, which is in seconds like `Retry-After`.
fn wait(response: &ProviderResponseError, error: &Value) -> Option<u64> {
    let now = SystemTime::now();
    retry_after_ms(|name| response.headers.as_ref()?.get(name)?.to_str().ok(), now).or_else(|| {
        let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        retry_after_ms(|name| delay.strip_suffix('s').filter(|_| name == "retry-after"), now)
    })
}

/// The start of `text`, on one line and without control characters.
pub fn shorten(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut short: String = characters.by_ref().take(LONGEST_QUOTE).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}
