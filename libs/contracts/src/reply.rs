//! Finds the JSON in a model's reply. It only ever removes wrapping: a guess could pass every check.

use serde_json::{Deserializer, Value};

use crate::{excerpt, numbers};

/// Reads a reply that is one JSON value, perhaps after a byte-order mark, in a code fence or amid prose.
/// The error is written for the model.
pub fn parse_json_reply(reply: &str) -> Result<Value, String> {
    let reply = reply.trim_start_matches('\u{feff}').trim();
    let (value, json) = match whole(reply).or_else(|| fenced(reply)) {
        Some(found) => found,
        None => amid_prose(reply)?,
    };
    match numbers::literals(json).find(|literal| numbers::loses_digits(literal)) {
        Some(literal) => Err(format!("the number {} has too many digits; write it as a string", excerpt(literal, 80))),
        None => Ok(value),
    }
}

fn whole(text: &str) -> Option<(Value, &str)> {
    Some((serde_json::from_str(text).ok()?, text))
}

/// A lone fence says where the value is, whatever brackets the prose around it has.
fn fenced(reply: &str) -> Option<(Value, &str)> {
    let (before, rest) = reply.split_once("```")?;
    let (inside, after) = rest.rsplit_once("```")?;
    // An object outside the fence is a rival answer.
    if [before, after].iter().any(|prose| prose.match_indices('{').any(|(at, _)| opens_json(&prose[at..]))) {
        return None;
    }
    let inside = inside.trim_matches('`');
    whole(inside).or_else(|| whole(inside.trim_start_matches(|c: char| c.is_ascii_alphabetic())))
}

fn amid_prose(reply: &str) -> Result<(Value, &str), String> {
    let mut found = None;
    let mut rest = reply;
    // Brackets of prose, such as `[note]`, that are still open. A value inside them is a part of something broken.
    let mut open = 0_usize;
    while let Some(at) = rest.find(['{', '[', '}', ']']) {
        rest = &rest[at..];
        if !opens_json(rest) {
            if rest.starts_with(['{', '[']) {
                open += 1;
            } else if open > 0 {
                open -= 1;
            } else {
                return Err("the reply is not valid JSON: its brackets do not match".into());
            }
            rest = &rest[1..];
            continue;
        }
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let value = match values.next() {
            Some(Ok(value)) if open == 0 => value,
            Some(Err(error)) if error.is_eof() => return Err("the JSON is cut off before its end".into()),
            Some(Err(error)) => return Err(format!("the reply is not valid JSON: {error}")),
            _ => return Err("the reply is not valid JSON: keys and strings need double quotes".into()),
        };
        let (json, after) = rest.split_at(values.byte_offset());
        let before = &reply[..reply.len() - rest.len()];
        if is_member(before, after) {
            return Err("the reply is only a part of a JSON value".into());
        }
        if found.replace((value, json)).is_some() {
            return Err("the reply holds more than one JSON value; give exactly one".into());
        }
        rest = after;
    }
    found.ok_or_else(|| "the reply holds no valid JSON".into())
}

/// Whether the text around a value shows it to be one member of an object that lost its braces.
fn is_member(before: &str, after: &str) -> bool {
    before.trim_end().ends_with("\":")
        || after.trim_start().strip_prefix(',').is_some_and(|next| next.trim_start().starts_with('"'))
}

/// Whether a bracket starts JSON, whole or broken, rather than prose.
fn opens_json(text: &str) -> bool {
    if let Some(next) = text.strip_prefix('{').map(str::trim_start) {
        return next.is_empty() || next.starts_with(['"', '}']);
    }
    text.strip_prefix('[').map(str::trim_start).is_some_and(|next| {
        next.is_empty()
            || next.starts_with(|c: char| c.is_ascii_digit() || "\"[]{-".contains(c))
            || ["true", "false", "null"].iter().any(|word| next.starts_with(word))
    })
}
