//! What a tool's results are held to, and what stands in for them.

use std::time::Duration;

use planaria_contracts::Schema;
use planaria_proto::Effect;

use super::expressions::RESULT;
use super::{Keys, Reader, Section, TOOL};
use crate::error::Mistake;
use crate::wording::quoted;
use crate::yaml::Node;
use crate::{Poll, ResultCheck};

const DEFAULT_POLL_PAUSE: Duration = Duration::from_secs(2);
const DEFAULT_POLL_LIMIT: Duration = Duration::from_secs(10 * 60);

const CONTRACT_KEYS: [&str; 5] = ["returns", "checks", "fallback", "poll", "last_good"];
const CHECK: Keys = Keys { known: &["expr", "fresh", "agrees_with"], unsupported: &[] };
const FRESH: Keys = Keys { known: &["field", "within"], unsupported: &[] };
const AGREES_WITH: Keys = Keys { known: &["tool", "fields"], unsupported: &[] };
const POLL: Keys = Keys { known: &["until", "every", "for"], unsupported: &[] };

#[derive(Default)]
pub(super) struct Contract {
    pub returns: Option<Schema>,
    pub checks: Vec<ResultCheck>,
    pub fallback: Option<String>,
    pub poll: Option<Poll>,
    pub last_good: Option<Duration>,
}

impl Reader<'_> {
    pub(super) fn contract(&mut self, tool: &Section, effect: Option<Effect>) -> Contract {
        if tool.get("mcp").is_some() {
            self.refuse_on_server(tool);
            return Contract::default();
        }
        if effect.is_some_and(|effect| effect != Effect::Read) {
            let help = "remove it, or add `effect: read` if a call changes nothing";
            self.forbid(tool, "poll", "a tool that is not a read", help);
            self.forbid(tool, "last_good", "a tool that is not a read", help);
        }
        let help = "start each check with `- `, as in `- expr: result.id == args.id`";
        let checks = tool.get("checks").and_then(|node| self.list(node, "`checks`", help)).unwrap_or_default();
        Contract {
            returns: tool.get("returns").and_then(|node| self.schema(node, &format!("`returns` of {}", tool.what))),
            checks: checks.iter().filter_map(|check| self.result_check(check, tool.what)).collect(),
            fallback: self.successor(TOOL, tool, "fallback"),
            poll: tool.get("poll").and_then(|node| self.poll(node, tool.what)),
            last_good: self.duration(tool, "last_good"),
        }
    }

    fn refuse_on_server(&mut self, server: &Section) {
        for (key, entry) in server.node.entries() {
            if CONTRACT_KEYS.contains(&key) && !entry.value.is_null() {
                let message =
                    format!("{} sets `{key}`, which is not supported by this version on an MCP server", server.what);
                let help = "remove it; it is for `http` and `command` tools";
                self.note(Mistake::new("unsupported", &entry.key_span, message, help));
            }
        }
    }

    fn result_check(&mut self, node: &Node, tool: &str) -> Option<ResultCheck> {
        let what = format!("a check of {tool}");
        let check = self.section(node, &what, &CHECK)?;
        let (kind, value) = self.exactly_one(&check, CHECK.known)?;
        let what = format!("`{kind}` of {tool}");
        match kind {
            "expr" => self.expression(value, "`expr`", &RESULT).map(ResultCheck::Expr),
            "fresh" => self.fresh(value, &what),
            _ => self.agrees_with(value, &what),
        }
    }

    fn fresh(&mut self, node: &Node, what: &str) -> Option<ResultCheck> {
        let fresh = self.section(node, what, &FRESH)?;
        let field = self.required(&fresh, "field").and_then(|node| self.dotted_field(node));
        let within = self.required(&fresh, "within").and_then(|_| self.duration(&fresh, "within"));
        Some(ResultCheck::Fresh { field: field?, within: within? })
    }

    fn agrees_with(&mut self, node: &Node, what: &str) -> Option<ResultCheck> {
        let agreement = self.section(node, what, &AGREES_WITH)?;
        let user = format!("{what} names");
        let tool = self.required(&agreement, "tool").and_then(|node| self.reference(TOOL, node, "tool", &user));
        let listed = self.required(&agreement, "fields")?;
        if listed.text().is_none() && listed.items().is_empty() {
            return self.refuse("bad_value", listed, format!("{what} names no field"), "list some, as in `[total]`");
        }
        let fields = self.words(listed, "`fields`").into_iter().filter_map(|(_, at)| self.dotted_field(at)).collect();
        Some(ResultCheck::AgreesWith { tool: tool?, fields })
    }

    /// It is not looked up in `returns`, which need not list every field.
    fn dotted_field(&mut self, node: &Node) -> Option<String> {
        let field = self.filled_text(node, "a field")?;
        if field.split('.').any(str::is_empty) {
            let message = format!("the field {} has an empty step", quoted(field));
            return self.refuse("bad_value", node, message, "write it as `as_of` or `order.as_of`");
        }
        Some(field.to_owned())
    }

    fn poll(&mut self, node: &Node, tool: &str) -> Option<Poll> {
        let what = format!("`poll` of {tool}");
        let poll = self.section(node, &what, &POLL)?;
        let until = self.required(&poll, "until").and_then(|node| self.expression(node, "`until`", &RESULT));
        let [every, limit] = [("every", DEFAULT_POLL_PAUSE), ("for", DEFAULT_POLL_LIMIT)]
            .map(|(key, usual)| if poll.get(key).is_some() { self.duration(&poll, key) } else { Some(usual) });
        let (every, limit) = (every?, limit?);
        if every > limit {
            let [every, limit] = [every, limit].map(humantime::format_duration);
            let message = format!("{what} asks every {every} for {limit}, so it would never ask again");
            return self.refuse("conflict", node, message, "make `every` shorter, or `for` longer");
        }
        Some(Poll { until: until?, every, limit })
    }
}
