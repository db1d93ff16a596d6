//! The `agents` section.

use indexmap::IndexSet;

use super::{Keys, Reader, Section, TOOL};
use crate::Agent;
use crate::error::Mistake;
use crate::wording::quoted;
use crate::yaml::Node;

const DEFAULT_POOL: &str = "default";

const AGENT: Keys = Keys {
    known: &["description", "model", "instructions", "tools", "pool", "output", "checks"],
    unsupported: &["states", "lessons", "workspace"],
};

impl Reader<'_> {
    pub(super) fn agent(&mut self, node: &Node, what: &str) -> Option<Agent> {
        let section = self.section(node, what, &AGENT)?;
        let description = self.text_or_empty(&section, "description");
        let tools = section.get("tools").map(|tools| self.agent_tools(tools, what)).unwrap_or_default();
        let pool = section.get("pool").and_then(|pool| self.name(pool, "a pool"));
        let agent = self.answerer(&section, tools)?;
        Some(Agent { description, pool: pool.unwrap_or(agent.pool), ..agent })
    }

    /// What agents and the planner have in common.
    pub(super) fn answerer(&mut self, section: &Section, tools: Vec<String>) -> Option<Agent> {
        let model = self.model_of(section);
        let instructions = self.text_or_empty(section, "instructions");
        let output = section.get("output").and_then(|node| self.schema(node, &format!("`output` of {}", section.what)));
        let (checks, score) = self.checks(section, &tools);
        let (description, pool) = (String::new(), DEFAULT_POOL.into());
        Some(Agent { description, model: model?, instructions, tools, pool, output, checks, score })
    }

    fn agent_tools(&mut self, node: &Node, agent: &str) -> Vec<String> {
        let mut tools = IndexSet::new();
        for (name, at) in self.words(node, "`tools`") {
            let (server, member) = name.split_once('.').map_or((name, None), |(server, tool)| (server, Some(tool)));
            match (self.definition(TOOL, server), member) {
                (None, _) => self.note_undefined(TOOL, server, at, &format!("{agent} lists")),
                (Some(tool), Some(member)) if member.is_empty() || tool.get("mcp").is_none() => {
                    let message = format!("{agent} lists {}, which is not a tool of an MCP server", quoted(name));
                    self.note(Mistake::new(TOOL.code, &at.span, message, format!("did you mean {}?", quoted(server))));
                }
                _ => {}
            }
            tools.insert(name);
        }
        // A whole server covers its single tools, which would else be offered twice.
        let is_covered = |name: &str| name.split_once('.').is_some_and(|(server, _)| tools.contains(server));
        tools.iter().filter(|name| !is_covered(name)).map(|name| (*name).to_owned()).collect()
    }
}
