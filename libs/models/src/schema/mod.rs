//! Puts users' JSON Schemas into the forms that providers take. Replies are still checked against the originals.

mod closed;
mod inline;
mod parameters;

pub use closed::Closed;
pub use parameters::ParameterRules;

use serde_json::{Map, Value};

/// Visits the schemas directly inside one. A property may be named like a keyword, and `default` or `enum` hold data.
fn for_each_subschema(schema: &mut Map<String, Value>, mut visit: impl FnMut(&mut Value)) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions", Value::Object(all)) => {
                all.values_mut().for_each(&mut visit);
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(all)) => {
                all.iter_mut().for_each(&mut visit);
            }
            ("items" | "additionalItems" | "unevaluatedItems" | "contains" | "not" | "if" | "then" | "else", one)
            | ("additionalProperties" | "unevaluatedProperties" | "propertyNames", one) => visit(one),
            _ => {}
        }
    }
}
