//! Limits on time and size, and what keeps the key private.

use planaria_models::Entry;
use planaria_proto::FaultClass::*;
use serde_json::json;

use crate::anthropic::ANTHROPIC;
use crate::gemini::GEMINI;
use crate::mock::*;
use crate::ollama::OLLAMA;
use crate::openai::{OPENAI, call, chunk, says, stream};

const PROVIDERS: [&str; 4] = [OPENAI, ANTHROPIC, GEMINI, OLLAMA];

#[tokio::test]
async fn silence_before_or_within_a_reply_is_a_timeout() {
    for then in [Then::SayNothing, Then::Stall] {
        let mock = Mock::start([Reply::events([chunk(json!({"content": "4"}), None)]).then(then)]).await;
        let completion = mock.models(&format!("{OPENAI}, timeout: 200ms")).complete("smart", &prompt([])).await;
        assert_eq!(completion.usage.model_calls, 1);
        assert!(fault(completion, Timeout).message.contains("silent for 200ms"));
    }
}

#[tokio::test]
async fn an_endless_reply_is_stopped() {
    let words = "word ".repeat(100_000);
    for reply in [
        Reply::events([chunk(json!({"content": words}), None)]),
        Reply::raw(200, "text/event-stream", words.clone()),
        Reply::events([json!({"choices": [], "padding": words})]),
    ] {
        fault(ask(OPENAI, reply.then(Then::Repeat)).await, TooLarge);
    }
}

#[tokio::test]
async fn an_endless_error_makes_a_short_message() {
    let reply = Reply::raw(500, "text/plain", "né\n\u{1b}[31m".repeat(1000)).then(Then::Repeat);
    let message = fault(ask(OPENAI, reply).await, Unavailable).message;
    assert!(message.chars().count() < 500 && !message.contains(char::is_control), "{message}");
}

#[tokio::test]
async fn no_redirect_is_followed() {
    let elsewhere = Mock::start([]).await;
    for provider in PROVIDERS {
        let redirect = Reply::raw(307, "text/plain", "").header("location", &elsewhere.url);
        assert!(fault(ask(&format!("{provider}, {WITH_KEY}"), redirect).await, Setup).message.contains("redirect"));
    }
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn a_key_is_masked_in_a_fault_even_where_the_quote_is_cut() {
    for (provider, padding) in PROVIDERS.into_iter().zip([0, 0, 0, 290]) {
        let echo = Reply::json(401, json!({"error": {"message": format!("{}{KEY}", "x".repeat(padding))}}));
        let message = fault(ask(&format!("{provider}, {WITH_KEY}"), echo).await, Auth).message;
        assert!(!message.contains(&KEY[..10]), "{message}");
    }
}

#[tokio::test]
async fn a_key_is_masked_in_every_part_of_a_reply() {
    let (head, tail) = KEY.split_at(5);
    let deltas = [
        json!({"reasoning_content": KEY}),
        json!({"content": head}),
        json!({"content": tail}),
        call(0, "a", json!({"key": KEY}).to_string()),
        call(1, "b", KEY),
    ];
    let turn = ask(&format!("{OPENAI}, {WITH_KEY}"), stream(deltas, "tool_calls")).await.reply.unwrap();
    assert!(!format!("{turn:?}").contains(KEY) && turn.native.is_empty(), "{turn:?}");
    assert_eq!(turn.calls[0].problem, "");
}

#[tokio::test]
async fn a_prompt_far_over_the_window_is_not_sent() {
    let mock = Mock::start([]).await;
    let long = prompt([Entry::Note("A page of ordinary text. ".repeat(10_000))]);
    for settings in [&format!("{OPENAI}, context_window: 8192"), OLLAMA] {
        let completion = mock.models(settings).complete("smart", &long).await;
        assert_eq!(completion.usage.model_calls, 0);
        assert!(fault(completion, ContextOverflow).message.contains("`context_window`"));
    }
    assert_eq!(mock.count(), 0);
}

#[tokio::test]
async fn a_prompt_that_may_fit_is_sent() {
    // Each is under 8,192 tokens for the common tokenizers.
    for text in ["information ".repeat(4000), " ".repeat(100_000), "-".repeat(100_000), "информация ".repeat(4000)]
    {
        let mock = Mock::start([says("Done.")]).await;
        let models = mock.models(&format!("{OPENAI}, context_window: 8192"));
        models.complete("smart", &prompt([Entry::Note(text)])).await.reply.unwrap();
    }
}
