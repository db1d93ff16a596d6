//! A real MCP server, and the README's example on the real local model.

use std::time::Duration;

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
