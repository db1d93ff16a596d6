use planaria_tools::Offer;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::Bench;

fn offer(tool: Value) -> Offer {
    Offer::declared("it", &Bench::with_tool(tool).team.tools["it"])
}

fn taking(parameters: Value) -> Offer {
    offer(json!({ "command": ["true"], "effect": "read", "parameters": parameters }))
}

fn admit(offer: &Offer, arguments: Value) -> Result<Value, String> {
    offer.admit(arguments).map(Value::Object)
}

fn admit_one(schema: Value, value: Value) -> Option<Value> {
    let offer = taking(json!({ "type": "object", "properties": { "x": schema }, "required": ["x"] }));
    admit(&offer, json!({ "x": value })).ok().map(|mut arguments| arguments["x"].take())
}

#[test]
fn a_wrong_type_is_repaired_where_nothing_is_lost() {
    for (kind, given, wanted) in [
        ("integer", json!("9007199254740993"), json!(9007199254740993u64)),
        ("integer", json!("-4"), json!(-4)),
        ("integer", json!(3.0), json!(3)),
        ("number", json!("12.50"), json!(12.5)),
        ("boolean", json!("True"), json!(true)),
        ("string", json!(9007199254740993u64), json!("9007199254740993")),
        ("array", json!("[1, 2]"), json!([1, 2])),
    ] {
        assert_eq!(admit_one(json!({ "type": kind }), given), Some(wanted));
    }
}

#[test]
fn a_repair_that_would_lose_something_is_not_made() {
    for (kind, given) in [
        ("integer", json!("007")),
        ("integer", json!("1.5")),
        ("integer", json!("123456789012345678901234567890")),
        ("number", json!("0.12345678901234567890123")),
        ("string", json!(1.1)),
        ("boolean", json!("yes")),
        ("array", json!("[1, 2")),
    ] {
        assert_eq!(admit_one(json!({ "type": kind }), given), None);
    }
}

#[test]
fn a_value_that_one_alternative_takes_stays_as_it_is() {
    let either = json!({ "anyOf": [{ "type": "integer" }, { "type": "string" }] });
    assert_eq!(admit_one(either, json!("5")), Some(json!("5")));
    assert_eq!(admit_one(json!({ "type": ["integer", "null"] }), json!("5")), Some(json!(5)));
}

#[test]
fn repairs_follow_a_schema_that_refers_to_itself() {
    let part = json!({ "$ref": "#/$defs/Part" });
    let fields = json!({ "serial": { "type": "integer" }, "parts": { "type": "array", "items": part } });
    let definitions = json!({ "Part": { "type": "object", "properties": fields } });
    let offer = taking(json!({ "type": "object", "properties": { "root": part }, "$defs": definitions }));
    let admitted = admit(&offer, json!({ "root": { "serial": "1", "parts": [{ "serial": "2" }] } }));
    assert_eq!(admitted, Ok(json!({ "root": { "serial": 1, "parts": [{ "serial": 2 }] } })));
}

#[test]
fn unlisted_arguments_and_nulls_for_optional_ones_are_dropped() {
    let properties = json!({ "id": { "type": "string" }, "limit": { "type": "integer" }, "note": {} });
    let offer = taking(json!({ "type": "object", "properties": properties }));
    let admitted = admit(&offer, json!({ "id": "a", "limit": null, "note": null, "admin": true }));
    assert_eq!(admitted, Ok(json!({ "id": "a", "note": null })));
}

#[test]
fn without_properties_any_object_passes_and_nothing_else() {
    let offer = taking(json!({ "type": "object" }));
    assert_eq!(admit(&offer, json!({ "any": 1 })), Ok(json!({ "any": 1 })));
    assert_eq!(admit(&offer, Value::Null), Ok(json!({})));
    assert!(admit(&offer, json!([1])).unwrap_err().contains("one JSON object"));
}

#[test]
fn a_value_cannot_climb_out_of_a_url_path() {
    let offer = offer(json!({ "http": { "method": "GET", "url": "http://shop.invalid/orders/{id}?q={query}" } }));
    for id in ["", ".", ".."] {
        assert!(admit(&offer, json!({ "id": id, "query": "x" })).unwrap_err().contains("`id`"));
    }
    assert!(admit(&offer, json!({ "id": "../x", "query": ".." })).is_ok());
}

#[test]
fn a_value_cannot_become_an_option_or_hold_nul() {
    let offer = offer(json!({ "command": ["ls", "{a}{b}", "--color={c}", "{d}-x"], "effect": "read" }));
    let admits = |[a, b, c, d]: [&str; 4]| admit(&offer, json!({ "a": a, "b": b, "c": c, "d": d })).is_ok();
    assert!(admits(["a-", "b", "-c", "d"]));
    assert!(!admits(["-rf", "b", "c", "d"]));
    assert!(!admits(["", "-rf", "c", "d"]));
    assert!(!admits(["a", "b", "c", ""]));
    assert!(!admits(["a", "b", "c\0", "d"]));
}

#[test]
fn a_placeholder_without_a_value_takes_its_default() {
    let parameters = json!({ "type": "object", "properties": { "count": { "type": "integer", "default": 10 } } });
    let offer = offer(json!({ "command": ["seq", "{count}"], "effect": "read", "parameters": parameters }));
    assert_eq!(admit(&offer, json!({})), Ok(json!({ "count": 10 })));
}

#[test]
fn every_digit_of_an_integer_survives() {
    let offer = taking(json!({ "type": "object", "properties": { "n": { "type": "integer" } } }));
    proptest!(|(signed: i64, unsigned: u64)| {
        for number in [json!(signed), json!(unsigned)] {
            prop_assert_eq!(admit(&offer, json!({ "n": number.to_string() })), Ok(json!({ "n": number })));
        }
    });
}
