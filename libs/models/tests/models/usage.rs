//! What is counted and charged, for cached input and for a stream that breaks.

use planaria_models::Completion;
use serde_json::json;

use crate::anthropic::{self, ANTHROPIC};
use crate::gemini::{self, GEMINI};
use crate::mock::*;
use crate::ollama::OLLAMA;
use crate::openai::{self, OPENAI};

/// Each kind of token has its own digits in the cost.
const PRICE: &str = "price: { input: 1000000, output: 1000, cache_read: 1, cache_write: 0.001 }";

async fn priced(provider: &str, reply: Reply) -> Completion {
    ask(&format!("{provider}, {PRICE}, timeout: 500ms"), reply).await
}

fn assert_costs(completion: &Completion, millionths: f64) {
    assert!((completion.usage.cost_usd * 1e6 - millionths).abs() < 1e-4, "{completion:?}");
}

#[tokio::test]
async fn cached_input_has_its_own_prices() {
    assert_costs(&priced(OPENAI, openai::says("47")).await, 40_010_060.0);
    assert_costs(&priced(GEMINI, gemini::says("47")).await, 40_040_060.0);
    assert_costs(&priced(ANTHROPIC, anthropic::says("47")).await, 5e6 + 15e3 + 9000.0 + 0.02);

    let mut routed = openai::chunk(json!({"content": "47"}), Some("stop"));
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    routed["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 2, "prompt_tokens_details": details});
    assert_costs(&priced(OPENAI, Reply::events([routed])).await, 10_002_060.03);

    let end = json!({
        "message": {"role": "assistant", "content": "47"}, "done": true, "done_reason": "stop",
        "prompt_eval_count": 26, "prompt_eval_cached_count": 20, "eval_count": 8,
    });
    assert_costs(&priced(OLLAMA, Reply::lines([end])).await, 6_008_020.0);
}

#[tokio::test]
async fn without_cache_prices_all_input_costs_the_same() {
    let completion = ask(&format!("{ANTHROPIC}, price: {{ input: 1, output: 0 }}"), anthropic::says("47")).await;
    assert_costs(&completion, 9025.0);
}

#[tokio::test]
async fn a_broken_stream_counts_what_it_had_reported() {
    let counted = |count| {
        let mut chunk = openai::chunk(json!({"content": "4"}), None);
        chunk["usage"] = json!({"prompt_tokens": 7, "completion_tokens": count});
        chunk
    };
    for then in [Then::End, Then::Reset, Then::Stall] {
        for (provider, events, counts, cost) in [
            (OPENAI, vec![counted(1), counted(2), counted(3)], (7, 3), 7_003_000.0),
            (ANTHROPIC, anthropic::opened([anthropic::text("4")]), (9025, 1), 5_010_000.02),
            (GEMINI, vec![gemini::chunk(json!([{"text": "4"}]), None)], (100, 40), 40_040_060.0),
        ] {
            let completion = priced(provider, Reply::events(events).then(then)).await;
            assert!(completion.reply.is_err());
            assert_eq!(tokens(&completion), counts);
            assert_costs(&completion, cost);
        }
    }
}
