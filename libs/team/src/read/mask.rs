//! The `mask` section.

use regex::Regex;

use super::{Keys, Reader};
use crate::Personal;
use crate::wording::quoted;
use crate::yaml::Node;

const MASK: Keys = Keys { known: &["fields", "patterns"], unsupported: &[] };

impl Reader<'_> {
    pub(super) fn mask(&mut self, node: &Node) -> Option<Personal> {
        let mask = self.section(node, "`mask`", &MASK)?;
        let [fields, patterns] = ["fields", "patterns"]
            .map(|key| mask.get(key).map(|node| self.words(node, &quoted(key))).unwrap_or_default());
        let fields: Vec<_> = fields.into_iter().filter_map(|(name, at)| self.masked_field(name, at)).collect();
        let patterns = patterns.into_iter().filter_map(|(pattern, at)| self.masked_pattern(pattern, at)).collect();
        Some(Personal::new(&fields, patterns))
    }

    /// Elsewhere a field is a dotted path. Read as a name, one would mask nothing, unseen.
    fn masked_field<'n>(&mut self, name: &'n str, at: &Node) -> Option<&'n str> {
        if name.contains('.') || !name.contains(char::is_alphanumeric) {
            let help = "give the name alone, which is masked at any depth; for a dot within a name, write `_`";
            return self.refuse("bad_value", at, format!("{} is not the name of a field", quoted(name)), help);
        }
        Some(name)
    }

    fn masked_pattern(&mut self, pattern: &str, at: &Node) -> Option<Regex> {
        let what = format!("the pattern {}", quoted(pattern));
        let regex = match Regex::new(pattern) {
            Ok(regex) => regex,
            Err(error) => {
                let report = error.to_string();
                let reason = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
                let help = r"put it in single quotes, as in `'\d{3}-\d{4}'`; there is no look-around";
                return self.refuse("bad_pattern", at, format!("{what} is not a regular expression: {reason}"), help);
            }
        };
        if regex_syntax::parse(pattern).is_ok_and(|tree| tree.properties().minimum_len() == Some(0)) {
            let help = "make it match at least one character, as with `+` in place of `*`";
            return self.refuse("bad_pattern", at, format!("{what} matches the empty string"), help);
        }
        Some(regex)
    }
}
