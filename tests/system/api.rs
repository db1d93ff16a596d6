//! `planaria serve` on the embedded store.

use serde_json::json;

use crate::stage::*;

#[tokio::test]
async fn a_run_that_was_accepted_outlives_the_server_and_runs_once() {
    let mut stage = Stage::new().await;
    stage.tool("pay", "destructive", |_| ok(json!("paid")));
    stage.model("worker", |request| if request.number == 0 { Act::Hang } else { relay("pay")(request) });
    let (server, order) = (stage.serve().await, json!({"goal": "Pay.", "id": "r1"}));
    let (code, run) = server.post("/v1/runs", &order).await;
    assert_eq!((code, &run["status"], &run["output"]), (200, &json!("running"), &json!(null)));
    stage.until_seen("worker", 1).await;
    server.process.kill().await;

    let server = stage.serve().await;
    let (_, run) = server.get("/v1/runs/r1?wait=true").await;
    let path = format!("/v1/runs/r1/requests/{}", run["waiting"][0]["id"].as_str().unwrap());
    assert_eq!(server.post(&path, json!({"decision": "approve"})).await.1["waiting"], json!([]));
    assert_eq!(server.post("/v1/runs?wait=true", &order).await.1["output"], "\"paid\"");
    assert_eq!(server.post("/v1/runs", json!({"goal": "Other.", "id": "r1"})).await.0, 409);
    assert_eq!(stage.count("pay"), 1);
}

#[tokio::test]
async fn bad_requests_are_refused_with_a_reason_and_start_nothing() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| say("done"));
    let mut server = stage.serve().await;
    let bodies = [
        ("{".to_owned(), "EOF"),
        (json!(["Go."]).to_string(), "expected a map"),
        (json!({}).to_string(), "goal"),
        (json!({"goal": " "}).to_string(), "empty"),
        (json!({"goal": "x".repeat(2 << 20)}).to_string(), "limit"),
        (json!({"goal": "Go.", "id": "a.b"}).to_string(), "letters"),
        (json!({"goal": "Go.", "team": "other"}).to_string(), "test"),
        (json!({"goal": "Go.", "inputs": {}}).to_string(), "inputs"),
    ];
    for (body, reason) in bodies {
        let (code, reply) = server.post("/v1/runs", body).await;
        assert!(code == 400 && reply["error"]["message"].as_str().unwrap().contains(reason), "{code} {reply}");
    }
    assert_eq!(server.get("/v1/runs/ghost?wait=true").await.0, 404);
    for header in [("host", "shop.example"), ("origin", "http://shop.example"), ("origin", "http://127.0.0.1:1")] {
        server.headers = vec![header];
        assert_eq!(server.post("/v1/runs", json!({"goal": "Go."})).await.0, 403);
    }
    assert_eq!(stage.count("worker"), 0);
}

#[tokio::test]
async fn tokens_guard_all_but_the_probes_and_without_one_it_stays_on_loopback() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| say("done"));
    stage.command(&["serve", "team.yaml", "--listen", "0.0.0.0:0"]).await.refused("PLANARIA_TOKEN");

    stage.env = vec![("PLANARIA_TOKEN", "caller".into()), ("PLANARIA_APPROVER_TOKEN", "approver".into())];
    let mut server = stage.serve().await;
    for (token, codes) in [("Bearer wrong", [401, 401]), ("Bearer caller", [200, 403]), ("Bearer approver", [403, 404])]
    {
        server.headers = vec![("authorization", token)];
        let started = server.post("/v1/runs", json!({"goal": "Go."})).await.0;
        let decided = server.post("/v1/runs/ghost/requests/q", json!({"decision": "deny"})).await.0;
        assert_eq!(([started, decided], server.get("/readyz").await.0), (codes, 200), "{token}");
    }
}

#[tokio::test]
async fn settings_come_from_a_file_unless_a_flag_says_otherwise() {
    let mut stage = Stage::new().await;
    stage.model("worker", |_| say("done"));
    std::fs::write(stage.path("good.toml"), "\u{feff}listen = \"nonsense\"\r\nslots = 4\r\n").unwrap();
    std::fs::write(stage.path("bad.toml"), "slot = 4").unwrap();

    stage.command(&["serve", "team.yaml", "--config", "bad.toml"]).await.refused("unknown field `slot`");
    stage.command(&["serve", "team.yaml", "--config", "good.toml"]).await.refused("\"nonsense\"");
    stage.server("planaria", &["serve", "team.yaml", "--config", "good.toml"]).await.until_ready().await;
}
