//! What the critic's model must reply. A reply that cannot be read is never taken as a pass.

use planaria_contracts::parse_json_reply;
use planaria_proto::{Assignment, Fault, FaultClass, JobKind, Reflection, Scored, Verdict, outcome};
use planaria_team::Team;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Judged {
    pass: bool,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Rated {
    score: f64,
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
        JobKind::Score => r#"{"score": 0 to 1, "reason": "what would raise it"}"#,
        _ => r#"{"diagnosis": "what went wrong", "fix": "what to do instead"}"#,
    }
}

/// The same shape as a JSON Schema.
pub fn schema(kind: JobKind) -> Value {
    let text = json!({"type": "string"});
    let (properties, required) = match kind {
        JobKind::Judge => (json!({"pass": {"type": "boolean"}, "reason": text}), ["pass", "reason"]),
        JobKind::Score => (json!({"score": {"type": "number"}, "reason": text}), ["score", "reason"]),
        _ => (json!({"diagnosis": text, "fix": text}), ["diagnosis", "fix"]),
    };
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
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
        JobKind::Score => match Rated::deserialize(reply) {
            Ok(Rated { score, .. }) if !(0.0..=1.0).contains(&score) => {
                return Err(bad("the score is not from 0 to 1".into()));
            }
            rated => rated
                .map(|it| outcome::Kind::Scored(Scored { score: it.score, feedback: it.reason.unwrap_or_default() })),
        },
        _ => Reflected::deserialize(reply).map(|Reflected { diagnosis, fix }| {
            outcome::Kind::Reflected(Reflection { diagnosis, fix, ..Reflection::default() })
        }),
    };
    outcome.map_err(|error| bad(error.to_string()))
}
