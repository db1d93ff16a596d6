//! Gemini refuses a call in the history that has no signature, and documents a placeholder for other models' calls.
//! rig adds it only in Gemini's own format, and only for a model whose name holds a version.

use serde_json::{Value, json};

const PLACEHOLDER: &str = "skip_thought_signature_validator";

pub fn sign_contents(body: &mut Value) {
    for content in list(body, "contents") {
        if let Some(call) = list(content, "parts").find(|part| part.get("functionCall").is_some()) {
            fill(call, "thoughtSignature", PLACEHOLDER.into());
        }
    }
}

pub fn sign_messages(body: &mut Value) {
    for message in list(body, "messages") {
        if let Some(call) = list(message, "tool_calls").next() {
            fill(call, "extra_content", json!({"google": {"thought_signature": PLACEHOLDER}}));
        }
    }
}

fn list<'a>(holder: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    holder.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Only a turn's first call is signed.
fn fill(call: &mut Value, key: &str, signature: Value) {
    if let Value::Object(call) = call {
        call.entry(key).or_insert(signature);
    }
}
