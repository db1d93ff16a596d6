//! Drives the real machines through one eventful run, in memory, under a seeded scheduler.
//! A crash drops all that is not in a log or a queue.

mod script;
mod world;

use planaria_proto::{Action, RunStatus};
use world::{Mishaps, World};

fn play(seed: u64, mishaps: Mishaps) -> World {
    let mut world = World::new(seed, mishaps, script::team(""));
    world.play();
    let (run, context) = (world.run().summary(), format!("seed {seed}, {mishaps:?}"));
    assert_eq!((run.status(), run.failure), (RunStatus::Succeeded, None), "{context}");
    assert_eq!(run.output.unwrap().text, script::ANSWER, "{context}");
    assert_eq!(world.outside.writes_by_tool(), [("pay", 1), ("wipe", 1)], "{context}");
    world
}

#[test]
fn the_story_holds_every_kind_of_recovery() {
    let run = play(0, Mishaps::default()).run().summary();
    let mut actions: Vec<Action> = run.recoveries.iter().map(|it| it.recovery.unwrap().action()).collect();
    actions.sort();
    actions.dedup();
    let mut expected: Vec<Action> = planaria_healing::POLICY.iter().flat_map(|(_, it)| *it).copied().collect();
    expected.sort();
    expected.dedup();
    // Compaction has a property test of its own.
    expected.retain(|&action| action != Action::Compact);
    assert_eq!(actions, expected);
}

#[test]
fn a_crash_after_any_event_changes_nothing() {
    let mut doubts = 0;
    for seed in 0..2 {
        let mishaps = Mishaps { repeats: 0.1, queues: 0.2, ..Mishaps::default() };
        for point in 1..=play(seed, mishaps).points {
            let world = play(seed, Mishaps { crash_at: Some(point), ..mishaps });
            assert_eq!(world.crashes, 1);
            doubts += world.doubts_settled;
        }
    }
    assert!(doubts > 0, "no crash came during a write");
}

#[test]
fn storms_of_crashes_repeats_and_frozen_workers_change_nothing() {
    let storm = Mishaps { crash_at: None, crashes: 0.03, repeats: 0.2, takeovers: 0.03, queues: 0.2 };
    let fenced: usize = (0..100).map(|seed| play(seed, storm).fenced_out).sum();
    assert!(fenced > 0, "no frozen worker woke up");
}

#[test]
fn ceilings_hold_across_parallel_tasks_and_crashes() {
    let storm = Mishaps { crashes: 0.02, repeats: 0.1, ..Mishaps::default() };
    let mut successes = 0;
    for seed in 0..150 {
        let (steps, recoveries) = (1 + seed % 50, 5 + seed % 11);
        let team = script::team(&format!("budget: {{ steps: {steps}, recoveries: {recoveries} }}"));
        let mut world = World::new(seed, storm, team);
        world.play();
        let run = world.run().summary();
        let (calls, spent) = (run.usage.unwrap().model_calls, run.recoveries.len() as u64);
        assert!(calls <= steps && spent <= recoveries, "seed {seed}: {calls} steps, {spent} recoveries");
        match run.failure {
            Some(failure) => assert!(failure.message.contains("budget."), "seed {seed}: {}", failure.message),
            None => successes += 1,
        }
        // The story needs at most this much, and a budget that has it must not be lost in the sharing.
        assert!(steps < 38 || recoveries < 12 || run.output.is_some(), "seed {seed} failed within its budget");
    }
    assert!((1..150).contains(&successes));
}

#[test]
fn approved_escalations_carry_a_run_through_any_small_budget_with_no_write_repeated() {
    let storm = Mishaps { crashes: 0.02, repeats: 0.1, ..Mishaps::default() };
    for seed in 0..40 {
        let budget = ["steps: 9", "tokens: 95", "recoveries: 6"][seed as usize % 3];
        let mut world = World::new(seed, storm, script::team(&format!("budget: {{ {budget} }}\non_failure: escalate")));
        world.play();
        let run = world.run();
        assert!(run.forgiven.is_some(), "seed {seed} never escalated");
        assert_eq!(run.summary().output.unwrap().text, script::ANSWER);
        assert_eq!(world.outside.writes_by_tool(), [("pay", 1), ("wipe", 1)], "seed {seed}");
    }
}
