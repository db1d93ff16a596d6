//! A tool's parameters, as one provider takes them.

use planaria_team::Provider;
use serde_json::{Map, Value, json};

use super::for_each_subschema;
use super::inline::inline;
use crate::address::Server;

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

#[derive(Clone, Copy)]
pub struct ParameterRules {
    /// Ollama drops `$ref`. Gemini, which OpenRouter also serves, refuses some cycles and any keyword beside one.
    takes_references: bool,
    /// OpenAI refuses a root without `properties`, and an array without `items`.
    needs_contents: bool,
}

impl ParameterRules {
    pub fn new(provider: Provider, server: Server) -> Self {
        Self {
            takes_references: matches!(provider, Provider::OpenAi | Provider::Anthropic)
                && !matches!(server, Server::OpenRouter | Server::Google),
            needs_contents: provider == Provider::OpenAi && matches!(server, Server::Official | Server::Azure),
        }
    }

    pub fn apply(self, written: &Value) -> Value {
        let inlined = inline(written);
        let has_plain_root = COMBINATORS.iter().chain(&["$ref"]).all(|keyword| written.get(keyword).is_none());
        let keeps_references = self.takes_references && has_plain_root && !inlined.had_dangling;
        let mut root = match if keeps_references { written.clone() } else { inlined.schema } {
            Value::Object(root) => root,
            _ => Map::new(),
        };
        flatten(&mut root);
        root.insert("type".into(), "object".into());
        if self.needs_contents {
            root.entry("properties").or_insert_with(|| json!({}));
            for_each_subschema(&mut root, give_items);
        }
        root.into()
    }
}

/// OpenAI and Anthropic refuse a combinator at the root. Its fields move up, and a choice is stated in words.
fn flatten(root: &mut Map<String, Value>) {
    for keyword in COMBINATORS {
        let Some(Value::Array(branches)) = root.shift_remove(keyword) else { continue };
        let mut properties = root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        for (name, field) in branches.iter().filter_map(|branch| branch["properties"].as_object()).flatten() {
            let known = properties.entry(name).or_insert_with(|| field.clone());
            if known != field && keyword != "allOf" {
                *known = json!({"anyOf": [known.take(), field]});
            }
        }
        root.insert("properties".into(), properties.into());
        if keyword == "allOf" {
            let lists = root.get("required").into_iter().chain(branches.iter().map(|branch| &branch["required"]));
            let mut required: Vec<_> = lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
            required.sort_unstable();
            required.dedup();
            root.insert("required".into(), required.into());
        } else {
            let own = root.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{own} The arguments must match one of: {}", Value::from(branches));
            root.insert("description".into(), description.trim_start().into());
        }
    }
}

fn give_items(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if schema.get("type").is_some_and(|kind| kind == "array") {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    for_each_subschema(schema, give_items);
}
