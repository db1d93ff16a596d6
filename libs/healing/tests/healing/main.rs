use std::time::{Duration, UNIX_EPOCH};

use planaria_healing::{Fit, POLICY, choose, delay, needs_person, retry_after_ms, tool_status};
use planaria_proto::{Action, Effect, FaultClass};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn a_write_needs_a_person_unless_the_status_says_that_it_was_not_done() {
    for (status, for_write) in [(429, false), (401, false), (503, true), (504, true)] {
        let fault = tool_status(status, String::new()).unwrap();
        let effects = [Effect::Read, Effect::Idempotent, Effect::Write, Effect::Destructive];
        assert_eq!(effects.map(|effect| needs_person(&fault, effect)), [false, false, for_write, for_write]);
    }
    assert_eq!(tool_status(404, String::new()), None);
}

#[test]
fn an_action_that_has_failed_is_chosen_only_when_nothing_better_is_left() {
    let choice = |retry, fallback| choose(FaultClass::Timeout, |it| if it == Action::Retry { retry } else { fallback });
    assert_eq!(choice(Fit::Good, Fit::Good), Some(Action::Retry));
    assert_eq!(choice(Fit::Poor, Fit::Good), Some(Action::Fallback));
    assert_eq!(choice(Fit::Poor, Fit::Impossible), Some(Action::Retry));
    assert_eq!(choice(Fit::Impossible, Fit::Impossible), None);
}

#[test]
fn the_manual_prints_the_table_and_the_table_has_every_class_once() {
    fn cell(names: &[impl ToString]) -> String {
        names.iter().map(|name| format!("`{}`", name.to_string())).collect::<Vec<_>>().join(", ")
    }
    let manual = include_str!("../../../../docs/healing.md");
    for (classes, actions) in POLICY {
        let row = format!("| {} | {} |", cell(classes), cell(actions));
        assert!(manual.contains(&row), "docs/healing.md lacks {row}");
    }
    for class in (1..).map_while(|number| FaultClass::try_from(number).ok()) {
        assert_eq!(POLICY.iter().filter(|(classes, _)| classes.contains(&class)).count(), 1, "{class}");
    }
}

#[test]
fn retry_after_is_read_in_every_form_and_nonsense_is_no_hint() {
    let read = |name: &str, value| retry_after_ms(|asked| (asked == name).then_some(value), UNIX_EPOCH);
    assert_eq!(read("retry-after-ms", "250"), Some(250));
    assert_eq!(read("retry-after", " 1.5 "), Some(1500));
    assert_eq!(read("retry-after", "Thu, 01 Jan 1970 00:00:07 GMT"), Some(7000));
    assert_eq!(read("retry-after", "1e99"), Some(u64::MAX));
    assert_eq!(["-1", "NaN", "soon", ""].map(|value| read("retry-after", value)), [None; 4]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn waits_double_to_a_cap_and_honour_the_server(retries in 0..100u32, asked in any::<Option<u64>>(), seed: u64) {
        let base = Duration::from_millis(200 << retries.min(10)).min(Duration::from_secs(20));
        let floor = base.max(Duration::from_millis(asked.unwrap_or(0)));
        let wait = delay(retries, asked, seed);
        prop_assert!(wait >= floor && wait <= floor + base / 2 + Duration::from_millis(1), "{wait:?}");
        prop_assert_eq!(wait, delay(retries, asked, seed));
    }
}
