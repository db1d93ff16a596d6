//! The four binaries on a real nats-server.

use nix::sys::signal::Signal;
use planaria_testkit::RealServer;
use serde_json::{Value, json};

use crate::stage::*;

async fn role(stage: &Stage, nats: &RealServer, name: &str) -> Server {
    let (url, team) = (nats.address(), ["--team", "team.yaml"]);
    let args = [&["--nats", &url][..], if name == "orchestrator" { &team[..] } else { &[] }].concat();
    stage.server(&format!("planaria-{name}"), &args).await
}

async fn start(orchestrator: &Server, id: &str) {
    orchestrator.until_ready().await;
    assert_eq!(orchestrator.post("/v1/runs", json!({"goal": "Go.", "id": id})).await.0, 200);
}

async fn succeeded(orchestrator: &Server, id: &str) -> Value {
    let (_, run) = orchestrator.get(&format!("/v1/runs/{id}?wait=true")).await;
    assert_eq!(run["status"], "succeeded", "{run}");
    run
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn on_nats_the_services_start_in_any_order_and_each_does_its_part() {
    let mut stage = Stage::new().await;
    stage.model("boss", in_turn([say(json!({"tasks": [task("a", &[]), task("b", &[])]})), say("final")]));
    stage.tool("look", "read", |_| ok(json!("x".repeat(1_500_000))));
    stage.model("worker", |request| match request.says("Do a.") {
        true if request.says("same calls") => say("right"),
        true => call("look", json!({"n": 1})),
        false => say(if request.says("Say right.") { "right" } else { "wrong" }),
    });
    stage.model("critic", |_| say(json!({"diagnosis": "It is wrong.", "fix": "Say right."})));
    stage.clerk()["checks"] = json!([{"expr": "output == 'right'"}]);
    (stage.team["planner"], stage.team["critic"]) = (json!({"model": "boss"}), json!({"model": "critic"}));

    let mut nats = RealServer::nats();
    let mut services = Vec::new();
    for name in ["worker", "supervisor", "critic", "orchestrator"] {
        services.push(role(&stage, &nats, name).await);
    }
    let orchestrator = &services[3];
    assert_eq!(orchestrator.get("/readyz").await.0, 503);
    assert_eq!(orchestrator.post("/v1/runs", json!({"goal": "Go."})).await.0, 503);
    nats.restart();
    for service in &services {
        service.until_ready().await;
    }

    start(orchestrator, "r1").await;
    let run = succeeded(orchestrator, "r1").await;
    let mut healed = recoveries(&run);
    healed.sort();
    assert_eq!((&run["output"], healed), (&json!("final"), vec!["failed_check:reflect".into(), "loop:nudge".into()]));
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn on_nats_another_worker_takes_over_and_a_frozen_one_is_fenced_out() {
    for harm in [Signal::SIGKILL, Signal::SIGTERM, Signal::SIGSTOP] {
        let mut stage = Stage::new().await;
        stage.tool("pay", "write", |_| ok(json!("paid")));
        stage.model("worker", |request| match (request.number, request.results().len()) {
            (1, _) => gated(call("pay", json!({"n": 99}))),
            (_, done @ 0..2) => call("pay", json!({"n": done})),
            _ => say("done"),
        });
        let nats = RealServer::nats().started();
        let (orchestrator, mut first) =
            (role(&stage, &nats, "orchestrator").await, role(&stage, &nats, "worker").await);
        start(&orchestrator, "r1").await;
        stage.until_seen("worker", 2).await;
        first.process.signal(harm);
        orchestrator.process.kill().await;

        let (orchestrator, _second) = (role(&stage, &nats, "orchestrator").await, role(&stage, &nats, "worker").await);
        orchestrator.until_ready().await;
        succeeded(&orchestrator, "r1").await;
        stage.mock.open_gate();
        if harm == Signal::SIGSTOP {
            first.process.signal(Signal::SIGCONT);
            first.process.until_it_says("is let go: another process wrote").await;
        }
        let amounts: Vec<Value> = stage.mock.seen("pay").iter().map(|it| it.body["n"].clone()).collect();
        assert_eq!(amounts, [0, 1], "{harm}");
    }
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn on_nats_an_outage_does_not_put_writes_under_way_in_doubt() {
    let mut stage = Stage::new().await;
    stage.tool("pay", "write", |_| gated(ok(json!("paid"))));
    stage.model("worker", relay("pay"));
    let mut nats = RealServer::nats().started();
    let (orchestrator, _holder) = (role(&stage, &nats, "orchestrator").await, role(&stage, &nats, "worker").await);
    for n in 0..8 {
        start(&orchestrator, &format!("r{n}")).await;
    }
    stage.until_seen("pay", 8).await;
    let _rival = role(&stage, &nats, "worker").await;

    // Both pauses are longer than a lease.
    nats.kill();
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    nats.restart();
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    stage.mock.open_gate();

    orchestrator.until_ready().await;
    for n in 0..8 {
        succeeded(&orchestrator, &format!("r{n}")).await;
    }
    assert_eq!(stage.count("pay"), 8);
}
