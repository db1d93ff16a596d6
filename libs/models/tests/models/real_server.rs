//! Against a real llama.cpp server.

use std::time::{Duration, Instant};

use planaria_models::{Entry, Models, Opening, ToolSpec};
use planaria_proto::FaultClass::*;
use planaria_testkit::RealServer;
use serde_json::{Value, json};

use crate::mock::*;

fn stockroom() -> Opening {
    let tool = ToolSpec {
        name: "get_stock".into(),
        description: "Look up how many units of a product are in stock.".into(),
        parameters: json!({"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}),
    };
    let (system, user) = ("You look after the stockroom.".into(), "How many units of A-1 are in stock?".into());
    Opening { system, user, tools: [tool].into(), ..opening(None, None) }
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn llama_cpp_loads_calls_a_tool_answers_keeps_to_a_schema_and_overflows() {
    let server = RealServer::llama_cpp().started();
    let model = format!("provider: openai, model: any, base_url: 'http://{}/v1', temperature: 0", server.address());
    let models = Models::new(team(&model), None);
    let deadline = Instant::now() + Duration::from_secs(60);
    let turn = loop {
        match models.complete("smart", &prompt_from(stockroom(), [])).await.reply {
            Ok(turn) => break turn,
            Err(fault) => {
                println!("{}", fault.message);
                assert!(fault.class() == Unavailable && Instant::now() < deadline);
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    assert_eq!(serde_json::from_str::<Value>(&turn.calls[0].arguments).unwrap(), json!({"sku": "A-1"}));

    let looked_up = Entry::Turn { turn, results: vec![r#"{"sku":"A-1","units":42}"#.into()] };
    let answer = models.complete("smart", &prompt_from(stockroom(), [looked_up])).await;
    assert!(answer.usage.input_tokens > 0 && answer.usage.output_tokens > 0);
    assert!(answer.reply.unwrap().text.contains("42"));

    let constrained = Models::new(team(&format!("{model}, structured_output: true")), None);
    let question = Opening { user: "How many legs has a cat?".into(), ..opening(None, Some(schema())) };
    let answer = constrained.complete("smart", &prompt_from(question, [])).await.reply.unwrap();
    assert!(serde_json::from_str::<Value>(&answer.text).unwrap()["n"].is_i64(), "{}", answer.text);

    let long = prompt_from(stockroom(), [Entry::Note("word ".repeat(100_000))]);
    fault(models.complete("smart", &long).await, ContextOverflow);
}
