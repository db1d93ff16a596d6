use planaria_contracts::{Conformed, MissKind, Schema};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{any_json, seeded};

fn schema(source: Value) -> Schema {
    Schema::compile(source).unwrap()
}

fn order() -> Schema {
    schema(json!({
        "type": "object",
        "properties": {
            "order_total": {"type": "integer"},
            "gift_note": {"type": "string"},
            "status": {"type": "string"},
            "line_items": {"type": "array", "items": {"$ref": "#/$defs/line"}},
            "last_order": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
        },
        "required": ["order_total"],
        "$defs": {"line": {"allOf": [
            {"type": "object", "properties": {"unit_price": {"type": "number"}}},
            {"required": ["unit_price"]},
        ]}},
    }))
}

#[track_caller]
fn conformed(schema: &Schema, result: Value) -> Conformed {
    schema.conform(&result.to_string()).unwrap()
}

#[track_caller]
fn all_miss(schema: &Schema, results: &[Value]) {
    for result in results {
        let outcome = schema.conform(&result.to_string());
        assert!(outcome.is_err(), "{result} gave {outcome:?}");
    }
}

#[test]
fn keys_are_renamed_in_place_and_at_any_depth() {
    let drifted = json!({"OrderTotal": 1, "x": 2, "line-items": [{"unitPrice": "1.50"}, {"unitPrice": 2}]});
    let Conformed { value, repairs } = conformed(&order(), drifted);
    assert_eq!(value.to_string(), r#"{"order_total":1,"x":2,"line_items":[{"unit_price":1.5},{"unit_price":2}]}"#);
    assert_eq!(
        repairs,
        [
            "renamed line-items to line_items",
            "renamed OrderTotal to order_total",
            "renamed unitPrice to unit_price",
            "read unit_price as a number"
        ]
    );
}

#[test]
fn an_optional_field_is_renamed_unless_that_spoils_a_valid_result() {
    assert_eq!(conformed(&order(), json!({"order_total": 1, "giftNote": "a"})).value["gift_note"], "a");
    let other_kind = json!({"order_total": 1, "giftNote": true});
    assert_eq!(conformed(&order(), other_kind.clone()), Conformed { value: other_kind, repairs: Vec::new() });
}

#[test]
fn a_key_is_never_guessed() {
    all_miss(
        &order(),
        &[
            json!({"order_total_cents": 100}),
            json!({"total": 1}),
            json!({"orderTotal": 1, "ORDER_TOTAL": 2}),
            json!({"order_total": null, "orderTotal": 2}),
            json!({"_order_total": 1}),
        ],
    );
    all_miss(&schema(json!({"required": ["pm25"]})), &[json!({"pm2_5": 1})]);
    all_miss(&schema(json!({"required": ["a_b"], "properties": {"aB": {}}})), &[json!({"AB": 1})]);
    all_miss(&schema(json!({"required": ["a"], "properties": {"a": {"default": 1}}})), &[json!({})]);
}

#[test]
fn a_string_becomes_a_number_only_with_every_digit() {
    let total = |text| json!({"order_total": text});
    assert_eq!(conformed(&order(), total("9007199254740993")).value["order_total"], 9_007_199_254_740_993_u64);
    all_miss(&order(), &["007", "1.5", "9007199254740993.0", "123456789012345678901", " 1", "1,000", ""].map(total));
    all_miss(&schema(json!({"type": "number"})), &[json!("0.12345678901234567890123")]);
}

#[test]
fn a_repair_never_rounds_another_number() {
    for long in ["123456789012345678901234", "0.1234567890123456789012"] {
        assert!(order().conform(&format!(r#"{{"order_total": 1, "id": {long}}}"#)).unwrap().repairs.is_empty());
        let miss = order().conform(&format!(r#"{{"orderTotal": 1, "id": {long}}}"#)).unwrap_err();
        assert!(miss.reason.contains("would round"), "{miss:?}");
    }
}

#[test]
fn a_wrapper_is_taken_off() {
    let good = json!({"order_total": 1});
    for wrapped in [
        json!({"order": good, "request": "r1"}),
        json!({"ok": true, "error": null, "errors": [], "status": "success", "code": 200, "data": good}),
        json!({"response": {"data": {"orderTotal": "1"}}}),
        json!({"order_total": {"value": 1}}),
    ] {
        assert_eq!(conformed(&order(), wrapped).value, good);
    }
    let deep =
        json!({"order_total": 1, "line_items": {"items": [{"line": {"unit_price": 2}}]}, "last_order": {"data": good}});
    let flat = json!({"order_total": 1, "line_items": [{"unit_price": 2}], "last_order": good});
    assert_eq!(conformed(&order(), deep).value, flat);
}

#[test]
fn a_wrapper_that_says_more_stays_on() {
    let good = json!({"order_total": 1});
    all_miss(
        &order(),
        &[
            json!({"error": "timed out", "data": good}),
            json!({"errors": [{"message": "no"}], "data": good}),
            json!({"ok": false, "data": good}),
            json!({"Success": "false", "data": good}),
            json!({"status": "pending", "data": good}),
            json!({"statusCode": 500, "data": good}),
            json!({"meta": {"hasMore": true}, "data": good}),
            json!({"error": good}),
            json!({"old": good, "new": good}),
            json!({"data": null, "cached": good}),
            json!({"order_total": null, "previous": good}),
            json!({"order_total": {"cents": 100}}),
            json!({"order_total": {"value": 100, "unit": "cents"}}),
        ],
    );
    all_miss(&schema(json!({"type": "array", "items": {"type": "integer"}})), &[json!({"ids": ["x"], "tags": []})]);
    all_miss(&schema(json!({"required": ["a"]})), &[json!({"data": "gone"}), json!({"data": null})]);
}

#[test]
fn a_miss_has_its_kind() {
    for (text, kind) in [
        (r#"{"order_total": 47"#, MissKind::Malformed),
        ("", MissKind::Malformed),
        ("{}", MissKind::Partial),
        (r#"{"order_total": null}"#, MissKind::Partial),
        (r#"{"orderTotal": 1, "last_order": {}, "line_items": [{}]}"#, MissKind::Partial),
        (r#"{"order_total": 1, "gift_note": null}"#, MissKind::Drift),
        (r#"{"gift_note": 1}"#, MissKind::Drift),
        ("[]", MissKind::Drift),
        ("null", MissKind::Drift),
    ] {
        assert_eq!(order().conform(text).unwrap_err().kind, kind, "{text}");
    }
}

#[test]
fn plain_text_is_a_string_only_where_one_is_meant() {
    let text = schema(json!({"type": "string"}));
    for plain in ["all well\n", "42", "true"] {
        assert_eq!(text.conform(plain).unwrap().value, plain);
    }
    all_miss(&text, &[json!({"error": "down"})]);
    assert_eq!(schema(json!({"required": ["a"]})).conform("<html>").unwrap_err().kind, MissKind::Malformed);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn repairs_give_back_what_drifted_and_then_rest(
        total in any::<i64>(),
        price in -1e12..1e12_f64,
        extra in any_json(),
        total_key in "[oO]rder[-_ ]?[tT]otal",
        price_key in "[uU]nit[-_ ]?[pP]rice",
        (quoted, wrapped) in any::<(bool, bool)>(),
    ) {
        let sent = |number: Value| if quoted { number.to_string().into() } else { number };
        let drifted = json!({total_key: sent(total.into()), "line_items": [{price_key: sent(price.into())}], "extra": extra});
        let first = order().conform(&if wrapped { json!({"data": drifted}) } else { drifted }.to_string()).unwrap();
        let good = json!({"order_total": total, "line_items": [{"unit_price": price}], "extra": extra});
        prop_assert_eq!(first.value.to_string(), good.to_string());
        prop_assert_eq!(conformed(&order(), first.value), Conformed { value: good, repairs: Vec::new() });
    }

    #[test]
    fn whatever_conforms_is_valid_and_needs_no_more(total in any_json(), lines in any_json(), is_bare in any::<bool>()) {
        let result = if is_bare { json!({"orderTotal": total}) } else { json!({"order_total": 1, "lineItems": lines}) };
        if let Ok(first) = order().conform(&result.to_string()) {
            prop_assert!(order().validate(&first.value).is_ok());
            prop_assert!(conformed(&order(), first.value).repairs.is_empty());
        }
    }
}
