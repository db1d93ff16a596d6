//! Gives a call's arguments the types that their schema asks for, where nothing is lost by it.

use serde_json::Value;

use crate::numbers::{exact_number, whole};
use crate::shapes::{alternatives, fits, is_a, types};

/// For what a model wrote. `schema` need not compile, as that of an MCP server may not.
pub fn repair_arguments(value: &mut Value, schema: &Value) {
    repair_part(value, schema, schema);
}

fn repair_part(value: &mut Value, schema: &Value, root: &Value) {
    let Some(shapes) = alternatives(schema, root) else { return };
    if !shapes.iter().any(|shape| fits(value, shape))
        && let Some(converted) = shapes.iter().flat_map(|shape| types(shape)).find_map(|kind| convert(value, kind))
    {
        *value = converted;
    }
    let mut fitting = shapes.iter().filter(|shape| fits(value, shape));
    // With two candidates, which one is meant would be a guess.
    let (Some(shape), None) = (fitting.next(), fitting.next()) else { return };
    match value {
        Value::Array(items) if shape.get("prefixItems").is_none() => {
            items.iter_mut().for_each(|item| repair_part(item, &shape["items"], root));
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let schema = &shape["properties"][name];
            repair_part(field, schema, root);
            // Models write null for what they mean to leave out.
            let is_required = || shape["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
            let takes_null = || alternatives(schema, root).is_none_or(|all| all.iter().any(|s| fits(&Value::Null, s)));
            !field.is_null() || is_required() || takes_null()
        }),
        _ => {}
    }
}

fn convert(value: &Value, kind: &str) -> Option<Value> {
    match (value, kind) {
        (Value::String(text), "number") => exact_number(text).map(Value::Number),
        (Value::String(text), "integer") => whole(&exact_number(text)?),
        (Value::String(text), "boolean") => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        (Value::String(text), "array" | "object") => serde_json::from_str(text).ok().filter(|inner| is_a(inner, kind)),
        (Value::Number(number), "integer") => whole(number),
        // A float may have been written as 1.10, and its text is gone.
        (Value::Number(number), "string") if !number.is_f64() => Some(number.to_string().into()),
        (Value::Bool(flag), "string") => Some(flag.to_string().into()),
        _ => None,
    }
}
