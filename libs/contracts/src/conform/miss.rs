//! How a result misses its schema.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::Schema;
use crate::shapes::required;

#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub kind: MissKind,
    /// It may quote the result.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissKind {
    /// It is not JSON.
    Malformed,
    /// Required fields are missing or null, and nothing else is wrong.
    Partial,
    Drift,
}

impl Miss {
    pub(super) fn malformed(error: &serde_json::Error) -> Self {
        Self { kind: MissKind::Malformed, reason: format!("it is not JSON: {error}") }
    }

    pub(super) fn drift(reason: String) -> Self {
        Self { kind: MissKind::Drift, reason }
    }

    pub(super) fn of(schema: &Schema, value: &Value, reason: String) -> Self {
        let is_partial = schema.validator().iter_errors(value).all(|error| is_gap(&error, schema.source()));
        Self { kind: if is_partial { MissKind::Partial } else { MissKind::Drift }, reason }
    }
}

fn is_gap(error: &ValidationError, schema: &Value) -> bool {
    match error.kind() {
        ValidationErrorKind::Required { .. } => true,
        _ if error.instance().is_null() => {
            let field = error.instance_path().as_str().rsplit_once('/');
            field.is_some_and(|(_, name)| is_ever_required(&name.replace("~1", "/").replace("~0", "~"), schema))
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            context.iter().any(|branch| branch.iter().all(|error| is_gap(error, schema)))
        }
        _ => false,
    }
}

fn is_ever_required(name: &str, schema: &Value) -> bool {
    match schema {
        Value::Array(parts) => parts.iter().any(|part| is_ever_required(name, part)),
        Value::Object(parts) => {
            required(schema).any(|listed| listed == name) || parts.values().any(|part| is_ever_required(name, part))
        }
        _ => false,
    }
}
