//! Whatever a model did, the history that goes back is one that a strict provider accepts.

use std::collections::HashSet;

use planaria_models::{Entry, Opening};
use planaria_proto::Turn;
use serde_json::{Value, json};

use crate::mock::*;
use crate::openai::{OPENAI, call, stream};
use crate::{anthropic, gemini};

/// The messages after the opening two.
async fn rendered(history: impl IntoIterator<Item = Entry>) -> Vec<Value> {
    sent(OPENAI, &prompt(history)).await["messages"].as_array().unwrap()[2..].to_vec()
}

fn assert_paired_with_distinct_legal_ids(messages: &[Value]) {
    let mut seen = HashSet::new();
    for pair in messages.chunks(2) {
        let id = pair[0]["tool_calls"][0]["id"].as_str().unwrap();
        assert!((1..=40).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
        assert!(seen.insert(id), "{id} is repeated");
        assert_eq!(pair[1]["tool_call_id"], id);
    }
}

#[tokio::test]
async fn ids_are_legal_distinct_and_stable_as_the_history_grows() {
    let long = "x".repeat(50);
    let ids = ["call00001", "a", "a", "", "", &long, "functions.lookup:0", "call00002"];
    let history = |turns| ids[..turns].iter().map(|id| answered(called(id, "lookup", "{}")));
    let messages = rendered(history(ids.len())).await;
    assert_eq!(messages.len(), 2 * ids.len());
    assert_paired_with_distinct_legal_ids(&messages);
    assert_eq!(rendered(history(5)).await, messages[..10]);
}

#[tokio::test]
async fn turns_with_reasoning_may_repeat_an_id() {
    let reply = stream([json!({"reasoning_content": "Hmm."}), call(0, "call_0", "{}")], "tool_calls");
    let turn = ask(OPENAI, reply).await.reply.unwrap();
    let messages = rendered([answered(turn.clone()), answered(turn)]).await;
    assert_paired_with_distinct_legal_ids(&messages);
    assert_eq!(messages[2]["reasoning_content"], "Hmm.");
}

#[tokio::test]
async fn a_broken_call_goes_back_in_a_legal_form() {
    let mut turn = called("a", "look up!", "{\"n\": 10");
    turn.calls[0].problem = "Cut off.".into();
    let messages = rendered([answered(turn), answered(called("b", "", "[1]"))]).await;
    assert_eq!(messages[0]["tool_calls"][0]["function"], json!({"name": "look_up_", "arguments": "{}"}));
    assert_eq!(messages[2]["tool_calls"][0]["function"], json!({"name": "unnamed", "arguments": "{}"}));
}

#[tokio::test]
async fn no_message_is_empty_and_no_call_is_unanswered() {
    let said = |text: &str| answered(Turn { text: text.into(), ..Turn::default() });
    let with_results = |id, results| Entry::Turn { turn: called(id, "lookup", "{}"), results };
    let messages = rendered([
        said(" "),
        Entry::Note(String::new()),
        said("47"),
        Entry::Note("Answer in JSON.".into()),
        with_results("a", vec![String::new()]),
        with_results("b", vec![]),
    ])
    .await;
    assert_eq!(messages[0], json!({"role": "assistant", "content": "47"}));
    assert_eq!(messages[1], json!({"role": "user", "content": "Answer in JSON."}));
    assert_paired_with_distinct_legal_ids(&messages[2..]);
    assert!([3, 5].iter().all(|&place| messages[place]["content"].as_str().is_some_and(|text| !text.is_empty())));
}

#[tokio::test]
async fn a_prompt_without_tools_or_instructions_sends_neither() {
    let opening = Opening { system: String::new(), user: "Hello.".into(), ..opening(None, None) };
    let body = sent(OPENAI, &prompt_from(opening, [])).await;
    assert_eq!(body["messages"], json!([{"role": "user", "content": "Hello."}]));
    assert_eq!(body.get("tools"), None);
}

#[tokio::test]
async fn another_model_sees_the_calls_but_not_the_reasoning() {
    let turn = ask(anthropic::ANTHROPIC, anthropic::thinks_and_calls()).await.reply.unwrap();
    let history = || prompt([answered(turn.clone())]);
    let to_sibling = sent("provider: anthropic, model: claude-haiku-4-5", &history()).await;
    let to_gemini = sent(gemini::GEMINI, &history()).await;
    assert_eq!(to_gemini["contents"][1]["parts"][0]["thoughtSignature"], "skip_thought_signature_validator");
    for body in [to_sibling, to_gemini, sent(OPENAI, &history()).await].map(|body| body.to_string()) {
        assert!(body.contains("toolu_1") && !body.contains("Hmm.") && !body.contains("c2ln"), "{body}");
    }
}

/// Journals outlive releases, so this text stays as it is when rig is upgraded.
#[tokio::test]
async fn a_stored_turn_still_sends_its_signature() {
    let turn = Turn { native: include_bytes!("stored_turn.json").to_vec(), ..called("toolu_1", "lookup", "{}") };
    let body = sent(anthropic::ANTHROPIC, &prompt([answered(turn)])).await;
    assert_eq!(body["messages"][1]["content"][0], json!({"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"}));
}

#[tokio::test]
async fn an_unreadable_native_turn_is_rebuilt_from_its_calls() {
    let turn = Turn { native: b"{\"content\": [".to_vec(), ..called("a", "lookup", "{}") };
    assert_eq!(rendered([answered(turn)]).await[0]["tool_calls"][0]["id"], "a");
}
