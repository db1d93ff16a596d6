//! What the critic's model must reply. A reply that cannot be read is never taken as a pass.

use planaria_contracts::parse_json_reply;
use planaria_proto::{Assignment, Fault, FaultClass, JobKind, Reflection, Verdict, outcome};
use planaria_team::Team;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Judged {
    pass: bool,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Reflected {
    diagnosis: String,
    fix: String,
}

pub fn shape(kind: JobKind) -> &'static str {
    match kind {
        JobKind::Judge => r#"{"pass": true or false, "reason": "why"}"#,
        _ => r#"{"diagnosis": "what went wrong", "fix": "what to do instead"}"#,
    }
}

/// The same shape as a JSON Schema, for a model that runs under a grammar.
pub fn reply_schema(kind: JobKind) -> Value {
    let text = json!({"type": "string"});
    let (properties, required) = match kind {
        JobKind::Judge => (json!({"pass": {"type": "boolean"}, "reason": text}), ["pass", "reason"]),
        _ => (json!({"diagnosis": text, "fix": text}), ["diagnosis", "fix"]),
    };
    json!({"type": "object", "properties": properties, "required": required})
}

pub fn read(_: &Team, assignment: &Assignment, text: &str) -> Result<outcome::Kind, Fault> {
    let bad = |reason: String| {
        let message = format!("That reply cannot be read: {reason}. Reply with {}", shape(assignment.kind()));
        Fault::new(FaultClass::BadReply, message)
    };
    let Value::Object(reply) = parse_json_reply(text).map_err(bad)? else {
        return Err(bad("it is not an object".into()));
    };
    let outcome = match assignment.kind() {
        JobKind::Judge => Judged::deserialize(reply)
            .map(|Judged { pass, reason }| outcome::Kind::Judged(Verdict { pass, reason: reason.unwrap_or_default() })),
        _ => Reflected::deserialize(reply).map(|Reflected { diagnosis, fix }| {
            outcome::Kind::Reflected(Reflection { diagnosis, fix, ..Reflection::default() })
        }),
    };
    outcome.map_err(|error| bad(error.to_string()))
}
