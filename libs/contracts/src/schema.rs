//! JSON Schemas, compiled once and never allowed to read a URL or a file.

use std::fmt;
use std::sync::{Arc, OnceLock};

use jsonschema::{ValidationError, Validator, ValidatorMap};
use serde_json::Value;

use crate::excerpt;

const MAX_PLACES: usize = 5;

#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    source: Value,
    validator: Validator,
    /// Only a search for a wrapper needs these.
    parts: OnceLock<Option<ValidatorMap>>,
}

/// Why a value is not a schema.
#[derive(Debug)]
pub struct SchemaFault {
    /// A JSON pointer into the schema; empty where the place is not known.
    pub pointer: String,
    pub message: String,
}

impl Schema {
    pub fn compile(source: Value) -> Result<Self, String> {
        Self::compile_located(source).map_err(|fault| placed(&fault.pointer, &fault.message))
    }

    /// As `compile`, for a caller that can point at the place itself.
    pub fn compile_located(source: Value) -> Result<Self, SchemaFault> {
        match options().build(&source) {
            Ok(validator) => Ok(Self(Arc::new(Compiled { source, validator, parts: OnceLock::new() }))),
            Err(error) => Err(SchemaFault { pointer: error.instance_path().to_string(), message: describe(&error) }),
        }
    }

    pub fn source(&self) -> &Value {
        &self.0.source
    }

    pub(crate) fn validator(&self) -> &Validator {
        &self.0.validator
    }

    /// The validator of `part`, which is borrowed from `source`.
    pub(crate) fn validator_of(&self, part: &Value) -> Option<&Validator> {
        match pointer_to(part, self.source())?.as_str() {
            "" => Some(self.validator()),
            pointer => {
                let parts = self.0.parts.get_or_init(|| options().build_map(self.source()).ok());
                parts.as_ref()?.get(&format!("#{pointer}"))
            }
        }
    }

    /// The error names the first few places that miss the schema.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        if self.0.validator.is_valid(value) {
            return Ok(());
        }
        let mut errors = self.0.validator.iter_errors(value);
        let mut places: Vec<_> = errors
            .by_ref()
            .take(MAX_PLACES)
            .map(|error| placed(error.instance_path().as_str(), &describe(&error)))
            .collect();
        if errors.next().is_some() {
            places.push("and more".into());
        }
        Err(places.join("; "))
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({})", self.source())
    }
}

fn options() -> jsonschema::ValidationOptions<'static> {
    jsonschema::options().offline().should_validate_formats(true)
}

fn pointer_to(part: &Value, whole: &Value) -> Option<String> {
    match whole {
        _ if std::ptr::eq(part, whole) => Some(String::new()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| pointer_to(part, item).map(|rest| format!("/{index}{rest}"))),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            pointer_to(part, field).map(|rest| format!("/{}{rest}", key.replace('~', "~0").replace('/', "~1")))
        }),
        _ => None,
    }
}

fn describe(error: &ValidationError) -> String {
    let value = error.instance().to_string();
    excerpt(&error.masked_with(excerpt(&value, 80)).to_string(), 300).into_owned()
}

fn placed(pointer: &str, message: &str) -> String {
    if pointer.is_empty() { message.to_owned() } else { format!("at {}: {message}", excerpt(pointer, 100)) }
}
