//! A call that is not a read is never repeated blindly.

use serde_json::{Value, json};

use crate::stage::*;

fn request_of<'a>(run: &'a Value, kind: &str) -> &'a str {
    assert_eq!(run["waiting"][0]["kind"], kind, "{run}");
    run["waiting"][0]["id"].as_str().unwrap()
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_waits_for_a_person() {
    for (answer, other, calls) in [("--done", "--not-done", 1), ("--not-done", "--done", 2)] {
        let mut stage = Stage::new().await;
        stage.tool("pay", "write", in_turn([status(503), ok(json!("paid"))]));
        stage.model("worker", relay("pay"));

        stage.run().await.ended("waiting");
        let run = stage.run().await.ended("waiting");
        assert_eq!((&run["waiting"][0]["arguments"], stage.count("pay")), (&json!({"n": 1}), 1));
        let request = request_of(&run, "unknown_outcome");
        stage.command(&["approve", "r1", request]).await.refused("does not answer");
        stage.command(&["resolve", "r1", request, answer]).await.ended("succeeded");
        stage.command(&["resolve", "r1", request, other]).await.refused("already answered");

        let payments = stage.mock.seen("pay");
        assert!(payments.len() == calls && payments.iter().all(|it| it.key() == payments[0].key()));
    }
}

#[tokio::test]
async fn a_write_that_was_turned_away_and_an_idempotent_call_are_retried_under_one_key() {
    for (effect, faults) in [("write", [429, 429]), ("idempotent", [503, 409])] {
        let mut stage = Stage::new().await;
        stage.tool("pay", effect, in_turn([status(faults[0]), status(faults[1]), ok(json!("paid"))]));
        stage.model("worker", relay("pay"));
        assert_eq!(stage.run().await.ended("succeeded")["output"], "\"paid\"");
        stage.command(&["run", "team.yaml", "The goal.", "--id", "r1", "--data", "elsewhere"]).await.ended("succeeded");

        let payments = stage.mock.seen("pay");
        assert_eq!(
            payments.iter().map(|it| it.key() == payments[0].key()).collect::<Vec<_>>(),
            [true, true, true, false]
        );
    }
}

#[tokio::test]
async fn a_conflict_on_the_first_try_is_an_ordinary_no() {
    let mut stage = Stage::new().await;
    stage.tool("pay", "idempotent", |_| status(409));
    stage.model("worker", relay("pay"));
    assert!(stage.run().await.ended("succeeded")["output"].as_str().unwrap().contains("409"));
    assert_eq!(stage.count("pay"), 1);
}

#[tokio::test]
async fn a_destructive_call_waits_for_approval_and_a_denial_reaches_the_agent() {
    for (verb, calls, output) in [("approve", 1, "gone"), ("deny", 0, "Still needed.")] {
        let mut stage = Stage::new().await;
        stage.tool("wipe", "destructive", |_| ok(json!("gone")));
        stage.model("worker", relay("wipe"));

        let run = stage.run().await.ended("waiting");
        assert_eq!(stage.count("wipe"), 0);
        let run = stage.command(&[verb, "r1", request_of(&run, "approval"), "--reason", "Still needed."]).await;
        assert!(run.ended("succeeded")["output"].as_str().unwrap().contains(output));
        assert_eq!(stage.count("wipe"), calls);
    }
}

#[tokio::test]
async fn a_second_attempt_gets_the_recorded_result_and_may_not_write_otherwise_unasked() {
    for (second_amount, ending) in [(1, "succeeded"), (2, "waiting")] {
        let mut stage = Stage::new().await;
        stage.tool("pay", "write", |_| ok(json!("receipt-1")));
        let pay = |n| call("pay", json!({"n": n}));
        stage.model("worker", in_turn([pay(1), say("wrong"), pay(second_amount), say("right")]));
        stage.clerk()["checks"] = json!([{"called": "pay"}, {"expr": "output == 'right'"}]);

        stage.run().await.ended(ending);
        assert_eq!(stage.count("pay"), 1);
        assert!(stage.mock.seen("worker")[2].says("receipt-1"));
    }
}

#[tokio::test]
async fn a_failing_run_names_the_write_that_is_in_doubt() {
    let mut stage = Stage::new().await;
    stage.tool("pay", "write", |_| gated(status(503)));
    stage.model("worker", |it| if it.says("Pay.") { relay("pay")(it) } else { gated(status(401)) });
    let task = |id, goal| json!({"id": id, "agent": "clerk", "goal": goal});
    stage.team["plan"] = json!([task("a", "Pay."), task("b", "Fail.")]);

    let command = stage.start_run();
    stage.until_seen("pay", 1).await;
    stage.mock.open_gate();
    assert_failure(&command.finish().await.ended("failed"), "auth", r#"whether `pay` took effect for {"n":1}"#);
}
