//! Turns the YAML tree into a team. A reader that meets a fault notes it and goes on, so one pass finds them all.

mod agents;
mod checks;
mod models;
mod planning;
mod schemas;
mod sections;
mod tools;
mod transports;
mod values;

use std::path::Path;

use indexmap::IndexMap;

use self::sections::{Keys, Section};
use crate::error::{MAX_MISTAKES, Mistake, line_of};
use crate::wording::{choices, closest, quoted};
use crate::yaml::{self, Node};
use crate::{Budget, Team};

const TEAM: Keys = Keys {
    known: &["name", "models", "tools", "agents", "planner", "plan", "critic", "supervisor", "budget", "on_failure"],
    unsupported: &["inputs", "on_wait", "triggers"],
};
const CRITIC: Keys = Keys { known: &["model"], unsupported: &[] };
const SUPERVISOR: Keys = Keys { known: &["max_steps"], unsupported: &["model"] };
const BUDGET: Keys = Keys { known: &["recoveries", "steps", "time"], unsupported: &["tokens", "cost"] };

pub(crate) fn team(path: &Path, source: &str) -> Result<Team, Vec<Mistake>> {
    let (root, mistakes) = yaml::parse(source).map_err(|mistake| vec![mistake])?;
    let mut reader = Reader { source, root: &root, misspelt: Vec::new(), mistakes };
    reader.team(path).filter(|_| reader.mistakes.is_empty()).ok_or(reader.mistakes)
}

/// Its methods return `None`, or a stand-in, only once they have noted why.
struct Reader<'a> {
    source: &'a str,
    /// Names are looked up here, so that a fault in a definition does not also fault each use of it.
    root: &'a Node,
    /// Top-level keys that are there under a wrong spelling, and so need not be missed elsewhere.
    misspelt: Vec<&'static str>,
    mistakes: Vec<Mistake>,
}

#[derive(Clone, Copy)]
struct Kind {
    noun: &'static str,
    section: &'static str,
    code: &'static str,
    label: &'static str,
}

const MODEL: Kind = Kind { noun: "model", section: "models", code: "unknown_model", label: "not under `models`" };
const TOOL: Kind = Kind { noun: "tool", section: "tools", code: "unknown_tool", label: "not under `tools`" };
const AGENT: Kind = Kind { noun: "agent", section: "agents", code: "unknown_agent", label: "not under `agents`" };

impl<'a> Reader<'a> {
    fn team(&mut self, path: &Path) -> Option<Team> {
        let team = self.section(self.root, "the team", &TEAM)?;
        self.misspelt.clone_from(&team.misspelt);
        self.required(&team, "models");
        self.required(&team, "agents");
        let name = self.required(&team, "name").and_then(|name| self.name(name, "the team"));
        let models = self.definitions(MODEL, Self::model);
        let tools = self.definitions(TOOL, Self::tool);
        let agents = self.definitions(AGENT, Self::agent);
        let planning = self.planning(&team, agents.values().next());
        let critic = team.get("critic").and_then(|critic| self.critic(critic));
        let max_steps = team.get("supervisor").and_then(|supervisor| self.max_steps(supervisor));
        let budget = team.get("budget").and_then(|budget| self.budget(budget)).unwrap_or_default();
        if let Some(on_failure) = team.get("on_failure") {
            self.on_failure(on_failure);
        }
        let (path, source) = (path.to_owned(), self.source.to_owned());
        Some(Team {
            name: name?,
            path,
            source,
            models,
            tools,
            agents,
            planning: planning?,
            critic,
            max_steps,
            budget,
            secrets: Default::default(),
        })
    }

    fn definitions<T>(&mut self, kind: Kind, read: fn(&mut Self, &Node, &str) -> Option<T>) -> IndexMap<String, T> {
        let mut all = IndexMap::new();
        let Some(section) = self.root.get(kind.section) else { return all };
        if self.expect_map(section, &quoted(kind.section)).is_some()
            && section.entries().next().is_none()
            && kind.section != TOOL.section
        {
            let help = format!("define at least one {}", kind.noun);
            self.note(Mistake::new("missing_key", &section.span, format!("`{}` is empty", kind.section), help));
        }
        for (name, entry) in section.entries() {
            self.check_name(name, &entry.key_span, &format!("this {}", kind.noun));
            let what = format!("{} {}", kind.noun, quoted(name));
            all.extend(read(self, &entry.value, &what).map(|definition| (name.to_owned(), definition)));
        }
        all
    }

    fn definition(&self, kind: Kind, name: &str) -> Option<&'a Node> {
        Some(&self.root.get(kind.section)?.entry(name)?.value)
    }

    /// `user` is as in "agent `clerk` lists".
    fn note_undefined(&mut self, kind: Kind, name: &str, at: &Node, user: &str) {
        if self.is_full() || self.misspelt.contains(&kind.section) {
            return;
        }
        let defined: Vec<_> = self.root.get(kind.section).into_iter().flat_map(Node::entries).collect();
        let names = || defined.iter().map(|(name, _)| *name);
        let guess = closest(name, names()).and_then(|guess| defined.iter().find(|(name, _)| *name == guess));
        let help = match guess {
            Some((guess, entry)) => {
                let line = line_of(self.source, entry.key_span.start);
                format!("did you mean {}? It is defined on line {line}.", quoted(guess))
            }
            None if defined.is_empty() => format!("define it under `{}`", kind.section),
            None => format!("use {}, or define it under `{}`", choices(names()), kind.section),
        };
        let message = format!("{user} the {} {}, which this team does not define", kind.noun, quoted(name));
        self.note(Mistake::new(kind.code, &at.span, message, help).labelled(kind.label));
    }

    fn model_of(&mut self, section: &Section) -> Option<String> {
        let node = self.required(section, "model")?;
        let name = self.text(node, "`model`")?;
        if self.definition(MODEL, name).is_none() {
            self.note_undefined(MODEL, name, node, &format!("{} uses", section.what));
        }
        Some(name.to_owned())
    }

    fn critic(&mut self, node: &Node) -> Option<String> {
        let critic = self.section(node, "the critic", &CRITIC)?;
        self.model_of(&critic)
    }

    fn max_steps(&mut self, node: &Node) -> Option<u32> {
        let supervisor = self.section(node, "the supervisor", &SUPERVISOR)?;
        self.count(&supervisor, "max_steps", 1)?.try_into().ok()
    }

    fn budget(&mut self, node: &Node) -> Option<Budget> {
        let budget = self.section(node, "the budget", &BUDGET)?;
        Some(Budget {
            recoveries: self.count(&budget, "recoveries", 0),
            steps: self.count(&budget, "steps", 1),
            time: self.duration(&budget, "time"),
        })
    }

    fn on_failure(&mut self, node: &Node) {
        let setting = if node.entry("answer").is_some() {
            "on_failure: { answer }"
        } else if node.text().is_some_and(|text| text.eq_ignore_ascii_case("escalate")) {
            "on_failure: escalate"
        } else {
            self.one_of(node, "`on_failure`", &[("fail", ())]);
            return;
        };
        let message = format!("`{setting}` is not supported by this version");
        self.note(Mistake::new("unsupported", &node.span, message, "use `on_failure: fail`, or leave it out"));
    }

    fn note(&mut self, mistake: Mistake) {
        // An alias brings the same text here once for each use.
        let is_new = |noted: &Mistake| (&noted.span, &noted.message) != (&mistake.span, &mistake.message);
        if !self.is_full() && self.mistakes.iter().all(is_new) {
            self.mistakes.push(mistake);
        }
    }

    /// Notes a mistake, for a reader that then has nothing to return.
    fn refuse<T>(&mut self, code: &'static str, at: &Node, message: String, help: impl Into<String>) -> Option<T> {
        self.note(Mistake::new(code, &at.span, message, help));
        None
    }

    fn is_full(&self) -> bool {
        self.mistakes.len() > MAX_MISTAKES
    }
}
