//! Whether two sources say the same.

use serde_json::Value;

use crate::fields::select;
use crate::{excerpt, numbers};

/// Passes if both results hold the same values at the dotted `field`, in the same order.
pub fn agree(ours: &Value, theirs: &Value, field: &str) -> Result<(), String> {
    let ours = select(ours, field).ok_or_else(|| format!("the result lacks the field `{field}`"))?;
    let theirs = select(theirs, field).ok_or_else(|| format!("the other result lacks the field `{field}`"))?;
    if ours.len() != theirs.len() {
        return Err(format!("`{field}` has {} values here, but {} in the other result", ours.len(), theirs.len()));
    }
    let Some((ours, theirs)) = ours.into_iter().zip(theirs).find(|(ours, theirs)| !same(ours, theirs)) else {
        return Ok(());
    };
    let [ours, theirs] = [ours, theirs].map(|value| excerpt(&value.to_string(), 80).into_owned());
    Err(format!("`{field}` is {ours} here, but {theirs} in the other result"))
}

/// A number equals any spelling of itself. Two strings are text, so `"1.10"` is not `"1.1"`.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(ours), Value::Number(theirs)) => numbers::equal(&ours.to_string(), &theirs.to_string()),
        (Value::Number(number), Value::String(text)) | (Value::String(text), Value::Number(number)) => {
            numbers::equal(&number.to_string(), text)
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| same(ours, theirs))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().all(|(key, ours)| theirs.get(key).is_some_and(|theirs| same(ours, theirs)))
        }
        _ => ours == theirs,
    }
}
