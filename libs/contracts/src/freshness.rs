//! Whether a result is recent enough, by its own timestamps.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::excerpt;
use crate::fields::select;

/// Clocks differ a little. A time further ahead is wrong, and says nothing of a result's age.
const MAX_SKEW: Duration = Duration::from_secs(5 * 60);

/// Passes if every time at the dotted `field` is at most `within` before `now`. An empty list holds nothing stale.
pub fn fresh(result: &Value, field: &str, within: Duration, now: SystemTime) -> Result<(), String> {
    let found = select(result, field).ok_or_else(|| format!("the result lacks the field `{field}`"))?;
    let mut stamps = found.into_iter().flat_map(|at| at.as_array().map_or(std::slice::from_ref(at), Vec::as_slice));
    // The reason leaves the age out, so that the same stale result always gives the same words.
    stamps.try_for_each(|stamp| {
        let fault = match age(stamp, now) {
            None => "is not an RFC 3339 time such as 2030-01-31T09:00:00Z".into(),
            Some(age) if age > within => format!("is more than {} old", spoken(within)),
            Some(age) if -age > MAX_SKEW => "is in the future".into(),
            Some(_) => return Ok(()),
        };
        Err(format!("`{field}` holds {}, which {fault}", excerpt(&stamp.to_string(), 80)))
    })
}

fn age(stamp: &Value, now: SystemTime) -> Option<time::Duration> {
    Some(now - OffsetDateTime::parse(stamp.as_str()?, &Rfc3339).ok()?)
}

fn spoken(duration: Duration) -> String {
    time::Duration::try_from(duration).unwrap_or(time::Duration::MAX).to_string()
}
