use std::borrow::Cow;

use planaria_contracts::excerpt;
use proptest::prelude::*;

#[test]
fn text_that_fits_is_not_copied() {
    assert!(matches!(excerpt("short", 5), Cow::Borrowed("short")));
}

#[test]
fn long_text_keeps_its_head_and_tail_and_counts_the_rest() {
    let text = format!("HEAD{}TAIL", "x".repeat(992));
    assert_eq!(excerpt(&text, 43), "HEADxxxx [... 988 bytes left out ...] TAIL");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_excerpt_never_passes_its_limit(text in "[a€😀]{0,80}", limit in 0..120_usize) {
        prop_assert!(excerpt(&text, limit).len() <= limit);
    }
}
