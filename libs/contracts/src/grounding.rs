//! Whether the values in an answer come from what the agent was shown.

use std::collections::HashSet;

use serde_json::Value;

use crate::fields::select;
use crate::{excerpt, numbers, tokens};

const MAX_NAMED: usize = 5;

/// The values that an answer may repeat. The keys of objects are not among them.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    strings: HashSet<String>,
    /// Numbers in their canonical spelling, and `true`, `false` and `null`.
    literals: HashSet<String>,
    plain_texts: Vec<String>,
}

impl Evidence {
    pub fn add_json(&mut self, value: &Value) {
        for leaf in leaves(value) {
            match leaf {
                Value::Number(number) => self.add_number(&number.to_string()),
                other => self.add_other(other),
            }
        }
    }

    /// Text that is JSON is taken as JSON. In other text, numbers and runs of whole tokens count as values.
    pub fn add_text(&mut self, text: &str) {
        let text = text.trim_start_matches('\u{feff}');
        if let Ok(value) = serde_json::from_str::<Value>(text) {
            numbers::literals(text).for_each(|literal| self.add_number(literal));
            leaves(&value).filter(|leaf| !leaf.is_number()).for_each(|leaf| self.add_other(leaf));
            return;
        }
        for token in tokens::tokens(text) {
            if matches!(token, "true" | "false" | "null") {
                self.literals.insert(token.to_owned());
            } else if token.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
                self.literals.extend(numbers::canonical(&token.replace(',', "")));
            }
        }
        self.plain_texts.push(text.to_owned());
    }

    /// Tools and schemas often disagree on whether a number is a string, so it counts as both.
    fn add_number(&mut self, literal: &str) {
        self.literals.extend(numbers::canonical(literal));
        self.strings.insert(literal.to_owned());
    }

    fn add_other(&mut self, leaf: &Value) {
        if let Value::String(text) = leaf {
            self.literals.extend(numbers::canonical(text));
            self.strings.insert(text.clone());
        } else {
            self.literals.insert(leaf.to_string());
        }
    }

    fn has(&self, leaf: &Value) -> bool {
        match leaf {
            Value::String(text) => self.strings.contains(text),
            Value::Number(number) => {
                numbers::canonical(&number.to_string()).is_some_and(|n| self.literals.contains(&n))
            }
            other => self.literals.contains(&other.to_string()),
        }
    }

    /// The distinct leaves that have no support, in order.
    fn unsupported<'a>(&self, leaves: impl Iterator<Item = &'a Value>) -> Vec<&'a Value> {
        let mut seen = HashSet::new();
        let mut missing: Vec<_> = leaves.filter(|leaf| !self.has(leaf) && seen.insert(*leaf)).collect();
        let phrases: Vec<_> = missing.iter().filter_map(|leaf| phrase(leaf)).collect();
        if !phrases.is_empty() && !self.plain_texts.is_empty() {
            let mut found = tokens::find_phrases(&phrases, &self.plain_texts).into_iter();
            missing.retain(|leaf| phrase(leaf).is_none() || found.next() != Some(true));
        }
        missing
    }
}

/// Passes if every value at the dotted `field` of `output` is in the evidence.
/// The path goes through arrays; where it ends at an array or object, all that is inside counts.
pub fn grounded(output: &Value, field: &str, evidence: &Evidence) -> Result<(), String> {
    let values = select(output, field).ok_or_else(|| format!("the answer lacks the field `{field}`"))?;
    let missing = evidence.unsupported(values.into_iter().flat_map(leaves));
    if missing.is_empty() {
        return Ok(());
    }
    let mut named: Vec<_> =
        missing.iter().take(MAX_NAMED).map(|leaf| excerpt(&leaf.to_string(), 80).into_owned()).collect();
    if missing.len() > MAX_NAMED {
        named.push(format!("and {} more", missing.len() - MAX_NAMED));
    }
    Err(format!("`{field}` holds {}, which no tool result or input contains", named.join(", ")))
}

fn leaves(value: &Value) -> impl Iterator<Item = &Value> {
    let mut pending = vec![value];
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                Value::Array(items) => pending.extend(items.iter().rev()),
                Value::Object(fields) => pending.extend(fields.values().rev()),
                leaf => return Some(leaf),
            }
        }
    })
}

/// Blank text is between any two tokens, so finding it there would prove nothing.
fn phrase(leaf: &Value) -> Option<&str> {
    leaf.as_str().filter(|text| !text.trim().is_empty())
}
