use std::time::{Duration, UNIX_EPOCH};

use planaria_healing::{Cure, Target, cure, delay, retry_after_ms, tool_status};
use planaria_proto::{Action, Effect};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn a_write_is_retried_only_when_the_status_says_that_it_was_not_done() {
    let retry = Some(Cure::Act(Action::Retry));
    let cases = [
        (429, retry, retry),
        (503, retry, Some(Cure::AskPerson)),
        (504, retry, Some(Cure::AskPerson)),
        (401, Some(Cure::None), Some(Cure::None)),
        (404, None, None),
    ];
    for (status, for_read, for_write) in cases {
        let cure_for = |effect| tool_status(status, String::new()).map(|fault| cure(&fault, Target::Tool(effect)));
        assert_eq!([Effect::Read, Effect::Write, Effect::Destructive].map(cure_for), [for_read, for_write, for_write]);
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
