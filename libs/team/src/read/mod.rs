//! Turns the YAML tree into a team. A reader that meets a fault notes it and goes on, so one pass finds them all.

mod agents;
mod chains;
mod checks;
mod contracts;
mod expressions;
mod limits;
mod links;
mod mask;
mod models;
mod on_failure;
mod planning;
mod schemas;
mod scores;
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
    known: &[
        "name",
        "models",
        "tools",
        "agents",
        "planner",
        "plan",
        "critic",
        "supervisor",
        "budget",
        "on_failure",
        "mask",
    ],
    unsupported: &["inputs", "on_wait", "triggers"],
};
const CRITIC: Keys = Keys { known: &["model"], unsupported: &[] };
const SUPERVISOR: Keys = Keys { known: &["max_steps"], unsupported: &["model"] };
const BUDGET: Keys = Keys { known: &["recoveries", "steps", "tokens", "cost", "time"], unsupported: &[] };
const MAX_COST: f64 = 1e9;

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
        self.refuse_cycles(MODEL, "fallback");
        self.refuse_cycles(MODEL, "stronger");
        self.refuse_cycles(TOOL, "fallback");
        self.check_links(&tools);
        let agents = self.definitions(AGENT, Self::agent);
        let planning = self.planning(&team, agents.values().next());
        let critic = team.get("critic").and_then(|critic| self.critic(critic));
        let max_steps = team.get("supervisor").and_then(|supervisor| self.max_steps(supervisor));
        let budget = team.get("budget").and_then(|budget| self.budget(budget)).unwrap_or_default();
        let on_failure = team.get("on_failure").and_then(|node| self.on_failure(node, &tools)).unwrap_or_default();
        let personal = team.get("mask").and_then(|mask| self.mask(mask)).unwrap_or_default();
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
            on_failure,
            personal,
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

    /// Reads the name of something that the team must define.
    fn reference(&mut self, kind: Kind, node: &Node, key: &str, user: &str) -> Option<String> {
        let name = self.text(node, &quoted(key))?;
        if self.definition(kind, name).is_none() {
            self.note_undefined(kind, name, node, user);
        }
        Some(name.to_owned())
    }

    fn model_of(&mut self, section: &Section) -> Option<String> {
        let node = self.required(section, "model")?;
        self.reference(MODEL, node, "model", &format!("{} uses", section.what))
    }

    fn critic(&mut self, node: &Node) -> Option<String> {
        let critic = self.section(node, "the critic", &CRITIC)?;
        self.model_of(&critic)
    }

    fn max_steps(&mut self, node: &Node) -> Option<u32> {
        let supervisor = self.section(node, "the supervisor", &SUPERVISOR)?;
        self.small_count(&supervisor, "max_steps")
    }

    fn budget(&mut self, node: &Node) -> Option<Budget> {
        let budget = self.section(node, "the budget", &BUDGET)?;
        Some(Budget {
            recoveries: self.count(&budget, "recoveries", 0),
            steps: self.count(&budget, "steps", 1),
            tokens: self.count(&budget, "tokens", 1),
            cost: budget.get("cost").and_then(|cost| self.cost(cost)),
            time: self.duration(&budget, "time"),
        })
    }

    fn cost(&mut self, node: &Node) -> Option<f64> {
        let cost = self.amount(node, "`cost`", MAX_COST)?;
        if cost == 0.0 {
            let message = "`cost` is 0, so a run could not make its first call".into();
            return self.refuse("bad_value", node, message, "give it in USD, as in `0.50`, or leave it out");
        }
        let models = self.root.get(MODEL.section).into_iter().flat_map(Node::entries);
        for (name, model) in models.filter(|(_, model)| model.value.get("price").is_none()) {
            let message = format!("the budget limits `cost`, but model {} has no `price`", quoted(name));
            let help = "add `price: { input: 3, output: 15 }`, in USD per million tokens; a free model has 0 for both";
            self.note(Mistake::new("missing_key", &model.key_span, message, help));
        }
        Some(cost)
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
