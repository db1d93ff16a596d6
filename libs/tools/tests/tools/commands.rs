use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use planaria_proto::FaultClass::*;
use planaria_team::Check;
use serde_json::{Value, json};

use crate::support::Failed::*;
use crate::support::*;

const START_A_GRANDCHILD: &str = "sleep 600 & echo $! > grandchild";

fn script(text: &str, mut settings: Value) -> Bench {
    settings["command"] = json!(["sh", "tool.sh"]);
    settings["effect"] = "write".into();
    let bench = Bench::with_tool(settings);
    bench.write("tool.sh", text);
    bench
}

async fn outcome_of(text: &str) -> Outcome {
    script(text, json!({})).call("it", json!({})).await
}

#[tokio::test]
async fn an_argument_is_one_word_that_no_shell_reads() {
    let bench = Bench::with_tool(json!({ "command": ["printf", "<%s>", "{text}"], "effect": "read" }));
    assert_eq!(bench.call("it", json!({ "text": "a b; $(c) {text}" })).await, done("<a b; $(c) {text}>"));
}

#[tokio::test]
async fn arguments_arrive_on_stdin_and_the_key_in_a_variable() {
    let bench = script(r#"read -r input; echo "$input $PLANARIA_IDEMPOTENCY_KEY""#, json!({}));
    let outcome = bench.toolbox.call("it", json!({ "n": 1 }).as_object().unwrap(), crate::support::KEYED).await;
    assert_eq!(outcome, done(r#"{"n":1} k1"#));
}

#[tokio::test]
async fn a_command_inherits_only_basics_and_its_secrets_are_masked() {
    let settings = json!({ "env": { "MODE": "dry", "TOKEN": SECRET_VARIABLE } });
    let seen = format!("{:?}", script("env", settings).call("it", json!({})).await);
    assert!(["PATH=", "MODE=dry", "TOKEN="].iter().all(|name| seen.contains(name)), "{seen}");
    assert!(!seen.contains("CARGO_MANIFEST_DIR") && !seen.contains(SECRET), "{seen}");
}

#[tokio::test]
async fn a_relative_program_starts_beside_the_team_file() {
    let bench = Bench::with_tool(json!({ "command": ["./shell", "-c", "cat note"], "effect": "read" }));
    std::os::unix::fs::symlink("/bin/sh", bench.folder.path().join("shell")).unwrap();
    bench.write("note", "beside");
    assert_eq!(bench.call("it", json!({})).await, done("beside"));
}

#[tokio::test]
async fn a_program_that_cannot_start_did_nothing() {
    let bench = Bench::with_tool(json!({ "command": ["./tool"], "effect": "write" }));
    assert_eq!(failure(&bench.call("it", json!({})).await), NotDone(Setup));
    bench.write("tool", "");
    std::fs::set_permissions(bench.folder.path().join("tool"), Permissions::from_mode(0o644)).unwrap();
    assert_eq!(failure(&bench.call("it", json!({})).await), NotDone(Setup));
}

#[tokio::test]
async fn an_exit_code_is_an_answer_and_a_crash_is_not() {
    assert_eq!(outcome_of("echo '[1]'; echo progress >&2").await, done("[1]"));
    assert_eq!(outcome_of("true").await, done("exit code 0"));
    assert_eq!(outcome_of("echo out; echo err >&2; exit 3").await, refused("exit code 3: out\nerr"));
    assert_eq!(failure(&outcome_of("kill -9 $$").await), InDoubt(Unavailable));
}

#[tokio::test]
async fn output_is_bounded() {
    assert_eq!(failure(&outcome_of("yes").await), InDoubt(TooLarge));
    let noisy = format!("{:?}", outcome_of("yes | head -n 500000 >&2; echo the cause >&2; exit 1").await);
    assert!(noisy.len() < 200_000 && noisy.contains("the cause"));
}

#[tokio::test]
async fn large_input_blocks_neither_a_command_that_echoes_nor_one_that_ignores_it() {
    let arguments = json!({ "text": "a".repeat(1 << 20) });
    assert!(script("cat", json!({})).call("it", arguments.clone()).await == done(&arguments.to_string()));
    assert_eq!(script("echo deaf", json!({})).call("it", arguments).await, done("deaf"));
}

#[tokio::test]
async fn a_timeout_kills_the_whole_group() {
    let bench = script(&format!("{START_A_GRANDCHILD}; wait"), json!({ "timeout": "2s" }));
    assert_eq!(failure(&bench.call("it", json!({})).await), InDoubt(Timeout));
    bench.until_gone("grandchild").await;
}

#[tokio::test]
async fn dropping_a_call_kills_the_whole_group() {
    let bench = script(&format!("{START_A_GRANDCHILD}; wait"), json!({}));
    tokio::select! {
        outcome = bench.call("it", json!({})) => panic!("{outcome:?}"),
        () = until(|| bench.read("grandchild").ends_with('\n')) => {}
    }
    bench.until_gone("grandchild").await;
}

#[tokio::test]
async fn what_a_command_leaves_in_the_background_does_not_hold_up_its_result() {
    let bench = script(&format!("{START_A_GRANDCHILD}; echo finished"), json!({}));
    assert_eq!(bench.call("it", json!({})).await, done("finished"));
    bench.until_gone("grandchild").await;
}

#[tokio::test]
async fn a_check_reads_the_answer_and_its_output_is_the_evidence() {
    let bench = Bench::new(json!({}), json!({ "checks": [{ "command": ["sh", "verify.sh"] }] }));
    bench.write("verify.sh", "grep -q right || { echo off by seven; exit 1; }");
    let Check::Command { program, timeout } = &bench.team.agents["clerk"].checks[0] else { unreachable!() };
    assert_eq!(bench.toolbox.run_check(program, *timeout, "right").await, done("exit code 0"));
    assert_eq!(bench.toolbox.run_check(program, *timeout, "wrong").await, refused("exit code 1: off by seven"));
}
