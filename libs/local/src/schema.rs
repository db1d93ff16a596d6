//! Fits a user's JSON Schema to what a small model and the grammar engine can follow.

use serde_json::{Map, Value, json};

const LONGEST_STRING: u64 = 500;
const LONGEST_ARRAY: u64 = 50;

/// The forms of a schema to try, best first. The last allows more than the original, so callers check each reply.
pub fn candidates(schema: &Value) -> [Value; 3] {
    let original = if schema.is_object() { schema.clone() } else { json!({"allOf": [schema]}) };
    let (mut tight, mut loose) = (original.clone(), outline(schema));
    tighten(&mut tight);
    tighten(&mut loose);
    // The original is there because a schema made of parts can allow nothing once each part is tightened.
    [tight, original, loose]
}

/// Arguments are always an object, and an empty one if the tool names none.
pub fn arguments(parameters: &Value) -> Value {
    let mut schema = parameters.as_object().cloned().unwrap_or_default();
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert(json!({}));
    schema.into()
}

/// Keeps the names and types of the fields, and drops every other rule.
fn outline(schema: &Value) -> Value {
    let kept = schema.as_object().into_iter().flatten().filter_map(|(keyword, value)| {
        let value = match (keyword.as_str(), value) {
            ("type", _) | ("required" | "enum", Value::Array(_)) => value.clone(),
            ("items", _) => outline(value),
            ("properties", Value::Object(fields)) => fields.iter().map(|(name, part)| (name, outline(part))).collect(),
            _ => return None,
        };
        Some((keyword, value))
    });
    kept.collect()
}

/// Narrows a schema so that a small model can neither invent fields nor run on. What fits it also fits the original.
fn tighten(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    let limits =
        [("string", "minLength", "maxLength", LONGEST_STRING), ("array", "minItems", "maxItems", LONGEST_ARRAY)];
    for (kind, least, most, limit) in limits {
        let named = |types: &Value| types == kind || types.as_array().is_some_and(|types| types.contains(&kind.into()));
        if schema.get("type").is_some_and(named) {
            let least = schema.get(least).and_then(Value::as_u64).unwrap_or(0);
            schema.entry(most).or_insert(least.saturating_add(limit).into());
        }
    }
    if names_all_its_fields(schema) {
        schema.insert("additionalProperties".into(), false.into());
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(parts)) => parts.values_mut().for_each(tighten),
            ("anyOf" | "oneOf" | "prefixItems", Value::Array(parts)) => parts.iter_mut().for_each(tighten),
            ("items" | "additionalProperties", part) => tighten(part),
            _ => {}
        }
    }
}

fn names_all_its_fields(schema: &Map<String, Value>) -> bool {
    let Some(fields) = schema.get("properties").and_then(Value::as_object) else { return false };
    let mut required = schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    required.all(|name| fields.contains_key(name))
        && schema.get("additionalProperties").is_none_or(Value::is_boolean)
        && ["allOf", "anyOf", "oneOf", "$ref"].iter().all(|keyword| !schema.contains_key(*keyword))
}
