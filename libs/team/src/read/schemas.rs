//! JSON Schemas written in YAML.

use planaria_contracts::{Schema, SchemaFault};
use serde_json::{Number, Value};

use super::Reader;
use crate::error::Mistake;
use crate::wording::{closest, quoted, suggestion};
use crate::yaml::{Node, Shape};

const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];
/// Keywords that hold a schema or a list of them.
const HOLD_SCHEMAS: &str = "items prefixItems additionalItems unevaluatedItems contains additionalProperties \
    unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema";
/// Keywords that hold a map from names to schemas.
const HOLD_NAMED_SCHEMAS: &str = "properties patternProperties dependentSchemas $defs definitions";
const HOLD_VALUES: &str = "type enum const required format pattern minimum maximum exclusiveMinimum exclusiveMaximum \
    multipleOf minLength maxLength minItems maxItems uniqueItems minContains maxContains minProperties maxProperties \
    dependentRequired dependencies title description default examples example deprecated readOnly writeOnly \
    contentEncoding contentMediaType $schema $id id $ref $anchor $dynamicRef $dynamicAnchor $recursiveRef \
    $recursiveAnchor $vocabulary $comment";

impl Reader<'_> {
    pub(super) fn schema(&mut self, node: &Node, what: &str) -> Option<Schema> {
        if !matches!(node.shape, Shape::Map(_)) {
            return self.wrong_shape(
                node,
                what,
                "a JSON Schema",
                "write one such as `{ type: object, properties: ... }`",
            );
        }
        let noted = self.mistakes.len();
        self.check_keywords(node, what);
        let source = self.json(node);
        if self.mistakes.len() > noted {
            return None;
        }
        Schema::compile_located(source).map_or_else(|fault| self.note_bad_schema(node, what, &fault), Some)
    }

    /// JSON Schema ignores a keyword that it does not know, so a slip would switch a check off unseen.
    fn check_keywords(&mut self, schema: &Node, what: &str) {
        for (key, entry) in schema.entries() {
            let is_in = |keywords: &str| keywords.split(' ').any(|keyword| keyword == key);
            let value = &entry.value;
            if key == "type" {
                value.items().iter().chain([value]).for_each(|kind| self.check_type(kind, what));
            } else if is_in(HOLD_SCHEMAS) {
                value.items().iter().chain([value]).for_each(|inner| self.check_keywords(inner, what));
            } else if is_in(HOLD_NAMED_SCHEMAS) {
                value.entries().for_each(|(_, inner)| self.check_keywords(&inner.value, what));
            } else if !is_in(HOLD_VALUES) && !key.starts_with("x-") && !self.is_full() {
                let keywords = [HOLD_VALUES, HOLD_SCHEMAS, HOLD_NAMED_SCHEMAS].map(|keywords| keywords.split(' '));
                let help = match closest(key, keywords.into_iter().flatten()) {
                    Some(guess) => format!("did you mean `{guess}`?"),
                    None => "fields go under `properties`; a keyword of your own starts with `x-`".into(),
                };
                let message = format!("{what} has {}, which is not a JSON Schema keyword", quoted(key));
                self.note(Mistake::new("bad_schema", &entry.key_span, message, help));
            }
        }
    }

    fn check_type(&mut self, node: &Node, what: &str) {
        let Some(name) = node.text() else { return };
        let help = match name {
            "null" if node.is_null() => "put it in quotes, or YAML reads it as no value".into(),
            _ if TYPES.contains(&name) => return,
            _ => suggestion(name, &TYPES),
        };
        self.note(Mistake::new(
            "bad_schema",
            &node.span,
            format!("{what} has the unknown type {}", quoted(name)),
            help,
        ));
    }

    fn note_bad_schema(&mut self, schema: &Node, what: &str, fault: &SchemaFault) -> Option<Schema> {
        let mut at = schema;
        for step in fault.pointer.split('/').skip(1) {
            let by_key = at.entry(&step.replace("~1", "/").replace("~0", "~")).map(|entry| &entry.value);
            at = by_key.or_else(|| at.items().get(step.parse::<usize>().ok()?)).unwrap_or(at);
        }
        let help = if fault.pointer.is_empty() {
            "a `$ref` can point only inside this schema, as in `#/$defs/name`"
        } else {
            "a schema looks like `{ type: object, properties: { id: { type: string } }, required: [id] }`"
        };
        self.refuse("bad_schema", at, format!("{what} is not a valid JSON Schema: {}", fault.message), help)
    }

    /// By YAML 1.2, in which `no` and `on` are text.
    pub(super) fn json(&mut self, node: &Node) -> Value {
        match &node.shape {
            Shape::List(items) => items.iter().map(|item| self.json(item)).collect(),
            Shape::Map(_) => node.entries().map(|(key, entry)| (key, self.json(&entry.value))).collect(),
            _ if node.is_null() => Value::Null,
            Shape::Scalar { text, is_plain: false } => Value::from(&**text),
            Shape::Scalar { text, .. } => match &**text {
                "true" | "True" | "TRUE" => Value::Bool(true),
                "false" | "False" | "FALSE" => Value::Bool(false),
                text => number(text).map_or_else(|| text.into(), Value::Number),
            },
        }
    }
}

/// JSON's numbers, and YAML's `+1` and `.5`. With leading zeros it is a code, and stays text.
fn number(text: &str) -> Option<Number> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let has_bare_point = text.trim_start_matches('-').starts_with('.');
    if has_bare_point { Number::from_f64(text.parse().ok()?) } else { text.parse().ok() }
}
