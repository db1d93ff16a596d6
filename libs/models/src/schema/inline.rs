//! Replaces each `$ref` with what it refers to.

use serde_json::{Map, Value};

use super::for_each_subschema;

/// Definitions that use each other twice over double in size at each level.
const MOST_SUBSCHEMAS: usize = 2000;
const DEEPEST_REFERENCE: usize = 16;

pub struct Inlined {
    pub schema: Value,
    /// Some reference was recursive, too large or dangling, and a description stands in for it.
    pub is_abridged: bool,
    pub had_dangling: bool,
}

pub fn inline(root: &Value) -> Inlined {
    let mut inliner = Inliner { root, open: vec!["#".into()], seen: 0, is_abridged: false, had_dangling: false };
    let mut schema = root.clone();
    inliner.expand(&mut schema);
    Inlined { schema, is_abridged: inliner.is_abridged, had_dangling: inliner.had_dangling }
}

struct Inliner<'a> {
    root: &'a Value,
    /// The references being expanded, outermost first.
    open: Vec<String>,
    seen: usize,
    is_abridged: bool,
    had_dangling: bool,
}

impl Inliner<'_> {
    fn expand(&mut self, schema: &mut Value) {
        let Value::Object(schema) = schema else { return };
        self.seen += 1;
        schema
            .retain(|keyword, _| !matches!(keyword.as_str(), "$defs" | "definitions" | "$schema" | "$id" | "$anchor"));
        for_each_subschema(schema, |inner| self.expand(inner));
        if let Some(Value::String(reference)) = schema.shift_remove("$ref") {
            merge(schema, self.target(reference));
        }
        // Older generators wrap a reference this way to give it a description.
        if let Some([Value::Object(only)]) = schema.get("allOf").and_then(Value::as_array).map(Vec::as_slice) {
            let only = only.clone();
            schema.shift_remove("allOf");
            merge(schema, only);
        }
    }

    fn target(&mut self, reference: String) -> Map<String, Value> {
        let Some(target) = self.find(&reference) else {
            (self.is_abridged, self.had_dangling) = (true, true);
            return Map::new();
        };
        let is_recursive = self.open.contains(&reference);
        if is_recursive || self.seen > MOST_SUBSCHEMAS || self.open.len() > DEEPEST_REFERENCE {
            self.is_abridged = true;
            return stand_in(&target, is_recursive);
        }
        let mut target = target;
        self.open.push(reference);
        self.expand(&mut target);
        self.open.pop();
        if let Value::Object(target) = target { target } else { Map::new() }
    }

    fn find(&self, reference: &str) -> Option<Value> {
        let fragment = reference.strip_prefix('#')?;
        let pointer = percent_encoding::percent_decode_str(fragment).decode_utf8().ok()?;
        let anchored = || {
            let mut definitions = self.root["$defs"].as_object()?.values();
            definitions.find(|definition| definition["$anchor"] == fragment)
        };
        self.root.pointer(&pointer).or_else(anchored).cloned()
    }
}

/// Keywords beside a reference win, but both sides' fields count.
fn merge(schema: &mut Map<String, Value>, target: Map<String, Value>) {
    for (keyword, value) in target {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            (_, None, value) => _ = schema.insert(keyword, value),
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                more.into_iter().for_each(|(name, field)| _ = own.entry(name).or_insert(field));
            }
            ("required", Some(Value::Array(own)), Value::Array(mut more)) => {
                more.retain(|name| !own.contains(name));
                own.append(&mut more);
            }
            ("description", Some(Value::String(own)), Value::String(more)) => *own = format!("{own} {more}"),
            _ => {}
        }
    }
}

fn stand_in(target: &Value, is_recursive: bool) -> Map<String, Value> {
    let names = target["properties"].as_object().into_iter().flat_map(Map::keys);
    let fields = names.map(String::as_str).collect::<Vec<_>>().join(", ");
    let description = match (is_recursive, fields.is_empty()) {
        (true, true) => "Shaped like the value that holds it.".to_owned(),
        (true, false) => format!("Shaped like the enclosing object with the fields {fields}."),
        (false, true) => "Its schema is too large to show.".to_owned(),
        (false, false) => format!("Has the fields {fields}."),
    };
    let kind = target.get("type").map(|kind| ("type".to_owned(), kind.clone()));
    kind.into_iter().chain([("description".to_owned(), description.into())]).collect()
}
