//! Dotted paths into a value.

use serde_json::Value;

/// What is at `field`, in order, going through every item of an array. `None` if any of them lacks it.
pub(crate) fn select<'a>(root: &'a Value, field: &str) -> Option<Vec<&'a Value>> {
    let keys: Vec<_> = field.split('.').collect();
    let mut selected = Vec::new();
    let mut pending = vec![(root, keys.as_slice())];
    while let Some((value, keys)) = pending.pop() {
        match (value, keys.split_first()) {
            (_, None) => selected.push(value),
            (Value::Array(items), _) => pending.extend(items.iter().rev().map(|item| (item, keys))),
            (_, Some((key, rest))) => pending.push((value.get(key)?, rest)),
        }
    }
    Some(selected)
}
