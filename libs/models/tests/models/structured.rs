//! When an answer's schema is sent, and in which form.

use planaria_models::{Address, StructuredOutput};
use serde_json::{Value, json};

use crate::anthropic::ANTHROPIC;
use crate::gemini::GEMINI;
use crate::mock::*;
use crate::ollama::OLLAMA;
use crate::openai::{OPENAI, says};

const GPT: &str = "provider: openai, model: gpt-5.1";

pub fn closed(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn count() -> Value {
    closed(json!({"n": {"type": "integer"}}))
}

/// What would go to the provider's own service, which no mock can stand in for.
fn fields(settings: &str, has_tools: bool, output: &Value) -> Option<Value> {
    let team = team(settings);
    let model = &team.models["smart"];
    let name = model.model.expand().unwrap();
    let server = Address::new(model.provider, None, &name).unwrap().server;
    StructuredOutput::new(model, &name, server).fields(&opening(has_tools.then(schema), Some(output.clone())))
}

#[test]
fn by_default_it_goes_to_models_that_offer_it_and_beside_tools_only_where_that_works() {
    for (provider, names, alone, beside_tools) in [
        ("openai", "gpt-4o gpt-4o-mini gpt-4.1-nano gpt-5 gpt-5.1-2025-11-13 o3", true, true),
        ("openai", "gpt-4 gpt-4-32k gpt-4-0613 gpt-3.5-turbo gpt-4o-2024-05-13 gpt-5-chat-latest new", false, false),
        ("anthropic", "claude-sonnet-4-5 claude-haiku-4-5-20251001 claude-opus-5", true, true),
        ("anthropic", "claude-3-7-sonnet-20250219 claude-sonnet-4-20250514", false, false),
        ("gemini", "gemini-2.5-flash models/gemini-3-pro-preview", true, false),
        ("gemini", "gemini-2.0-flash gemma-3-27b-it", false, false),
        ("ollama", "qwen3", true, false),
        ("ollama", "gpt-oss", false, false),
    ] {
        for name in names.split(' ') {
            let is_sent = |tools| fields(&format!("provider: {provider}, model: {name}"), tools, &count()).is_some();
            assert_eq!((is_sent(false), is_sent(true)), (alone, beside_tools), "{name}");
        }
    }
}

#[test]
fn by_default_no_allowed_answer_is_ruled_out_and_no_refused_schema_is_sent() {
    let with = |mut schema: Value, keyword: &str, value: Value| {
        schema[keyword] = value;
        schema
    };
    let deep = (0..6).fold(count(), |inner, _| closed(json!({"inner": inner})));
    let wide = closed((0..101).map(|place| (format!("f{place}"), json!({"type": "string"}))).collect());
    for (output, takers) in [
        (with(count(), "required", json!([])), [false, true, true, true]),
        (json!({"type": "array", "items": count()}), [false, false, true, true]),
        (schema(), [false; 4]),
        (json!({"type": "object"}), [false; 4]),
        (json!({"type": "string"}), [false; 4]),
        (json!(true), [false; 4]),
        (json!({"anyOf": [count(), count()]}), [false; 4]),
        (closed(json!({"any": {}})), [false; 4]),
        (closed(json!({"list": {"type": "array"}})), [false; 4]),
        (closed(json!({"children": {"type": "array", "items": {"$ref": "#"}}})), [false; 4]),
        (with(count(), "patternProperties", json!({"^x": {}})), [false; 4]),
        (deep, [false; 4]),
        (wide, [false; 4]),
    ] {
        let taken = [GPT, ANTHROPIC, GEMINI, OLLAMA].map(|settings| fields(settings, false, &output).is_some());
        assert_eq!(taken, takers, "{output}");
    }
}

#[test]
fn references_are_inlined_and_bounds_left_to_the_checks() {
    let mut written = closed(json!({
        "total": {"$ref": "#/$defs/Money", "description": "In cents."},
        "format": {"const": "a"},
        "note": {"type": ["string", "null"], "maxLength": 9},
    }));
    written["$defs"] = json!({"Money": {"type": "integer", "minimum": 0}});
    let expected = closed(json!({
        "total": {"type": "integer", "description": "In cents."},
        "format": {"type": "string", "enum": ["a"]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }));
    assert_eq!(fields(GPT, true, &written).unwrap()["response_format"]["json_schema"]["schema"], expected);
    assert_eq!(fields(&format!("{GPT}, structured_output: false"), false, &written), None);
}

#[tokio::test]
async fn forced_it_reaches_each_provider_in_its_own_words() {
    let prompt = prompt_from(opening(Some(schema()), Some(schema())), []);
    let body = async |provider| sent(&format!("{provider}, structured_output: true, max_tokens: 9"), &prompt).await;
    let format = json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": count()}});
    assert_eq!(body(OPENAI).await["response_format"], format);
    assert_eq!(body(ANTHROPIC).await["output_config"], json!({"format": {"type": "json_schema", "schema": count()}}));
    let config = json!({"maxOutputTokens": 9, "responseMimeType": "application/json", "responseJsonSchema": count()});
    assert_eq!(body(GEMINI).await["generationConfig"], config);
    let ollama = body(OLLAMA).await;
    assert_eq!([&ollama["format"], &ollama["options"]], [&count(), &json!({"num_ctx": 16384, "num_predict": 9})]);
}

#[tokio::test]
async fn forced_each_job_sends_its_own_schema_strict_or_not() {
    let outputs: Vec<_> = (0..20).map(|least| json!({"type": "array", "minItems": least})).collect();
    let mock = Mock::start(outputs.iter().map(|_| says("[]"))).await;
    let models = mock.models(&format!("{OPENAI}, structured_output: true"));
    for (place, output) in outputs.into_iter().enumerate() {
        models.complete("smart", &prompt_from(opening(None, Some(output.clone())), [])).await.reply.unwrap();
        let expected = json!({"name": "answer", "strict": false, "schema": output});
        assert_eq!(mock.request(place).body["response_format"]["json_schema"], expected);
    }
}

#[tokio::test]
async fn by_default_an_unknown_server_gets_none() {
    let prompt = prompt_from(opening(None, Some(count())), []);
    for settings in [GPT, ANTHROPIC, GEMINI] {
        assert!(!sent(settings, &prompt).await.to_string().contains("integer"));
    }
    assert_eq!(sent(OLLAMA, &prompt).await["format"], count());
}
