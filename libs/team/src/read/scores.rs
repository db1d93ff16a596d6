//! The `score` among the checks of an agent or of the planner.

use super::{Keys, Reader, Section};
use crate::yaml::Node;
use crate::{Score, Scorer};

const SCORE: Keys = Keys { known: &["judge", "expr", "command", "timeout", "at_least", "keep_best"], unsupported: &[] };

impl Reader<'_> {
    pub(super) fn score(&mut self, node: &Node, owner: &Section, tools: &[String]) -> Option<Score> {
        let what = format!("the score of {}", owner.what);
        let score = self.section(node, &what, &SCORE)?;
        let scorer = self.scorer(&score, owner, tools);
        let at_least = self.required(&score, "at_least").and_then(|node| match score.get("judge") {
            Some(_) => self.amount(node, "`at_least` for a `judge`", 1.0),
            None => self.threshold(node),
        });
        let keep_best = self.flag(&score, "keep_best").unwrap_or(false);
        Some(Score { scorer: scorer?, at_least: at_least?, keep_best })
    }

    fn scorer(&mut self, score: &Section, owner: &Section, tools: &[String]) -> Option<Scorer> {
        match self.kind_of_check(score, &["judge", "expr", "command"])? {
            ("judge", node) => self.judge(node, score.what).map(Scorer::Judge),
            ("expr", node) => self.answer_expression(node, owner, tools).map(Scorer::Expr),
            _ => self.timed_command(score).map(|(program, timeout)| Scorer::Command { program, timeout }),
        }
    }

    fn threshold(&mut self, node: &Node) -> Option<f64> {
        let number = node.text().and_then(|text| text.parse::<f64>().ok()).filter(|number| number.is_finite());
        number.or_else(|| self.wrong_shape(node, "`at_least`", "a number", "write it in digits, as in `0.8`"))
    }
}
