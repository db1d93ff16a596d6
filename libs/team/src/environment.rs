//! What a team needs from the environment, and which of it is secret.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::{
    Agent, Check, Endpoint, OnFailure, Planning, Program, ResultCheck, Scorer, Secrets, Team, Template, Tool,
    Transport, variable,
};

const SECRET_WORDS: [&str; 8] = ["TOKEN", "KEY", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "SECRET", "CREDENTIAL"];

/// A variable that a run would need, and that this process lacks.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the environment variable {variable} is not set; {needed_by} needs it")]
pub struct Unset {
    pub variable: String,
    /// As in "the tool `get_order`".
    pub needed_by: String,
}

/// One place where the file names a variable.
struct Mention<'a> {
    variable: &'a str,
    owner: String,
    is_required: bool,
    is_secret: bool,
}

impl Team {
    /// The pools that its agents run in, each once.
    pub fn pools(&self) -> Vec<&str> {
        self.agents.values().map(|agent| agent.pool.as_str()).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Each variable once. Models, tools and agents that no run can reach need nothing.
    pub fn unset_variables(&self) -> Vec<Unset> {
        let mut seen = HashSet::new();
        self.mentions()
            .into_iter()
            .filter(|mention| mention.is_required && seen.insert(mention.variable))
            .filter(|mention| variable(mention.variable).is_err())
            .map(|mention| Unset { variable: mention.variable.to_owned(), needed_by: mention.owner })
            .collect()
    }

    /// API keys, the variables in `headers` and `env`, and those in the file that are named like a secret.
    pub fn secret_variables(&self) -> Vec<&str> {
        let secret = self.mentions().into_iter().filter(|mention| mention.is_secret);
        secret.map(|mention| mention.variable).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// The values of `secret_variables` in this process.
    pub fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| Secrets::new(self.secret_variables().into_iter().flat_map(variable)))
    }

    fn mentions(&self) -> Vec<Mention<'_>> {
        let agents = self.answerers();
        let working = || agents.iter().filter(|(_, _, works)| *works).map(|(_, agent, _)| *agent);
        let models = self.models_reached(working());
        let tools = self.tools_reached(working());

        let mut all = Vec::new();
        for (name, model) in &self.models {
            let (owner, is_used) = (format!("the model `{name}`"), models.contains(name.as_str()));
            if let Some(variable) = &model.api_key_env {
                all.push(Mention { variable, owner: owner.clone(), is_required: is_used, is_secret: true });
            }
            all.extend(mentions_in(model.base_url.iter().chain([&model.model]), &[], &owner, is_used));
        }
        for (name, tool) in &self.tools {
            let (owner, is_used) = (format!("the tool `{name}`"), tools.contains(name.as_str()));
            all.extend(match &tool.transport {
                Transport::Http { endpoint: Endpoint { url, headers }, .. }
                | Transport::McpHttp(Endpoint { url, headers }) => mentions_in([url], headers, &owner, is_used),
                Transport::Command(Program { words, env }) | Transport::McpStdio(Program { words, env }) => {
                    mentions_in(words, env, &owner, is_used)
                }
            });
        }
        for (owner, agent, works) in &agents {
            for program in checking_programs(agent) {
                all.extend(mentions_in(&program.words, &program.env, &format!("a check of {owner}"), *works));
            }
        }
        all
    }

    fn models_reached<'a>(&'a self, agents: impl Iterator<Item = &'a Agent>) -> HashSet<&'a str> {
        let named = agents.map(|agent| &agent.model).chain(&self.critic).map(String::as_str);
        reached(named.collect(), |name| {
            self.models.get(name).into_iter().flat_map(|model| model.fallback.iter().chain(&model.stronger))
        })
    }

    fn tools_reached<'a>(&'a self, agents: impl Iterator<Item = &'a Agent>) -> HashSet<&'a str> {
        let mut named: Vec<_> =
            agents.flat_map(|agent| &agent.tools).filter_map(|tool| tool.split('.').next()).collect();
        if let OnFailure::Tool { tool, .. } = &self.on_failure {
            named.push(tool);
        }
        reached(named, |name| self.tools.get(name).into_iter().flat_map(linked_tools))
    }

    /// The agents and the planner, each with whether a run can give it work.
    fn answerers(&self) -> Vec<(String, &Agent, bool)> {
        let planned: Option<HashSet<_>> = match &self.planning {
            Planning::Fixed(tasks) => Some(tasks.iter().map(|task| &task.agent).collect()),
            _ => None,
        };
        let works = |name| planned.as_ref().is_none_or(|planned| planned.contains(name));
        let mut all: Vec<_> =
            self.agents.iter().map(|(name, agent)| (format!("the agent `{name}`"), agent, works(name))).collect();
        if let Planning::Planner(planner) = &self.planning {
            all.push(("the planner".into(), &planner.agent, true));
        }
        all
    }
}

fn reached<'a, Next: Iterator<Item = &'a String>>(
    mut pending: Vec<&'a str>,
    next: impl Fn(&'a str) -> Next,
) -> HashSet<&'a str> {
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            pending.extend(next(name).map(String::as_str));
        }
    }
    seen
}

fn linked_tools(tool: &Tool) -> impl Iterator<Item = &String> {
    let second_sources = tool.checks.iter().filter_map(|check| match check {
        ResultCheck::AgreesWith { tool, .. } => Some(tool),
        _ => None,
    });
    second_sources.chain(&tool.fallback)
}

fn checking_programs(agent: &Agent) -> impl Iterator<Item = &Program> {
    let checking = agent.checks.iter().filter_map(|check| match check {
        Check::Command { program, .. } => Some(program),
        _ => None,
    });
    checking.chain(agent.score.iter().filter_map(|score| match &score.scorer {
        Scorer::Command { program, .. } => Some(program),
        _ => None,
    }))
}

fn mentions_in<'a>(
    open: impl IntoIterator<Item = &'a Template>,
    secret: &'a [(String, Template)],
    owner: &str,
    is_used: bool,
) -> Vec<Mention<'a>> {
    let templates = open.into_iter().map(|text| (text, false)).chain(secret.iter().map(|(_, text)| (text, true)));
    templates
        .flat_map(|(template, in_secret_place)| {
            template.variables().map(move |(variable, has_default)| Mention {
                variable,
                owner: owner.to_owned(),
                is_required: is_used && !has_default,
                is_secret: in_secret_place || is_named_like_a_secret(variable),
            })
        })
        .collect()
}

/// By the ends of its words, so that `APIKEY` and `TOKEN_2` are, and `TOKENIZER` is not.
fn is_named_like_a_secret(name: &str) -> bool {
    name.to_ascii_uppercase().split(|c: char| !c.is_ascii_alphabetic()).any(|word| {
        let singular = word.strip_suffix('S').unwrap_or(word);
        SECRET_WORDS.iter().any(|secret| word.ends_with(secret) || singular.ends_with(secret))
    })
}
