//! A history that one provider made, whole or compacted, is legal for every other.

use std::collections::HashSet;

use planaria_models::{Entry, Models};
use planaria_proto::Turn;
use serde_json::{Value, json};

use crate::anthropic::{self, ANTHROPIC};
use crate::gemini::{self, GEMINI};
use crate::mock::*;
use crate::ollama::{self, OLLAMA};
use crate::openai::{self, OPENAI};

const PROVIDERS: [&str; 4] = [OPENAI, ANTHROPIC, GEMINI, OLLAMA];
const PLACEHOLDER: &str = "skip_thought_signature_validator";

/// A turn with the reasoning `Hmm.`, the signature `c2ln` where the provider signs, and its most awkward ids.
async fn turn_by(provider: &str) -> Turn {
    let reply = match provider {
        ANTHROPIC => anthropic::thinks_and_calls(),
        GEMINI => {
            let mut signed = gemini::call(1);
            signed["thoughtSignature"] = "c2ln".into();
            gemini::stream(json!([{"text": "Hmm.", "thought": true}, signed, gemini::call(2)]), "STOP")
        }
        OLLAMA => ollama::stream([json!({"content": "", "thinking": "Hmm."}), ollama::call(), ollama::call()], "stop"),
        _ => {
            let details = json!([{"type": "reasoning.text", "text": "Hmm.", "signature": "c2ln"}]);
            let thought = json!({"reasoning": "Hmm.", "reasoning_details": details});
            let (long, odd) = (openai::call(0, &"x".repeat(50), "{}"), openai::call(1, "functions.lookup:0", "{}"));
            openai::stream([thought, long, odd], "tool_calls")
        }
    };
    ask(provider, reply).await.reply.unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The ids of a message's calls, and those of its results, in any provider's format.
fn ids(message: &Value) -> [Vec<&str>; 2] {
    let blocks = || ["tool_calls", "content", "parts"].into_iter().flat_map(|key| list(&message[key])).chain([message]);
    let found = |places: &[&str]| {
        blocks().filter_map(|block| places.iter().find_map(|place| block.pointer(place)?.as_str())).collect()
    };
    [found(&["/id", "/functionCall/id"]), found(&["/tool_call_id", "/tool_use_id", "/functionResponse/id"])]
}

/// Returns the number of calls. A model's own ids need not suit anyone else.
fn assert_legal(body: &Value, has_own_ids: bool) -> usize {
    let messages = list(body.get("messages").unwrap_or(&body["contents"]));
    let (mut seen, mut unanswered, mut model_spoke_last) = (HashSet::new(), Vec::new(), true);
    for message in messages.iter().filter(|message| message["role"] != "system") {
        let [calls, results] = ids(message);
        let is_model = message["role"] == "assistant" || message["role"] == "model";
        assert!(!(is_model && model_spoke_last), "the model speaks out of turn: {body}");
        model_spoke_last = is_model;
        assert!(unanswered.is_empty() || !results.is_empty(), "a call has no result: {body}");
        assert!(unanswered.drain(..results.len()).eq(results), "a result answers no call: {body}");
        for id in calls {
            let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            assert!(seen.insert(id) && (has_own_ids || is_plain && (1..=40).contains(&id.len())), "{id}: {body}");
            unanswered.push(id);
        }
        if list(&message["content"]).iter().any(|block| block["type"] == "tool_result") {
            assert_eq!(message["content"][0]["type"], "tool_result", "Anthropic wants results first");
        }
        if let Some(call) = list(&message["parts"]).iter().find(|part| part.get("functionCall").is_some()) {
            assert!(call["thoughtSignature"].is_string(), "Gemini wants a signature: {body}");
        }
    }
    assert!(unanswered.is_empty() && !model_spoke_last, "{body}");
    seen.len()
}

#[tokio::test]
async fn each_provider_takes_over_from_each_other_and_hands_back() {
    for maker in PROVIDERS {
        let (turn, next) = (turn_by(maker).await, turn_by(maker).await);
        for reader in PROVIDERS.into_iter().filter(|reader| *reader != maker) {
            let body = sent(reader, &prompt([answered(turn.clone()), answered(next.clone())])).await;
            assert_eq!(assert_legal(&body, false), 2 * turn.calls.len());
            let text = body.to_string();
            assert!(["Hmm.", "c2ln", "ZGF0YQ=="].iter().all(|private| !text.contains(private)), "{text}");
            assert_eq!(text.contains(PLACEHOLDER), reader == GEMINI);

            let mixed = [answered(turn.clone()), answered(turn_by(reader).await), answered(next.clone())];
            let back = sent(maker, &prompt(mixed)).await;
            assert_legal(&back, maker == OPENAI);
            assert_eq!(back.to_string().matches("c2ln").count(), if maker == OLLAMA { 0 } else { 2 }, "{back}");
        }
    }
}

#[tokio::test]
async fn a_compacted_history_is_legal_and_keeps_the_goal() {
    for maker in PROVIDERS {
        let (turn, next) = (turn_by(maker).await, turn_by(maker).await);
        let said = || answered(Turn { text: "Nearly.".into(), ..Turn::default() });
        let history = prompt([
            Entry::Note("3 earlier turns were dropped.".into()),
            Entry::Turn { turn: turn.clone(), results: vec!["[shortened]".into(); turn.calls.len()] },
            Entry::Note("Try another way.".into()),
            said(),
            answered(next),
            said(),
        ]);
        for reader in PROVIDERS {
            let body = sent(reader, &history).await;
            assert_eq!(assert_legal(&body, reader == OPENAI && maker == OPENAI), 2 * turn.calls.len());
            let text = body.to_string();
            assert!(text.contains(r"Find it.\n\n3 earlier turns") && text.contains("[shortened]"), "{text}");
            assert_eq!(text.contains("Hmm."), reader == maker);
        }
    }
}

#[tokio::test]
async fn with_no_tools_on_offer_earlier_calls_go_as_text() {
    let history = prompt_from(opening(None, None), [answered(turn_by(ANTHROPIC).await)]);
    for reader in PROVIDERS {
        let body = sent(reader, &history).await;
        assert_eq!(assert_legal(&body, false), 0);
        assert!(body.to_string().contains("9007199254740993"));
    }
}

#[tokio::test]
async fn gemini_gets_its_placeholder_under_an_alias_and_in_openai_s_format() {
    let history = prompt([answered(turn_by(ANTHROPIC).await)]);
    let body = sent("provider: gemini, model: gemini-flash-latest", &history).await;
    assert_eq!(body["contents"][1]["parts"][0]["thoughtSignature"], PLACEHOLDER);

    let mock = Mock::start([openai::says("Done.")]).await;
    let models = Models::new(team(&format!("{OPENAI}, base_url: '{}/v1beta/openai/'", mock.url)), None);
    models.complete("smart", &history).await.reply.unwrap();
    let call = &mock.request(0).body["messages"][2]["tool_calls"][0];
    assert_eq!(call["extra_content"]["google"]["thought_signature"], PLACEHOLDER);
}
