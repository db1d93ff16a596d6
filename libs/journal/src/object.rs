//! The run object: what `--json` prints and the API returns.

use planaria_proto::RunSummary;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

#[derive(Serialize)]
pub struct RunObject<'a> {
    id: &'a str,
    team: &'a str,
    goal: &'a str,
    status: String,
    output: Option<Box<RawValue>>,
    failure: Option<Failure<'a>>,
    waiting: Vec<Waiting<'a>>,
    recoveries: Vec<Recovery<'a>>,
    usage: Usage,
}

#[derive(Serialize)]
struct Failure<'a> {
    class: String,
    message: &'a str,
}

#[derive(Serialize)]
struct Waiting<'a> {
    id: &'a str,
    kind: String,
    tool: Option<&'a str>,
    arguments: Option<&'a RawValue>,
    reason: &'a str,
}

#[derive(Serialize)]
struct Recovery<'a> {
    task: &'a str,
    class: String,
    action: String,
}

#[derive(Serialize)]
struct Usage {
    model_calls: u64,
    tool_calls: u64,
    input_tokens: u64,
    output_tokens: u64,
    cost_usd: f64,
}

impl<'a> From<&'a RunSummary> for RunObject<'a> {
    fn from(run: &'a RunSummary) -> Self {
        let usage = run.usage.unwrap_or_default();
        let output = run.output.as_ref().and_then(|answer| match answer.is_json {
            true => RawValue::from_string(answer.text.clone()).ok(),
            false => to_raw_value(&answer.text).ok(),
        });
        let waiting = run.waiting.iter().map(|request| Waiting {
            id: &request.id,
            kind: request.kind().to_string(),
            tool: Some(request.tool.as_str()).filter(|tool| !tool.is_empty()),
            arguments: serde_json::from_str(&request.arguments).ok(),
            reason: &request.reason,
        });
        let recoveries = run.recoveries.iter().map(|entry| {
            let recovery = entry.recovery.unwrap_or_default();
            Recovery { task: &entry.task, class: recovery.class().to_string(), action: recovery.action().to_string() }
        });
        Self {
            id: &run.id,
            team: run.team_name(),
            goal: run.goal(),
            status: run.status().to_string(),
            output,
            failure: run.failure.as_ref().map(|it| Failure { class: it.class().to_string(), message: &it.message }),
            waiting: waiting.collect(),
            recoveries: recoveries.collect(),
            usage: Usage {
                model_calls: usage.model_calls,
                tool_calls: usage.tool_calls,
                input_tokens: usage.input_tokens,
                output_tokens: usage.output_tokens,
                cost_usd: usage.cost_usd,
            },
        }
    }
}
