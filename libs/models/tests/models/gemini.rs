//! Gemini's `streamGenerateContent` format.

use planaria_proto::FaultClass::*;
use serde_json::{Value, json};

use crate::mock::*;

pub const GEMINI: &str = "provider: gemini, model: gemini-3-flash-preview";

pub fn chunk(parts: Value, finish: Option<&str>) -> Value {
    let mut candidate = json!({"content": {"role": "model", "parts": parts}, "index": 0});
    if let Some(finish) = finish {
        candidate["finishReason"] = finish.into();
    }
    let usage = json!({
        "promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 10, "thoughtsTokenCount": 30,
    });
    json!({"candidates": [candidate], "usageMetadata": usage})
}

pub fn stream(parts: Value, finish: &str) -> Reply {
    Reply::events([chunk(parts, None), chunk(json!([{"text": ""}]), Some(finish))])
}

pub fn says(text: &str) -> Reply {
    stream(json!([{"text": text}]), "STOP")
}

pub fn call(n: u64) -> Value {
    json!({"functionCall": {"name": "lookup", "args": {"n": n}}})
}

#[tokio::test]
async fn an_answer_counts_thoughts_and_keeps_the_key_out_of_the_url() {
    let mock = Mock::start([stream(json!([{"text": "Hmm.", "thought": true}, {"text": "It is 47."}]), "STOP")]).await;
    let completion = mock.models(&format!("{GEMINI}, {WITH_KEY}, max_tokens: 99")).complete("smart", &prompt([])).await;
    assert_eq!(tokens(&completion), (100, 40));
    assert_eq!(completion.reply.unwrap().text, "It is 47.");

    let Request { target, headers, body } = mock.request(0);
    assert_eq!(target, "/v1beta/models/gemini-3-flash-preview:streamGenerateContent?alt=sse");
    assert_eq!(headers["x-goog-api-key"], KEY);
    assert_eq!(body["systemInstruction"]["parts"][0]["text"], "Be brief.");
    assert_eq!(body["generationConfig"]["maxOutputTokens"], 99);
    assert_eq!(body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"], schema());
}

#[tokio::test]
async fn a_call_without_an_id_goes_back_with_its_result() {
    let settings = "provider: gemini, model: models/gemini-2.5-flash";
    let (turn, body) = round_trip(settings, stream(json!([call(1)]), "STOP"), says("Done.")).await;
    assert_eq!([&turn.calls[0].alias, &turn.calls[0].arguments], ["lookup", r#"{"n":1}"#]);
    assert!(!turn.calls[0].id.is_empty() && turn.native.is_empty());
    assert_eq!(body["contents"][1], json!({"role": "model", "parts": [call(1)]}));
    let response = &body["contents"][2]["parts"][0]["functionResponse"];
    assert_eq!(*response, json!({"name": "lookup", "response": {"result": RESULT}}));
}

#[tokio::test]
async fn a_signature_goes_back_on_the_call_that_carried_it() {
    let mut signed = call(1);
    signed["thoughtSignature"] = "c2lnbg==".into();
    let (_, body) = round_trip(GEMINI, stream(json!([signed, call(2)]), "STOP"), says("Done.")).await;

    let (calls, results) = (&body["contents"][1]["parts"], &body["contents"][2]["parts"]);
    assert_eq!([&calls[0]["thoughtSignature"], &calls[1]["thoughtSignature"]], [&json!("c2lnbg=="), &Value::Null]);
    for place in 0..2 {
        assert_eq!(calls[place]["functionCall"]["args"]["n"], place + 1);
        assert_eq!(calls[place]["functionCall"]["id"], results[place]["functionResponse"]["id"]);
    }
}

#[tokio::test]
async fn a_429_that_speaks_of_billing_is_a_rate_limit_with_its_delay() {
    let error = json!({"error": {
        "code": 429, "status": "RESOURCE_EXHAUSTED",
        "message": "You exceeded your current quota, please check your plan and billing details.",
        "details": [
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure"},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "20.5s"},
        ],
    }});
    for (reply, wait) in [
        (Reply::json(429, error.clone()), 20_500),
        (Reply::json(429, json!([error])), 20_500),
        (Reply::events([error.clone()]), 20_500),
        (Reply::json(429, error).header("retry-after", "3"), 3000),
    ] {
        assert_eq!(fault(ask(GEMINI, reply).await, RateLimit).retry_after_ms, Some(wait));
    }
}

#[tokio::test]
async fn a_bad_key_is_a_400_and_the_fault_names_its_variable() {
    let error = json!({"code": 400, "message": "API key not valid.", "details": [{"reason": "API_KEY_INVALID"}]});
    let completion = ask(&format!("{GEMINI}, {WITH_KEY}"), Reply::json(400, json!({"error": error}))).await;
    assert!(fault(completion, Auth).message.ends_with("Check the API key in CARGO_PKG_NAME."));
}

#[tokio::test]
async fn only_a_reply_that_ends_normally_is_a_turn() {
    let ending = |finish| stream(json!([call(1)]), finish);
    let blocked = |reason| Reply::events([json!({"promptFeedback": {"blockReason": reason}})]);
    for (reply, class) in [
        (Reply::events([chunk(json!([call(1)]), None)]), Malformed),
        (Reply::events([chunk(json!([call(1)]), None)]).then(Then::Reset), Malformed),
        (says(""), Malformed),
        (ending("MAX_TOKENS"), Malformed),
        (ending("OTHER"), Malformed),
        (ending("SAFETY"), Refusal),
        (ending("RECITATION"), Refusal),
        (ending("MALFORMED_FUNCTION_CALL"), BadCall),
        (blocked("SAFETY"), Refusal),
        (blocked("OTHER"), Refusal),
    ] {
        fault(ask(GEMINI, reply).await, class);
    }
}
