//! Holds a tool's result to its schema, and repairs drift where nothing is lost or guessed.

mod keys;
mod miss;
mod walk;
mod wrapper;

use serde_json::Value;

pub use self::miss::{Miss, MissKind};
use crate::shapes::{alternatives, is_meant};
use crate::{Schema, excerpt, numbers};

#[derive(Clone, Debug, PartialEq)]
pub struct Conformed {
    pub value: Value,
    /// As in "renamed orderTotal to order_total". Without any, the text itself is the result, and keeps
    /// even the digits that `value` cannot hold.
    pub repairs: Vec<String>,
}

impl Schema {
    /// Repairs the letter case and separators of keys, a wrapper object, and a number sent as a string.
    pub fn conform(&self, text: &str) -> Result<Conformed, Miss> {
        let json = text.trim_start_matches('\u{feff}');
        let mut value: Value = match serde_json::from_str(json) {
            Ok(value) => value,
            Err(error) => return self.as_plain_text(text).unwrap_or_else(|| Err(Miss::malformed(&error))),
        };
        let was_valid = self.validator().is_valid(&value);
        // A valid result is walked too, since an optional field may have drifted.
        let repairs = walk::repair(self, &mut value, was_valid);
        if was_valid && repairs.is_empty() {
            return Ok(Conformed { value, repairs });
        }
        let miss = match self.validate(&value) {
            Err(reason) => Miss::of(self, &value, reason),
            Ok(()) => match numbers::literals(json).find(|literal| numbers::is_rounded(literal)) {
                None => return Ok(Conformed { value, repairs }),
                Some(literal) => Miss::drift(format!(
                    "it needs a repair ({}), which would round the number {}",
                    repairs.join(", "),
                    excerpt(literal, 80)
                )),
            },
        };
        if was_valid && let Ok(value) = serde_json::from_str(json) {
            return Ok(Conformed { value, repairs: Vec::new() });
        }
        // Plain text such as `42` is JSON by chance.
        let is_bare = value.is_number() || value.is_boolean();
        is_bare.then(|| self.as_plain_text(text)?.ok()).flatten().ok_or(miss)
    }

    /// `None` if the schema has no place for a string.
    fn as_plain_text(&self, text: &str) -> Option<Result<Conformed, Miss>> {
        let (value, root) = (Value::from(text), self.source());
        let takes_text = alternatives(root, root)?.iter().any(|shape| is_meant(&value, shape, root));
        takes_text
            .then(|| self.validate(&value).map_err(Miss::drift).map(|()| Conformed { value, repairs: Vec::new() }))
    }
}
