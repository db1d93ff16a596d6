//! Whether an object is only a wrapper, which can go without changing what the result means.

use serde_json::{Map, Value};

use super::keys::plain;

/// Names that say nothing of what they hold.
const NEUTRAL: [&str; 9] = ["data", "result", "results", "response", "payload", "body", "value", "output", "items"];
const FLAGS: [&str; 6] = ["ok", "success", "succeeded", "successful", "issuccess", "complete"];
const STATUSES: [&str; 6] = ["status", "state", "code", "statuscode", "httpstatus", "outcome"];
const GOOD_STATUSES: [&str; 8] = ["ok", "success", "succeeded", "successful", "done", "complete", "completed", "found"];
const REMARKS: [&str; 2] = ["message", "msg"];
/// A key that holds one of these speaks of a fault, or of a result that is not the whole.
const TROUBLE: [&str; 11] = [
    "error",
    "exception",
    "fail",
    "warning",
    "partial",
    "incomplete",
    "truncated",
    "stale",
    "hasmore",
    "hasnext",
    "degraded",
];

/// An object with fields of the result is the result, and a member of it some other thing of that kind.
pub(super) fn may_wrap(object: &Map<String, Value>, is_field: impl Fn(&str) -> bool) -> bool {
    object.iter().all(|(key, value)| {
        let name = plain(key);
        (is_about_the_call(&name) || !is_field(key)) && !reports_trouble(&name, value)
    })
}

/// The members that could be the result.
pub(super) fn contents(wrapper: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    wrapper.iter().filter(|(key, _)| !is_about_the_call(&plain(key)))
}

/// Conforming is not enough where the wrapper's names point elsewhere, or add to the meaning.
pub(super) fn is_the_result(wrapper: &Map<String, Value>, key: &str, member: &Value) -> bool {
    let is_neutral = |key: &str| NEUTRAL.contains(&plain(key).as_str());
    let is_alone = || contents(wrapper).count() == 1;
    match member {
        Value::Object(_) | Value::Array(_) if is_neutral(key) => true,
        Value::Object(_) | Value::Array(_) if is_blank(member) => is_alone(),
        Value::Object(_) | Value::Array(_) => !wrapper.keys().any(|other| is_neutral(other)),
        // In `{"cents": 5}` and `{"value": 5, "unit": "cents"}`, the rest says what 5 is.
        _ => is_neutral(key) && is_alone(),
    }
}

fn is_about_the_call(name: &str) -> bool {
    FLAGS.contains(&name) || STATUSES.contains(&name) || REMARKS.contains(&name) || names_trouble(name)
}

fn names_trouble(name: &str) -> bool {
    TROUBLE.iter().any(|word| name.contains(word))
        || name.starts_with("next")
        || matches!(name, "err" | "errno" | "fault")
}

fn reports_trouble(name: &str, value: &Value) -> bool {
    if names_trouble(name) {
        !is_blank(value)
    } else if FLAGS.contains(&name) {
        is_blank(value) || value.as_str().is_some_and(|text| !text.eq_ignore_ascii_case("true"))
    } else if STATUSES.contains(&name) {
        !is_good_status(value)
    } else {
        // As in `{"meta": {"status": "error"}}`.
        let notes = value.as_object().filter(|_| matches!(name, "meta" | "metadata" | "pagination" | "pageinfo"));
        notes.into_iter().flatten().any(|(key, value)| reports_trouble(&plain(key), value))
    }
}

/// Any word that is not known to be good may be bad.
fn is_good_status(status: &Value) -> bool {
    let is_good_code = |code: u64| code == 0 || ((200..300).contains(&code) && code != 202 && code != 206);
    match status {
        Value::Null | Value::Bool(true) => true,
        Value::Number(code) => code.as_u64().is_some_and(is_good_code),
        Value::String(word) => GOOD_STATUSES.contains(&plain(word).as_str()) || word.parse().is_ok_and(is_good_code),
        _ => false,
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(truth) => !truth,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}
