//! A real MCP server, a real llama.cpp server, and the README's example on the real local model.

use std::time::Duration;

use planaria_testkit::RealServer;
use serde_json::{Value, json};

use crate::stage::*;

#[tokio::test]
#[ignore = "needs mcp-server-time"]
async fn a_real_mcp_server_answers_and_refuses() {
    let mut stage = Stage::new().await;
    stage.team["tools"]["time"] = json!({"mcp": {"command": ["mcp-server-time"]}});
    stage.clerk()["tools"] = json!(["time"]);
    stage.clerk()["output"] = json!({"type": "object", "properties": {"gap": {"type": "string"}}, "required": ["gap"]});
    stage.clerk()["checks"] = json!([{"called": "time.convert_time"}, {"grounded": ["gap"]}]);
    stage.model("worker", |request| {
        let convert =
            |to| call("convert_time", json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": to}));
        match &request.results()[..] {
            [] => convert("Atlantis/Capital"),
            [_] => convert("Asia/Tokyo"),
            [.., result] => say(json!({"gap": serde_json::from_str::<Value>(result).unwrap()["time_difference"]})),
        }
    });

    let run = stage.run().await.ended("succeeded");
    assert_eq!((&run["output"], recoveries(&run).len()), (&json!({"gap": "+9.0h"}), 0));
    assert!(stage.mock.seen("worker")[1].results()[0].contains("Atlantis"));
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn a_run_outlives_a_llama_cpp_server_that_is_killed_in_the_middle_of_it() {
    let (mut stage, mut server) = (Stage::new().await, RealServer::llama_cpp().started());
    let base_url = format!("http://{}/v1", server.address());
    stage.team["models"]["worker"] =
        json!({"provider": "openai", "model": "any", "base_url": base_url, "temperature": 0});
    stage.tool("get_stock", "read", |request| gated(ok(json!({"sku": request.body["sku"], "units": 42}))));
    let parameters = json!({"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]});
    stage.set(
        "get_stock",
        json!({"parameters": parameters, "description": "Look up how many units of a product are in stock."}),
    );
    stage.clerk()["instructions"] = json!("You look after the stockroom.");
    stage.clerk()["checks"] = json!([{"called": "get_stock"}, {"expr": "output.contains('42')"}]);
    stage.team["budget"] = json!({"recoveries": 30});

    let command = stage.start(&["run", "team.yaml", "How many units of A-1 are in stock?", "--id", "r1"]);
    stage.until_seen("get_stock", 1).await;
    stage.mock.open_gate();
    let after_the_call = async || stage.story().await.split_once("✓ get_stock").map(|(_, rest)| rest.to_owned());
    until("the second model call", async || after_the_call().await.is_some()).await;
    server.kill();
    until("the fault", async || after_the_call().await.is_some_and(|story| story.contains("↻ retry"))).await;
    server.restart();

    let run = command.finish_within(Duration::from_secs(300)).await.ended("succeeded");
    assert!(run["output"].as_str().unwrap().contains("A-1") && stage.count("get_stock") == 1, "{run}");
}

async fn ask_the_stockroom(goal: &str) -> Done {
    let mut stage = Stage::new().await;
    // The model's threads spin, and are very slow on cores that other tests share.
    stage.env = vec![("CANDLE_NUM_THREADS", "1".into()), ("RAYON_NUM_THREADS", "1".into())];
    assert_eq!(stage.command(&["init", "shop"]).await.code, Some(0));
    stage.start(&["run", "shop/team.yaml", goal]).finish_within(Duration::from_secs(900)).await
}

#[tokio::test]
#[ignore = "downloads the model"]
async fn the_real_model_runs_the_example_and_heals_its_flaky_tool() {
    let run = ask_the_stockroom("What is the stock of A-1, B-2 and C-3?").await.ended("succeeded");
    let mut stock = run["output"]["stock"].as_array().unwrap().clone();
    stock.sort_by_key(Value::to_string);
    let expected = [("A-1", 42), ("B-2", 17), ("C-3", 0)].map(|(sku, units)| json!({"sku": sku, "units": units}));
    assert_eq!((stock, recoveries(&run)), (expected.to_vec(), vec!["timeout:retry".to_owned()]));
}

#[tokio::test]
#[ignore = "downloads the model"]
async fn the_real_model_cannot_pass_off_a_product_that_does_not_exist() {
    let run = ask_the_stockroom("What is the stock of Z-9?").await.ended("failed");
    assert_eq!(run["output"], Value::Null);
}
