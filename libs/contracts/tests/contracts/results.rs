use std::time::{Duration, SystemTime};

use planaria_contracts::{Expression, agree, fresh};
use serde_json::{Value, json};

/// Within an hour of 2001-09-09T01:46:40Z.
fn is_fresh(result: Value, field: &str) -> Result<(), String> {
    fresh(&result, field, Duration::from_secs(3600), SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000))
}

#[test]
fn a_recent_time_is_fresh_in_any_zone() {
    for at in ["2001-09-09T00:46:40Z", "2001-09-08T18:00:00.123456-07:00", "2001-09-09 01:48:00+00:00"] {
        assert_eq!(is_fresh(json!({"at": at}), "at"), Ok(()), "{at}");
    }
}

#[test]
fn an_old_future_or_unreadable_time_is_not_fresh() {
    for (at, words) in [
        (json!("2001-09-09T00:46:39Z"), "more than 1h old"),
        (json!("2001-09-09T01:46:40+02:00"), "more than 1h old"),
        (json!("0000-01-01T00:00:00+23:59"), "more than 1h old"),
        (json!("9999-12-31T23:59:59-23:59"), "in the future"),
        (json!("2001-09-09T01:46:40"), "not an RFC 3339"),
        (json!(1_000_000_000), "not an RFC 3339"),
        (Value::Null, "not an RFC 3339"),
    ] {
        let reason = is_fresh(json!({"at": at}), "at").unwrap_err();
        assert!(reason.contains(words), "{reason}");
    }
}

#[test]
fn every_row_must_be_fresh() {
    let (new, old) = (json!({"at": "2001-09-09T01:00:00Z"}), json!({"at": "2000-01-01T00:00:00Z"}));
    assert!(is_fresh(json!({"rows": [new, new]}), "rows.at").is_ok());
    assert!(is_fresh(json!({"rows": [new, old]}), "rows.at").is_err());
    assert!(is_fresh(json!({"rows": [new, {}]}), "rows.at").unwrap_err().contains("lacks"));
}

#[test]
fn sources_agree_on_a_number_however_it_is_spelt() {
    let agrees = |ours: Value, theirs: Value| agree(&json!({"a": ours}), &json!({"a": theirs}), "a").is_ok();
    assert!(agrees(json!(12), json!(12.0)) && agrees(json!("12"), json!(12)) && agrees(json!(0.5), json!("0.50")));
    assert!(agrees(json!({"x": [1], "y": 0}), json!({"y": -0.0, "x": ["1"]})));
    assert!(!agrees(json!(9_007_199_254_740_993_u64), json!(9_007_199_254_740_992.0)));
    assert!(!agrees(json!(7), json!("007")) && !agrees(json!("1.1"), json!("1.10")) && !agrees(json!(-1), json!(1)));
    assert!(!agrees(json!(120), json!(12)) && !agrees(json!([1]), json!([1, 2])));
}

#[test]
fn a_field_that_either_source_lacks_is_no_agreement() {
    let (one, none) = (json!({"rows": [{"n": 1}]}), json!({"rows": [{}]}));
    for (ours, theirs) in [(&one, &none), (&none, &one), (&none, &none), (&one, &json!({"rows": []}))] {
        assert!(agree(ours, theirs, "rows.n").is_err());
    }
    let reason = agree(&one, &json!({"rows": [{"n": 2}]}), "rows.n").unwrap_err();
    assert_eq!(reason, "`rows.n` is 1 here, but 2 in the other result");
}

#[test]
fn an_expression_gives_json() {
    let value = |source| Expression::compile(source).unwrap().value(&[("x", &json!({"id": u64::MAX, "n": 2}))]);
    let given = value("{'b': [x.id, x.n + 1, 0.5], 'a': null}").unwrap();
    assert_eq!(given.to_string(), r#"{"a":null,"b":[18446744073709551615,3,0.5]}"#);
    for source in ["1.0 / 0.0", "{1: 2}", "b'a'", "x.none"] {
        assert!(value(source).is_err(), "{source}");
    }
}
