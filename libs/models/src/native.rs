//! `Turn.native`: a turn as rig decoded it, in JSON, for the model that must see its own reasoning again.

use planaria_proto::Turn;
use rig_core::completion::CompletionResponse;
use rig_core::message::{AssistantContent, AssistantMessage};

/// The provider and model whose turns may go back as they came.
pub struct Author {
    pub provider: String,
    pub model: String,
}

/// Empty unless the turn has both calls and something private: providers demand it back only beside calls.
pub fn save(response: &CompletionResponse) -> Vec<u8> {
    if response.tool_calls().next().is_none() || !response.choice.iter().any(is_private) {
        return Vec::new();
    }
    serde_json::to_vec(&response.head().with_content(response.choice.clone())).unwrap_or_default()
}

fn is_private(block: &AssistantContent) -> bool {
    let native = match block {
        AssistantContent::Reasoning(_) => return true,
        AssistantContent::Opaque(opaque) => return opaque.replay,
        AssistantContent::Text(text) => &text.native,
        AssistantContent::ToolCall(call) => &call.native,
        _ => return false,
    };
    // Gemini's signature, in its own format and in OpenAI's.
    let mut fields = native.iter().flat_map(|native| ["thoughtSignature", "extra_content"].map(|at| &native.item[at]));
    fields.any(|field| !field.is_null())
}

/// Nothing for any other reader, to whom rig would show the reasoning as plain text.
pub fn load(turn: &Turn, reader: &Author) -> Option<AssistantMessage> {
    if turn.native.is_empty() {
        return None;
    }
    let message: AssistantMessage = serde_json::from_slice(&turn.native).ok()?;
    let origin = message.origin.as_ref()?;
    let is_own = origin.provider == reader.provider && origin.model == reader.model;
    (is_own && message.tool_calls().count() == turn.calls.len()).then_some(message)
}
