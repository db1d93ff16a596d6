//! Reads a call's arguments without guessing.

use planaria_proto::ToolCall;
use serde_json::Value;

use crate::faults::shorten;

/// Leaves a JSON object in `arguments`, or else the model's own text and a `problem`.
pub fn read(call: &mut ToolCall) {
    match object_in(&call.arguments) {
        Ok(object) => call.arguments = object,
        Err(reason) => {
            call.problem = format!(
                "The call was not made, because its arguments are not one JSON object ({reason}). You wrote: {}\n\
                 Call the tool again, with all its arguments in one complete JSON object.",
                shorten(&call.arguments)
            );
        }
    }
}

/// Returns the model's text and not a parsed value, in which a long number would become a float.
fn object_in(text: &str) -> Result<String, String> {
    let text = unfenced(text.trim());
    if text.is_empty() {
        return Ok("{}".into());
    }
    match serde_json::from_str(text).map_err(|error| error.to_string())? {
        Value::Object(_) => Ok(text.into()),
        Value::Null => Ok("{}".into()),
        // Encoded twice.
        Value::String(inner) if inner.trim_start().starts_with('{') => object_in(&inner),
        _ => Err("they are another kind of value".into()),
    }
}

fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.strip_prefix("json").or(inside.strip_prefix("JSON")).unwrap_or(inside).trim())
}
