//! The `checks` of an agent or of the planner. One that could never pass is refused here, before it costs a run.

use std::time::Duration;

use planaria_contracts::Expression;

use super::expressions::ANSWER;
use super::transports::Arguments;
use super::{Keys, Reader, Section, TOOL};
use crate::error::Mistake;
use crate::wording::{closest, quoted, suggestion};
use crate::yaml::Node;
use crate::{Check, Program, Score};

const DEFAULT_COMMAND_TIMEOUT: Duration = Duration::from_secs(5 * 60);

const KINDS: [&str; 6] = ["called", "grounded", "expr", "command", "judge", "score"];
const CHECK: Keys = Keys {
    known: &["called", "grounded", "expr", "command", "judge", "score", "timeout"],
    unsupported: &["fresh", "agrees_with"],
};
/// With any of these, `properties` is not the whole list of an object's fields.
const OPEN_KEYWORDS: [&str; 6] = ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"];

impl Reader<'_> {
    pub(super) fn checks(&mut self, owner: &Section, tools: &[String]) -> (Vec<Check>, Option<Score>) {
        let help = "start each check with `- `, as in `- expr: output.total > 0`";
        let items = owner.get("checks").and_then(|node| self.list(node, "`checks`", help)).unwrap_or_default();
        let what = format!("a check of {}", owner.what);
        let (mut checks, mut scores) = (Vec::new(), Vec::new());
        for item in items {
            let Some(check) = self.section(item, &what, &CHECK) else { continue };
            if CHECK.unsupported.iter().any(|kind| item.entry(kind).is_some()) {
                continue;
            }
            match self.kind_of_check(&check, &KINDS) {
                Some(("called", value)) => checks.extend(self.called(value, owner, tools)),
                Some(("grounded", value)) => checks.extend(self.grounded(value, owner)),
                Some(("expr", value)) => checks.extend(self.answer_expression(value, owner, tools).map(Check::Expr)),
                Some(("judge", value)) => checks.extend(self.judge(value, &what).map(Check::Judge)),
                Some(("score", value)) => scores.push(value),
                Some(_) => checks
                    .extend(self.timed_command(&check).map(|(program, timeout)| Check::Command { program, timeout })),
                None => {}
            }
        }
        if let Some(second) = scores.get(1) {
            let message = format!("{} has more than one `score`", owner.what);
            self.note(Mistake::new("conflict", &second.span, message, "keep one, and make the others plain checks"));
        }
        (checks, scores.first().and_then(|score| self.score(score, owner, tools)))
    }

    pub(super) fn kind_of_check<'n>(
        &mut self,
        check: &Section<'n>,
        kinds: &[&'static str],
    ) -> Option<(&'static str, &'n Node)> {
        let (kind, value) = self.exactly_one(check, kinds)?;
        if kind != "command" {
            self.forbid(check, "timeout", &quoted(kind), "remove it; it is for a `command` check");
        }
        Some((kind, value))
    }

    pub(super) fn timed_command(&mut self, check: &Section) -> Option<(Program, Duration)> {
        let timeout = self.duration(check, "timeout").unwrap_or(DEFAULT_COMMAND_TIMEOUT);
        Some((self.program(check, Arguments::Refused)?, timeout))
    }

    fn called(&mut self, node: &Node, owner: &Section, tools: &[String]) -> Option<Check> {
        let name = self.filled_text(node, "`called`")?;
        let is_server = |name: &str| self.definition(TOOL, name).is_some_and(|tool| tool.get("mcp").is_some());
        if is_server(name) {
            let message = format!("`called` names {}, which is a whole MCP server", quoted(name));
            return self.refuse(TOOL.code, node, message, format!("name one of its tools, as in `{name}.TOOL`"));
        }
        let server = name.split_once('.').filter(|(server, tool)| !tool.is_empty() && is_server(server));
        if !tools.iter().any(|tool| tool == name || server.is_some_and(|(server, _)| tool == server)) {
            self.note_lacking(node, owner, name, tools);
        }
        Some(Check::Called(name.to_owned()))
    }

    fn note_lacking(&mut self, at: &Node, owner: &Section, name: &str, tools: &[String]) {
        if owner.is_misspelt("tools") || self.is_full() {
            return;
        }
        let help = match closest(name, tools.iter().map(String::as_str)) {
            Some(guess) => format!("did you mean {}?", quoted(guess)),
            None => "put the check on an agent that lists this tool in its `tools`".into(),
        };
        let message = format!("{} has a check on calls of {}, but does not have that tool", owner.what, quoted(name));
        self.note(Mistake::new(TOOL.code, &at.span, message, help));
    }

    fn grounded(&mut self, node: &Node, owner: &Section) -> Option<Check> {
        let fields = self.words(node, "`grounded`");
        if node.text().is_none() && node.items().is_empty() {
            return self.refuse("bad_value", node, "`grounded` names no field".into(), "list some, as in `[amount]`");
        }
        match owner.get("output") {
            Some(output) => fields.iter().for_each(|(field, at)| self.check_field(field, at, output, owner)),
            None if owner.is_misspelt("output") => {}
            None => {
                let message = format!("{} has a `grounded` check, but no `output`", owner.what);
                return self.refuse("missing_key", node, message, "add an `output` schema that has these fields");
            }
        }
        Some(Check::Grounded(fields.into_iter().map(|(field, _)| field.to_owned()).collect()))
    }

    /// Follows a dotted field through the schema, as far as the schema spells its fields out.
    fn check_field(&mut self, field: &str, at: &Node, mut schema: &Node, owner: &Section) {
        for key in field.split('.') {
            while let Some(items) = schema.get("items") {
                schema = items;
            }
            let is_open = OPEN_KEYWORDS.iter().any(|keyword| schema.get(keyword).is_some())
                || schema.get("additionalProperties").is_some_and(|more| more.text() != Some("false"));
            let Some(properties) = schema.get("properties").filter(|_| !is_open && !self.is_full()) else { return };
            let Some(property) = properties.entry(key) else {
                let names: Vec<_> = properties.entries().map(|(name, _)| name).collect();
                let help = if names.is_empty() { "add it to `properties`".into() } else { suggestion(key, &names) };
                let message = format!("`output` of {} has no field {}", owner.what, quoted(field));
                return self.note(Mistake::new("unknown_field", &at.span, message, help));
            };
            schema = &property.value;
        }
    }

    pub(super) fn answer_expression(&mut self, node: &Node, owner: &Section, tools: &[String]) -> Option<Expression> {
        let expression = self.expression(node, "`expr`", &ANSWER)?;
        for name in expression.fields_of("calls") {
            if !tools.iter().any(|tool| tool.split('.').next() == Some(name)) {
                self.note_lacking(node, owner, name, tools);
            }
        }
        Some(expression)
    }

    pub(super) fn judge(&mut self, node: &Node, what: &str) -> Option<String> {
        let criterion = self.filled_text(node, "`judge`")?;
        if self.root.get("critic").is_none() && !self.misspelt.contains(&"critic") {
            let message = format!("{what} is a `judge`, but the team has no `critic`");
            return self.refuse("missing_key", node, message, "add `critic: { model: NAME }` at the top level");
        }
        Some(criterion.to_owned())
    }
}
