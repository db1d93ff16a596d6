//! Keeps the personal data that a team names out of what is stored, printed or shown to a model.

mod edits;
mod escapes;
mod fields;
mod patterns;
mod quotes;

use std::collections::HashSet;

use regex::Regex;

use self::edits::{MASK, QUOTED_MASK, apply};
use self::fields::is_json;

/// One edit can lay another bare, as when it removes a stray quote. Only contrived text needs a third pass.
const MAX_PASSES: usize = 8;

#[derive(Debug, Default)]
pub struct Personal {
    /// Each as `fields::plain` gives it.
    fields: HashSet<String>,
    patterns: Vec<Regex>,
}

impl Personal {
    /// No pattern may match the empty string.
    pub(crate) fn new(fields: &[&str], patterns: Vec<Regex>) -> Self {
        Self { fields: fields.iter().map(|name| fields::plain(name)).collect(), patterns }
    }

    /// Replaces what the patterns match, and the values of the named fields, with `[masked]`.
    /// Every other byte stays, JSON stays valid, and masking again changes nothing.
    pub fn mask(&self, mut text: String) -> String {
        if self.is_empty() {
            return text;
        }
        for _ in 0..MAX_PASSES {
            let edits = self.edits(&text);
            if edits.is_empty() {
                return text;
            }
            text = apply(&text, edits);
        }
        if is_json(&text) { QUOTED_MASK } else { MASK }.to_owned()
    }

    /// Masks a short message that may quote values of the unmasked `source`: without their names, or cut short.
    pub fn mask_quotes(&self, message: String, source: &str) -> String {
        if self.is_empty() {
            return message;
        }
        let hidden = self.edits(source);
        if hidden.is_empty() {
            return self.mask(message);
        }
        let mut edits = quotes::find(&message, hidden.into_iter().map(|edit| &source[edit.range]));
        edits.extend(self.edits(&message));
        self.mask(apply(&message, edits))
    }

    fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.patterns.is_empty()
    }
}
