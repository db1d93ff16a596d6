//! The team, its models and its tools.
//!
//! The planner's first plan is a cycle, and the critic's model has a bad key. Task `a` makes three reads at once: one
//! is flaky, and one stale. Task `b` loops until it is nudged, then needs an approval. Task `c` pays in every attempt,
//! and answers wrongly on both models, so the planner replaces it. Its replacement pays too, and answers rightly.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use planaria_calls::ToolOutcome;
use planaria_models::Entry;
use planaria_proto::{Assignment, Fault, FaultClass, JobKind, ToolCall, Turn};
use planaria_team::Team;
use serde_json::{Value, json};

pub const ANSWER: &str = "7, 7 and 12";

pub fn team(extra: &str) -> Arc<Team> {
    let source = format!(
        r#"
name: story
models:
  m: {{ provider: ollama, model: m, stronger: big }}
  big: {{ provider: ollama, model: big }}
  locked: {{ provider: ollama, model: locked, fallback: big }}
tools:
  look: {{ http: {{ url: "http://shop/{{key}}" }}, fallback: replica }}
  replica: {{ http: {{ url: "http://replica/{{key}}" }} }}
  pay: {{ http: {{ method: POST, url: "http://shop/pay/{{key}}" }} }}
  wipe: {{ http: {{ method: DELETE, url: "http://shop/{{key}}" }} }}
agents:
  clerk:
    model: m
    tools: [look, pay, wipe]
    output: {{ type: object, properties: {{ n: {{ type: integer }} }}, required: [n] }}
    checks: [{{ grounded: [n] }}, {{ command: [verify] }}, {{ judge: Sensible. }}]
planner: {{ model: m }}
critic: {{ model: locked }}
{extra}"#
    );
    Arc::new(Team::parse(Path::new("story.yaml"), &source).unwrap_or_else(|error| panic!("{error}")))
}

#[derive(Default)]
pub struct Outside {
    tried: HashSet<String>,
    writes: BTreeMap<String, usize>,
}

impl Outside {
    pub fn writes_by_tool(&self) -> Vec<(&str, usize)> {
        self.writes.iter().map(|(tool, count)| (tool.as_str(), *count)).collect()
    }

    /// No tool here spots a repeat, so each write that is made twice shows.
    pub fn call(&mut self, tool: &str, arguments: &str, no_cache: bool) -> ToolOutcome {
        let is_first = self.tried.insert(format!("{tool} {arguments}"));
        match tool {
            "look" if !no_cache && arguments.contains("cached") => {
                ToolOutcome::Faulted(Fault::new(FaultClass::Stale, "old"))
            }
            "look" if arguments.contains("flaky") => {
                ToolOutcome::Faulted(Fault::new(FaultClass::Unavailable, "HTTP 503"))
            }
            "look" if arguments.contains("price") => ToolOutcome::Done(r#"{"n": 12}"#.into()),
            "look" | "replica" => ToolOutcome::Done(r#"{"n": 7}"#.into()),
            "pay" if is_first => ToolOutcome::Faulted(Fault::new(FaultClass::RateLimit, "HTTP 429").not_done()),
            _ => {
                *self.writes.entry(tool.into()).or_default() += 1;
                ToolOutcome::Done("done".into())
            }
        }
    }
}

fn say(value: Value) -> Turn {
    Turn { text: value.to_string(), ..Turn::default() }
}

fn call(calls: &[(&str, &str)]) -> Turn {
    let call = |(tool, key): &(&str, &str)| ToolCall {
        alias: tool.to_string(),
        arguments: json!({"key": key}).to_string(),
        ..ToolCall::default()
    };
    Turn { calls: calls.iter().map(call).collect(), ..Turn::default() }
}

pub fn reply(model: &str, job: &Assignment, history: &[Arc<Entry>]) -> Result<Turn, Fault> {
    if model == "locked" { Err(Fault::new(FaultClass::Auth, "bad key")) } else { Ok(turn(job, history)) }
}

fn turn(job: &Assignment, history: &[Arc<Entry>]) -> Turn {
    let brief = job.brief();
    let task = |id, needs: &[&str]| json!({"id": id, "agent": "clerk", "goal": "Work.", "needs": needs});
    let last = history.last().map(|entry| &**entry);
    match (job.kind(), brief.task.as_str(), last) {
        (JobKind::Plan, _, None) => say(json!({"tasks": [task("a", &["a"])]})),
        (JobKind::Plan, ..) => say(json!({"tasks": [task("a", &[]), task("b", &[]), task("c", &["a", "b"])]})),
        (JobKind::Replan, ..) => say(json!({"tasks": [task("c", &["a"])]})),
        (JobKind::Judge, ..) => say(json!({"pass": true, "reason": "Fine."})),
        (JobKind::Reflect, ..) => say(json!({"diagnosis": "It guessed.", "fix": "Copy the figure."})),
        (JobKind::FinalAnswer, ..) => {
            let figure = |place: usize| {
                serde_json::from_str::<Value>(&brief.outputs[place].answer.as_ref().unwrap().text).unwrap()["n"].clone()
            };
            Turn { text: format!("{}, {} and {}", figure(0), figure(1), figure(2)), ..Turn::default() }
        }
        (_, "a", None) => call(&[("look", "steady"), ("look", "flaky"), ("look", "cached")]),
        (_, "b", Some(Entry::Note(_))) => call(&[("wipe", "old")]),
        (_, "b", Some(Entry::Turn { turn, .. })) if turn.calls[0].tool == "wipe" => say(json!({"n": 7})),
        (_, "b", _) => call(&[("look", "again")]),
        (_, "c" | "c-2", None) => call(&[("look", "price"), ("pay", "bill")]),
        (_, "c", _) => say(json!({"n": 999})),
        (_, "c-2", _) => say(json!({"n": 12})),
        _ => say(json!({"n": 7})),
    }
}
