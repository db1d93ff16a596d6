//! The checks in code, on an answer and the recorded results. The first that fails rejects it.

use planaria_calls::{Command, Event, Next, ToolOutcome};
use planaria_contracts::{Evidence, Expression, excerpt, grounded, parse_json_reply};
use planaria_proto::{Answer, Brief, Checked, Fault, FaultClass, Outcome, Rejection, outcome};
use planaria_team::{Agent, Check, Part, Program};
use serde_json::{Map, Value, json};

use crate::ledger::Ledger;

const EVIDENCE_BYTES: usize = 8_000;
const OUTPUT: &str = "output";

pub struct Review {
    answer: Answer,
    /// The answer's value, or why it is not JSON.
    output: Result<Value, String>,
    is_shape_checked: bool,
    passed: usize,
    rejection: Option<String>,
}

impl Review {
    pub fn new(agent: &Agent, text: &str) -> Self {
        let output = if agent.output.is_some() { parse_json_reply(text) } else { Ok(text.into()) };
        let answer = match &output {
            Ok(value) if agent.output.is_some() => Answer { text: value.to_string(), is_json: true },
            _ => Answer { text: text.to_owned(), is_json: false },
        };
        Self { answer, output, is_shape_checked: agent.output.is_none(), passed: 0, rejection: None }
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Checked(Checked { check, passed: false, evidence }) => {
                self.rejection = Some(format!("The check `{check}` failed: {evidence}"));
            }
            Event::Checked(_) if self.is_shape_checked => self.passed += 1,
            Event::Checked(_) => self.is_shape_checked = true,
            _ => {}
        }
    }

    /// The judge's checks come later, from the critic.
    fn due<'a>(&self, agent: &'a Agent) -> Option<(usize, &'a Check)> {
        agent.checks.iter().enumerate().filter(|(_, check)| !matches!(check, Check::Judge(_))).nth(self.passed)
    }

    pub fn next(&self, agent: &Agent, brief: &Brief, ledger: &Ledger) -> Next {
        if let Some(evidence) = self.rejection.clone() {
            return Next::end(outcome::Kind::Rejected(Rejection { answer: Some(self.answer.clone()), evidence }));
        }
        let output = match (&self.output, &agent.output) {
            (Err(reason), _) => return Next::Record(checked(OUTPUT.into(), Err(reason.clone()))),
            (Ok(output), Some(schema)) if !self.is_shape_checked => {
                return Next::Record(checked(OUTPUT.into(), schema.validate(output)));
            }
            (Ok(output), _) => output,
        };
        let Some((place, check)) = self.due(agent) else {
            return Next::end(outcome::Kind::Answered(self.answer.clone()));
        };
        let verdict = match check {
            Check::Called(tool) => was_called(tool, ledger),
            Check::Grounded(fields) => is_grounded(fields, output, brief, ledger),
            Check::Expr(expression) => holds(expression, output, agent, brief, ledger),
            _ => return Next::Await(vec![Command::RunCheck { check: place, answer: self.answer.text.clone() }]),
        };
        Next::Record(checked(name(check), verdict))
    }

    pub fn record_command(&self, agent: &Agent, outcome: ToolOutcome) -> Event {
        let name = self.due(agent).map(|(_, check)| name(check)).unwrap_or_default();
        match outcome {
            ToolOutcome::Done(_) => checked(name, Ok(())),
            ToolOutcome::Refused(evidence) | ToolOutcome::Conflict(evidence) => checked(name, Err(evidence)),
            // No other answer would get the program to start.
            ToolOutcome::Faulted(fault) if fault.class() == FaultClass::Setup => {
                let fault = Fault { message: format!("the check `{name}` cannot run: {}", fault.message), ..fault };
                Event::Ended(Outcome { kind: Some(outcome::Kind::Failed(fault)) })
            }
            ToolOutcome::Faulted(fault) => checked(name, Err(fault.message)),
        }
    }
}

fn checked(check: String, verdict: Result<(), String>) -> Event {
    let evidence = verdict.as_ref().err().map(|evidence| excerpt(evidence, EVIDENCE_BYTES).into_owned());
    Event::Checked(Checked { check, passed: verdict.is_ok(), evidence: evidence.unwrap_or_default() })
}

fn name(check: &Check) -> String {
    match check {
        Check::Called(tool) => format!("called: {tool}"),
        Check::Grounded(fields) => format!("grounded: [{}]", fields.join(", ")),
        Check::Expr(expression) => format!("expr: {}", expression.source().trim()),
        Check::Command { program, .. } => format!("command: {}", unexpanded(program)),
        Check::Judge(criterion) => format!("judge: {criterion}"),
    }
}

/// A variable may hold a secret.
fn unexpanded(program: &Program) -> String {
    let word = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Variable { name, .. } => format!("${{{name}}}"),
        Part::Argument(name) => format!("{{{name}}}"),
    };
    let words: Vec<String> = program.words.iter().map(|it| it.parts().iter().map(word).collect()).collect();
    words.join(" ")
}

/// An MCP server's name stands for any of its tools.
fn was_called(tool: &str, ledger: &Ledger) -> Result<(), String> {
    let is_it = |called: &str| called.strip_prefix(tool).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    match ledger.successes().any(|call| is_it(&call.tool)) {
        true => Ok(()),
        false => Err(format!("no call of `{tool}` succeeded before the answer")),
    }
}

fn is_grounded(fields: &[String], output: &Value, brief: &Brief, ledger: &Ledger) -> Result<(), String> {
    let mut evidence = Evidence::default();
    ledger.successes().for_each(|call| evidence.add_text(&call.result));
    brief.outputs.iter().filter_map(|needed| needed.answer.as_ref()).for_each(|it| evidence.add_text(&it.text));
    fields.iter().try_for_each(|field| grounded(output, field, &evidence))
}

fn holds(expression: &Expression, output: &Value, agent: &Agent, brief: &Brief, ledger: &Ledger) -> Result<(), String> {
    let json_or_text = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let mut outputs = Map::new();
    for needed in brief.outputs.iter().filter(|_| expression.uses("outputs")) {
        let value = needed.answer.as_ref().map(|it| if it.is_json { json_or_text(&it.text) } else { json!(it.text) });
        outputs.insert(needed.task.clone(), value.unwrap_or_default());
    }
    let mut calls: Map<String, Value> = agent.tools.iter().map(|tool| (tool.clone(), json!([]))).collect();
    for call in ledger.successes().filter(|_| expression.uses("calls")) {
        if let Value::Array(list) = calls.entry(&call.tool).or_insert(json!([])) {
            list.push(json!({"args": json_or_text(&call.arguments), "result": json_or_text(&call.result)}));
        }
    }
    let (goal, outputs, calls) = (json!(brief.goal), outputs.into(), calls.into());
    match expression.holds(&[(OUTPUT, output), ("goal", &goal), ("outputs", &outputs), ("calls", &calls)])? {
        true => Ok(()),
        false => Err(format!("it is false for the output {output}")),
    }
}
