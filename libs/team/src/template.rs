//! Text with `${VARIABLE}`, `${VARIABLE:-default}` and `{argument}` in it.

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
