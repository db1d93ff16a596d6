//! Tests of the public interface.

mod conforming;
mod excerpts;
mod expressions;
mod grounding;
mod replies;
mod results;
mod schemas;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// Strings lean on the characters that could confuse a scanner.
fn any_json() -> impl Strategy<Value = Value> {
    let text = || r#"[a-c0-9 "\\{}\[\]`,:é€\n-]{0,8}"#;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}
