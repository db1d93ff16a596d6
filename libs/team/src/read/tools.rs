//! The `tools` section.

use std::time::Duration;

use indexmap::IndexMap;
use planaria_contracts::Schema;
use planaria_proto::Effect;
use serde_json::{Map, Value, json};

use super::contracts::Contract;
use super::transports::Arguments;
use super::{Keys, Reader, Section};
use crate::error::Mistake;
use crate::wording::closest;
use crate::yaml::Node;
use crate::{Template, Tool, Transport};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

const TOOL: Keys = Keys {
    known: &[
        "description",
        "http",
        "command",
        "env",
        "mcp",
        "parameters",
        "effect",
        "timeout",
        "concurrency",
        "rate",
        "breaker",
        "returns",
        "checks",
        "fallback",
        "poll",
        "last_good",
    ],
    unsupported: &["probe", "undo", "bind", "require", "approval", "once_per"],
};
const HTTP: Keys = Keys { known: &["method", "url", "headers"], unsupported: &["encoding"] };
const MCP: Keys = Keys { known: &["command", "env", "url", "headers"], unsupported: &[] };
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
pub(super) const EFFECTS: [(&str, Effect); 5] = [
    ("read", Effect::Read),
    ("local", Effect::Local),
    ("idempotent", Effect::Idempotent),
    ("write", Effect::Write),
    ("destructive", Effect::Destructive),
];

impl Reader<'_> {
    pub(super) fn tool(&mut self, node: &Node, what: &str) -> Option<Tool> {
        let tool = self.section(node, what, &TOOL)?;
        let description = self.text_or_empty(&tool, "description");
        let timeout = self.duration(&tool, "timeout").unwrap_or(DEFAULT_TIMEOUT);
        let effect = tool.get("effect").and_then(|node| self.one_of(node, "`effect`", &EFFECTS));
        let is_effect_unread = effect.is_none() && (tool.get("effect").is_some() || tool.is_misspelt("effect"));
        let transport = self.transport(&tool);
        let effect = effect.or(transport.as_ref().and_then(default_effect)).filter(|_| !is_effect_unread);
        let limits = self.limits(&tool);
        let Contract { returns, checks, fallback, poll, last_good } = self.contract(&tool, effect);
        let arguments = transport.as_ref().map(|transport| arguments(transport, node)).unwrap_or_default();
        let parameters = match tool.get("parameters") {
            Some(declared) => self.parameters(declared, what, &arguments)?,
            None => self.implied_parameters(node, &arguments)?,
        };
        let transport = transport?;
        Some(Tool {
            description,
            transport,
            parameters,
            effect,
            timeout,
            limits,
            returns,
            checks,
            fallback,
            poll,
            last_good,
        })
    }

    fn transport(&mut self, tool: &Section) -> Option<Transport> {
        match self.exactly_one(tool, &["http", "command", "mcp"])? {
            ("http", node) => {
                self.forbid(tool, "env", "`http`", "remove it; a URL or header can use `${NAME}`");
                self.http(node, &format!("`http` of {}", tool.what))
            }
            ("mcp", node) => {
                self.forbid(tool, "env", "`mcp` beside it", "move it inside `mcp`");
                self.forbid(tool, "parameters", "`mcp`", "remove it; the server describes its own tools");
                self.mcp(node, &format!("`mcp` of {}", tool.what))
            }
            _ => {
                if tool.get("effect").is_none() && !tool.is_misspelt("effect") {
                    let message = format!("{} is a command, so it must declare its `effect`", tool.what);
                    let help = "add `effect: read`, or else `local`, `idempotent`, `write` or `destructive`";
                    self.note(Mistake::new("missing_key", &tool.node.span, message, help));
                }
                self.program(tool, Arguments::Allowed).map(Transport::Command)
            }
        }
    }

    fn http(&mut self, node: &Node, what: &str) -> Option<Transport> {
        let http = self.section(node, what, &HTTP)?;
        let methods = METHODS.map(|method| (method, method));
        let method = http.get("method").and_then(|node| self.one_of(node, "`method`", &methods)).unwrap_or("GET");
        Some(Transport::Http { method: method.into(), endpoint: self.endpoint(&http, Arguments::Allowed)? })
    }

    fn mcp(&mut self, node: &Node, what: &str) -> Option<Transport> {
        let mcp = self.section(node, what, &MCP)?;
        if self.exactly_one(&mcp, &["command", "url"])?.0 == "command" {
            self.forbid(&mcp, "headers", "`command`", "pass settings to the program in `env`");
            self.program(&mcp, Arguments::Refused).map(Transport::McpStdio)
        } else {
            self.forbid(&mcp, "env", "`url`", "pass settings to the server in `headers`");
            self.endpoint(&mcp, Arguments::Refused).map(Transport::McpHttp)
        }
    }

    fn parameters(&mut self, node: &Node, tool: &str, arguments: &IndexMap<&str, &Node>) -> Option<Schema> {
        let what = format!("`parameters` of {tool}");
        let schema = self.schema(node, &what)?;
        if let Some(kind) = node.get("type").filter(|kind| kind.text() != Some("object")) {
            let message = format!("{what} must have `type: object`");
            return self.refuse(
                "bad_schema",
                kind,
                message,
                "models pass arguments by name: list them in `properties`",
            );
        }
        let properties = node.get("properties");
        let required = node.get("required").map(Node::items).unwrap_or_default();
        let is_declared = |name: &str| match properties {
            Some(properties) => properties.entry(name).is_some(),
            None => required.iter().any(|entry| entry.text() == Some(name)),
        };
        for (name, at) in arguments.iter().filter(|(name, _)| !is_declared(name)) {
            if self.is_full() {
                break;
            }
            let help = match closest(name, properties.into_iter().flat_map(Node::entries).map(|(name, _)| name)) {
                Some(guess) => format!("did you mean `{{{guess}}}`?"),
                None => {
                    format!("add it to `parameters.properties`, or write `{{{{{name}}}}}` for the braces themselves")
                }
            };
            let message = format!("{tool} uses `{{{name}}}`, which is not one of its parameters");
            self.note(Mistake::new("unknown_parameter", &at.span, message, help));
        }
        Some(schema)
    }

    fn implied_parameters(&mut self, tool: &Node, arguments: &IndexMap<&str, &Node>) -> Option<Schema> {
        let properties: Map<_, _> = arguments.keys().map(|name| ((*name).into(), json!({"type": "string"}))).collect();
        let mut source = json!({"type": "object", "properties": properties});
        if !arguments.is_empty() {
            source["required"] = arguments.keys().copied().collect::<Value>();
        }
        Schema::compile(source)
            .map_or_else(|reason| self.refuse("bad_schema", tool, reason, "declare `parameters`"), Some)
    }
}

/// Each `{name}` of a tool, with a place where it stands.
pub(super) fn arguments<'a>(transport: &'a Transport, tool: &'a Node) -> IndexMap<&'a str, &'a Node> {
    let placed: Vec<(&Template, &Node)> = match transport {
        Transport::Http { endpoint, .. } => {
            tool.get("http").and_then(|http| http.get("url")).map(|url| (&endpoint.url, url)).into_iter().collect()
        }
        Transport::Command(program) => {
            program.words.iter().zip(tool.get("command").map(Node::items).unwrap_or_default()).collect()
        }
        Transport::McpStdio(_) | Transport::McpHttp(_) => Vec::new(),
    };
    placed.into_iter().flat_map(|(template, at)| template.arguments().map(move |name| (name, at))).collect()
}

fn default_effect(transport: &Transport) -> Option<Effect> {
    let Transport::Http { method, .. } = transport else { return None };
    Some(match method.as_str() {
        "GET" => Effect::Read,
        "PUT" => Effect::Idempotent,
        "DELETE" => Effect::Destructive,
        _ => Effect::Write,
    })
}
