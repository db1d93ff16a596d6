//! The tokens of one call, and what they cost.

use planaria_proto::Usage;
use planaria_team::Price;
use serde_json::Value;

#[derive(Clone, Copy, Default)]
pub struct Tokens {
    /// Takes in `cache_read` and `cache_write`.
    pub input: u64,
    /// Takes in reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl From<&rig_core::completion::Usage> for Tokens {
    fn from(usage: &rig_core::completion::Usage) -> Self {
        Self {
            input: usage.input_tokens.unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
            cache_read: usage.cached_input_tokens.unwrap_or(0),
            cache_write: usage.cache_creation_input_tokens.unwrap_or(0),
        }
    }
}

impl Tokens {
    /// The running totals in one event of any provider. rig reports none for a stream that does not end.
    pub fn in_event(event: &Value) -> Self {
        let places = ["/usage", "/message/usage", "/usageMetadata"];
        let Some(usage) = places.iter().find_map(|place| event.pointer(place)) else { return Self::default() };
        let sum = |counts: &[&str]| {
            counts.iter().filter_map(|count| usage.pointer(count)?.as_u64()).fold(0, u64::saturating_add)
        };
        let (input, output, cache_read, cache_write) = if usage.get("prompt_tokens").is_some() {
            let read = sum(&["/prompt_tokens_details/cached_tokens"]).max(sum(&["/prompt_cache_hit_tokens"]));
            let written = sum(&["/prompt_tokens_details/cache_write_tokens"]);
            (sum(&["/prompt_tokens"]), sum(&["/completion_tokens"]), read, written)
        } else if usage.get("promptTokenCount").is_some() {
            let output = sum(&["/candidatesTokenCount", "/thoughtsTokenCount"]);
            (sum(&["/promptTokenCount", "/toolUsePromptTokenCount"]), output, sum(&["/cachedContentTokenCount"]), 0)
        } else {
            let (read, written) = ("/cache_read_input_tokens", "/cache_creation_input_tokens");
            (sum(&["/input_tokens", read, written]), sum(&["/output_tokens"]), sum(&[read]), sum(&[written]))
        };
        Self { input, output, cache_read, cache_write }
    }

    pub fn highest(self, other: Self) -> Self {
        Self {
            input: self.input.max(other.input),
            output: self.output.max(other.output),
            cache_read: self.cache_read.max(other.cache_read),
            cache_write: self.cache_write.max(other.cache_write),
        }
    }

    pub fn of_one_call(self, price: Option<Price>) -> Usage {
        let cost_usd = price.map_or(0.0, |price| {
            let uncached = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
            let per_million = uncached as f64 * price.input
                + self.cache_read as f64 * price.cache_read.unwrap_or(price.input)
                + self.cache_write as f64 * price.cache_write.unwrap_or(price.input)
                + self.output as f64 * price.output;
            per_million / 1e6
        });
        Usage { model_calls: 1, input_tokens: self.input, output_tokens: self.output, cost_usd, ..Usage::default() }
    }
}
