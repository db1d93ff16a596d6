//! Keeps secret values out of what is stored, printed or shown to a model.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use regex::{Regex, RegexBuilder};

/// A shorter value, such as `eu`, would turn up in honest results.
const MIN_CHARS: usize = 8;
const MASK: &str = "[secret]";

#[derive(Clone, Default)]
pub struct Secrets {
    pattern: Option<Regex>,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        // A key read from a file often ends in a newline that is not sent.
        let mut values: Vec<_> = values.into_iter().map(|value| value.trim().to_owned()).collect();
        values.retain(|value| value.chars().count() >= MIN_CHARS);
        if values.is_empty() {
            return Self::default();
        }
        // The first alternative wins, and one secret may begin with another.
        values.sort_by_key(|value| Reverse(value.len()));
        let alternatives: Vec<String> = values.iter().map(|value| value.chars().map(spellings).collect()).collect();
        let pattern = RegexBuilder::new(&alternatives.join("|")).size_limit(usize::MAX).build();
        Self { pattern: Some(pattern.unwrap_or_else(|_| unreachable!("every character is escaped"))) }
    }

    /// Replaces each secret with `[secret]`, also where it is percent-encoded or escaped as in JSON.
    pub fn mask(&self, text: String) -> String {
        match self.pattern.as_ref().map(|pattern| pattern.replace_all(&text, MASK)) {
            Some(Cow::Owned(masked)) => masked,
            _ => text,
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// Encoders differ in which characters they escape, so each may be spelt in any way.
fn spellings(c: char) -> String {
    let plain = c.to_string();
    if c.is_ascii_alphanumeric() {
        return plain;
    }
    let percent: String = plain.bytes().map(|byte| format!("%(?i-u:{byte:02x})")).collect();
    let unicode: String =
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\{{1,2}}u(?i-u:{unit:04x})")).collect();
    // JSON inside a JSON string is escaped twice.
    let short = match c {
        '"' => r#"|\\{1,3}""#,
        '/' => r"|\\{1,3}/",
        '\\' => r"|\\{4}|\\{2}",
        '\n' => r"|\\{1,2}n",
        '\r' => r"|\\{1,2}r",
        '\t' => r"|\\{1,2}t",
        '\u{8}' => r"|\\{1,2}b",
        '\u{c}' => r"|\\{1,2}f",
        ' ' => r"|\+",
        _ => "",
    };
    format!("(?:{percent}|{unicode}{short}|{})", regex::escape(&plain))
}
