//! Fallbacks, breakers and limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn a_model_is_retried_before_its_fallback_which_gets_the_last_recovery_at_the_latest() {
    for (budget, cures) in [(10, 3), (2, 2), (1, 1)] {
        let mut stage = Stage::new().await;
        stage.tool("look", "read", |_| ok(json!(7)));
        stage.model("worker", in_turn([call("look", json!({"n": 1})), status(503)]));
        stage.model("spare", |it| if it.results().len() < 2 { call("look", json!({"n": 2})) } else { say("done") });
        stage.set("worker", json!({"fallback": "spare"}));
        stage.team["budget"] = json!({"recoveries": budget});

        let healed = recoveries(&stage.run().await.ended("succeeded"));
        assert_eq!(healed, ["unavailable:retry", "unavailable:retry", "unavailable:fallback"][3 - cures..]);
        assert_eq!((stage.count("worker"), stage.count("spare"), stage.count("look")), (1 + cures, 2, 2));
    }
}

#[tokio::test]
async fn a_task_among_many_does_not_take_its_small_share_for_the_last_recovery() {
    let mut stage = Stage::new().await;
    stage.model("worker", in_turn([status(503), say("done")]));
    stage.model("spare", |_| say("done"));
    stage.set("worker", json!({"fallback": "spare"}));
    stage.team["plan"] = (0..24).map(|n| task(&format!("t{n}"), &[])).collect();
    assert_eq!(recoveries(&stage.run().await.ended("succeeded")), ["unavailable:retry"]);
}

#[tokio::test]
async fn retry_after_holds_other_runs_back_too() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| Act::RetryAfter("200"));
    stage.model("spare", |_| say("done"));
    stage.set("worker", json!({"fallback": "spare"}));
    let done = stage.start_batch(5, 1).finish().await;
    assert_eq!((done.code, stage.count("worker"), stage.count("spare")), (Some(0), 1, 5));
}

#[tokio::test]
async fn a_fallback_that_cannot_work_hands_the_call_back() {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", in_turn([status(503), status(503), ok(json!(7))]));
    stage.spare_tool("replica", "read", |_| status(401));
    stage.set("look", json!({"fallback": "replica"}));
    stage.model("worker", relay("look"));

    let run = stage.run().await.ended("succeeded");
    assert_eq!(recoveries(&run), ["unavailable:fallback", "auth:fallback", "unavailable:retry"]);
    assert_eq!(stage.count("replica"), 1);
}

#[tokio::test]
async fn a_bad_key_is_not_tried_again_by_a_later_attempt() {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", |_| status(401));
    stage.model("worker", |_| status(401));
    stage.model("spare", |it| if it.results().is_empty() { call("look", json!({"n": 1})) } else { say(it.number) });
    stage.set("worker", json!({"fallback": "spare"}));
    stage.clerk()["checks"] = json!([{"expr": "output == '5'"}]);

    let run = stage.run().await.ended("degraded");
    assert_eq!(recoveries(&run), ["auth:fallback", "failed_check:reflect", "failed_check:reflect"]);
    assert_eq!((stage.count("worker"), stage.count("look")), (1, 1));
}

#[tokio::test]
async fn an_idempotent_call_in_doubt_stays_with_its_tool() {
    for (fault, calls) in [(503, (2, 0)), (429, (1, 1))] {
        let mut stage = Stage::new().await;
        stage.tool("pay", "idempotent", in_turn([status(fault), ok(json!("paid"))]));
        stage.spare_tool("other", "idempotent", |_| ok(json!("paid")));
        stage.set("pay", json!({"fallback": "other"}));
        stage.model("worker", relay("pay"));
        stage.run().await.ended("succeeded");
        assert_eq!((stage.count("pay"), stage.count("other")), calls);
    }
}

#[tokio::test]
async fn an_open_breaker_sends_calls_to_the_fallback_for_free_in_later_commands_too() {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", |_| status(503));
    stage.spare_tool("replica", "read", |_| ok(json!(7)));
    stage.set("look", json!({"fallback": "replica", "breaker": {"failures": 3, "pause": "1h"}}));
    stage.model("worker", relay("look"));

    let done = stage.start_batch(20, 1).finish().await;
    let spent: Vec<usize> = done.runs().iter().map(|run| recoveries(run).len()).collect();
    assert_eq!((done.code, &spent[..2], spent[2..].iter().sum()), (Some(0), &[1, 1][..], 0));
    assert_eq!(stage.run().await.ended("succeeded")["usage"]["tool_calls"], 1);
    assert_eq!(stage.count("look"), 3);
}

#[tokio::test]
async fn runs_wait_out_an_outage_on_one_recovery_each() {
    let (mut stage, is_up) = (Stage::new().await, Arc::new(AtomicBool::new(false)));
    let is_up_now = is_up.clone();
    stage.model("worker", move |_| if is_up_now.load(Ordering::Relaxed) { say("done") } else { gated(status(503)) });
    stage.set("worker", json!({"breaker": {"failures": 2, "pause": "100ms"}}));
    stage.team["budget"] = json!({"recoveries": 1});

    let command = stage.start_batch(10, 10);
    stage.until_seen("worker", 10).await;
    stage.mock.open_gate();
    stage.until_seen("worker", 25).await;
    is_up.store(true, Ordering::Relaxed);
    let done = command.finish().await;
    assert_eq!((done.code, done.runs().len()), (Some(0), 10), "{done:?}");
}

#[tokio::test]
async fn an_outage_that_lasts_ends_the_wait() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| status(503));
    stage.set("worker", json!({"breaker": {"failures": 1, "pause": "50ms", "give_up": "300ms"}}));
    assert_failure(&stage.run().await.ended("failed"), "unavailable", "model `worker`");
}

#[tokio::test]
async fn writes_that_wait_for_a_slot_are_not_in_doubt_after_a_kill() {
    let mut stage = Stage::new().await;
    stage.tool("pay", "write", |_| gated(ok(json!("paid"))));
    stage.set("pay", json!({"concurrency": 2}));
    stage.model("worker", relay("pay"));
    stage.team["plan"] = (0..5).map(|n| task(&format!("t{n}"), &[])).collect();

    let command = stage.start_run();
    stage.until_seen("pay", 2).await;
    // A call that is under way ends its line with its arguments, and one that waits does not.
    until("the queue", async || {
        let story = stage.story().await;
        story.matches("… pay {\"n\":1}\n").count() == 2 && story.matches("at a limit").count() >= 3
    })
    .await;
    command.kill().await;
    assert_eq!(stage.count("pay"), 2);
    stage.mock.open_gate();
    assert_eq!(stage.run().await.ended("waiting")["waiting"].as_array().unwrap().len(), 2);
    assert_eq!(stage.count("pay"), 5);
}
