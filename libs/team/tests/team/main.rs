//! Tests of the public interface.

mod environment;
mod files;
mod healing;
mod masks;
mod plans;
mod refusals;
mod reports;
mod settings;
mod templates;

use std::path::Path;

use planaria_team::Team;
use proptest::test_runner::{Config, RngSeed};

/// With `HEALING`, it uses every supported key but `plan`.
const REFUNDS: &str = include_str!("refunds.yaml");
const HEALING: &str = include_str!("healing.yaml");

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

#[track_caller]
fn team(source: &str) -> Team {
    Team::parse(Path::new("team.yaml"), source).unwrap()
}

#[track_caller]
fn report(source: &str) -> String {
    Team::parse(Path::new("team.yaml"), source).map(|team| team.name).unwrap_err().to_string()
}

#[track_caller]
fn refunds_with(old: &str, new: &str) -> String {
    edited(REFUNDS, old, new)
}

#[track_caller]
fn edited(sample: &str, old: &str, new: &str) -> String {
    assert!(sample.contains(old), "the sample has no `{old}`");
    sample.replacen(old, new, 1)
}

/// Each edit of the sample must give exactly one fault, whose report holds the words.
#[track_caller]
fn refused_in(sample: &str, edits: &[(&str, &str, &str)]) {
    let is_right = |report: &str, words| report.contains(words) && report.matches("error[").count() == 1;
    let wrong: Vec<_> = edits
        .iter()
        .map(|(old, new, words)| (report(&edited(sample, old, new)), *words))
        .filter(|(report, words)| !is_right(report, *words))
        .map(|(report, words)| format!("expected one fault with: {words}\n{report}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
