//! Notes what rig passes over in a stream's events. Text searches spare a healthy stream a second parse.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::tokens::Tokens;

#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<Seen>>);

#[derive(Default)]
pub struct Seen {
    /// OpenAI's `refusal` field, which rig passes on as ordinary text.
    pub refused: bool,
    /// An error beside `choices` or inside one, as OpenRouter sends it.
    pub error: Option<Value>,
    /// The first and the latest event that count tokens: Anthropic states its input only in the first.
    counts: [String; 2],
}

impl Watch {
    pub fn inspect(&self, event: &str) {
        if event.contains("_tokens\"") || event.contains("TokenCount\"") {
            let counts = &mut self.0.lock().counts;
            event.clone_into(&mut counts[usize::from(!counts[0].is_empty())]);
        }
        let may_refuse = event.contains("\"refusal\"") && !event.contains("\"refusal\":null");
        if (may_refuse || event.contains("\"error\""))
            && let Ok(chunk) = serde_json::from_str::<Value>(event)
            && let Some(choice) = chunk["choices"].get(0)
        {
            let mut seen = self.0.lock();
            seen.refused |= ["delta", "message"].iter().any(|part| has_text(&choice[part]["refusal"]));
            if let Some(error) = [&chunk["error"], &choice["error"]].into_iter().find(|error| is_error(error)) {
                seen.error = Some(error.clone());
            }
        }
    }

    pub fn finish(self) -> Seen {
        std::mem::take(&mut self.0.lock())
    }
}

impl Seen {
    pub fn tokens(&self) -> Tokens {
        let events = self.counts.iter().filter_map(|event| serde_json::from_str(event).ok());
        events.map(|event| Tokens::in_event(&event)).fold(Tokens::default(), Tokens::highest)
    }
}

fn is_error(value: &Value) -> bool {
    has_text(value) || has_text(&value["message"]) || has_text(&value["code"]) || value["code"].as_u64() >= Some(400)
}

fn has_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.is_empty())
}
