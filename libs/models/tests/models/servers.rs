//! Azure OpenAI, vLLM, llama.cpp and OpenRouter, through `provider: openai`.

use planaria_models::{Address, Models, Server};
use planaria_proto::FaultClass::*;
use planaria_team::Provider;
use serde_json::json;

use crate::mock::*;
use crate::openai::{OPENAI, call, chunk, says, stream};

#[test]
fn an_address_names_its_server_and_gives_the_url_of_a_call() {
    use Server::*;
    let deployed = "/openai/deployments/prod/chat/completions?api-version=2024-10-21";
    for (origin, rest, server, target) in [
        ("https://r.openai.azure.com", "/", Azure, "/openai/v1/chat/completions"),
        ("https://r.services.ai.azure.com", "/openai/v1/", Azure, "/openai/v1/chat/completions"),
        ("https://r.openai.azure.us", "?api-version=2024-10-21", Azure, deployed),
        ("https://r.cognitiveservices.azure.com", "/openai/deployments/prod", Azure, deployed),
        ("https://gateway.example", deployed, Azure, deployed),
        ("https://api.groq.com", "/openai/v1", Other, "/openai/v1/chat/completions"),
        ("https://openrouter.ai", "/api/v1", OpenRouter, "/api/v1/chat/completions"),
        ("https://api.openai.com", "/v1", Official, "/v1/chat/completions"),
        ("https://gateway.example", "/v1/?team=a", Other, "/v1/chat/completions?team=a"),
    ] {
        let address = Address::new(Provider::OpenAi, Some(&format!("{origin}{rest}")), "prod").unwrap();
        assert_eq!((address.server, address.url.to_string()), (server, format!("{origin}{target}")));
    }
}

#[tokio::test]
async fn azure_gets_its_version_and_its_own_key_header() {
    let mock = Mock::start([says("47")]).await;
    let base = format!("{}/openai/deployments/prod?api-version=2025-04-01-preview", mock.url);
    let settings = format!("provider: openai, model: gpt-5, max_tokens: 99, {WITH_KEY}, base_url: '{base}'");
    Models::new(team(&settings), None).complete("smart", &prompt([])).await.reply.unwrap();
    let Request { target, headers, body } = mock.request(0);
    assert_eq!(target, "/openai/deployments/prod/chat/completions?api-version=2025-04-01-preview");
    assert_eq!((headers["api-key"].to_str().unwrap(), headers.get("authorization")), (KEY, None));
    assert_eq!((&body["max_completion_tokens"], body.get("max_tokens")), (&json!(99), None));
}

#[tokio::test]
async fn azure_filter_notes_may_follow_the_end() {
    let notes = json!({"index": 0, "finish_reason": null, "content_filter_results": {"hate": {"filtered": false}}});
    let events =
        [chunk(json!({"content": "47"}), Some("stop")), json!({"id": "", "choices": [notes]}), json!("[DONE]")];
    assert_eq!(ask(OPENAI, Reply::events(events)).await.reply.unwrap().text, "47");
}

#[tokio::test]
async fn each_server_s_errors_have_their_class() {
    let error = |code: u16, message: &str| json!({"error": {"code": code, "message": message}});
    let vllm = |message: &str| json!({"object": "error", "type": "BadRequestError", "code": 400, "message": message});
    let flagged = json!({"reasons": ["violence"], "flagged_input": "..."});
    for (status, body, class) in [
        (404, json!({"error": {"code": "DeploymentNotFound", "message": "No such deployment."}}), Setup),
        (401, json!({"statusCode": 401, "message": "Access denied due to invalid subscription key."}), Auth),
        (
            429,
            json!({"error": {"code": "429", "message": "Exceeded token rate limit. Increase the quota."}}),
            RateLimit,
        ),
        (400, vllm("This model's maximum context length is 8192 tokens."), ContextOverflow),
        (400, vllm("The prompt (length 9000) is longer than the maximum model length of 8192."), ContextOverflow),
        (400, vllm("\"auto\" tool choice requires --enable-auto-tool-choice"), Setup),
        (503, json!({"error": {"message": "Loading model", "type": "unavailable_error", "code": 503}}), Unavailable),
        (400, json!({"error": {"code": 400, "type": "exceed_context_size_error", "message": "big"}}), ContextOverflow),
        (500, error(500, "Context size has been exceeded."), ContextOverflow),
        (500, error(500, "tools param requires --jinja flag"), Setup),
        (500, error(500, "Failed to parse tool call arguments as JSON"), BadCall),
        (500, error(500, "Failed to parse input at pos 12: <tool_call>"), BadCall),
        (402, error(402, "Insufficient credits"), Quota),
        (403, json!({"error": {"code": 403, "message": "Input was flagged", "metadata": flagged}}), Refusal),
    ] {
        fault(ask(OPENAI, Reply::json(status, body)).await, class);
    }
}

#[tokio::test]
async fn vllm_reasoning_is_not_the_answer_with_or_without_a_parser() {
    let parsed = stream([json!({"reasoning": "Hmm."}), json!({"content": "47"})], "stop");
    for reply in [parsed, says("<think>\nHmm.\n</think>\n\n47")] {
        assert_eq!(ask(OPENAI, reply).await.reply.unwrap().text, "47");
    }
    fault(ask(OPENAI, says("<think>Hmm.")).await, Malformed);
    assert_eq!(ask(OPENAI, says("Use <think>.")).await.reply.unwrap().text, "Use <think>.");
}

#[tokio::test]
async fn openrouter_comments_are_skipped() {
    let (comment, end) = (": OPENROUTER PROCESSING\n\n", chunk(json!({"content": "47"}), Some("stop")));
    let body = format!("{comment}{comment}data: {end}\n\n{comment}data: [DONE]\n\n");
    assert_eq!(ask(OPENAI, Reply::raw(200, "text/event-stream", body).byte_by_byte()).await.reply.unwrap().text, "47");
}

#[tokio::test]
async fn openrouter_errors_beside_a_choice_keep_their_class_and_cause() {
    for (code, class) in [(json!(429), RateLimit), (json!(402), Quota), (json!("server_error"), Unavailable)] {
        let error = json!({"code": code, "message": "Provider returned error", "metadata": {"raw": "The cause."}});
        let (mut beside, mut inside) = (chunk(json!({"content": ""}), Some("error")), chunk(json!({}), Some("stop")));
        (beside["error"], inside["choices"][0]["error"]) = (error.clone(), error);
        for end in [beside, inside] {
            let reply = Reply::events([chunk(json!({"content": "4"}), None), end]);
            assert!(fault(ask(OPENAI, reply).await, class).message.contains("The cause."));
        }
    }
}

#[tokio::test]
async fn openrouter_reasoning_details_go_back_whole() {
    let encrypted = json!({"type": "reasoning.encrypted", "data": "ZGF0YQ==", "id": "a", "index": 1});
    let first = [
        json!({"reasoning": "Hm", "reasoning_details": [{"type": "reasoning.text", "text": "Hm", "index": 0}]}),
        json!({"reasoning": "m.", "reasoning_details": [{"type": "reasoning.text", "text": "m.", "index": 0}]}),
        json!({"reasoning_details": [{"type": "reasoning.text", "signature": "c2ln", "index": 0}]}),
        call(0, "a", "{}"),
        json!({"reasoning_details": [encrypted]}),
    ];
    let (turn, body) = round_trip(OPENAI, stream(first, "tool_calls"), says("Done.")).await;
    assert_eq!(turn.text, "");
    let signed = json!({"type": "reasoning.text", "text": "Hmm.", "signature": "c2ln", "index": 0});
    assert_eq!(body["messages"][2]["reasoning_details"], json!([signed, encrypted]));
}
