//! Faults of models and tools, loops and ceilings.

use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn passing_faults_are_retried_without_the_model() {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", in_turn([Act::Hang, status(503), ok(json!(7))]));
    stage.team["tools"]["look"]["timeout"] = json!("1s");
    stage.model("worker", |request| if request.number == 0 { Act::RetryAfter("0") } else { relay("look")(request) });

    let run = stage.run().await.ended("succeeded");
    assert_eq!(recoveries(&run), ["rate_limit:retry", "timeout:retry", "unavailable:retry"]);
    assert_eq!((&run["output"], stage.count("worker")), (&json!("7"), 3));
}

#[tokio::test]
async fn what_cannot_pass_is_not_retried() {
    for (act, class) in [(status(401), "auth"), (status(404), "setup"), (Act::RetryAfter("1e99"), "rate_limit")] {
        let mut stage = Stage::new().await;
        stage.model("worker", in_turn([act]));
        assert_failure(&stage.run().await.ended("failed"), class, "model `worker`");
        assert_eq!(stage.count("worker"), 1);
    }
}

#[tokio::test]
async fn an_answer_after_an_unhealed_fault_is_degraded_unless_the_same_call_later_worked() {
    for (calls, ending) in [(1, "degraded"), (2, "succeeded")] {
        let mut stage = Stage::new().await;
        stage.tool("look", "read", in_turn([Act::Http(200, json!("x".repeat(33 << 20))), ok(json!(7))]));
        stage.model("worker", move |it| if it.number < calls { call("look", json!({"n": 1})) } else { say("done") });
        assert_eq!(stage.run().await.ended(ending)["output"], "done");
    }
}

#[tokio::test]
async fn wrong_calls_go_back_to_the_model_and_reach_no_tool() {
    let mut stage = Stage::new().await;
    stage.tool("look", "write", |_| ok(json!(7)));
    let as_text = say(json!({"name": "look", "arguments": {"n": 1}}));
    stage.model("worker", in_turn([call("peek", json!({})), call("look", json!({"n": "x"})), as_text, say("done")]));

    let run = stage.run().await.ended("succeeded");
    assert_eq!((recoveries(&run), stage.count("look")), (vec!["bad_call:reprompt".to_owned(); 3], 0));
    assert!(stage.mock.seen("worker")[1].results()[0].contains("[look]"));
}

#[tokio::test]
async fn reads_of_one_turn_run_together_and_writes_in_order() {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", |request| gated(ok(request.body["n"].clone())));
    stage.tool("pay", "write", |request| ok(request.body["n"].clone()));
    let calls = ["look", "look", "pay", "pay"].iter().zip(0..).map(|(tool, n)| (tool.to_string(), json!({"n": n})));
    stage.model("worker", in_turn([Act::Call(calls.collect()), say("done")]));

    let command = stage.start_run();
    stage.until_seen("look", 2).await;
    assert_eq!(stage.count("pay"), 0);
    stage.mock.open_gate();
    command.finish().await.ended("succeeded");
    assert_eq!(stage.mock.seen("worker")[1].results(), ["0", "1", "2", "3"]);
    assert_eq!(stage.mock.seen("pay")[0].body["n"], 2);
}

#[tokio::test]
async fn a_loop_earns_a_nudge_and_then_a_halt() {
    for heeds_nudges in [true, false] {
        let mut stage = Stage::new().await;
        stage.tool("look", "read", |_| ok(json!(7)));
        stage.model("worker", move |request| match heeds_nudges && request.says("same calls") {
            true => say("done"),
            false => call("look", json!({"n": request.number % 2})),
        });
        let run = stage.run().await.ended(if heeds_nudges { "succeeded" } else { "failed" });
        assert_eq!(recoveries(&run), ["loop:nudge"]);
        assert_eq!(stage.count("look"), if heeds_nudges { 6 } else { 10 });
    }
}

#[tokio::test]
async fn endless_progress_meets_the_step_limit_or_the_budget() {
    for (section, limit, class, calls) in [("supervisor", "max_steps", "loop", 7), ("budget", "steps", "budget", 5)] {
        let mut stage = Stage::new().await;
        stage.tool("look", "read", |request| ok(json!(request.number)));
        stage.model("worker", |_| call("look", json!({"n": 1})));
        stage.team[section] = json!({limit: 5});
        assert_failure(&stage.run().await.ended("failed"), class, limit);
        assert_eq!(stage.count("worker"), calls);
    }
}

#[tokio::test]
async fn time_runs_out_in_the_middle_of_a_call() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| Act::Hang);
    stage.team["budget"] = json!({"time": "300ms"});
    assert_failure(&stage.run().await.ended("failed"), "budget", "budget.time");
}

#[tokio::test]
async fn a_secret_is_neither_stored_nor_shown_to_a_model() {
    let mut stage = Stage::new().await;
    stage.env.push(("SHOP_TOKEN", "very-secret-value".into()));
    stage.tool("look", "read", |request| ok(json!(request.headers["x-token"].to_str().unwrap())));
    stage.team["tools"]["look"]["http"]["headers"] = json!({"X-Token": "${SHOP_TOKEN}"});
    stage.model("worker", relay("look"));

    assert_eq!(stage.run().await.ended("succeeded")["output"], "\"[secret]\"");
    let stored = stage.stored_text();
    assert!(stored.contains("[secret]") && !stored.contains("very-secret-value"));
}
