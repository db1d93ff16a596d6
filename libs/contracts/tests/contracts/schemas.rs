use planaria_contracts::{Evidence, Expression, Schema};
use serde_json::{Value, json};

fn schema(source: Value) -> Schema {
    Schema::compile(source).unwrap()
}

#[test]
fn contracts_can_be_shared_between_threads() {
    fn shareable<T: Clone + Send + Sync + std::fmt::Debug>() {}
    shareable::<(Schema, Expression, Evidence)>();
}

#[test]
fn a_miss_names_each_place() {
    let order = schema(json!({"properties": {"lines": {"items": {"type": "integer"}}}, "required": ["id"]}));
    assert_eq!(order.validate(&json!({"id": 1, "lines": [1]})), Ok(()));
    let message = order.validate(&json!({"lines": [1, "two"]})).unwrap_err();
    assert!(message.contains(r#"at /lines/1: "two" is not of type "integer""#), "{message}");
    assert!(message.contains(r#""id" is a required property"#), "{message}");
}

#[test]
fn the_message_is_short_however_large_the_value() {
    let message = schema(json!({"items": {"type": "integer"}})).validate(&json!(vec!["x".repeat(999); 999]));
    let message = message.unwrap_err();
    assert!(message.len() < 1000 && message.ends_with("and more"), "{message}");
}

#[test]
fn formats_are_checked() {
    let date = schema(json!({"type": "string", "format": "date"}));
    assert!(date.validate(&json!("2027-01-31")).is_ok());
    assert!(date.validate(&json!("2027-02-31")).is_err());
}

#[test]
fn big_integers_are_compared_digit_for_digit() {
    assert!(schema(json!({"const": 9007199254740993_u64})).validate(&json!(9007199254740992_u64)).is_err());
}

#[test]
fn a_wrong_schema_is_refused_with_its_place() {
    let message = Schema::compile(json!({"properties": {"n": {"type": "intger"}}})).unwrap_err();
    assert!(message.contains("/properties/n/type") && message.contains("intger"), "{message}");
}

#[test]
fn a_reference_reaches_neither_a_server_nor_a_file() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    assert!(Schema::compile(json!({"$ref": format!("http://{}/schema", server.local_addr().unwrap())})).is_err());
    assert!(server.accept().is_err());

    let file = format!("{}/referenced-schema.json", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, "{}").unwrap();
    assert!(Schema::compile(json!({"$ref": format!("file://{file}")})).is_err());
}

#[test]
fn a_schema_may_refer_to_itself() {
    let tree = schema(json!({"type": "array", "items": {"$ref": "#"}}));
    assert!(tree.validate(&json!([[], [[]]])).is_ok());
    assert!(tree.validate(&json!([[1]])).is_err());
    assert!(schema(json!({"$ref": "#"})).validate(&json!(1)).is_ok());
}
