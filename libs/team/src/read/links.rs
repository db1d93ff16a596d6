//! Whether a tool that the runtime calls by itself, as a `fallback` or a second source, can do that job.

use indexmap::{IndexMap, IndexSet};
use planaria_proto::Effect;
use serde_json::Value;

use super::tools::{EFFECTS, arguments};
use super::{Reader, TOOL};
use crate::error::Mistake;
use crate::wording::quoted;
use crate::yaml::Node;
use crate::{Tool, Transport};

/// How far a tool's arguments are followed down its chain, which may still be a cycle here.
const MAX_FOLLOWED: usize = 16;

pub(super) type Tools = IndexMap<String, Tool>;

/// A place where the file names a tool.
pub(super) struct Link<'a> {
    /// As in "`fallback` of tool `get_order`".
    pub what: &'a str,
    pub at: &'a Node,
}

impl Reader<'_> {
    pub(super) fn check_links(&mut self, tools: &Tools) {
        for (name, tool) in tools.iter().filter(|(_, tool)| !is_server(tool)) {
            let Some(node) = self.definition(TOOL, name) else { continue };
            if let Some(at) = node.get("fallback") {
                let what = format!("`fallback` of tool {}", quoted(name));
                self.check_fallback(&Link { what: &what, at }, tool, tools);
            }
            let checks = node.get("checks").map(Node::items).unwrap_or_default();
            for at in checks.iter().filter_map(|check| check.get("agrees_with")?.get("tool")) {
                let what = format!("`agrees_with` of tool {}", quoted(name));
                let link = Link { what: &what, at };
                if at.text() == Some(name) {
                    self.note(Mistake::new(
                        "conflict",
                        &at.span,
                        format!("{what} names itself"),
                        "name another source",
                    ));
                } else if let Some((other, _)) = self.linked(&link, Some(Effect::Read), tools) {
                    self.check_supply(&link, tool, other, tools);
                }
            }
        }
    }

    fn check_fallback(&mut self, link: &Link, tool: &Tool, tools: &Tools) {
        let Some((first, _)) = self.linked(link, tool.effect, tools) else { return };
        let chain = std::iter::successors(Some(first), |name| tools.get(*name)?.fallback.as_deref());
        for name in chain.take(MAX_FOLLOWED) {
            self.check_supply(link, tool, name, tools);
        }
    }

    /// The tool that is named, if it is an HTTP or command tool with this effect.
    pub(super) fn linked<'t>(
        &mut self,
        link: &Link,
        effect: Option<Effect>,
        tools: &'t Tools,
    ) -> Option<(&'t str, &'t Tool)> {
        let (name, tool) = tools.get_key_value(link.at.text()?)?;
        let naming = format!("{} names {}", link.what, quoted(name));
        if is_server(tool) {
            let message = format!("{naming}, an MCP server, which is not supported by this version");
            return self.refuse("unsupported", link.at, message, "name an `http` or `command` tool");
        }
        if let (Some(wanted), Some(found)) = (effect.and_then(effect_name), tool.effect.and_then(effect_name))
            && wanted != found
        {
            let message = format!("{naming}, whose effect is `{found}` and not `{wanted}`");
            return self.refuse("conflict", link.at, message, format!("name a tool that has `effect: {wanted}`"));
        }
        Some((name, tool))
    }

    fn check_supply(&mut self, link: &Link, giver: &Tool, taker: &str, tools: &Tools) {
        let supplies = |name: &str| listed_parameters(giver).is_none_or(|listed| listed.contains_key(name));
        if let Some(name) = self.needed_arguments(taker, tools).into_iter().find(|name| !supplies(name)) {
            let message = format!(
                "{} leads to {}, which needs the argument {}, but the first tool has no such parameter",
                link.what,
                quoted(taker),
                quoted(&name)
            );
            let help = "both are called with the same arguments, so give them the same names";
            self.note(Mistake::new("unknown_parameter", &link.at.span, message, help));
        }
    }

    /// Its `{name}`s and its required parameters.
    pub(super) fn needed_arguments(&self, name: &str, tools: &Tools) -> IndexSet<String> {
        let (Some(tool), Some(node)) = (tools.get(name), self.definition(TOOL, name)) else { return IndexSet::new() };
        let required = tool.parameters.source()["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        arguments(&tool.transport, node).into_keys().chain(required).map(String::from).collect()
    }
}

/// Without such a list, a tool takes any argument.
pub(super) fn listed_parameters(tool: &Tool) -> Option<&serde_json::Map<String, Value>> {
    tool.parameters.source()["properties"].as_object()
}

fn is_server(tool: &Tool) -> bool {
    matches!(tool.transport, Transport::McpStdio(_) | Transport::McpHttp(_))
}

fn effect_name(effect: Effect) -> Option<&'static str> {
    EFFECTS.iter().find(|(_, named)| *named == effect).map(|(name, _)| *name)
}
