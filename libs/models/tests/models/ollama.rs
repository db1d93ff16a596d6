//! Ollama's own `/api/chat` format.

use planaria_proto::FaultClass::*;
use serde_json::{Value, json};

use crate::mock::*;

pub const OLLAMA: &str = "provider: ollama, model: qwen3";

fn line(mut message: Value) -> Value {
    message["role"] = "assistant".into();
    json!({"model": "qwen3", "message": message, "done": false})
}

pub fn stream(messages: impl IntoIterator<Item = Value>, reason: &str) -> Reply {
    let end = json!({
        "model": "qwen3", "message": {"role": "assistant", "content": ""},
        "done": true, "done_reason": reason, "prompt_eval_count": 26, "eval_count": 8,
    });
    Reply::lines(messages.into_iter().map(line).chain([end]))
}

pub fn says(text: &str) -> Reply {
    stream([json!({"content": text})], "stop")
}

pub fn call() -> Value {
    json!({"content": "", "tool_calls": [{"function": {"name": "lookup", "arguments": {"n": 1}}}]})
}

#[tokio::test]
async fn an_answer_is_streamed_and_counted() {
    let completion =
        ask(OLLAMA, stream([json!({"content": "5 "}), json!({"content": "€"})], "stop").byte_by_byte()).await;
    assert_eq!(tokens(&completion), (26, 8));
    assert_eq!(completion.reply.unwrap().text, "5 €");
}

#[tokio::test]
async fn a_window_is_always_sent() {
    let mock = Mock::start([says("a"), says("b")]).await;
    mock.models(OLLAMA).complete("smart", &prompt([])).await.reply.unwrap();
    let settings = format!("{OLLAMA}, context_window: 65536, max_tokens: 99");
    mock.models(&settings).complete("smart", &prompt([])).await.reply.unwrap();

    let Request { target, headers, body } = mock.request(0);
    assert_eq!((target.as_str(), headers.get("authorization")), ("/api/chat", None));
    assert_eq!([&body["options"], &body["truncate"]], [&json!({"num_ctx": 16384}), &json!(false)]);
    assert_eq!(mock.request(1).body["options"], json!({"num_ctx": 65536, "num_predict": 99}));
}

#[tokio::test]
async fn a_tool_call_goes_back_with_its_result() {
    let (turn, body) = round_trip(OLLAMA, stream([call()], "stop"), says("Done.")).await;
    assert_eq!((turn.calls[0].arguments.as_str(), turn.native.len()), (r#"{"n":1}"#, 0));
    assert_eq!(body["messages"][2]["tool_calls"][0]["function"], call()["tool_calls"][0]["function"]);
    let result = &body["messages"][3];
    assert_eq!([&result["role"], &result["tool_name"], &result["content"]], ["tool", "lookup", RESULT]);
}

#[tokio::test]
async fn thinking_goes_back_beside_its_call() {
    let first = stream([json!({"content": "", "thinking": "Hmm."}), call()], "stop");
    let (turn, body) = round_trip(OLLAMA, first, says("Done.")).await;
    assert_eq!(turn.text, "");
    assert_eq!(body["messages"][2]["thinking"], "Hmm.");
}

#[tokio::test]
async fn an_error_has_its_class_and_wait() {
    let error = |status, message: &str| Reply::json(status, json!({"error": message}));
    let limited = error(429, "too many requests").header("retry-after", "4");
    assert_eq!(fault(ask(OLLAMA, limited).await, RateLimit).retry_after_ms, Some(4000));
    for (status, message, class) in [
        (404, "model 'qwen3' not found", Setup),
        (400, "the input length exceeds the context length", ContextOverflow),
        (500, "error parsing tool call: raw='{'", BadCall),
    ] {
        assert!(fault(ask(OLLAMA, error(status, message)).await, class).message.contains(&format!("({message})")));
    }
}

#[tokio::test]
async fn only_a_reply_that_ends_normally_is_a_turn() {
    for (reply, class) in [
        (Reply::lines([line(call())]), Malformed),
        (Reply::lines([line(call())]).then(Then::Reset), Malformed),
        (Reply::lines([line(call()), json!({"error": "the runner stopped"})]), Unavailable),
        (Reply::raw(200, "text/html", "<html>Sign in</html>"), Malformed),
        (stream([call()], "length"), Malformed),
        (says(""), Malformed),
    ] {
        fault(ask(OLLAMA, reply).await, class);
    }
}
