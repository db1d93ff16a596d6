//! What a run does when nothing heals it.

use planaria_proto::Effect;

use super::expressions::FAILURE;
use super::links::{Link, Tools, listed_parameters};
use super::{Keys, Reader, Section, TOOL};
use crate::OnFailure;
use crate::error::Mistake;
use crate::wording::{closest, quoted, suggestion};
use crate::yaml::Node;

const ON_FAILURE: Keys = Keys { known: &["answer", "tool", "with"], unsupported: &[] };

impl Reader<'_> {
    pub(super) fn on_failure(&mut self, node: &Node, tools: &Tools) -> Option<OnFailure> {
        if let Some(word) = node.text() {
            return self.on_failure_word(node, word.trim());
        }
        let section = self.section(node, "`on_failure`", &ON_FAILURE)?;
        match self.exactly_one(&section, &["answer", "tool"])? {
            ("answer", answer) => {
                self.forbid(&section, "with", "`answer`", "remove it; it gives the arguments of a `tool`");
                Some(OnFailure::Answer(self.json(answer)))
            }
            (_, tool) => self.on_failure_tool(&section, tool, tools),
        }
    }

    fn on_failure_word(&mut self, node: &Node, word: &str) -> Option<OnFailure> {
        let help = match closest(word, ["fail", "escalate"]) {
            _ if word.eq_ignore_ascii_case("fail") => return Some(OnFailure::Fail),
            _ if word.eq_ignore_ascii_case("escalate") => return Some(OnFailure::Escalate),
            Some(guess) => format!("did you mean `{guess}`?"),
            None => "use `fail`, `escalate`, `{ answer: TEXT }` or `{ tool: NAME, with: { ARGUMENT: CEL } }`".into(),
        };
        self.refuse("bad_value", node, format!("`on_failure` cannot be {}", quoted(word)), help)
    }

    fn on_failure_tool(&mut self, section: &Section, at: &Node, tools: &Tools) -> Option<OnFailure> {
        let tool = self.reference(TOOL, at, "tool", "`on_failure` names");
        let given = section.get("with");
        if let Some(given) = given {
            self.expect_map(given, "`with`")?;
        }
        let mut with = Vec::new();
        for (name, entry) in given.into_iter().flat_map(Node::entries) {
            let expression = self.expression(&entry.value, &format!("the argument {}", quoted(name)), &FAILURE);
            with.extend(expression.map(|expression| (name.to_owned(), expression)));
        }
        if !section.is_misspelt("with") {
            self.check_arguments(at, given, tools);
        }
        Some(OnFailure::Tool { tool: tool?, with })
    }

    fn check_arguments(&mut self, at: &Node, given: Option<&Node>, tools: &Tools) {
        let link = Link { what: "`on_failure`", at };
        let Some((name, tool)) = self.linked(&link, Some(Effect::Read), tools) else { return };
        let mut missing = self.needed_arguments(name, tools);
        for (argument, entry) in given.into_iter().flat_map(Node::entries) {
            missing.shift_remove(argument);
            let Some(listed) = listed_parameters(tool).filter(|listed| !listed.contains_key(argument)) else {
                continue;
            };
            let names: Vec<_> = listed.keys().map(String::as_str).collect();
            // A slip is one fault, not also a missing argument.
            missing.shift_remove(closest(argument, names.iter().copied()).unwrap_or_default());
            let help = if names.is_empty() { "add it to `parameters`".into() } else { suggestion(argument, &names) };
            let message = format!("`with` sets {}, which is not a parameter of {}", quoted(argument), quoted(name));
            self.note(Mistake::new("unknown_parameter", &entry.key_span, message, help));
        }
        for argument in missing {
            let message = format!("`on_failure` calls {} without its argument {}", quoted(name), quoted(&argument));
            self.note(Mistake::new("missing_key", &at.span, message, format!("add `with: {{ {argument}: goal }}`")));
        }
    }
}
