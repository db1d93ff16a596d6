//! Text with `${VARIABLE}`, `${VARIABLE:-default}` and `{argument}` in it.

use crate::wording::quoted;

/// Parsed once, so that neither a variable's value nor an argument is ever read as a template.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Variable { name: String, default: Option<String> },
    Argument(String),
}

#[derive(Debug, thiserror::Error)]
#[error("the environment variable {0} is not set")]
pub struct UnsetVariable(pub String);

impl Template {
    /// Braces around anything but a name are plain text, as in `{print $1}`.
    /// `{{name}}` stands for a literal `{name}`, and `$${NAME}` for a literal `${NAME}`.
    pub fn parse(source: &str) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = source;
        while !rest.is_empty() {
            let (part, after) = first_part(rest)?;
            match (parts.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
                (_, part) => parts.push(part),
            }
            rest = after;
        }
        Ok(Self { parts })
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The names of the `{argument}`s.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            Part::Argument(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The names of the `${VARIABLE}`s, each with whether it has a default.
    pub fn variables(&self) -> impl Iterator<Item = (&str, bool)> {
        self.parts.iter().filter_map(|part| match part {
            Part::Variable { name, default } => Some((name.as_str(), default.is_some())),
            _ => None,
        })
    }

    /// Expands variables from this process's environment, and asks `argument` for the rest.
    pub fn render(&self, mut argument: impl FnMut(&str) -> String) -> Result<String, UnsetVariable> {
        let mut text = String::new();
        for part in &self.parts {
            match part {
                Part::Text(words) => text += words,
                Part::Variable { name, default } => {
                    text += &variable(name).or_else(|unset| default.clone().ok_or(unset))?;
                }
                Part::Argument(name) => text += &argument(name),
            }
        }
        Ok(text)
    }

    /// For the places where arguments have no meaning.
    pub fn expand(&self) -> Result<String, UnsetVariable> {
        self.render(|name| format!("{{{name}}}"))
    }
}

/// An empty variable counts as unset, as with the shell's `:-`.
pub fn variable(name: &str) -> Result<String, UnsetVariable> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(|| UnsetVariable(name.to_owned()))
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn first_part(text: &str) -> Result<(Part, &str), String> {
    if let Some(rest) = text.strip_prefix("$${") {
        return Ok((Part::Text("${".into()), rest));
    }
    if let Some(rest) = text.strip_prefix("${") {
        let (inside, rest) = rest.split_once('}').ok_or("a `${` is never closed")?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, value)| (name, Some(value)));
        if !is_variable_name(name) {
            return Err(format!("{} is not the name of a variable", quoted(name)));
        }
        if default.is_some_and(|value| value.contains('{')) {
            return Err(format!("the default of `{name}` holds a `{{`, but a default is plain text"));
        }
        return Ok((Part::Variable { name: name.into(), default: default.map(String::from) }, rest));
    }
    if let Some((name, rest)) = enclosed_name(text, "{{", "}}") {
        return Ok((Part::Text(format!("{{{name}}}")), rest));
    }
    if let Some((name, rest)) = enclosed_name(text, "{", "}") {
        return Ok((Part::Argument(name.into()), rest));
    }
    let end = text.match_indices(['$', '{']).map(|(at, _)| at).find(|at| *at > 0).unwrap_or(text.len());
    Ok((Part::Text(text[..end].into()), &text[end..]))
}

fn enclosed_name<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    let text = text.strip_prefix(open).filter(|text| text.starts_with(|c: char| c.is_alphabetic() || c == '_'))?;
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')?);
    Some((name, rest.strip_prefix(close)?))
}
