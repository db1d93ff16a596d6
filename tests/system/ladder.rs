//! Above the call: stronger models, replanning, refinement, and what a failed run does last.

use serde_json::{Value, json};

use crate::stage::*;

fn plan(tasks: &[Value]) -> Act {
    say(json!({"tasks": tasks}))
}

#[tokio::test]
async fn a_task_moves_up_to_a_stronger_model_and_the_others_stay_cheap() {
    let mut stage = Stage::new().await;
    stage.model("worker", |request| say(if request.says("Do hard.") { "wrong" } else { "right" }));
    stage.model("smart", |_| say("right"));
    stage.set("worker", json!({"stronger": "smart"}));
    stage.clerk()["checks"] = json!([{"expr": "output == 'right'"}]);
    stage.team["plan"] = json!([task("hard", &[]), task("easy", &["hard"])]);

    assert_eq!(recoveries(&stage.run().await.ended("succeeded")), ["failed_check:reflect", "failed_check:upgrade"]);
    assert_eq!((stage.count("worker"), stage.count("smart")), (3, 1));
}

#[tokio::test]
async fn a_repeated_answer_is_not_judged_again() {
    let mut stage = Stage::new().await;
    stage.model("worker", in_turn([say("same"), say("same"), say("same"), say("new")]));
    stage.model("critic", |it| match it.says("Criterion") {
        true => say(json!({"pass": it.number > 0, "reason": "Too plain."})),
        false => say(json!({"diagnosis": "No.", "fix": "Again."})),
    });
    stage.clerk()["checks"] = json!([{"judge": "Is good."}]);
    stage.team["critic"] = json!({"model": "critic"});

    assert_eq!(stage.run().await.ended("succeeded")["output"], "new");
    assert_eq!(stage.mock.seen("critic").iter().filter(|it| it.says("Criterion")).count(), 2);
}

#[tokio::test]
async fn an_answer_whose_check_timed_out_is_checked_again() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| say("same"));
    stage.clerk()["checks"] = json!([{"command": ["sh", "-c", "! mkdir once || sleep 60"], "timeout": "2s"}]);
    assert_eq!(recoveries(&stage.run().await.ended("succeeded")), ["failed_check:reflect"]);
}

#[tokio::test]
async fn a_replan_replaces_the_failed_task_and_all_that_needed_it_and_reads_the_critiques() {
    let mut stage = Stage::new().await;
    let first = plan(&[task("easy", &[]), task("doomed", &[]), task("after", &["doomed", "easy"])]);
    let [bad, good] = [["doomed"], ["easy"]].map(|needs| plan(&[task("detour", &needs), task("after", &["detour"])]));
    stage.model("boss", in_turn([first, bad, good, say("final")]));
    stage.model("worker", |it| say(if it.says("Do doomed.") { "bad".into() } else { format!("output {}", it.number) }));
    stage.clerk()["checks"] = json!([{"expr": "output != 'bad'"}]);
    stage.team["planner"] = json!({"model": "boss"});

    let run = stage.run().await.ended("succeeded");
    assert_eq!(recoveries(&run)[2..], ["failed_check:replan", "bad_plan:reprompt"]);
    let boss = stage.mock.seen("boss");
    assert!(boss[1].says("output != 'bad'") && boss[1].says("The goal."));
    let read = ["task easy", "task detour", "task after-2", "task doomed", "task after "].map(|it| boss[3].says(it));
    assert_eq!((read, stage.count("worker")), ([true, true, true, false, false], 1 + 3 + 2));
    assert_eq!(stage.story().await.matches("[replaced]").count(), 2);
}

#[tokio::test]
async fn replanning_ends_and_is_not_tried_for_a_bad_key() {
    for (act, planner_calls) in [(say("bad"), 4), (status(401), 1)] {
        let mut stage = Stage::new().await;
        stage.model("boss", |_| plan(&[task("t", &[])]));
        stage.model("worker", in_turn([act]));
        stage.clerk()["checks"] = json!([{"expr": "output != 'bad'"}]);
        stage.team["planner"] = json!({"model": "boss"});
        stage.run().await.ended("failed");
        assert_eq!(stage.count("boss"), planner_calls);
    }
}

#[tokio::test]
async fn refinement_goes_on_from_the_best_draft_until_it_passes_or_stops_improving() {
    let cases = [
        (["3", "5", "4", "6", "7", "9"], false, 10, "succeeded", json!("9"), 6),
        (["3", "6", "4", "5", "9", "9"], true, 10, "degraded", json!("6"), 4),
        (["3", "6", "4", "5", "9", "9"], false, 10, "failed", json!(null), 4),
        (["3", "6", "7", "9", "9", "9"], true, 2, "degraded", json!("6"), 2),
    ];
    for (drafts, keep_best, steps, ending, output, attempts) in cases {
        let mut stage = Stage::new().await;
        stage.model("worker", in_turn(drafts.map(say)));
        let scorer = ["sh", "-c", "echo Aim higher.; cat"];
        stage.clerk()["checks"] = json!([{"score": {"command": scorer, "at_least": 8, "keep_best": keep_best}}]);
        stage.team["budget"] = json!({"steps": steps});

        assert_eq!((&stage.run().await.ended(ending)["output"], stage.count("worker")), (&output, attempts));
        let best = format!("improve on it:\n{}", if attempts > 3 { drafts[1] } else { drafts[0] });
        let request = &stage.mock.seen("worker")[attempts.min(4) - 1];
        assert!(request.says(&best) && request.says("Aim higher."));
    }
}

#[tokio::test]
async fn the_critic_or_an_expression_can_give_the_score() {
    for scorer in [json!({"judge": "Is long.", "at_least": 0.8}), json!({"expr": "size(output)", "at_least": 6})] {
        let mut stage = Stage::new().await;
        stage.model("worker", in_turn([say("short"), say("much longer")]));
        stage.model("critic", |it| match it.says("Is long.") {
            true => say(json!({"score": if it.says("much longer") { 0.9 } else { 0.2 }, "reason": "Length."})),
            false => say(json!({"diagnosis": "No.", "fix": "Again."})),
        });
        stage.clerk()["checks"] = json!([{"score": scorer}]);
        stage.team["critic"] = json!({"model": "critic"});
        let run = stage.run().await.ended("succeeded");
        assert_eq!((&run["output"], recoveries(&run)), (&json!("much longer"), vec!["low_score:reflect".into()]));
    }
}

#[tokio::test]
async fn tokens_and_cost_are_passed_only_by_calls_in_flight() {
    for (key, limit) in [("tokens", json!(2200)), ("cost", json!(2.2))] {
        for tasks in [1, 4] {
            let mut stage = Stage::new().await;
            stage.tool("look", "read", |request| ok(json!(request.number)));
            stage.model("worker", |_| call("look", json!({"n": 1})));
            stage.set("worker", json!({"price": {"input": 1000, "output": 1000}}));
            stage.team["plan"] = (0..tasks).map(|n| task(&format!("t{n}"), &[])).collect();
            stage.team["budget"] = json!({key: limit});

            assert_failure(&stage.run().await.ended("failed"), "budget", &format!("budget.{key}"));
            assert!((20..20 + tasks).contains(&stage.count("worker")), "{} calls", stage.count("worker"));
        }
    }
}

#[tokio::test]
async fn a_failed_run_answers_from_a_fixed_value_or_a_tool_and_keeps_its_cause() {
    let from_tool = json!({"tool": "faq", "with": {"n": "size(goal) + size(failure.class)"}});
    let cases = [
        (json!({"answer": {"sorry": true}}), 200, "degraded", json!({"sorry": true})),
        (from_tool.clone(), 200, "degraded", json!({"n": 15})),
        (from_tool, 404, "failed", json!(null)),
    ];
    for (on_failure, code, ending, output) in cases {
        let mut stage = Stage::new().await;
        stage.model("worker", |_| Act::Hang);
        stage.spare_tool(
            "faq",
            "read",
            move |it| if it.number == 0 { status(503) } else { Act::Http(code, it.body.clone()) },
        );
        (stage.team["on_failure"], stage.team["budget"]) = (on_failure, json!({"time": "200ms"}));

        let run = stage.run().await.ended(ending);
        assert_eq!(run["output"], output);
        assert_failure(&run, "budget", "time ran out");
    }
}

#[tokio::test]
async fn an_approved_escalation_renews_the_budget_and_keeps_finished_work() {
    for (verb, ending, calls) in [("approve", "succeeded", 4), ("deny", "failed", 2)] {
        let mut stage = Stage::new().await;
        stage.model("worker", in_turn([say("first"), status(401), status(503), say("second")]));
        stage.team["plan"] = json!([task("a", &[]), task("b", &["a"])]);
        (stage.team["on_failure"], stage.team["budget"]) = (json!("escalate"), json!({"steps": 2}));

        let request = &stage.run().await.ended("waiting")["waiting"][0];
        assert!(
            request["kind"] == "escalation" && request["reason"].as_str().unwrap().contains("task `b`"),
            "{request}"
        );
        stage.command(&[verb, "r1", request["id"].as_str().unwrap()]).await.ended(ending);
        assert_eq!(stage.count("worker"), calls);
    }
}
