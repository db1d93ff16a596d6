//! OpenAI's Chat Completions format, and what compatible servers make of it.

use planaria_proto::FaultClass::*;
use serde_json::{Value, json};

use crate::mock::*;

pub const OPENAI: &str = "provider: openai, model: qwen3";

pub fn chunk(delta: Value, finish: Option<&str>) -> Value {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": "qwen3", "choices": [choice]})
}

pub fn stream(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Reply {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}});
    let start = chunk(json!({"role": "assistant", "content": "", "refusal": null}), None);
    let end = [chunk(json!({}), Some(finish)), json!({"choices": [], "usage": usage}), json!("[DONE]")];
    Reply::events([start].into_iter().chain(deltas.into_iter().map(|delta| chunk(delta, None))).chain(end))
}

pub fn says(text: &str) -> Reply {
    stream([json!({"content": text})], "stop")
}

pub fn call(index: impl Into<Value>, id: &str, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": "lookup", "arguments": arguments.into()});
    json!({"tool_calls": [{"index": index.into(), "id": id, "type": "function", "function": function}]})
}

fn error(status: u16, code: &str) -> Reply {
    Reply::json(status, json!({"error": {"message": "The server's words.", "code": code}}))
}

#[tokio::test]
async fn an_answer_is_streamed_counted_and_priced() {
    let mock = Mock::start([stream([json!({"content": "It is "}), json!({"content": "47."})], "stop")]).await;
    let settings = format!("{OPENAI}, {WITH_KEY}, temperature: 0.5, max_tokens: 99, price: {{ input: 3, output: 15 }}");
    let completion = mock.models(&settings).complete("smart", &prompt([])).await;

    assert_eq!(tokens(&completion), (100, 10), "cached tokens are already inside the total");
    assert_eq!((completion.usage.model_calls, completion.usage.cost_usd), (1, 0.00045));
    let turn = completion.reply.unwrap();
    assert_eq!((turn.text.as_str(), turn.calls.len(), turn.native.len()), ("It is 47.", 0, 0));

    let Request { target, headers, body } = mock.request(0);
    assert_eq!(target, "/chat/completions");
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(headers["content-type"], "application/json");
    let function = json!({"name": "lookup", "description": "Look it up.", "parameters": schema()});
    let expected = json!({
        "model": "qwen3", "temperature": 0.5, "max_tokens": 99,
        "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": function}],
        "messages": [
            {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
            {"role": "user", "content": "Find it."},
        ],
    });
    assert_eq!(body, expected);
}

#[tokio::test]
async fn a_tool_call_goes_back_with_its_text_and_result() {
    let rest = json!({"tool_calls": [{"index": 0, "function": {"arguments": ":1}"}}]});
    let first = stream([json!({"content": "Looking."}), call(0, "call_a", "{\"n\""), rest], "tool_calls");
    let (turn, body) = round_trip(OPENAI, first, says("Done.")).await;

    assert_eq!(turn, planaria_proto::Turn { text: "Looking.".into(), ..called("call_a", "lookup", r#"{"n":1}"#) });
    let sent = json!({"id": "call_a", "type": "function", "function": {"name": "lookup", "arguments": "{\"n\":1}"}});
    assert_eq!(body["messages"][2], json!({"role": "assistant", "content": "Looking.", "tool_calls": [sent]}));
    assert_eq!(body["messages"][3], json!({"role": "tool", "tool_call_id": "call_a", "content": RESULT}));
}

#[tokio::test]
async fn reasoning_is_never_the_answer_and_goes_back_beside_its_call() {
    let thought = json!({"reasoning_content": "Hmm."});
    let (turn, body) = round_trip(OPENAI, stream([thought.clone(), call(0, "a", "{}")], "tool_calls"), says("!")).await;
    assert_eq!(turn.text, "");
    assert_eq!(body["messages"][2]["reasoning_content"], "Hmm.");

    let answer = ask(OPENAI, stream([thought.clone(), json!({"content": "47"})], "stop")).await.reply.unwrap();
    assert_eq!((answer.text.as_str(), answer.native.len()), ("47", 0));
    fault(ask(OPENAI, stream([thought], "stop")).await, Malformed);
}

#[tokio::test]
async fn a_signature_on_a_call_goes_back() {
    let signature = json!({"google": {"thought_signature": "c2lnbg=="}});
    let mut signed = call(0, "a", "{}");
    signed["tool_calls"][0]["extra_content"] = signature.clone();
    let (_, body) = round_trip(OPENAI, stream([signed], "tool_calls"), says("Done.")).await;
    assert_eq!(body["messages"][2]["tool_calls"][0]["extra_content"], signature);
}

#[tokio::test]
async fn an_unusual_stream_is_no_fault() {
    let counted = |text, count, finish| {
        let mut chunk = chunk(json!({"content": text}), finish);
        chunk["usage"] = json!({"prompt_tokens": 7, "completion_tokens": count});
        chunk
    };
    let filter_notes = json!({"id": "", "object": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]});
    let events = [filter_notes, counted("5 ", 1, None), counted("€", 2, None), counted(".", 3, Some("stop"))];
    let completion = ask(OPENAI, Reply::events(events).byte_by_byte()).await;
    assert_eq!(tokens(&completion), (7, 3));
    assert_eq!(completion.reply.unwrap().text, "5 €.");
}

#[tokio::test]
async fn a_finished_reply_does_not_wait_for_the_connection_to_close() {
    assert_eq!(ask(OPENAI, says("47").then(Then::Stall)).await.reply.unwrap().text, "47");
}

#[tokio::test]
async fn an_error_has_its_class_and_quotes_the_server() {
    for (status, code, class) in [
        (401, "invalid_api_key", Auth),
        (404, "model_not_found", Setup),
        (429, "insufficient_quota", Quota),
        (429, "rate_limit_exceeded", RateLimit),
        (400, "context_length_exceeded", ContextOverflow),
        (400, "content_filter", Refusal),
        (400, "tool_use_failed", BadCall),
        (500, "server_error", Unavailable),
    ] {
        let fault = fault(ask(OPENAI, error(status, code)).await, class);
        assert!(fault.message.contains(&format!("answered {status} (The server's words.). ")), "{}", fault.message);
    }
    fault(ask(OPENAI, Reply::raw(502, "text/html", "<html>Bad Gateway</html>")).await, Unavailable);
}

#[tokio::test]
async fn a_requested_wait_is_reported_and_nonsense_is_not() {
    for (name, value, wait) in [
        ("retry-after", "2", Some(2000)),
        ("retry-after", "2.0", Some(2000)),
        ("retry-after-ms", "250", Some(250)),
        ("retry-after", "1e99", Some(u64::MAX)),
        ("retry-after", "-1", None),
        ("retry-after", "NaN", None),
    ] {
        assert_eq!(fault(ask(OPENAI, error(429, "").header(name, value)).await, RateLimit).retry_after_ms, wait);
    }
}

#[tokio::test]
async fn a_reply_that_does_not_end_normally_gives_none_of_its_calls() {
    let start = || chunk(call(0, "a", r#"{"n": 1}"#), None);
    let nameless = json!({"content": "Looking.", "tool_calls": [{"index": 0, "function": {"arguments": "{}"}}]});
    for reply in [
        Reply::events([start()]),
        Reply::events([start(), json!("[DONE]")]),
        Reply::events([start(), json!("{\"choices\": [")]),
        Reply::events([start()]).then(Then::Reset),
        stream([call(0, "a", "{}")], "error"),
        stream([nameless], "tool_calls"),
        says(" \n"),
        Reply::json(200, json!({"choices": []})),
    ] {
        fault(ask(OPENAI, reply).await, Malformed);
    }
}

#[tokio::test]
async fn a_reply_cut_at_the_token_limit_is_still_counted() {
    let completion = ask(OPENAI, stream([call(0, "a", r#"{"n": 1}"#)], "length")).await;
    assert_eq!(tokens(&completion), (100, 10));
    assert!(fault(completion, Malformed).message.contains("`max_tokens`"));
}

#[tokio::test]
async fn an_error_under_a_200_is_read() {
    let in_stream = Reply::events([chunk(json!({"content": "4"}), None), json!({"error": {"code": 429}})]);
    fault(ask(OPENAI, in_stream).await, RateLimit);
    assert!(fault(ask(OPENAI, error(200, "")).await, Unavailable).message.contains("The server's words."));
    fault(ask(OPENAI, error(200, "429")).await, RateLimit);
    fault(ask(OPENAI, error(200, "insufficient_quota")).await, Quota);
    let overloaded = json!({"error": {"type": "overloaded_error", "message": "overloaded"}});
    fault(ask(OPENAI, Reply::events([chunk(json!({"content": "4"}), None), overloaded])).await, Unavailable);
    assert!(
        fault(ask(OPENAI, Reply::raw(200, "text/html", "<p>Sign in</p>")).await, Malformed).message.contains("Sign in")
    );
}

#[tokio::test]
async fn a_status_outranks_the_wording() {
    fault(ask(OPENAI, Reply::json(429, json!({"error": "QUOTA PER MINUTE"}))).await, RateLimit);
    fault(ask(OPENAI, error(529, "")).await, Unavailable);
    let dated = error(503, "").header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT");
    assert!(fault(ask(OPENAI, dated).await, Unavailable).retry_after_ms > Some(1000));
}

#[tokio::test]
async fn a_whole_reply_or_a_mislabelled_stream_is_no_fault() {
    let choice = json!({"message": call(0, "a", r#"{"n": 1}"#), "finish_reason": "tool_calls"});
    let whole = json!({"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}});
    let completion = ask(OPENAI, Reply::json(200, whole).byte_by_byte()).await;
    assert_eq!(tokens(&completion), (7, 3));
    assert_eq!(completion.reply.unwrap(), called("a", "lookup", r#"{"n": 1}"#));

    let events = format!("data: {}\n\ndata: [DONE]\n\n", chunk(json!({"content": "47"}), Some("stop")));
    assert_eq!(ask(OPENAI, Reply::raw(200, "text/plain", events).byte_by_byte()).await.reply.unwrap().text, "47");
}

#[tokio::test]
async fn any_field_of_a_chunk_may_be_null_or_empty() {
    let nulls = json!({"role": null, "content": null, "tool_calls": null, "reasoning_content": null, "refusal": ""});
    let events = [
        json!({}),
        json!({"id": null, "choices": null, "usage": null, "error": null}),
        json!({"choices": [{"delta": null, "error": null}], "error": {}}),
        chunk(nulls, Some("")),
        chunk(json!({"content": "47", "tool_calls": []}), Some("stop")),
    ];
    assert_eq!(ask(OPENAI, Reply::events(events)).await.reply.unwrap().text, "47");
}

#[tokio::test]
async fn a_refusal_is_not_an_answer() {
    let refusal = [json!({"content": null, "refusal": "I can"}), json!({"refusal": "'t."})];
    let completion = ask(OPENAI, stream(refusal, "stop")).await;
    assert_eq!(tokens(&completion), (100, 10));
    assert!(fault(completion, Refusal).message.contains("I can't."));
    fault(ask(OPENAI, stream([json!({"content": "Well"})], "content_filter")).await, Refusal);

    let about_refusals = r#"{"refusal": "none"}"#;
    assert_eq!(ask(OPENAI, says(about_refusals)).await.reply.unwrap().text, about_refusals);
}
