//! Where a message repeats something that was masked in a result.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Number, Value};

use super::edits::{Edit, MASK};
use super::escapes::{Unescaped, next_quote};
use super::fields::MAX_ESCAPINGS;

/// A shorter value counts only as a whole word, or `1` would blot out every figure.
const MIN_BYTES_WITHIN_A_WORD: usize = 8;

/// The note that `excerpt` leaves.
static CUT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\.\.\. [0-9]+ bytes left out").expect("it is fixed"));

/// `hidden` is the text of each masked place, as the result has it.
pub(super) fn find<'a>(message: &str, hidden: impl Iterator<Item = &'a str>) -> Vec<Edit> {
    let mut quoted = HashSet::new();
    for value in hidden.flat_map(values_in) {
        let as_number = value.parse::<Number>().ok().map(|number| number.to_string());
        let as_json = Value::from(value.as_str()).to_string();
        let spellings = [value, as_json[1..as_json.len() - 1].to_owned()].into_iter().chain(as_number);
        quoted.extend(spellings.filter(|text| !text.trim().is_empty() && text != MASK && message.contains(text)));
    }
    let places = quoted.iter().flat_map(|text| message.match_indices(text)).map(|(at, text)| at..at + text.len());
    let places = places.filter(|place| place.len() >= MIN_BYTES_WITHIN_A_WORD || is_whole_word(message, place));
    places.chain(cut_values(message)).map(Edit::masking).collect()
}

/// The keys and plain values in a masked place, which may have been escaped several times.
fn values_in(place: &str) -> Vec<String> {
    let unescape = |text: &String| Unescaped::of(text).map(|unescaped| unescaped.text);
    let mut values = Vec::new();
    for text in std::iter::successors(Some(place.to_owned()), unescape).take(MAX_ESCAPINGS) {
        let mut pending = Vec::from_iter(serde_json::from_str::<Value>(&text).ok());
        while let Some(value) = pending.pop() {
            match value {
                Value::Null => {}
                Value::String(text) => values.push(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => {
                    pending.extend(fields.into_iter().flat_map(|(key, value)| [key.into(), value]))
                }
                other => values.push(other.to_string()),
            }
        }
        values.extend((text != "null").then(|| text.trim_matches('"').to_owned()));
    }
    values
}

fn is_whole_word(text: &str, place: &Range<usize>) -> bool {
    !text[..place.start].ends_with(char::is_alphanumeric) && !text[place.end..].starts_with(char::is_alphanumeric)
}

/// The ends of a shortened value match neither a pattern nor a known value, so all between its quotes goes.
fn cut_values(message: &str) -> Vec<Range<usize>> {
    let piece = |start| start..next_quote(message, start);
    std::iter::successors(Some(piece(0)), |last| (last.end < message.len()).then(|| piece(last.end + 1)))
        .filter(|piece| CUT.is_match(&message[piece.clone()]))
        .collect()
}
