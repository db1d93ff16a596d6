use planaria_contracts::Schema;
use planaria_team::Personal;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{seeded, team};

fn personal(patterns: &[&str]) -> Personal {
    let mask = json!({"fields": ["home_address", "pin"], "patterns": patterns});
    let source =
        json!({"name": "t", "models": {"m": {"provider": "local"}}, "agents": {"a": {"model": "m"}}, "mask": mask});
    team(&source.to_string()).personal
}

#[track_caller]
fn masks(patterns: &[&str], cases: &[(&str, &str)]) {
    let personal = personal(patterns);
    for (text, masked) in cases {
        assert_eq!(personal.mask((*text).into()), *masked);
    }
}

#[test]
fn a_named_field_is_masked_and_every_other_byte_stays() {
    masks(
        &[],
        &[
            (
                r#"{ "id": 123456789012345678901.10, "a": [{"HomeAddress" : {"x": ["}"]}, "n": "\u00e9"}], "PIN": 12 }"#,
                r#"{ "id": 123456789012345678901.10, "a": [{"HomeAddress" : "[masked]", "n": "\u00e9"}], "PIN": "[masked]" }"#,
            ),
            (r#"{"p\u0069n":true,"pins":1,"a":"pin"}"#, r#"{"p\u0069n":"[masked]","pins":1,"a":"pin"}"#),
        ],
    );
}

#[test]
fn a_field_is_found_in_other_text_in_a_string_and_where_it_is_cut_off() {
    masks(
        &[],
        &[
            (r#"HTTP 404: {"pin": 12, "n": 1}"#, r#"HTTP 404: {"pin": "[masked]", "n": 1}"#),
            (r#"a 5" disk: {"pin":"a\"b"} {"pin":2}"#, r#"a 5" disk: {"pin":"[masked]"} {"pin":"[masked]"}"#),
            (r#"{"body":"{\"pin\":12,\"n\":\"\/\"}"}"#, r#"{"body":"{\"pin\":\"[masked]\",\"n\":\"\/\"}"}"#),
            (r#"got {"body":"{\"pin\":\"12"#, r#"got {"body":"{\"pin\":\"[masked]\""#),
            (r#"{"home-address": {"street": "Elm"#, r#"{"home-address": "[masked]""#),
        ],
    );
}

#[test]
fn patterns_see_through_escapes_and_keep_json_valid() {
    masks(
        &[r"\b\d{3}\b", r"\d{3}-\d{4}", r"\w+@\S+", r"\d{16}"],
        &[
            ("call 555-1234 or bob@x.example", "call [masked] or [masked]"),
            (r#"["a\nbob\u0040x","\ud83d\ude00 555\ud800"]"#, r#"["a\n[masked]","\ud83d\ude00 [masked]\ud800"]"#),
            (r#"{"card": 4111111111111111, "n": -555.25}"#, r#"{"card": "[masked]", "n": "-[masked].25"}"#),
            (r#"{"card": "4111111111111111"}"#, r#"{"card": "[masked]"}"#),
        ],
    );
}

#[test]
fn large_and_deep_texts_are_masked_in_one_go() {
    let personal = personal(&[r"\b\d"]);
    for unit in ["[", "{\"pin\":", "\"", "\\\"", "\\", "1", "\"a\": ", "\\u005c"] {
        let once = personal.mask(unit.repeat(50_000));
        assert!(personal.mask(once.clone()) == once, "{unit}");
    }
    let deep = |pin| format!("{}{{\"pin\":{pin}}}{}", "[".repeat(50_000), "]".repeat(50_000));
    assert!(personal.mask(deep("1")) == deep("\"[masked]\""));
}

#[test]
fn an_error_does_not_give_away_what_it_quotes() {
    let personal = personal(&[r"ID-\w+-END"]);
    let schema = Schema::compile(json!({"additionalProperties": {"type": "boolean"}})).unwrap();
    let long = "Zq".repeat(100);
    for source in [
        json!({"pin": 7, "home_address": "Zq \"Zq\" Lane"}),
        json!({"home_address": {"street": "Zq", "number": 7}}),
        json!({"home_address": long}),
        json!({"note": format!("ID-{long}-END")}),
        json!({"who": {"a": "x".repeat(60), "pin": long}}),
    ] {
        let masked = personal.mask_quotes(schema.validate(&source).unwrap_err(), &source.to_string());
        assert!(!masked.contains(['Z', 'q', '7']) && masked.contains("is not of type \"boolean\""), "{masked}");
    }
    assert_eq!(personal.mask_quotes("1.5 is not 21.55".into(), r#"{"pin": 1.50}"#), "[masked] is not 21.55");
}

#[test]
fn with_nothing_named_nothing_changes() {
    let text = r#"{"pin": 1}"#;
    assert_eq!(Personal::default().mask(text.into()), text);
    assert_eq!(Personal::default().mask_quotes(text.into(), text), text);
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![any::<i64>().prop_map(Value::from), r#"[a1-3 "\\{\[:é\n]{0,8}"#.prop_map(Value::from)];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("pin|PIN|a|b", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn without_pins(value: &Value) -> Value {
    let field = |(key, value): (&String, _)| {
        (key.clone(), if key.eq_ignore_ascii_case("pin") { "[masked]".into() } else { without_pins(value) })
    };
    match value {
        Value::Array(items) => items.iter().map(without_pins).collect(),
        Value::Object(fields) => fields.iter().map(field).collect(),
        other => other.clone(),
    }
}

const AWKWARD: [&str; 9] = [r"\d{2}", r"^\d", r"\d$", r"\b1", "a", r"\S+", "\"", r"\\.", r"\[.*\]"];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_the_named_fields_change_wherever_the_json_is(value in any_json()) {
        let (personal, text, expected) = (personal(&[]), value.to_string(), without_pins(&value).to_string());
        prop_assert_eq!(personal.mask(format!("\"no: {text}.")), format!("\"no: {expected}."));
        prop_assert_eq!(personal.mask(json!([text]).to_string()), json!([expected]).to_string());
        prop_assert_eq!(personal.mask(text), expected);
    }

    #[test]
    fn json_stays_json(value in any_json(), patterns in prop::sample::subsequence(&AWKWARD[..], 0..3)) {
        let personal = personal(&patterns);
        let once = personal.mask(json!([value, value.to_string()]).to_string());
        prop_assert!(serde_json::from_str::<Value>(&once).is_ok_and(|masked| masked.is_array()), "{once}");
        prop_assert_eq!(personal.mask(once.clone()), once);
    }

    #[test]
    fn masking_again_changes_nothing(
        text in r#"("pin":|\[masked\]|\\u00|[a12é "\\{}\[\],:\n]){0,24}"#,
        patterns in prop::sample::subsequence(&AWKWARD[..], 0..3),
    ) {
        let personal = personal(&patterns);
        let once = personal.mask_quotes(text.clone(), &text);
        prop_assert_eq!(personal.mask(once.clone()), once);
        let once = personal.mask(text);
        prop_assert_eq!(personal.mask(once.clone()), once);
    }
}
