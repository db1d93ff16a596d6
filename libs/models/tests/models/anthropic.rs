//! Anthropic's Messages format.

use planaria_proto::FaultClass::*;
use serde_json::{Value, json};

use crate::mock::*;

pub const ANTHROPIC: &str = "provider: anthropic, model: claude-sonnet-4-5";

/// A content block's start, and its deltas.
pub type Block = (Value, Vec<Value>);

pub fn opened(blocks: impl IntoIterator<Item = Block>) -> Vec<Value> {
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 9000, "cache_creation_input_tokens": 20, "output_tokens": 1});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events
}

pub fn stream(blocks: impl IntoIterator<Item = Block>, stop: &str) -> Reply {
    let end = json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 15}});
    Reply::events(opened(blocks).into_iter().chain([end, json!({"type": "message_stop"})]))
}

pub fn text(text: &str) -> Block {
    (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": text})])
}

fn tool_use(pieces: &[&str]) -> Block {
    let deltas = pieces.iter().map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
    (json!({"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}}), deltas.collect())
}

pub fn says(answer: &str) -> Reply {
    stream([text(answer)], "end_turn")
}

pub fn thinks_and_calls() -> Reply {
    let deltas = vec![
        json!({"type": "thinking_delta", "thinking": "Hmm."}),
        json!({"type": "signature_delta", "signature": "c2ln"}),
    ];
    let redacted = (json!({"type": "redacted_thinking", "data": "ZGF0YQ=="}), vec![]);
    stream([(json!({"type": "thinking", "thinking": ""}), deltas), redacted, tool_use(&[""])], "tool_use")
}

fn error(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

#[tokio::test]
async fn an_answer_counts_cached_input() {
    let mock = Mock::start([says("It is 47.")]).await;
    let settings = format!("provider: anthropic, model: claude-not-yet-known, {WITH_KEY}");
    let completion = mock.models(&settings).complete("smart", &prompt([])).await;
    assert_eq!(tokens(&completion), (9025, 15));
    assert_eq!(completion.reply.unwrap().text, "It is 47.");

    let Request { target, headers, body } = mock.request(0);
    assert_eq!(target, "/v1/messages");
    assert_eq!([&headers["x-api-key"], &headers["anthropic-version"]], [KEY, "2023-06-01"]);
    assert_eq!([&body["max_tokens"], &body["stream"]], [&json!(8192), &json!(true)]);
    assert_eq!(body["system"][0]["text"], "Be brief.");
    assert_eq!([&body["tools"][0]["name"], &body["tools"][0]["input_schema"]], [&json!("lookup"), &schema()]);
}

#[tokio::test]
async fn a_growing_tool_loop_repeats_the_prefix_that_it_cached() {
    let turns = |count| prompt((0..count).map(|place| answered(called(&format!("id{place}"), "lookup", "{}"))));
    let (mut earlier, later) = (sent(ANTHROPIC, &turns(1)).await, sent(ANTHROPIC, &turns(2)).await);
    for marked in [&later["tools"][0], &later["system"][0], &later["messages"][4]["content"][0]] {
        assert_eq!(marked["cache_control"], json!({"type": "ephemeral"}));
    }
    assert_eq!(later.to_string().matches("cache_control").count(), 3, "Anthropic allows four");
    earlier["messages"][2]["content"][0].as_object_mut().unwrap().remove("cache_control").unwrap();
    assert_eq!([&earlier["tools"], &earlier["system"]], [&later["tools"], &later["system"]]);
    assert_eq!(earlier["messages"].as_array().unwrap()[..], later["messages"].as_array().unwrap()[..3]);
}

#[tokio::test]
async fn a_single_question_caches_only_its_instructions() {
    let body = sent(ANTHROPIC, &prompt_from(opening(None, None), [])).await;
    assert_eq!(body["system"][0]["cache_control"]["type"], "ephemeral");
    assert!(!body["messages"].to_string().contains("cache_control"));
}

#[tokio::test]
async fn a_tool_call_goes_back_with_its_result() {
    let first = stream([text("Looking."), tool_use(&["", "{\"n\"", ": 9007199254740993}"])], "tool_use");
    let (turn, body) = round_trip(ANTHROPIC, first, says("Done.")).await;

    assert_eq!(turn.calls, called("toolu_1", "lookup", r#"{"n": 9007199254740993}"#).calls);
    assert!(turn.native.is_empty());
    let call = json!({"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {"n": 9007199254740993_u64}});
    assert_eq!(body["messages"][1]["content"], json!([{"type": "text", "text": "Looking."}, call]));
    let result = &body["messages"][2]["content"][0];
    assert_eq!([&result["tool_use_id"], &result["content"][0]["text"]], ["toolu_1", RESULT]);
}

#[tokio::test]
async fn signed_and_redacted_thinking_goes_back_unchanged() {
    let (turn, body) = round_trip(ANTHROPIC, thinks_and_calls(), says("Done.")).await;
    assert_eq!([&turn.text, &turn.calls[0].arguments], ["", "{}"]);
    let expected = json!([
        {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "ZGF0YQ=="},
        {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": {}},
    ]);
    assert_eq!(body["messages"][1]["content"], expected);
}

#[tokio::test]
async fn an_error_has_its_class_and_wait() {
    let limited = Reply::json(429, error("rate_limit_error", "Slow down.")).header("retry-after", "7");
    assert_eq!(fault(ask(ANTHROPIC, limited).await, RateLimit).retry_after_ms, Some(7000));
    for (status, kind, message, class) in [
        (529, "overloaded_error", "Overloaded", Unavailable),
        (401, "authentication_error", "invalid x-api-key", Auth),
        (400, "invalid_request_error", "prompt is too long: 9000 tokens > 8192 maximum", ContextOverflow),
        (400, "invalid_request_error", "Your credit balance is too low to access the API.", Quota),
    ] {
        fault(ask(ANTHROPIC, Reply::json(status, error(kind, message))).await, class);
    }
}

#[tokio::test]
async fn only_a_reply_that_ends_normally_is_a_turn() {
    let cut = || opened([tool_use(&["{}"])]).into_iter();
    for (reply, class) in [
        (Reply::events(cut()), Malformed),
        (Reply::events(cut()).then(Then::Reset), Malformed),
        (Reply::events(cut().chain([error("overloaded_error", "Overloaded")])), Unavailable),
        (Reply::events(cut().chain([error("rate_limit_error", "Slow down.")])), RateLimit),
        (stream([tool_use(&["{\"n\": 10"])], "max_tokens"), Malformed),
        (stream([], "end_turn"), Malformed),
        (stream([text("Well")], "refusal"), Refusal),
    ] {
        fault(ask(ANTHROPIC, reply).await, class);
    }
}

#[tokio::test]
async fn cut_off_arguments_are_a_problem_even_if_the_turn_ends_normally() {
    let turn = ask(ANTHROPIC, stream([tool_use(&["{\"n\": 10"])], "tool_use")).await.reply.unwrap();
    assert_eq!(turn.calls[0].arguments, "{\"n\": 10");
    assert!(!turn.calls[0].problem.is_empty());
}
