//! An answer's schema in the small subset that every provider's constrained decoding takes.
//! Bounds, patterns and formats are left out, which only lets more answers through.

use serde_json::{Map, Value, json};

use super::inline::inline;

// The tightest of the providers' documented limits. Only Anthropic counts optional fields and unions.
const DEEPEST: usize = 5;
const MOST_FIELDS: usize = 100;
const MOST_CHOICES: usize = 250;
const MOST_CHARACTERS: usize = 15_000;
const MOST_OPTIONAL_FIELDS: usize = 24;
const MOST_UNIONS: usize = 16;

/// Leaving one of these out could forbid an answer that the schema allows.
const INEXPRESSIBLE: [&str; 6] = ["allOf", "patternProperties", "prefixItems", "if", "dependentSchemas", "$dynamicRef"];

pub struct Closed {
    pub schema: Value,
    pub has_optional_fields: bool,
    /// The schema as written allows fields that it does not list, and this one does not.
    pub is_narrower: bool,
}

impl Closed {
    /// Nothing for a schema that is recursive, too large, or leaves a value's shape open.
    pub fn new(written: &Value) -> Option<Self> {
        let inlined = Some(inline(written)).filter(|inlined| !inlined.is_abridged)?;
        let mut tally = Tally::default();
        let schema = tally.close(&inlined.schema, 0)?;
        let fits = tally.fields <= MOST_FIELDS
            && tally.choices <= MOST_CHOICES
            && tally.optional_fields <= MOST_OPTIONAL_FIELDS
            && tally.unions <= MOST_UNIONS
            && tally.characters <= MOST_CHARACTERS;
        fits.then_some(Self { schema, has_optional_fields: tally.optional_fields > 0, is_narrower: tally.was_open })
    }
}

#[derive(Default)]
struct Tally {
    fields: usize,
    optional_fields: usize,
    choices: usize,
    unions: usize,
    /// In names and choices.
    characters: usize,
    was_open: bool,
}

impl Tally {
    fn close(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        if depth > DEEPEST || INEXPRESSIBLE.iter().any(|keyword| schema.get(keyword).is_some()) {
            return None;
        }
        let mut closed = match (schema.get("anyOf").or(schema.get("oneOf")), &schema["type"]) {
            (Some(_), _) if schema.get("properties").is_some() => return None,
            (Some(branches), _) => self.union(branches.as_array()?.iter(), |tally, one| tally.close(one, depth))?,
            (None, Value::Array(kinds)) => {
                self.union(kinds.iter(), |tally, kind| tally.of_kind(kind.as_str()?, schema, depth))?
            }
            (None, Value::String(kind)) => self.of_kind(kind, schema, depth)?,
            (None, _) if choices(schema)?.iter().all(Value::is_string) => self.of_kind("string", schema, depth)?,
            (None, _) => return None,
        };
        if let Some(description) = schema.get("description") {
            closed["description"] = description.clone();
        }
        Some(closed)
    }

    fn union<'a>(
        &mut self,
        branches: impl Iterator<Item = &'a Value>,
        close: impl Fn(&mut Self, &Value) -> Option<Value>,
    ) -> Option<Value> {
        self.unions += 1;
        let branches: Vec<_> = branches.map(|branch| close(self, branch)).collect::<Option<_>>()?;
        Some(json!({"anyOf": branches}))
    }

    fn of_kind(&mut self, kind: &str, schema: &Value, depth: usize) -> Option<Value> {
        Some(match (kind, choices(schema)) {
            ("object", _) => self.object(schema, depth)?,
            ("array", _) => json!({"type": kind, "items": self.close(schema.get("items")?, depth + 1)?}),
            ("string", Some(choices)) => {
                let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
                self.choices += choices.len();
                self.characters += choices.iter().map(|choice| choice.len()).sum::<usize>();
                // OpenAI refuses these characters in a choice.
                let are_plain = !choices.is_empty() && !choices.iter().any(|choice| choice.contains(['"', '\n']));
                if are_plain { json!({"type": kind, "enum": choices}) } else { json!({"type": kind}) }
            }
            _ => json!({"type": kind}),
        })
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        let listed = schema["properties"].as_object().filter(|listed| !listed.is_empty())?;
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        if !required.iter().all(|name| name.as_str().is_some_and(|name| listed.contains_key(name))) {
            return None;
        }
        match schema.get("additionalProperties") {
            None => self.was_open = true,
            Some(Value::Bool(false)) => {}
            Some(_) => return None,
        }
        self.fields += listed.len();
        self.optional_fields += listed.len().saturating_sub(required.len());
        self.characters += listed.keys().map(String::len).sum::<usize>();
        let properties: Map<_, _> = listed
            .iter()
            .map(|(name, field)| Some((name.clone(), self.close(field, depth + 1)?)))
            .collect::<Option<_>>()?;
        Some(json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}))
    }
}

fn choices(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or_else(|| Some(schema["enum"].as_array()?))
}
