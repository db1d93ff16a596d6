//! The `{name}`s of a URL or command, and the values that may fill them.

use std::borrow::Cow;

use planaria_team::{Part, Template, Transport};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct Slots(Vec<Slot>);

#[derive(Clone, Debug)]
struct Slot {
    name: String,
    place: Place,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    UrlPath,
    UrlQuery,
    /// Nothing need come before it in its word. `before_dash`: were it empty, a `-` would start the word.
    WordStart {
        before_dash: bool,
    },
    InWord,
}

impl Slots {
    pub fn of(transport: &Transport) -> Self {
        Self(match transport {
            Transport::Http { endpoint, .. } => in_url(&endpoint.url),
            Transport::Command(program) => program.words.iter().flat_map(in_word).collect(),
            Transport::McpStdio(_) | Transport::McpHttp(_) => Vec::new(),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|slot| slot.name.as_str())
    }

    /// Refuses a value that would not stay in its place, in words meant for the model.
    pub fn check(&self, arguments: &Map<String, Value>) -> Result<(), String> {
        self.0.iter().try_for_each(|Slot { name, place }| {
            let value = arguments.get(name).filter(|value| !value.is_null());
            let text = as_text(value.ok_or_else(|| format!("`{name}` is required"))?);
            let rule = match (place, &*text) {
                (Place::UrlPath, "" | "." | "..") => "is part of a URL's path, so it cannot be empty, `.` or `..`",
                (Place::WordStart { .. } | Place::InWord, text) if text.contains('\0') => "cannot hold a NUL character",
                (Place::WordStart { .. }, text) if text.starts_with('-') => {
                    "cannot start with `-`, which the command would read as an option"
                }
                (Place::WordStart { before_dash: true }, "") => "cannot be empty",
                _ => return Ok(()),
            };
            Err(format!("`{name}` {rule}"))
        })
    }
}

/// A string as it is, and any other value as JSON.
pub(crate) fn as_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

fn in_url(url: &Template) -> Vec<Slot> {
    let mut place = Place::UrlPath;
    let mut slots = Vec::new();
    for part in url.parts() {
        match part {
            Part::Text(text) if text.contains(['?', '#']) => place = Place::UrlQuery,
            Part::Argument(name) => slots.push(Slot { name: name.clone(), place }),
            _ => {}
        }
    }
    slots
}

fn in_word(word: &Template) -> Vec<Slot> {
    let may_be_empty = |part: &Part| match part {
        Part::Text(text) => text.is_empty(),
        Part::Variable { default, .. } => default.as_deref() == Some(""),
        Part::Argument(_) => true,
    };
    let parts = word.parts();
    let fixed = parts.iter().position(|part| !may_be_empty(part)).unwrap_or(parts.len());
    let before_dash = matches!(parts.get(fixed), Some(Part::Text(text)) if text.starts_with('-'));
    let slot = |(index, part): (usize, &Part)| {
        let Part::Argument(name) = part else { return None };
        let place = if index < fixed { Place::WordStart { before_dash } } else { Place::InWord };
        Some(Slot { name: name.clone(), place })
    };
    parts.iter().enumerate().filter_map(slot).collect()
}
