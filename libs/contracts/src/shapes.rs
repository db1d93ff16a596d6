//! What a schema says of the form of a value, as far as a repair needs to know.

use serde_json::Value;

/// Ends the walk through a schema that refers to itself.
const MOST_ALTERNATIVES: usize = 64;

/// The plain schemas behind references and unions, or `None` if they cannot all be found.
pub(crate) fn alternatives<'a>(schema: &'a Value, root: &'a Value) -> Option<Vec<&'a Value>> {
    let (mut pending, mut found) = (vec![schema], Vec::new());
    for _ in 0..MOST_ALTERNATIVES {
        let Some(schema) = pending.pop() else { return Some(found) };
        let list = |keyword| schema[keyword].as_array();
        if schema.get("type").is_some() {
            found.push(schema);
        } else if let Some(reference) = schema["$ref"].as_str() {
            pending.push(root.pointer(reference.strip_prefix('#')?)?);
        } else if let Some(options) = list("anyOf").or(list("oneOf")).or(list("allOf").filter(|all| all.len() == 1)) {
            pending.extend(options.iter().rev());
        } else {
            found.push(schema);
        }
    }
    None
}

pub(crate) fn types(shape: &Value) -> impl Iterator<Item = &str> {
    let kinds = &shape["type"];
    kinds.as_array().map_or(std::slice::from_ref(kinds), Vec::as_slice).iter().filter_map(Value::as_str)
}

pub(crate) fn fits(value: &Value, shape: &Value) -> bool {
    shape.get("type").is_none() || types(shape).any(|kind| is_a(value, kind))
}

pub(crate) fn is_a(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || (kind == "integer" && !number.is_f64()),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

/// A shape, and the schemas that `allOf` and `$ref` add to it.
pub(crate) fn layers<'a>(shape: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let mut layers = vec![shape];
    for next in 0..MOST_ALTERNATIVES {
        let Some(&layer) = layers.get(next) else { break };
        layers.extend(layer["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?)));
        layers.extend(layer["allOf"].as_array().into_iter().flatten());
    }
    layers
}

/// As `fits`, but a schema that speaks of fields or items is taken to mean an object or array, with or without `type`.
pub(crate) fn is_meant(value: &Value, shape: &Value, root: &Value) -> bool {
    layers(shape, root).iter().all(|layer| match layer.get("type") {
        Some(_) => fits(value, layer),
        None if layer.get("properties").or(layer.get("required")).is_some() => value.is_object(),
        None => layer.get("items").is_none() || value.is_array(),
    })
}

pub(crate) fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}
