//! Turns what an MCP server lists into offers.

use planaria_proto::{Effect, Fault};
use planaria_team::Secrets;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::Value;

use crate::Offer;
use crate::outcome::bad_setup;

pub(super) fn select<'a>(server: &str, tools: &'a [Tool], only: Option<&str>) -> Result<Vec<&'a Tool>, Fault> {
    let wanted: Vec<_> = tools.iter().filter(|tool| only.is_none_or(|name| tool.name == name)).collect();
    if let Some(name) = only.filter(|_| wanted.is_empty()) {
        let names = tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", ");
        return Err(bad_setup(format!("the MCP server `{server}` has no tool `{name}`; it has: {names}")));
    }
    Ok(wanted)
}

pub(super) fn offer(server: &str, declared: &planaria_team::Tool, tool: &Tool, secrets: &Secrets) -> Offer {
    let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&declared.description);
    let mut schema = (*tool.input_schema).clone();
    // Providers refuse parameters that are not declared an object.
    schema.entry("type").or_insert_with(|| "object".into());
    let mut parameters = Value::Object(schema);
    mask_strings(secrets, &mut parameters);
    let effect = declared.effect.unwrap_or_else(|| tool.annotations.as_ref().map_or(Effect::Write, hinted_effect));
    Offer::listed(server, &tool.name, secrets.mask(description.to_owned()), parameters, effect)
}

/// The protocol gives the other hints no meaning beside `readOnlyHint`.
fn hinted_effect(hints: &ToolAnnotations) -> Effect {
    match (hints.read_only_hint, hints.destructive_hint, hints.idempotent_hint) {
        (Some(true), _, _) => Effect::Read,
        (_, Some(true), _) => Effect::Destructive,
        (_, _, Some(true)) => Effect::Idempotent,
        _ => Effect::Write,
    }
}

/// A server may list a secret from its `env` as a parameter's default.
fn mask_strings(secrets: &Secrets, value: &mut Value) {
    match value {
        Value::String(text) => *text = secrets.mask(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(secrets, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_strings(secrets, field)),
        _ => {}
    }
}
