//! Goes through a result beside its schema, and repairs it in place.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use jsonschema::Validator;
use serde_json::{Map, Value};

use super::keys::Fields;
use super::wrapper;
use crate::numbers::{exact_number, whole};
use crate::shapes::{alternatives, fits, is_meant, types};
use crate::{Schema, excerpt};

const MAX_NOTES: usize = 10;
/// On the way to any one value. Each is tried on a copy.
const MAX_WRAPPERS: usize = 3;

/// Returns a note of each kind of repair. The result may still miss the schema.
pub(super) fn repair(schema: &Schema, value: &mut Value, is_valid: bool) -> Vec<String> {
    let wrappers_left = if is_valid { 0 } else { MAX_WRAPPERS };
    let mut walk = Walk { schema, is_valid, wrappers_left, parts: HashMap::new(), notes: Vec::new() };
    walk.repair(value, schema.source(), "the result");
    walk.notes
}

struct Walk<'a> {
    schema: &'a Schema,
    /// Then only keys can be amiss.
    is_valid: bool,
    wrappers_left: usize,
    /// By their address in the schema, so that a long list looks each up once.
    parts: HashMap<*const Value, Rc<Part<'a>>>,
    notes: Vec<String>,
}

/// A place in the schema, with the fields of each shape that a value may have there.
struct Part<'a> {
    source: &'a Value,
    shapes: Vec<(&'a Value, Fields<'a>)>,
    validator: OnceCell<Option<&'a Validator>>,
}

impl<'a> Part<'a> {
    /// With two shapes for this kind of value, which one is meant would be a guess.
    fn fields_for(&self, value: &Value) -> Option<&Fields<'a>> {
        let mut fitting = self.shapes.iter().filter(|(shape, _)| fits(value, shape));
        fitting.next().filter(|_| fitting.next().is_none()).map(|(_, fields)| fields)
    }

    fn as_number(&self, text: &str) -> Option<Value> {
        let number = exact_number(text)?;
        self.shapes.iter().flat_map(|(shape, _)| types(shape)).find_map(|kind| match kind {
            "number" => Some(number.clone().into()),
            "integer" => whole(&number),
            _ => None,
        })
    }
}

impl<'a> Walk<'a> {
    /// `name` is that of the nearest field that the schema names.
    fn repair(&mut self, value: &mut Value, schema: &'a Value, name: &str) {
        if !(value.is_object() || value.is_array() || (value.is_string() && !self.is_valid)) {
            return;
        }
        let part = self.part(schema);
        let is_misfit = || !part.shapes.iter().any(|(shape, _)| fits(value, shape));
        if let Some(number) = value.as_str().filter(|_| is_misfit()).and_then(|text| part.as_number(text)) {
            *value = number;
            return self.note(|| format!("read {name} as a number"));
        }
        match (part.fields_for(value), &mut *value) {
            (Some(fields), Value::Array(items)) => self.repair_items(items, fields, name),
            (Some(fields), Value::Object(object)) => self.repair_fields(object, fields, name),
            _ => {}
        }
        if self.wrappers_left > 0
            && let Some(inner) = self.unwrapped(value, &part, name)
        {
            *value = inner;
        }
    }

    fn repair_items(&mut self, items: &mut [Value], fields: &Fields<'a>, name: &str) {
        let leading = fields.keyword("prefixItems").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let rest = fields.keyword("items").into_iter().cycle();
        for (item, schema) in items.iter_mut().zip(leading.iter().chain(rest)) {
            self.repair(item, schema, name);
        }
    }

    fn repair_fields(&mut self, object: &mut Map<String, Value>, fields: &Fields<'a>, name: &str) {
        for (key, proper) in fields.misspelt(object) {
            self.note(|| format!("renamed {} to {proper}", excerpt(&key, 80)));
            let renamed = |(other, value)| (if other == key { proper.to_owned() } else { other }, value);
            *object = std::mem::take(object).into_iter().map(renamed).collect();
        }
        for (key, value) in object {
            if let Some(schema) = fields.schema_of(key) {
                self.repair(value, schema, fields.name(key).unwrap_or(name));
            }
        }
    }

    /// The one member of a wrapper that conforms where the wrapper does not.
    fn unwrapped(&mut self, value: &Value, part: &Part<'a>, name: &str) -> Option<Value> {
        let is_field = |key: &str| part.shapes.iter().any(|(_, fields)| fields.names_in_any_spelling(key));
        let object = value.as_object().filter(|object| wrapper::may_wrap(object, is_field))?;
        let validator = (*part.validator.get_or_init(|| self.schema.validator_of(part.source)))?;
        if validator.is_valid(value) {
            return None;
        }
        let notes = std::mem::take(&mut self.notes);
        let mut conforming = Vec::new();
        self.wrappers_left -= 1;
        for (key, member) in wrapper::contents(object) {
            let mut member = member.clone();
            self.repair(&mut member, part.source, name);
            let notes = std::mem::take(&mut self.notes);
            if validator.is_valid(&member) && self.resembles(&member, part) {
                conforming.push((key, member, notes));
            }
        }
        self.wrappers_left += 1;
        self.notes = notes;
        let [(key, member, notes)] = <[_; 1]>::try_from(conforming).ok()?;
        if !wrapper::is_the_result(object, key, &member) {
            return None;
        }
        self.note(|| format!("took {name} out of the wrapper {}", excerpt(key, 80)));
        notes.into_iter().for_each(|note| self.note(|| note));
        Some(member)
    }

    /// A loose schema accepts much that is not the result, such as null or an object with none of its fields.
    fn resembles(&self, value: &Value, part: &Part) -> bool {
        let has_a_field = |fields: &Fields| {
            value
                .as_object()
                .is_none_or(|object| fields.is_empty() || object.keys().any(|key| fields.name(key).is_some()))
        };
        !value.is_null()
            && part
                .shapes
                .iter()
                .any(|(shape, fields)| is_meant(value, shape, self.schema.source()) && has_a_field(fields))
    }

    fn part(&mut self, source: &'a Value) -> Rc<Part<'a>> {
        let root = self.schema.source();
        let part = self.parts.entry(source).or_insert_with(|| {
            let shapes = alternatives(source, root).into_iter().flatten().map(|shape| (shape, Fields::of(shape, root)));
            Rc::new(Part { source, shapes: shapes.collect(), validator: OnceCell::new() })
        });
        part.clone()
    }

    fn note(&mut self, note: impl FnOnce() -> String) {
        if self.notes.len() < MAX_NOTES {
            let note = note();
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}
