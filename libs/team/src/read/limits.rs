//! The `concurrency`, `rate` and `breaker` of a model or tool.

use super::values::{DURATIONS, MAX_COUNT};
use super::{Keys, Reader, Section};
use crate::yaml::Node;
use crate::{Breaker, Limits, Rate};

const BREAKER: Keys = Keys { known: &["failures", "pause", "give_up"], unsupported: &[] };

impl Reader<'_> {
    pub(super) fn limits(&mut self, owner: &Section) -> Limits {
        Limits {
            concurrency: self.small_count(owner, "concurrency"),
            rate: owner.get("rate").and_then(|node| self.rate(node)),
            breaker: owner.get("breaker").and_then(|node| self.breaker(node, owner.what)).unwrap_or_default(),
        }
    }

    fn rate(&mut self, node: &Node) -> Option<Rate> {
        node.text().and_then(parse_rate).or_else(|| {
            let help = "write it as `100/min`, `10/s`, `5/2s` or `1000/h`";
            self.wrong_shape(node, "`rate`", "a whole number of calls in a period of 1ms to 30 days", help)
        })
    }

    fn breaker(&mut self, node: &Node, owner: &str) -> Option<Breaker> {
        let what = format!("the breaker of {owner}");
        let breaker = self.section(node, &what, &BREAKER)?;
        let usual = Breaker::default();
        Some(Breaker {
            failures: self.small_count(&breaker, "failures").unwrap_or(usual.failures),
            pause: self.duration(&breaker, "pause").unwrap_or(usual.pause),
            give_up: self.duration(&breaker, "give_up").unwrap_or(usual.give_up),
        })
    }
}

fn parse_rate(text: &str) -> Option<Rate> {
    let (calls, period) = text.split_once('/')?;
    let calls: u32 = calls.trim().replace('_', "").parse().ok()?;
    let period = period.trim().to_ascii_lowercase();
    let implied_count = if period.starts_with(char::is_alphabetic) { "1" } else { "" };
    let per = humantime::parse_duration(&format!("{implied_count}{period}")).ok()?;
    ((1..=MAX_COUNT).contains(&calls.into()) && DURATIONS.contains(&per)).then_some(Rate { calls, per })
}
