//! Turns what an MCP server lists into offers.

use planaria_proto::{Effect, Fault};
use planaria_team::Team;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::Value;

use crate::Offer;
use crate::outcome::bad_setup;

pub(super) fn offers(team: &Team, server: &str, tools: &[Tool], only: Option<&str>) -> Result<Vec<Offer>, Fault> {
    let wanted = tools.iter().filter(|tool| only.is_none_or(|name| tool.name == name));
    let offers: Vec<_> = wanted.map(|tool| offer(team, server, tool)).collect();
    if let Some(name) = only.filter(|_| offers.is_empty()) {
        let names = tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", ");
        return Err(bad_setup(format!("the MCP server `{server}` has no tool `{name}`; it has: {names}")));
    }
    Ok(offers)
}

fn offer(team: &Team, server: &str, tool: &Tool) -> Offer {
    let declared = &team.tools[server];
    let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&declared.description);
    let mut schema = (*tool.input_schema).clone();
    // Providers refuse parameters that are not declared an object.
    schema.entry("type").or_insert_with(|| "object".into());
    let mut parameters = Value::Object(schema);
    mask_strings(team, &mut parameters);
    let effect = declared.effect.unwrap_or_else(|| tool.annotations.as_ref().map_or(Effect::Write, hinted_effect));
    Offer::listed(server, &tool.name, team.secrets().mask(description.to_owned()), parameters, effect)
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
fn mask_strings(team: &Team, value: &mut Value) {
    match value {
        Value::String(text) => *text = team.secrets().mask(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(team, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_strings(team, field)),
        _ => {}
    }
}
