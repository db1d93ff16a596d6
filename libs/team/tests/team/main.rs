//! Tests of the public interface.

mod environment;
mod files;
mod plans;
mod refusals;
mod reports;
mod settings;
mod templates;

use std::path::Path;

use planaria_team::Team;
use proptest::test_runner::{Config, RngSeed};

/// A team that uses every supported key but `plan`.
const REFUNDS: &str = include_str!("refunds.yaml");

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
    assert!(REFUNDS.contains(old), "the sample has no `{old}`");
    REFUNDS.replacen(old, new, 1)
}
