//! Replacements in a text. Nothing is parsed and printed again, so the rest keeps every byte.

use std::cmp::Reverse;
use std::ops::Range;

pub(super) const MASK: &str = "[masked]";
pub(super) const QUOTED_MASK: &str = "\"[masked]\"";

pub(super) struct Edit {
    pub range: Range<usize>,
    pub replacement: String,
}

impl Edit {
    pub fn masking(range: Range<usize>) -> Self {
        Self { range, replacement: MASK.into() }
    }

    pub fn shifted(self, by: usize) -> Self {
        Self { range: self.range.start + by..self.range.end + by, ..self }
    }
}

/// Edits that overlap become one.
pub(super) fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| (edit.range.start, Reverse(edit.range.end)));
    let mut edited = String::with_capacity(text.len());
    let mut done = 0;
    for Edit { range, replacement } in edits {
        if range.start >= done {
            edited += &text[done..range.start];
            edited += &replacement;
        }
        done = done.max(range.end);
    }
    edited + &text[done..]
}
