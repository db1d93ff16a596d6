use planaria_proto::{Step, advice};
use planaria_supervisor::advise;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Feeds the turns one by one, as a worker would, and gives the turn of the nudge and of the halt.
fn supervise(turns: &[u64], max_turns: Option<u32>) -> (Option<u32>, Option<u32>) {
    let mut step = Step { max_turns, ..Step::default() };
    for &turn in turns {
        step.window.push(turn);
        step.turns += 1;
        match advise(&step).and_then(|advice| advice.kind) {
            Some(advice::Kind::Nudge(_)) => step.nudged_at = Some(step.turns),
            Some(advice::Kind::Halt(_)) => return (step.nudged_at, Some(step.turns)),
            None => {}
        }
    }
    (step.nudged_at, None)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_cycle_is_nudged_after_three_rounds_and_halted_after_five(lead in 0..20u32, period in 1..=8u32) {
        let turns: Vec<u64> = (100..100 + u64::from(lead)).chain((0..u64::from(period)).cycle().take(60)).collect();
        prop_assert_eq!(supervise(&turns, None), (Some(lead + 3 * period), Some(lead + 5 * period)));
    }

    #[test]
    fn repeats_between_new_results_are_left_alone(repeats in proptest::collection::vec(0..3usize, 1..40)) {
        let turns: Vec<u64> = (1..).zip(repeats).flat_map(|(new, count)| [vec![0; count], vec![new]].concat()).collect();
        prop_assert_eq!(supervise(&turns, None), (None, None));
    }
}

#[test]
fn a_loop_that_heeds_its_nudge_is_not_halted() {
    assert_eq!(supervise(&[1, 1, 1, 2, 3, 1, 4], None), (Some(3), None));
}

#[test]
fn the_step_limit_gives_its_own_nudge_after_an_earlier_one() {
    assert_eq!(supervise(&[1, 1, 1, 2, 3, 4, 5, 6, 7], Some(6)), (Some(6), Some(8)));
}
