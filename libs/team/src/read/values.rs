//! Single values: text, names, numbers, durations and templates.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use super::{Reader, Section};
use crate::error::Mistake;
use crate::wording::{quoted, suggestion};
use crate::yaml::{Node, Shape};
use crate::{Template, is_name};

pub(super) const MAX_COUNT: u64 = 1_000_000_000;
pub(super) const DURATIONS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(30 * 24 * 60 * 60);

impl Reader<'_> {
    /// Any scalar, as it is written: `1.10` and `no` are text where text is expected.
    pub(super) fn text<'n>(&mut self, node: &'n Node, what: &str) -> Option<&'n str> {
        let help = "put it in quotes if it has `: ` in it, or starts with a bracket or brace";
        node.text().or_else(|| self.wrong_shape(node, what, "text", help))
    }

    pub(super) fn filled_text<'n>(&mut self, node: &'n Node, what: &str) -> Option<&'n str> {
        match self.text(node, what)? {
            text if text.trim().is_empty() => self.refuse("bad_value", node, format!("{what} is empty"), "fill it in"),
            text => Some(text),
        }
    }

    pub(super) fn text_or_empty(&mut self, section: &Section, key: &str) -> String {
        section.get(key).and_then(|node| self.text(node, &quoted(key))).unwrap_or_default().to_owned()
    }

    /// A list of words. A single one needs no brackets.
    pub(super) fn words<'n>(&mut self, node: &'n Node, what: &str) -> Vec<(&'n str, &'n Node)> {
        let items = match &node.shape {
            Shape::Scalar { .. } => std::slice::from_ref(node),
            _ => self.list(node, what, "write it as `[first, second]`").unwrap_or_default(),
        };
        let what = format!("an entry of {what}");
        items.iter().filter_map(|item| Some((self.filled_text(item, &what)?, item))).collect()
    }

    pub(super) fn name(&mut self, node: &Node, of: &str) -> Option<String> {
        let name = self.text(node, &format!("the name of {of}"))?;
        self.check_name(name, &node.span, of);
        Some(name.to_owned())
    }

    pub(super) fn check_name(&mut self, name: &str, span: &Range<usize>, of: &str) {
        if !is_name(name) {
            let message = format!("{} cannot be the name of {of}", quoted(name));
            self.note(Mistake::new("bad_name", span, message, "use 1 to 128 letters, digits, `-` and `_`"));
        }
    }

    /// Letter case does not matter.
    pub(super) fn one_of<T: Copy>(&mut self, node: &Node, what: &str, options: &[(&str, T)]) -> Option<T> {
        let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
        let Some(text) = node.text() else { return self.wrong_shape(node, what, "one word", &suggestion("", &names)) };
        match options.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())) {
            Some((_, value)) => Some(*value),
            None => {
                self.refuse("bad_value", node, format!("{what} cannot be {}", quoted(text)), suggestion(text, &names))
            }
        }
    }

    pub(super) fn flag(&mut self, section: &Section, key: &str) -> Option<bool> {
        self.one_of(section.get(key)?, &quoted(key), &[("true", true), ("false", false)])
    }

    /// From 1 up.
    pub(super) fn small_count(&mut self, section: &Section, key: &str) -> Option<u32> {
        self.count(section, key, 1)?.try_into().ok()
    }

    pub(super) fn count(&mut self, section: &Section, key: &str, least: u64) -> Option<u64> {
        let node = section.get(key)?;
        let count = node.text().and_then(|text| text.replace('_', "").parse().ok());
        count.filter(|count| (least..=MAX_COUNT).contains(count)).or_else(|| {
            let expected = format!("a whole number from {least} to {MAX_COUNT}");
            self.wrong_shape(node, &quoted(key), &expected, "write it in digits, or leave it out for the default")
        })
    }

    pub(super) fn amount(&mut self, node: &Node, what: &str, most: f64) -> Option<f64> {
        let amount = node.text().and_then(|text| text.parse().ok());
        amount.filter(|amount| (0.0..=most).contains(amount)).or_else(|| {
            self.wrong_shape(node, what, &format!("a number from 0 to {most}"), "write it in digits, as in `0.5`")
        })
    }

    pub(super) fn duration(&mut self, section: &Section, key: &str) -> Option<Duration> {
        let node = section.get(key)?;
        let text = node.text().unwrap_or_default();
        let help = match humantime::parse_duration(&text.to_ascii_lowercase()) {
            Ok(duration) if DURATIONS.contains(&duration) => return Some(duration),
            Ok(_) => "choose one in that range, or leave it out for the default".into(),
            Err(_) if text.parse::<u32>().is_ok() => format!("add a unit, as in `{text}s`"),
            Err(_) => "write it as `500ms`, `30s`, `2m` or `1h 30m`".into(),
        };
        self.wrong_shape(node, &quoted(key), "a duration from 1ms to 30 days", &help)
    }

    pub(super) fn template(&mut self, node: &Node, what: &str) -> Option<Template> {
        let text = self.text(node, what)?;
        let help = "write `${NAME}` or `${NAME:-default}`; for a literal `${`, write `$${`";
        if text.contains('\0') {
            return self.refuse("bad_value", node, format!("{what} holds a NUL character"), "remove it");
        }
        Template::parse(text)
            .map_or_else(|reason| self.refuse("bad_variable", node, format!("in {what}, {reason}"), help), Some)
    }

    /// A template in a place that no argument of a call can reach.
    pub(super) fn fixed_template(&mut self, node: &Node, what: &str) -> Option<Template> {
        let template = self.template(node, what)?;
        if let Some(name) = template.arguments().next() {
            let message =
                format!("{what} holds `{{{name}}}`, but arguments go only in a tool's own `url` or `command`");
            let help = format!("write `${{{name}}}` for a variable, or `{{{{{name}}}}}` for the braces themselves");
            return self.refuse("unknown_parameter", node, message, help);
        }
        Some(template)
    }
}
