//! Holds a tool's result to `returns`, `fresh` and `expr`.

use std::time::SystemTime;

use planaria_contracts::{Conformed, MissKind, fresh};
use planaria_proto::{Fault, FaultClass};
use planaria_team::{ResultCheck, Tool};
use serde_json::Value;

pub fn has_contract(tool: &Tool) -> bool {
    tool.returns.is_some() || !tool.checks.is_empty()
}

pub fn json_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| Value::from(text))
}

/// The result's value, after any lossless repairs.
pub fn conform(tool: &Tool, text: &str) -> Result<Conformed, Fault> {
    let Some(schema) = &tool.returns else { return Ok(Conformed { value: json_or_text(text), repairs: Vec::new() }) };
    schema.conform(text).map_err(|miss| {
        let class = match miss.kind {
            MissKind::Malformed => FaultClass::Malformed,
            MissKind::Partial => FaultClass::Partial,
            MissKind::Drift => FaultClass::SchemaDrift,
        };
        Fault::new(class, format!("the result does not fit `returns`: {}", miss.reason))
    })
}

/// Staleness comes first, as it has its own cure, and a stale result often fails the other checks too.
pub fn check(tool: &Tool, result: &Value, arguments: &Value, now: SystemTime) -> Result<(), Fault> {
    for check in &tool.checks {
        if let ResultCheck::Fresh { field, within } = check {
            fresh(result, field, *within, now).map_err(|reason| Fault::new(FaultClass::Stale, reason))?;
        }
    }
    for check in &tool.checks {
        let ResultCheck::Expr(expression) = check else { continue };
        let (class, verdict) = match expression.holds(&[("result", result), ("args", arguments)]) {
            Ok(true) => continue,
            Ok(false) => (FaultClass::Contradictory, "is false for the result".into()),
            Err(reason) => (FaultClass::Partial, format!("cannot read the result: {reason}")),
        };
        return Err(Fault::new(class, format!("`{}` {verdict}", expression.source().trim())));
    }
    Ok(())
}
