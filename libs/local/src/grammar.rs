//! The grammar that each role's reply must follow, in llguidance's dialect of Lark.

use std::fmt::Display;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use crate::chat::{ANSWER, call_opening};
use crate::{Error, Role, schema};

/// More than the default token limit holds, so that a plan that is too long fails instead of losing its end.
const MOST_TASKS: usize = 48;

const TEXT: &str = r"/\S(.|\n)*/";
/// With no comma and no "and", a goal cannot name several things, so the model has to split them into tasks.
const TASK_GOAL: &str = r#"/[^",\\\x00-\x20][^",\\\x00-\x1f]{0,119}/ & ~/.* and.*/"#;

pub struct Grammars(ParserFactory);

impl Grammars {
    pub fn new(vocabulary: TokEnv) -> Result<Grammars, Error> {
        let mut factory = ParserFactory::new_simple(&vocabulary).map_err(Error::failed)?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Grammars(factory))
    }

    pub fn matcher(&self, role: &Role) -> Result<Matcher, Error> {
        self.compile(self.lark(role)?).map_err(|cause| Error::unfollowable("the schemas of this task", cause))
    }

    fn lark(&self, role: &Role) -> Result<String, Error> {
        let answer = |output: Option<&Value>| output.map_or(Ok(TEXT.into()), |it| self.json(it, "the output schema"));
        Ok(match role {
            Role::Agent { tools, output, .. } if !tools.is_empty() => {
                let mut choices = vec![format!("{} {}", literal(ANSWER), answer(output.as_ref())?)];
                for tool in tools {
                    let what = format!("the parameters of the tool `{}`", tool.name);
                    let arguments = self.json(&schema::arguments(&tool.parameters), what)?;
                    choices.push(format!(r#"{} {arguments} "}}""#, literal(&call_opening(&tool.name))));
                }
                format!("start: {}", choices.join(" | "))
            }
            Role::Agent { output, .. } | Role::FinalAnswer { output, .. } => {
                format!("start: {}", answer(output.as_ref())?)
            }
            Role::Critic { shape } => format!("start: {}", answer(Some(shape))?),
            Role::Planner { agents } if agents.is_empty() => {
                return Err(Error::Setup("the planner has no agent to give a task to. Add one to the team".into()));
            }
            Role::Planner { agents } => plan(agents),
        })
    }

    /// Each schema is tried alone, so that a hard one does not loosen the others.
    fn json(&self, schema: &Value, what: impl Display) -> Result<String, Error> {
        let mut cause = String::new();
        for rule in schema::candidates(schema).map(json_rule) {
            match self.compile(format!("start: {rule}")) {
                Ok(_) => return Ok(rule),
                Err(why) => cause = why,
            }
        }
        Err(Error::unfollowable(what, cause))
    }

    fn compile(&self, lark: String) -> Result<Matcher, String> {
        let matcher = Matcher::new(self.0.create_parser(TopLevelGrammar::from_lark(lark)));
        // A grammar that allows nothing may compile, and fail only when it is asked for a token.
        matcher.deep_clone().compute_mask().map_err(|cause| cause.to_string())?;
        Ok(matcher)
    }
}

/// Ids are fixed, and a task can need only earlier ones, so no plan has a cycle.
fn plan(agents: &[(String, String)]) -> String {
    let names: Vec<_> = agents.iter().map(|(name, _)| literal(&literal(name))).collect();
    let mut rules = vec![
        format!(r#"start: {} task1 "]}}""#, literal(r#"{"tasks": ["#)),
        format!("agent: {}", names.join(" | ")),
        format!("GOAL: {TASK_GOAL}"),
    ];
    for task in 1..=MOST_TASKS {
        let opening = literal(&format!(r#"{{"id": "t{task}", "agent": "#));
        let (goal, needs) = (literal(r#", "goal": ""#), literal(r#"", "needs": ["#));
        let earlier = if task > 1 { format!("upto{}?", task - 1) } else { String::new() };
        let next = if task < MOST_TASKS { format!(r#"(", " task{})?"#, task + 1) } else { String::new() };
        rules.push(format!(r#"task{task}: {opening} agent {goal} GOAL {needs} {earlier} "]}}" {next}"#));
        // One or more ids in rising order, none above this task's.
        let id = literal(&format!(r#""t{task}""#));
        rules.push(match task - 1 {
            0 => format!("upto1: {id}"),
            before => format!(r#"upto{task}: {id} | upto{before} (", " {id})?"#),
        });
    }
    rules.join("\n")
}

fn literal(text: &str) -> String {
    Value::from(text).to_string()
}

fn json_rule(mut schema: Value) -> String {
    // Spaced as in the worked examples. Rules that no grammar can hold, such as `uniqueItems`, are left to the caller.
    schema["x-guidance"] = json!({
        "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ",
        "coerce_one_of": true, "lenient": true,
    });
    format!("%json {schema}")
}
