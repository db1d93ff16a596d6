//! Gives a value the type that its schema asks for, where nothing is lost by it.

use serde_json::{Number, Value};

/// Ends the walk through a schema that refers to itself.
const MOST_ALTERNATIVES: usize = 64;

pub(super) fn repair(value: &mut Value, schema: &Value) {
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

/// The plain schemas behind references and unions, or `None` if they cannot all be found.
fn alternatives<'a>(schema: &'a Value, root: &'a Value) -> Option<Vec<&'a Value>> {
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

fn types(shape: &Value) -> impl Iterator<Item = &str> {
    let kinds = &shape["type"];
    kinds.as_array().map_or(std::slice::from_ref(kinds), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn fits(value: &Value, shape: &Value) -> bool {
    shape.get("type").is_none() || types(shape).any(|kind| is_a(value, kind))
}

fn is_a(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || (kind == "integer" && !number.is_f64()),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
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

/// The number that prints as `text` does, but for zeros at the end of a fraction.
fn exact_number(text: &str) -> Option<Number> {
    fn digits(text: &str) -> &str {
        let is_decimal = text.contains('.') && !text.contains(['e', 'E']);
        if is_decimal { text.trim_end_matches('0').trim_end_matches('.') } else { text }
    }
    text.parse().ok().filter(|number: &Number| digits(&number.to_string()) == digits(text))
}

/// `3.0` as `3`. From 2^53 on, a float stands for several integers.
fn whole(number: &Number) -> Option<Value> {
    if !number.is_f64() {
        return Some(number.clone().into());
    }
    let float = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < (1u64 << 53) as f64)?;
    Some((float as i64).into())
}
