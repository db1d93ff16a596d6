//! Plans, parallel tasks, checks, the critic and batches.

use serde_json::{Value, json};

use crate::stage::*;

#[tokio::test]
async fn planned_tasks_run_at_once_and_the_planner_reads_every_output() {
    let mut stage = Stage::new().await;
    let ids: Vec<String> = (0..300).map(|n| format!("t{n}")).collect();
    let plan = json!({"tasks": ids.iter().map(|id| task(id, &[])).collect::<Vec<_>>()});
    stage.model("boss", move |request| match request.number {
        0 => say(&plan),
        _ => say((0..300).all(|n| request.says(&format!("<output {n}>")))),
    });
    stage.model("worker", |request| gated(say(format!("<output {}>", request.number))));
    stage.team["planner"] = json!({"model": "boss"});
    stage.team["models"]["boss"]["price"] = json!({"input": 1000, "output": 10000});

    let command = stage.start_run();
    stage.until_seen("worker", 300).await;
    stage.mock.open_gate();
    let run = command.finish().await.ended("succeeded");

    assert_eq!(run["output"], "true");
    let usage =
        json!({"model_calls": 302, "tool_calls": 0, "input_tokens": 30200, "output_tokens": 3020, "cost_usd": 0.4});
    assert_eq!(run["usage"], usage);
    assert!(stage.mock.seen("worker")[0].says("The goal."));
}

#[tokio::test]
async fn a_bad_plan_goes_back_with_the_reason_and_the_goal_can_be_kept_from_tasks() {
    let mut stage = Stage::new().await;
    let plans = [json!({"tasks": [task("a", &["ghost"])]}), json!({"tasks": [task("b", &["a", "a"]), task("a", &[])]})];
    stage.model("boss", in_turn([say(&plans[0]), say(&plans[1]), say("final")]));
    stage.model("worker", |request| say(format!("output {}", request.number)));
    stage.team["planner"] = json!({"model": "boss", "share_goal": false});

    let run = stage.run().await.ended("succeeded");
    assert_eq!(recoveries(&run), ["bad_plan:reprompt"]);
    assert!(stage.mock.seen("boss")[1].body["messages"][3]["content"].to_string().contains("ghost"));
    let [first, second] = &stage.mock.seen("worker")[..] else { panic!("each task runs once") };
    assert!(first.says("Do a.") && !first.says("The goal.") && second.says("output 0"));
}

#[tokio::test]
async fn only_the_failed_task_runs_again_with_its_last_three_reflections() {
    let mut stage = Stage::new().await;
    stage
        .model("worker", |request| say(if request.says("Do a.") || request.says("fix-3") { "right" } else { "wrong" }));
    stage.model("critic", |request| say(json!({"diagnosis": "No.", "fix": format!("fix-{}", request.number)})));
    stage.clerk()["checks"] = json!([{"expr": "output == 'right'"}]);
    stage.team["plan"] = json!([task("a", &[]), task("b", &["a"])]);
    stage.team["critic"] = json!({"model": "critic"});

    let run = stage.run().await.ended("succeeded");
    assert_eq!((stage.count("worker"), recoveries(&run)), (6, vec!["failed_check:reflect".to_owned(); 4]));
    let last = stage.mock.seen("worker").pop().unwrap();
    assert_eq!(["fix-0", "fix-1", "fix-2", "fix-3"].map(|fix| last.says(fix)), [false, true, true, true]);
}

#[tokio::test]
async fn the_judge_is_asked_only_after_the_checks_in_code_and_an_unreadable_verdict_is_no_pass() {
    let mut stage = Stage::new().await;
    stage.model("worker", in_turn([say("too long"), say("rude"), say("kind")]));
    stage.model("critic", |request| match (request.says("Is polite."), request.says("rude")) {
        (false, _) => say(json!({"diagnosis": "No.", "fix": "Again."})),
        (true, true) if !request.says("cannot be read") => say("Looks fine to me!"),
        (true, is_rude) => say(json!({"pass": !is_rude, "reason": "Its tone."})),
    });
    stage.clerk()["checks"] = json!([{"judge": "Is polite."}, {"expr": "size(output) < 5"}]);
    stage.team["critic"] = json!({"model": "critic"});

    let run = stage.run().await.ended("succeeded");
    assert_eq!(run["output"], "kind");
    assert_eq!(recoveries(&run), ["failed_check:reflect", "bad_reply:reprompt", "failed_check:reflect"]);
    assert!(stage.mock.seen("critic").iter().all(|it| !(it.says("Is polite.") && it.says("too long"))));
}

#[tokio::test]
async fn a_dead_critic_leaves_the_evidence_as_the_critique_but_passes_nothing() {
    let mut stage = Stage::new().await;
    stage.model("worker", |request| say(if request.says("output == 'right'") { "right" } else { "wrong" }));
    stage.model("critic", |_| status(401));
    stage.clerk()["checks"] = json!([{"expr": "output == 'right'"}, {"judge": "Is polite."}]);
    stage.team["critic"] = json!({"model": "critic"});

    assert_failure(&stage.run().await.ended("failed"), "auth", "model `critic`");
    assert_eq!((stage.count("worker"), stage.count("critic")), (2, 1));
}

#[tokio::test]
async fn false_claims_fail_their_checks() {
    let claims = [
        (json!({"called": "look"}), status(404), json!({"total": 7})),
        (json!({"grounded": ["total"]}), ok(json!({"total": 7})), json!({"total": 8})),
        (json!({"grounded": ["total"]}), Act::Http(404, json!({"total": 7})), json!({"total": 7})),
        (json!({"expr": "calls.look[0].result.total == output.total"}), ok(json!({"total": 7})), json!({"total": 1})),
        (json!({"command": ["grep", "-q", "7"]}), ok(json!({"total": 7})), json!({"total": 8})),
        (json!({"called": "look"}), ok(json!({"total": 7})), json!({"total": "seven"})),
    ];
    for (check, result, answer) in claims {
        let mut stage = Stage::new().await;
        stage.tool("look", "read", in_turn([result, ok(json!({"total": 7}))]));
        let look = || call("look", json!({"n": 1}));
        stage.model("worker", in_turn([look(), say(answer), look(), say("```json\n{\"total\": 7}\n```")]));
        stage.clerk()["output"] = json!({"type": "object", "properties": {"total": {"type": "integer"}}});
        stage.clerk()["checks"] = json!([check]);

        let run = stage.run().await.ended("succeeded");
        assert_eq!((&run["output"], recoveries(&run).len()), (&json!({"total": 7}), 1), "{check}");
    }
}

#[tokio::test]
async fn a_hopeless_task_fails_the_run_under_default_ceilings_and_stops_the_others() {
    let mut stage = Stage::new().await;
    stage.model("worker", |request| if request.says("Do slow.") { Act::Hang } else { say("wrong") });
    stage.clerk()["checks"] = json!([{"expr": "output == 'right'"}]);
    stage.team["plan"] = json!([task("slow", &[]), task("hopeless", &[])]);

    let run = stage.run().await.ended("failed");
    assert_failure(&run, "budget", "task `hopeless` did not pass its checks in 8 attempts");
    assert_eq!(run["output"], Value::Null);
}

#[tokio::test]
async fn a_batch_runs_each_line_once_and_its_exit_code_is_its_worst() {
    let mut stage = Stage::new().await;
    stage.model("worker", |request| if request.says("Fail.") { status(401) } else { say("done") });
    let lines = "\u{feff}{\"id\": \"a\", \"goal\": \"Go.\"}\r\n\r\n{\"id\": 7, \"goal\": \"Fail.\"}\r\n";
    std::fs::write(stage.path("batch.jsonl"), lines).unwrap();

    for _ in 0..2 {
        let done = stage.command(&["run", "team.yaml", "--batch", "batch.jsonl", "--concurrency", "1"]).await;
        let ends: Vec<String> = done.runs().iter().map(|run| format!("{} {}", run["id"], run["status"])).collect();
        assert_eq!((done.code, ends), (Some(1), vec![r#""a" "succeeded""#.into(), r#""7" "failed""#.into()]));
    }
    assert_eq!(stage.count("worker"), 2);
    assert_eq!(stage.command(&["runs", "--limit", "1"]).await.runs()[0]["id"], "7");
    stage.command(&["run", "team.yaml", "Another goal.", "--id", "a"]).await.refused("another goal");
}

#[tokio::test]
async fn a_bad_batch_line_is_named_and_costs_no_other_line_its_run() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| say("done"));
    let long = format!(r#"{{"goal": "{}"}}"#, "x".repeat(20 << 20));
    let lines: [&[u8]; 8] = [
        br#"{"id": "a", "goal": "Go."}"#,
        b"",
        br#"{"id": "a", "goal": "Other."}"#,
        br#"{"Goal": "Go."}"#,
        b"Go.",
        b"{\"goal\": \"caf\xe9\"}",
        long.as_bytes(),
        br#"{"id": "z", "goal": "Go."}"#,
    ];
    std::fs::write(stage.path("batch.jsonl"), lines.join(&b'\n')).unwrap();

    let done = stage.command(&["run", "team.yaml", "--batch", "batch.jsonl", "--concurrency", "1"]).await;
    for fault in [
        ":3: the run `a` exists",
        ":4: unknown field `Goal`",
        ":5: this is not",
        ":6: the line is not UTF-8",
        ":7: the line is over",
    ] {
        done.refused(&format!("batch.jsonl{fault}"));
    }
    assert_eq!(done.runs().iter().map(|run| run["id"].clone()).collect::<Vec<_>>(), ["a", "z"]);
}

#[tokio::test]
async fn the_story_shows_what_went_wrong_and_what_healed_it_as_plain_text() {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", in_turn([status(503), ok(json!("found"))]));
    stage.model("worker", in_turn([call("look", json!({"n": 1})), say("\u{1b}[2Jcleared\u{9b}")]));
    stage.run().await.ended("succeeded");

    let story = stage.story().await;
    let places =
        ["✗ look {\"n\":1} → unavailable", "↻ retry", "✓ look", "cleared", "succeeded"].map(|it| story.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{story}");
    assert!(!story.contains(['\u{1b}', '\u{9b}']), "{story:?}");
}
