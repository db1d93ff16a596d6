//! Tool results that look like answers and are not.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::stage::*;

async fn stage_with(terms: Value, script: impl Fn(&Request) -> Act + Send + 'static) -> Stage {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", script);
    let returns =
        json!({"type": "object", "properties": {"order_total": {"type": "integer"}}, "required": ["order_total"]});
    stage.set("look", json!({"returns": returns}));
    stage.set("look", terms);
    stage.model("worker", relay("look"));
    stage
}

fn total(total: i64) -> Act {
    ok(json!({"order_total": total}))
}

fn aged(hours: u64, total: i64) -> Act {
    let as_of = humantime::format_rfc3339(SystemTime::now() - Duration::from_secs(3600 * hours));
    ok(json!({"order_total": total, "as_of": as_of.to_string()}))
}

#[track_caller]
fn assert_healed(run: &Value, cures: &[&str]) {
    let output: Value = serde_json::from_str(run["output"].as_str().unwrap()).unwrap();
    assert_eq!((&output["order_total"], &run["usage"]["model_calls"]), (&json!(7), &json!(2)));
    assert_eq!(recoveries(run), cures);
}

#[tokio::test]
async fn each_miss_gets_its_class_and_is_healed_without_the_model() {
    let misses = [ok(json!({})), ok(json!({"order_total": "seven"})), total(-1), total(7)];
    let stage = stage_with(json!({"checks": [{"expr": "result.order_total >= args.n"}]}), in_turn(misses)).await;
    assert_healed(
        &stage.run().await.ended("succeeded"),
        &["partial:retry", "schema_drift:retry", "contradictory:retry"],
    );
}

#[tokio::test]
async fn drift_is_repaired_for_free_and_the_story_says_so() {
    let stage = stage_with(json!({}), |_| ok(json!({"data": {"orderTotal": "7"}}))).await;
    assert_healed(&stage.run().await.ended("succeeded"), &[]);
    assert!(stage.story().await.contains("repaired ("));
}

#[tokio::test]
async fn a_stale_result_is_refreshed_once_and_then_the_fallback_is_held_to_the_same_terms() {
    let mut stage =
        stage_with(json!({"checks": [{"fresh": {"field": "as_of", "within": "1h"}}]}), |_| aged(9, 1)).await;
    stage.spare_tool("replica", "read", in_turn([aged(9, 2), aged(0, 7)]));
    stage.set("look", json!({"fallback": "replica"}));

    assert_healed(&stage.run().await.ended("succeeded"), &["stale:refresh", "stale:fallback", "stale:refresh"]);
    let asks_afresh = |request: &Request| request.headers.get("cache-control").is_some_and(|it| it == "no-cache");
    assert_eq!(stage.mock.seen("look").iter().map(asks_afresh).collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn when_two_sources_disagree_both_are_asked_again() {
    let terms = json!({"checks": [{"agrees_with": {"tool": "ledger", "fields": ["order_total"]}}]});
    let mut stage = stage_with(terms, in_turn([total(8), total(7)])).await;
    stage.spare_tool("ledger", "read", in_turn([total(7), total(6), total(7)]));

    let run = stage.run().await.ended("succeeded");
    assert_healed(&run, &["contradictory:retry"; 2]);
    assert_eq!((stage.count("look"), stage.count("ledger"), &run["usage"]["tool_calls"]), (3, 3, &json!(6)));
}

#[tokio::test]
async fn polling_is_free_and_a_job_that_never_ends_is_not_polled_afresh() {
    let poll = |limit| json!({"poll": {"until": "has(result.order_total)", "every": "10ms", "for": limit}});
    let stage = stage_with(poll("1m"), |it| if it.number < 5 { ok(json!({"state": "busy"})) } else { total(7) }).await;
    assert_healed(&stage.run().await.ended("succeeded"), &[]);

    let stage = stage_with(poll("50ms"), |_| ok(json!({"state": "busy"}))).await;
    let run = stage.run().await.ended("degraded");
    assert!(run["output"].as_str().unwrap().contains("did not hold") && recoveries(&run).is_empty(), "{run}");
}

#[tokio::test]
async fn a_write_whose_result_misses_its_contract_is_neither_repeated_nor_sent_to_the_fallback() {
    let mut stage = stage_with(json!({"effect": "write", "fallback": "other"}), |_| ok(json!({"error": "?"}))).await;
    stage.spare_tool("other", "write", |_| total(7));
    assert_eq!(stage.run().await.ended("waiting")["waiting"][0]["kind"], "unknown_outcome");
    assert_eq!((stage.count("look"), stage.count("other")), (1, 0));
}

#[tokio::test]
async fn the_last_good_result_stands_in_as_degraded_for_the_same_arguments_only() {
    let mut stage = stage_with(json!({"last_good": "1h"}), in_turn([total(7), status(503)])).await;
    stage.team["budget"] = json!({"recoveries": 1});
    stage.model("worker", |it| it.results().pop().map_or(call("look", json!({"n": u8::from(it.says("Other."))})), say));
    stage.run().await.ended("succeeded");

    for (goal, words) in
        [("Same.", "last good result, and may be out of date.]\n{\"order_total\":7}"), ("Other.", "503")]
    {
        let run = stage.command(&["run", "team.yaml", goal]).await.ended("degraded");
        assert!(run["output"].as_str().unwrap().contains(words) && recoveries(&run).len() == 1, "{run}");
    }
}

#[tokio::test]
async fn personal_data_is_checked_as_it_is_and_then_reaches_no_prompt_or_store() {
    let person = |email: Value| ok(json!({"order_total": 7, "Email": email, "note": "SSN 078-05-1120"}));
    let terms = json!({"checks": [{"expr": "result.Email.contains('@')"}]});
    let mut stage =
        stage_with(terms, in_turn([person(json!(["a@shop.example"])), person(json!("a@shop.example"))])).await;
    stage.team["tools"]["look"]["returns"]["properties"]["Email"] = json!({"type": "string"});
    stage.team["mask"] = json!({"fields": ["email"], "patterns": [r"\d{3}-\d{2}-\d{4}"]});

    for _ in 0..2 {
        let run = stage.command(&["run", "team.yaml", "Find 078-05-1120.", "--id", "r1"]).await.ended("succeeded");
        assert_healed(&run, &["schema_drift:retry"]);
    }
    let seen = stage.stored_text() + &stage.mock.seen("worker")[1].body.to_string();
    assert!(seen.contains("[masked]") && !seen.contains("a@shop.example") && !seen.contains("078-05-1120"));
}
