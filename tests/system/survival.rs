//! Kills, Ctrl-C, a full disk and a damaged store.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn a_killed_run_goes_on_under_the_team_file_that_it_started_with() {
    let mut stage = Stage::new().await;
    stage.tool("pay", "write", |_| ok(json!("paid")));
    stage.model("worker", |request| if request.number == 1 { Act::Hang } else { relay("pay")(request) });
    stage.clerk()["pool"] = json!("first");
    let command = stage.start_run();
    stage.until_seen("worker", 2).await;
    command.kill().await;

    assert_eq!(stage.command(&["runs"]).await.runs()[0]["status"], "running");
    *stage.clerk() = json!({"model": "worker", "checks": [{"expr": "output == 'never'"}]});
    assert_eq!(stage.command(&["resume"]).await.ended("succeeded")["output"], "\"paid\"");
    assert_eq!((stage.count("worker"), stage.count("pay")), (3, 1));
    assert!(stage.story().await.contains("resumed after an interruption"));
}

#[tokio::test]
async fn a_kill_during_a_call_repeats_it_only_if_that_is_safe() {
    for (effect, ending, calls) in [("read", "succeeded", 2), ("idempotent", "succeeded", 2), ("write", "waiting", 1)] {
        let mut stage = Stage::new().await;
        stage.tool("act", effect, in_turn([Act::Hang, ok(json!("done"))]));
        stage.model("worker", relay("act"));
        let command = stage.start_run();
        stage.until_seen("act", 1).await;
        command.kill().await;

        stage.command(&["resume", "r1"]).await.ended(ending);
        assert_eq!(stage.count("act"), calls);
    }
}

#[tokio::test]
async fn a_second_command_leaves_a_live_run_alone_and_takes_it_over_when_the_first_dies() {
    let mut stage = Stage::new().await;
    stage.model("worker", in_turn([Act::Hang, say("done")]));
    let first = stage.start_run();
    stage.until_seen("worker", 1).await;
    let second = stage.start_run();

    assert_eq!(stage.command(&["resume"]).await.runs().len(), 0);
    assert_eq!(stage.count("worker"), 1);
    first.kill().await;
    second.finish().await.ended("succeeded");
}

#[tokio::test]
async fn ctrl_c_lets_a_write_finish_and_says_how_to_resume() {
    let mut stage = Stage::new().await;
    stage.tool("pay", "write", |_| gated(ok(json!("paid"))));
    stage.model("worker", relay("pay"));
    let mut command = stage.start_run();
    stage.until_seen("pay", 1).await;
    command.signal(Signal::SIGINT);
    let said = command.until_it_says("Letting tools finish").await;
    stage.mock.open_gate();

    assert!(said.contains("planaria resume r1"), "{said}");
    assert_eq!((command.finish().await.code, stage.count("worker")), (Some(130), 1));
    assert_eq!(stage.command(&["resume", "r1"]).await.ended("succeeded")["output"], "\"paid\"");
    assert_eq!(stage.count("pay"), 1);
}

#[tokio::test]
async fn a_missing_key_stops_a_resume_instead_of_failing_the_run() {
    let mut stage = Stage::new().await;
    stage.model("worker", in_turn([Act::Hang, say("done")]));
    stage.team["models"]["worker"]["api_key_env"] = json!("WORKER_KEY");
    stage.run().await.refused("WORKER_KEY");

    stage.env.push(("WORKER_KEY", "key".into()));
    let command = stage.start_run();
    stage.until_seen("worker", 1).await;
    command.kill().await;
    let key = stage.env.pop().unwrap();
    stage.command(&["resume", "r1"]).await.refused("WORKER_KEY");
    stage.env.push(key);
    stage.run().await.ended("succeeded");
}

#[tokio::test]
async fn a_full_disk_stops_the_command_and_loses_nothing() {
    let mut stage = Stage::new().await;
    stage.tool("look", "read", |request| ok(json!(format!("{}{}", request.body["n"], "x".repeat(20_000)))));
    stage.model("worker", |it| match it.results().len() {
        30 => say("done"),
        n => call("look", json!({"n": n})),
    });
    // With the signal ignored, a write past the size limit fails as it does on a full disk.
    let limited = "trap '' XFSZ; ulimit -f 800; exec \"$0\" run team.yaml 'The goal.' --id r1";
    let done = stage.spawn("sh", &["-c", limited, binary("planaria").to_str().unwrap()]).finish().await;
    assert!(done.code == Some(1) && done.stdout.is_empty(), "{done:?}");
    assert!(
        done.stderr.contains("cannot write to the store") && done.stderr.contains("planaria resume r1"),
        "{done:?}"
    );
    assert!((1..30).contains(&stage.count("look")));

    stage.command(&["resume", "r1"]).await.ended("succeeded");
    assert_eq!(
        stage.count("look") + stage.count("worker"),
        30 + 31 + 1,
        "only the call that was not stored is repeated"
    );
}

#[tokio::test]
async fn a_damaged_record_fails_its_own_run_and_no_other() {
    for log in ["run:r1", "job:r1:0"] {
        let mut stage = Stage::new().await;
        stage.model("worker", in_turn([Act::Hang, say("done")]));
        let command = stage.start_run();
        stage.until_seen("worker", 1).await;
        command.kill().await;
        let db = rusqlite::Connection::open(stage.path(".planaria/planaria.db")).unwrap();
        assert_eq!(db.execute("UPDATE records SET bytes = x'ffff' WHERE log = ?", [log]), Ok(1));

        assert_failure(&stage.command(&["resume", "r1"]).await.ended("failed"), "damaged", "damaged");
        stage.command(&["run", "team.yaml", "Another."]).await.ended("succeeded");
    }
}
