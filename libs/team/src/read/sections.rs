//! Maps with a fixed set of keys. No key is ever ignored.

use super::Reader;
use crate::error::Mistake;
use crate::wording::{choices, closest, quoted};
use crate::yaml::{Node, Shape};

pub(super) struct Keys {
    pub known: &'static [&'static str],
    /// Part of the team file's design, but not built.
    pub unsupported: &'static [&'static str],
}

pub(super) struct Section<'n> {
    pub node: &'n Node,
    /// As in "agent `clerk`".
    pub what: &'n str,
    /// Keys that seem to be there under a wrong spelling, which has been reported.
    pub misspelt: Vec<&'static str>,
}

impl<'n> Section<'n> {
    pub fn get(&self, key: &str) -> Option<&'n Node> {
        self.node.get(key)
    }

    pub fn is_misspelt(&self, key: &str) -> bool {
        self.misspelt.contains(&key)
    }
}

impl Reader<'_> {
    pub(super) fn section<'n>(&mut self, node: &'n Node, what: &'n str, keys: &Keys) -> Option<Section<'n>> {
        if !matches!(node.shape, Shape::Map(_)) {
            let help = format!("give it keys such as {}", choices(keys.known.iter().copied()));
            return self.wrong_shape(node, what, "a map", &help);
        }
        let mut misspelt = Vec::new();
        for (key, entry) in node.entries().filter(|(key, _)| !keys.known.contains(key)) {
            if self.is_full() {
                break;
            }
            if keys.unsupported.contains(&key) {
                let message = format!("{what} sets `{key}`, which is not supported by this version");
                self.note(Mistake::new("unsupported", &entry.key_span, message, "remove it"));
                continue;
            }
            let guess = closest(key, keys.known.iter().chain(keys.unsupported).copied());
            misspelt.extend(guess);
            let help = match guess {
                Some(guess) if keys.known.contains(&guess) => format!("did you mean `{guess}`?"),
                Some(guess) => format!("did you mean `{guess}`? That is not supported by this version."),
                None => format!("use {}", choices(keys.known.iter().copied())),
            };
            let message = format!("{what} has the unknown key {}", quoted(key));
            self.note(Mistake::new("unknown_key", &entry.key_span, message, help));
        }
        Some(Section { node, what, misspelt })
    }

    pub(super) fn required<'n>(&mut self, section: &Section<'n>, key: &str) -> Option<&'n Node> {
        let value = section.get(key);
        if value.is_none() && !section.is_misspelt(key) {
            if let Some(empty) = section.node.entry(key) {
                let message = format!("{} gives `{key}` no value", section.what);
                return self.refuse("missing_key", &empty.value, message, "fill it in");
            }
            let message = format!("{} has no `{key}`", section.what);
            return self.refuse("missing_key", section.node, message, format!("add `{key}:` with a value"));
        }
        value
    }

    /// The one key of `alternatives` that the section has.
    pub(super) fn exactly_one<'n>(
        &mut self,
        section: &Section<'n>,
        alternatives: &[&'static str],
    ) -> Option<(&'static str, &'n Node)> {
        let mut given = alternatives.iter().filter_map(|key| Some((*key, section.get(key)?)));
        let help = format!("give it exactly one of {}", choices(alternatives.iter().copied()));
        match (given.next(), given.next()) {
            (Some(only), None) => Some(only),
            (Some((first, _)), Some((second, at))) => {
                self.refuse("conflict", at, format!("{} has both `{first}` and `{second}`", section.what), help)
            }
            _ if alternatives.iter().any(|key| section.is_misspelt(key)) => None,
            _ if let Some(key) = alternatives.iter().find(|key| section.node.entry(key).is_some()) => {
                Some((*key, self.required(section, key)?))
            }
            _ => self.refuse("missing_key", section.node, format!("{} does not say what to do", section.what), help),
        }
    }

    /// Refuses a key that would mean nothing beside `other`.
    pub(super) fn forbid(&mut self, section: &Section, key: &str, other: &str, help: &str) {
        if let Some(entry) = section.node.entry(key).filter(|entry| !entry.value.is_null()) {
            let message = format!("{} sets `{key}`, which has no meaning with {other}", section.what);
            self.note(Mistake::new("conflict", &entry.key_span, message, help));
        }
    }

    pub(super) fn expect_map(&mut self, node: &Node, what: &str) -> Option<()> {
        match node.shape {
            Shape::Map(_) => Some(()),
            _ => self.wrong_shape(node, what, "a map", "write each entry as `name: ...`, with no `-` before it"),
        }
    }

    pub(super) fn list<'n>(&mut self, node: &'n Node, what: &str, help: &str) -> Option<&'n [Node]> {
        match &node.shape {
            Shape::List(items) => Some(items),
            _ => self.wrong_shape(node, what, "a list", help),
        }
    }

    pub(super) fn wrong_shape<T>(&mut self, node: &Node, what: &str, expected: &str, help: &str) -> Option<T> {
        let found = match &node.shape {
            _ if node.is_null() => "empty".into(),
            Shape::Scalar { text, .. } => quoted(text),
            Shape::List(_) => "a list".into(),
            Shape::Map(_) => "a map".into(),
        };
        self.refuse("wrong_type", node, format!("{what} must be {expected}, but is {found}"), help)
    }
}
