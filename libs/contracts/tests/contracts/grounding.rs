use planaria_contracts::{Evidence, grounded};
use proptest::prelude::*;
use serde_json::{Value, json};

fn evidence(text: &str) -> Evidence {
    let mut evidence = Evidence::default();
    evidence.add_text(text);
    evidence
}

#[track_caller]
fn supports(text: &str, found: Value, not_found: Value) {
    let evidence = evidence(text);
    for (values, expected) in [(found, true), (not_found, false)] {
        for value in values.as_array().unwrap() {
            assert_eq!(grounded(&json!({"v": value}), "v", &evidence).is_ok(), expected, "{value} in {text}");
        }
    }
}

#[test]
fn in_json_only_whole_values_count() {
    supports(
        r#"{"total": 12.0, "note": "ticket 77 is open", "price": "3.50", "zip": "007", "paid": true, "n": 40}"#,
        json!([12, 12.0, "ticket 77 is open", 3.5, "3.50", "007", true, "40"]),
        json!([1, "1", 77, "open", 7, "total", false, null, ""]),
    );
}

#[test]
fn in_plain_text_only_whole_tokens_count() {
    supports(
        "Order A-12 to New York: 1,234.50 USD, -5 C, 3.25 kg, 1e+3 m, on 2027-01-04, by jo@example.com. Total 4711.",
        json!(["A-12", "New York", 1234.5, -5, 3.25, 1000, "2027-01-04", "jo@example.com", 4711, "4711"]),
        json!(["A-1", "A", 12, "12", "New Yor", 234.5, 1, "1", 5, "5", 3, 25, 471, 2027, "", " ", "order"]),
    );
}

#[test]
fn text_without_spaces_still_has_tokens() {
    supports("订单的总数是4711，发往北京。", json!([4711, "北京"]), json!([471]));
}

#[test]
fn big_integers_keep_every_digit() {
    for text in [r#"{"id": 9007199254740993}"#, "the id is 9007199254740993"] {
        supports(text, json!([9007199254740993_u64]), json!([9007199254740992_u64, 9007199254740992.0]));
    }
    let wide = "123456789012345678901234567890";
    supports(&format!("[{wide}]"), json!([wide]), json!([wide.parse::<f64>().unwrap()]));
}

#[test]
fn a_field_is_followed_through_arrays() {
    let evidence = evidence("[1, 2]");
    let check = |output| grounded(&output, "stock.units", &evidence);
    assert_eq!(check(json!({"stock": [{"units": 1}, {"units": [2, {"spare": 1}]}]})), Ok(()));
    assert_eq!(check(json!({"stock": []})), Ok(()));
    assert_eq!(
        check(json!({"stock": [{"units": 1}, {"units": 3}, {"units": 3}]})).unwrap_err(),
        "`stock.units` holds 3, which no tool result or input contains"
    );
    for output in [json!({}), json!({"stock": [{"units": 1}, {}]}), json!({"stock": null}), json!("1")] {
        assert_eq!(check(output).unwrap_err(), "the answer lacks the field `stock.units`");
    }
}

#[test]
fn many_values_are_found_in_one_pass() {
    let names: Vec<_> = (0..20_000).map(|n| format!("part number {n}")).collect();
    assert_eq!(grounded(&json!({"v": names}), "v", &evidence(&names.join("; "))), Ok(()));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_value_is_grounded_in_itself(value in crate::any_json()) {
        let mut parsed = Evidence::default();
        parsed.add_json(&value);
        for evidence in [parsed, evidence(&value.to_string())] {
            prop_assert_eq!(grounded(&json!({"v": value}), "v", &evidence), Ok(()));
        }
    }

    #[test]
    fn a_number_in_a_sentence_grounds_only_itself(written in -15..15_i32, claimed in -15..15_i32) {
        let evidence = evidence(&format!("It is {written}."));
        for value in [json!(claimed), json!(claimed.to_string())] {
            prop_assert_eq!(grounded(&json!({"v": value}), "v", &evidence).is_ok(), written == claimed);
        }
    }
}
