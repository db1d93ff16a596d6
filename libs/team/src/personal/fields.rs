//! Walks JSON, and text that has JSON in it, for what must be masked.

use std::ops::Range;

use serde_json::value::RawValue;

use super::edits::{Edit, MASK, QUOTED_MASK, apply};
use super::escapes::{Unescaped, next_quote};
use super::{Personal, patterns};

/// How often JSON may have been put into a string of other JSON.
pub(super) const MAX_ESCAPINGS: usize = 8;

pub(super) fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

/// A name without its letter case and separators.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Personal {
    pub(super) fn edits(&self, text: &str) -> Vec<Edit> {
        if is_json(text) { self.in_json(text, MAX_ESCAPINGS) } else { self.in_prose(text, MAX_ESCAPINGS) }
    }

    /// Patterns see one string or number at a time, so that no match can take the structure with it.
    fn in_json(&self, json: &str, escapings: usize) -> Vec<Edit> {
        let mut edits = Vec::new();
        let mut at = 0;
        while let Some(skipped) = json[at..].find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
            let start = at + skipped;
            at = value_end(json, start);
            if !json[start..].starts_with('"') {
                edits.extend(self.in_number(&json[start..at]).map(|edit| edit.shifted(start)));
                continue;
            }
            let inside = &json[start + 1..at - 1];
            let found = self.in_escaped(inside, escapings).unwrap_or_else(|| patterns::find(&self.patterns, inside));
            edits.extend(found.into_iter().map(|edit| edit.shifted(start + 1)));
            if let Some(value) = self.named_value(json, start + 1..at - 1) {
                at = value.end;
                edits.extend(masked_value(json, value));
            }
        }
        edits
    }

    /// A stray quote would turn every later string inside out, so any text between two quotes may be one.
    fn in_prose(&self, text: &str, escapings: usize) -> Vec<Edit> {
        let mut edits = patterns::find(&self.patterns, text);
        let mut start = 0;
        while start < text.len() {
            let end = next_quote(text, start);
            let found = self.in_escaped(&text[start..end], escapings).unwrap_or_default();
            edits.extend(found.into_iter().map(|edit| edit.shifted(start)));
            let value = self.named_value(text, start..end);
            start = value.as_ref().map_or(end + 1, |value| value.end);
            edits.extend(value.and_then(|value| masked_value(text, value)));
        }
        edits
    }

    /// `None` if the text has no escapes.
    fn in_escaped(&self, text: &str, escapings: usize) -> Option<Vec<Edit>> {
        let left = escapings.checked_sub(1)?;
        let unescaped = Unescaped::of(text)?;
        let inner = unescaped.text.as_str();
        let holds_json = inner.trim_start().starts_with(['{', '[']) && is_json(inner);
        let edits = if holds_json { self.in_json(inner, left) } else { self.in_prose(inner, left) };
        Some(edits.into_iter().map(|edit| unescaped.escaped(edit)).collect())
    }

    fn in_number(&self, number: &str) -> Option<Edit> {
        let edits = patterns::find(&self.patterns, number);
        (!edits.is_empty())
            .then(|| Edit { range: 0..number.len(), replacement: format!("\"{}\"", apply(number, edits)) })
    }

    /// Where the value is, if `name` is a key that is to be masked.
    fn named_value(&self, text: &str, name: Range<usize>) -> Option<Range<usize>> {
        let value = text[name.end..].strip_prefix('"')?.trim_start().strip_prefix(':')?.trim_start();
        let unescaped = Unescaped::of(&text[name.clone()]);
        let name = unescaped.as_ref().map_or(&text[name], |name| &name.text);
        let start = text.len() - value.len();
        (!self.fields.is_empty() && self.fields.contains(&plain(name))).then(|| start..value_end(text, start))
    }
}

fn masked_value(text: &str, range: Range<usize>) -> Option<Edit> {
    let is_done = matches!(&text[range.clone()], "" | MASK | QUOTED_MASK);
    (!is_done).then(|| Edit { range, replacement: QUOTED_MASK.into() })
}

/// A value that is cut off ends with the text.
fn value_end(text: &str, start: usize) -> usize {
    let rest = &text[start..];
    if !rest.starts_with(['"', '{', '[']) {
        return start + rest[..rest.find([',', '}', ']', '\n']).unwrap_or(rest.len())].trim_end().len();
    }
    let (mut at, mut open) = (start, 0_usize);
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => at = next_quote(text, at + 1),
            b'{' | b'[' => open += 1,
            b'}' | b']' => open -= 1,
            _ => {}
        }
        at += 1;
        if open == 0 {
            break;
        }
    }
    at.min(text.len())
}
