//! Tools' schemas reach each provider in a form that it takes.

use planaria_models::Models;
use serde_json::{Map, Value, json};

use crate::anthropic::ANTHROPIC;
use crate::gemini::GEMINI;
use crate::mock::*;
use crate::ollama::OLLAMA;
use crate::openai::{OPENAI, says};

async fn offered(provider: &str, parameters: &Value) -> Value {
    let body = sent(provider, &prompt_from(opening(Some(parameters.clone()), None), [])).await;
    let places = ["/function/parameters", "/input_schema", "/functionDeclarations/0/parametersJsonSchema"];
    places.iter().find_map(|place| body["tools"][0].pointer(place)).unwrap().clone()
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[tokio::test]
async fn a_recursive_schema_goes_as_written_or_unrolled_once() {
    let node = |child| object(json!({"name": {"type": "string"}, "children": {"type": "array", "items": child}}));
    let mut written = object(json!({"tree": {"$ref": "#/$defs/Node", "description": "The tree."}}));
    written["$defs"] = json!({"Node": node(json!({"$ref": "#/$defs/Node"}))});
    let description = "Shaped like the enclosing object with the fields name, children.";
    let mut unrolled = object(json!({"tree": node(json!({"type": "object", "description": description}))}));
    unrolled["properties"]["tree"]["description"] = "The tree.".into();
    for (provider, expected) in [(OPENAI, &written), (ANTHROPIC, &written), (GEMINI, &unrolled), (OLLAMA, &unrolled)] {
        assert_eq!(offered(provider, &written).await, *expected);
    }
}

#[tokio::test]
async fn no_reference_dangles_and_data_is_left_alone() {
    let data = json!({"default": {"$ref": "#/x"}});
    let written = json!({
        "properties": {"lost": {"$ref": "#/$defs/Gone"}, "spaced": {"$ref": "#/definitions/A%20B"}, "$ref": data},
        "definitions": {"A B": {"type": "string"}},
    });
    for provider in [OPENAI, ANTHROPIC, GEMINI, OLLAMA] {
        let expected = object(json!({"lost": {}, "spaced": {"type": "string"}, "$ref": data}));
        assert_eq!(offered(provider, &written).await, expected);
    }
}

#[tokio::test]
async fn the_root_is_always_a_plain_object() {
    let by_name = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
    let both = json!({"n": {"type": "integer"}, "name": {"type": "string"}});
    for provider in [OPENAI, ANTHROPIC, GEMINI, OLLAMA] {
        assert_eq!(offered(provider, &json!({"$ref": "#/$defs/A", "$defs": {"A": schema()}})).await, schema());
        let all = offered(provider, &json!({"allOf": [schema(), by_name]})).await;
        assert_eq!(all, json!({"type": "object", "properties": both, "required": ["n", "name"]}));
        let one = offered(provider, &json!({"oneOf": [schema(), by_name]})).await;
        assert_eq!((&one["properties"], one.get("oneOf"), one.get("required")), (&both, None, None));
        assert!(one["description"].as_str().unwrap().contains(r#""required":["name"]"#));
    }
}

#[tokio::test]
async fn definitions_that_double_at_each_level_stay_bounded() {
    let next = |level: usize| json!({"$ref": format!("#/$defs/{}", level + 1)});
    let levels: Map<_, _> = (0..40).map(|at| (at.to_string(), object(json!({"a": next(at), "b": next(at)})))).collect();
    let text = offered(OLLAMA, &json!({"$ref": "#/$defs/0", "$defs": levels})).await.to_string();
    assert!(text.len() < 200_000 && !text.contains("$ref"), "{}", text.len());
}

#[tokio::test]
async fn openai_s_own_validator_gets_properties_and_items() {
    let mock = Mock::start([says("a"), says("b")]).await;
    let models = Models::new(team(&format!("{OPENAI}, base_url: '{}/openai/deployments/prod'", mock.url)), None);
    for (place, written, expected) in [
        (0, json!({"type": "object"}), json!({})),
        (1, object(json!({"tags": {"type": "array"}})), json!({"tags": {"type": "array", "items": {}}})),
    ] {
        models.complete("smart", &prompt_from(opening(Some(written), None), [])).await.reply.unwrap();
        assert_eq!(mock.request(place).body["tools"][0]["function"]["parameters"], object(expected));
    }
}
