//! Long results, and histories that outgrow the window.

use serde_json::json;

use crate::stage::*;

fn offers_paging(request: &Request) -> bool {
    request.body["tools"].to_string().contains("read_stored_result")
}

#[tokio::test]
async fn an_agent_finds_a_value_in_the_part_of_a_result_that_it_was_not_shown() {
    let mut stage = Stage::new().await;
    stage.tool("dump", "read", |_| ok(json!({"a": "€".repeat(200_000), "needle": 4711, "z": "€".repeat(200_000)})));
    stage.model("worker", |request| match &request.results()[..] {
        [] => call("dump", json!({"n": 1})),
        [_] => call("read_stored_result", json!({"result": 1, "offset": 7, "find": "needle"})),
        [.., page] => say(json!({"needle": page[8..12].parse::<u32>().unwrap()})),
    });
    stage.clerk()["output"] = json!({"type": "object", "properties": {"needle": {"type": "integer"}}});
    stage.clerk()["checks"] = json!([{"grounded": ["needle"]}]);

    let run = stage.run().await.ended("succeeded");
    assert_eq!((&run["output"]["needle"], &run["usage"]["tool_calls"]), (&json!(4711), &json!(1)));
    let seen = stage.mock.seen("worker");
    assert!(!offers_paging(&seen[0]) && offers_paging(&seen[1]) && !seen[1].says("4711"));
}

#[tokio::test]
async fn a_known_window_is_never_overflowed_and_an_unknown_one_once() {
    for (window, cures) in [(json!(6000), 0), (json!(null), 1)] {
        let mut stage = Stage::new().await;
        stage.tool("page", "read", |it| ok(json!(format!("{}the end of page {}", "word ".repeat(800), it.number))));
        let next = std::sync::atomic::AtomicUsize::new(0);
        stage.model("worker", move |request| {
            if request.body.to_string().len() > 24_000 {
                return Act::Http(400, json!({"error": {"code": "context_length_exceeded", "message": "too long"}}));
            }
            match next.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
                n @ ..15 => call("page", json!({"n": n})),
                15 => call("read_stored_result", json!({"result": 2})),
                _ => say(request.says("The goal.") && request.results().pop().unwrap().contains("the end of page 1\"")),
            }
        });
        stage.set("worker", json!({"context_window": window}));

        let run = stage.run().await.ended("succeeded");
        assert_eq!(
            (&run["output"], recoveries(&run)),
            (&json!("true"), vec!["context_overflow:compact".into(); cures])
        );
        assert_eq!(stage.count("page"), 15);
    }
}

#[tokio::test]
async fn a_goal_that_does_not_fit_is_put_to_each_model_once() {
    let mut stage = Stage::new().await;
    for model in ["worker", "spare"] {
        stage.model(model, |_| Act::Http(400, json!({"error": {"message": "prompt is too long"}})));
    }
    stage.set("worker", json!({"fallback": "spare"}));
    assert_failure(&stage.run().await.ended("failed"), "context_overflow", "model `spare`");
    assert_eq!((stage.count("worker"), stage.count("spare")), (1, 1));
}
