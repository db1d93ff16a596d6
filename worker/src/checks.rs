//! The checks that need no I/O: an answer against the recorded results.

use planaria_contracts::{Evidence, Expression, grounded};
use planaria_proto::Brief;
use planaria_team::{Agent, Check, Part, Program};
use serde_json::{Map, Value, json};

use crate::contract::json_or_text;
use crate::ledger::Ledger;

pub struct Case<'a> {
    pub output: &'a Value,
    pub agent: &'a Agent,
    pub brief: &'a Brief,
    pub ledger: &'a Ledger,
}

impl Case<'_> {
    pub fn was_called(&self, tool: &str) -> Result<(), String> {
        match self.ledger.successes().any(|call| call.tool == tool) {
            true => Ok(()),
            false => Err(format!("no call of `{tool}` succeeded before the answer")),
        }
    }

    pub fn is_grounded(&self, fields: &[String]) -> Result<(), String> {
        let mut evidence = Evidence::default();
        self.ledger.successes().for_each(|call| evidence.add_text(&call.result));
        self.brief
            .outputs
            .iter()
            .filter_map(|needed| needed.answer.as_ref())
            .for_each(|it| evidence.add_text(&it.text));
        fields.iter().try_for_each(|field| grounded(self.output, field, &evidence))
    }

    pub fn holds(&self, expression: &Expression) -> Result<(), String> {
        match self.evaluate(expression, Expression::holds)? {
            true => Ok(()),
            false => Err(format!("it is false for the output {}", self.output)),
        }
    }

    pub fn score(&self, expression: &Expression) -> Result<f64, String> {
        let value = self.evaluate(expression, Expression::value)?;
        value.as_f64().ok_or_else(|| format!("it gives {value}, which is not a number"))
    }

    fn evaluate<T>(&self, expression: &Expression, how: impl Fn(&Expression, &[(&str, &Value)]) -> T) -> T {
        let mut outputs = Map::new();
        for needed in self.brief.outputs.iter().filter(|_| expression.uses("outputs")) {
            let value =
                needed.answer.as_ref().map(|it| if it.is_json { json_or_text(&it.text) } else { json!(it.text) });
            outputs.insert(needed.task.clone(), value.unwrap_or_default());
        }
        let mut calls: Map<String, Value> = self.agent.tools.iter().map(|tool| (tool.clone(), json!([]))).collect();
        for call in self.ledger.successes().filter(|_| expression.uses("calls")) {
            if let Value::Array(list) = calls.entry(&call.tool).or_insert(json!([])) {
                list.push(json!({"args": json_or_text(&call.arguments), "result": json_or_text(&call.result)}));
            }
        }
        let (goal, outputs, calls) = (json!(self.brief.goal), outputs.into(), calls.into());
        how(expression, &[("output", self.output), ("goal", &goal), ("outputs", &outputs), ("calls", &calls)])
    }
}

pub fn name(check: &Check) -> String {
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
