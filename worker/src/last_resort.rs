//! The job that answers a failed run from the tool that `on_failure` names. It is an attempt with no model.

use planaria_calls::{Event, Job, Next};
use planaria_proto::{Answer, CallStatus, Effect, Fault, FaultClass, ModelReplied, ToolCall, Turn, outcome};
use planaria_team::OnFailure;
use serde_json::{Map, Value, json};

use crate::ledger::Ledger;

pub fn next(job: &Job, ledger: &Ledger) -> Next {
    let failed = |message: String| Next::end(outcome::Kind::Failed(Fault::new(FaultClass::Setup, message)));
    match ledger.latest() {
        Some((CallStatus::Done | CallStatus::LastGood, result)) => {
            let json = serde_json::from_str::<Value>(result).ok().map(|value| value.to_string());
            Next::end(outcome::Kind::Answered(Answer { is_json: json.is_some(), text: json.unwrap_or(result.into()) }))
        }
        Some((_, refusal)) => failed(refusal.into()),
        None => call(job).map_or_else(failed, |call| {
            let turn = Some(Turn { calls: vec![call], ..Turn::default() });
            Next::Record(Event::ModelReplied(ModelReplied { turn, usage: None }))
        }),
    }
}

fn call(job: &Job) -> Result<ToolCall, String> {
    let OnFailure::Tool { tool, with } = &job.team.on_failure else { return Err("the team names no tool".into()) };
    let fault = job.brief().failure.clone().unwrap_or_default();
    let (goal, failure) =
        (json!(job.brief().goal), json!({"class": fault.class().to_string(), "message": fault.message}));
    let mut arguments = Map::new();
    for (name, expression) in with {
        arguments.insert(name.clone(), expression.value(&[("goal", &goal), ("failure", &failure)])?);
    }
    let arguments = Value::Object(arguments).to_string();
    Ok(ToolCall {
        alias: tool.clone(),
        tool: tool.clone(),
        arguments,
        effect: Effect::Read.into(),
        ..ToolCall::default()
    })
}
