//! Where a call goes: URLs with their headers, and programs with their variables.

use std::collections::HashSet;

use url::Url;

use super::{Reader, Section};
use crate::error::Mistake;
use crate::template::is_variable_name;
use crate::wording::quoted;
use crate::yaml::Node;
use crate::{Endpoint, Part, Program, Template};

/// Whether a template may hold `{name}`.
#[derive(Clone, Copy)]
pub(super) enum Arguments {
    Allowed,
    Refused,
}

impl Reader<'_> {
    pub(super) fn endpoint(&mut self, section: &Section, arguments: Arguments) -> Option<Endpoint> {
        let url = self.required(section, "url").and_then(|node| self.url(node, "`url`", arguments));
        let headers = section.get("headers").map(|node| self.headers(node)).unwrap_or_default();
        Some(Endpoint { url: url?, headers })
    }

    pub(super) fn url(&mut self, node: &Node, what: &str, arguments: Arguments) -> Option<Template> {
        let url = self.template_with(node, what, arguments)?;
        if !could_be_url(&url) {
            let help = "start it with `http://`, `https://` or a `${VARIABLE}`, and check its host and port";
            return self.wrong_shape(node, what, "a URL", help);
        }
        Some(url)
    }

    /// Reads the section's `command` and `env`.
    pub(super) fn program(&mut self, section: &Section, arguments: Arguments) -> Option<Program> {
        let env = section.get("env").map(|node| self.env(node)).unwrap_or_default();
        let command = self.required(section, "command")?;
        let items = self.list(command, "`command`", "there is no shell: write the words as `[program, argument]`")?;
        let Some(program) = items.first() else {
            return self.refuse("bad_value", command, "`command` is empty".into(), "name the program to run");
        };
        self.filled_text(program, "the program")?;
        let words: Vec<_> =
            items.iter().map(|word| self.template_with(word, "a word of `command`", arguments)).collect();
        if words[0].as_ref().is_some_and(|program| program.arguments().next().is_some()) {
            let message = "the program's name holds an argument, so a model could run anything".into();
            return self.refuse("bad_value", program, message, "name the program, and give each word its own entry");
        }
        Some(Program { words: words.into_iter().collect::<Option<_>>()?, env })
    }

    fn template_with(&mut self, node: &Node, what: &str, arguments: Arguments) -> Option<Template> {
        match arguments {
            Arguments::Allowed => self.template(node, what),
            Arguments::Refused => self.fixed_template(node, what),
        }
    }

    fn headers(&mut self, node: &Node) -> Vec<(String, Template)> {
        let mut seen = HashSet::new();
        for (name, entry) in node.entries() {
            let (code, problem, help) = if !is_header_name(name) {
                ("bad_name", "has a name that HTTP does not allow", "use letters, digits and `-`")
            } else if !seen.insert(name.to_ascii_lowercase()) {
                ("duplicate_key", "is given twice", "keep only one; letter case does not tell headers apart")
            } else if entry.value.text().is_some_and(|value| value.contains(|c: char| c.is_control() && c != '\t')) {
                ("bad_value", "holds a line break or another control character", "keep its value on one line")
            } else {
                continue;
            };
            self.note(Mistake::new(code, &entry.key_span, format!("the header {} {problem}", quoted(name)), help));
        }
        self.named_templates(node, "`headers`")
    }

    fn env(&mut self, node: &Node) -> Vec<(String, Template)> {
        for (name, entry) in node.entries().filter(|(name, _)| !is_variable_name(name)) {
            let message = format!("{} is not the name of a variable", quoted(name));
            self.note(Mistake::new("bad_name", &entry.key_span, message, "use letters, digits and `_`"));
        }
        self.named_templates(node, "`env`")
    }

    fn named_templates(&mut self, node: &Node, what: &str) -> Vec<(String, Template)> {
        self.expect_map(node, what);
        let mut read = |name: &str, value: &Node| {
            let what = format!("{} in {what}", quoted(name));
            if value.is_null() {
                return self.wrong_shape(value, &what, "text", "give it a value; `\"\"` is an empty one");
            }
            Some((name.to_owned(), self.fixed_template(value, &what)?))
        };
        node.entries().filter_map(|(name, entry)| read(name, &entry.value)).collect()
    }
}

fn is_header_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// A variable may hold any part of a URL, so only the text before the first one can be judged.
fn could_be_url(url: &Template) -> bool {
    const SCHEMES: [&str; 2] = ["http://", "https://"];
    let start = match url.parts().first() {
        Some(Part::Variable { .. }) => return true,
        Some(Part::Text(start)) => start.to_ascii_lowercase(),
        _ => return false,
    };
    if url.variables().next().is_some() {
        return SCHEMES.iter().any(|scheme| start.starts_with(scheme) || scheme.starts_with(&start));
    }
    let parses_with = |argument: &str| url.render(|_| argument.into()).is_ok_and(|text| Url::parse(&text).is_ok());
    SCHEMES.iter().any(|scheme| start.starts_with(scheme)) && (parses_with("x") || parses_with("1"))
}
