use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use planaria_proto::Effect;
use planaria_proto::FaultClass::*;
use planaria_tools::{RESULT_LIMIT, Toolbox};
use serde_json::{Value, json};

use crate::support::Failed::*;
use crate::support::*;

fn server() -> Value {
    json!({ "mcp": { "command": ["sh", "server.sh"] } })
}

fn listing(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

fn serving(bench: Bench, tools: impl IntoIterator<Item = Value>) -> Bench {
    bench.write("server.sh", include_str!("mcp_server.sh"));
    bench.write("tools", &Value::from_iter(tools).to_string());
    bench
}

fn bench_with(tool: Value) -> Bench {
    serving(Bench::with_tool(tool), [listing("greet")])
}

async fn outcome_of(result: Value) -> Outcome {
    let bench = bench_with(server());
    bench.write("result", &result.to_string());
    bench.call("it.replay", json!({})).await
}

#[tokio::test]
async fn one_server_serves_all_callers_and_is_listed_once() {
    let bench = bench_with(server());
    let calls = join_all((0..20).map(|_| bench.call("it.greet", json!({})))).await;
    assert_eq!(calls, vec![done("hello"); 20]);
    let offers = bench.offers().await.unwrap();
    assert_eq!((&*offers[0].name, &*offers[0].alias), ("it.greet", "greet"));
    assert!(Arc::ptr_eq(&offers, &bench.offers().await.unwrap()));
    assert_eq!(bench.read("received").matches(r#""initialize""#).count(), 1);
}

#[tokio::test]
async fn a_server_that_knows_only_the_new_protocol_works_too() {
    let bench = bench_with(json!({ "mcp": { "command": ["sh", "server.sh", "new"] } }));
    assert_eq!(bench.call("it.greet", json!({})).await, done("hello"));
}

#[tokio::test]
async fn awkward_names_get_legal_aliases_whatever_their_order() {
    let long = "x".repeat(100);
    let names = ["a.b", "a/b", "a_b", "9", "search", "own", &format!("{long}_old"), &format!("{long}_new")];
    let aliases = async |names: Vec<&str>| {
        let tools = json!({ "shop": server(), "wiki": server(), "own": { "command": ["true"], "effect": "read" } });
        let bench = Bench::new(tools, json!({ "tools": ["shop", "wiki.search", "own", "shop.own"] }));
        let offers = serving(bench, names.into_iter().map(listing)).offers().await.unwrap();
        offers.iter().map(|offer| (offer.alias.clone(), offer.name.clone())).collect::<BTreeMap<_, _>>()
    };
    let named = aliases(names.into()).await;
    assert_eq!(named, aliases(names.into_iter().rev().collect()).await);
    assert_eq!(named.values().collect::<HashSet<_>>().len(), 10);
    let is_legal = |alias: &String| alias.len() <= 64 && alias.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    assert!(named.keys().all(is_legal), "{named:?}");
    let owners = ["own", "shop_own", "a_b", "wiki_search", "shop_9"].map(|alias| &*named[alias]);
    assert_eq!(owners, ["own", "shop.own", "shop.a_b", "wiki.search", "shop.9"]);
}

#[tokio::test]
async fn a_tool_that_the_server_lacks_is_named_beside_those_it_has() {
    let bench = serving(Bench::new(json!({ "it": server() }), json!({ "tools": ["it.gret"] })), [listing("greet")]);
    assert_eq!(bench.offers().await.unwrap_err().message, "the MCP server `it` has no tool `gret`; it has: greet");
}

#[tokio::test]
async fn hints_decide_the_effect_unless_the_team_file_does() {
    let effects = async |tool| {
        let hinted = |hint: &str| json!({ "name": hint, "inputSchema": {}, "annotations": { hint: true } });
        let tools = ["readOnlyHint", "idempotentHint", "destructiveHint", "openWorldHint"].map(hinted);
        let offers = serving(Bench::with_tool(tool), tools).offers().await.unwrap();
        offers.iter().map(|offer| offer.effect).collect::<Vec<_>>()
    };
    assert_eq!(effects(server()).await, [Effect::Read, Effect::Idempotent, Effect::Destructive, Effect::Write]);
    assert_eq!(effects(json!({ "mcp": server()["mcp"], "effect": "read" })).await, [Effect::Read; 4]);
}

#[tokio::test]
async fn a_schema_that_does_not_compile_leaves_judging_to_the_server() {
    let odd = json!({ "name": "odd", "inputSchema": { "properties": { "x": { "$ref": "#/nowhere" } } } });
    let offers = serving(Bench::with_tool(server()), [odd]).offers().await.unwrap();
    assert_eq!(offers[0].admit(json!({ "x": 1 })).map(Value::Object), Ok(json!({ "x": 1 })));
}

#[tokio::test]
async fn all_of_a_result_reaches_the_model_once() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let total = json!({ "total": 9007199254740993u64 });
    for (result, expected) in [
        (json!({ "content": [], "structuredContent": total }), total.to_string()),
        (json!({ "content": [text(&total.to_string())], "structuredContent": total }), total.to_string()),
        (json!({ "content": [text("a"), text("b")], "structuredContent": total }), format!("a\nb\n{total}")),
        (json!({ "content": [text("a")], "structuredContent": { "result": "a" } }), "a".into()),
        (json!({ "content": [] }), "Done, with no output.".into()),
    ] {
        assert_eq!(outcome_of(result).await, done(&expected));
    }
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "AAAA".repeat(1000) });
    assert_eq!(outcome_of(json!({ "content": [image] })).await, done("[image/png of about 3000 bytes, not shown]"));
    assert_eq!(outcome_of(json!({ "content": [text("taken")], "isError": true })).await, refused("Error: taken"));
}

#[tokio::test]
async fn a_result_over_the_limit_fails_only_its_own_call() {
    let bench = bench_with(server());
    bench.write("result", &format!(r#"{{"content":[{{"type":"text","text":"{}"}}]}}"#, "a".repeat(RESULT_LIMIT)));
    assert_eq!(failure(&bench.call("it.replay", json!({})).await), InDoubt(TooLarge));
    assert_eq!(bench.call("it.greet", json!({})).await, done("hello"));
}

#[tokio::test]
async fn a_rejected_call_is_a_no_and_an_internal_error_is_a_fault() {
    let bench = bench_with(server());
    assert_eq!(bench.call("it.reject", json!({})).await, refused("MCP error -32602: no such order"));
    assert_eq!(failure(&bench.call("it.break", json!({})).await), InDoubt(Unavailable));
}

#[tokio::test]
async fn noise_on_stdout_gets_no_reply() {
    let bench = bench_with(server());
    assert_eq!(bench.call("it.noisy", json!({})).await, done("quiet"));
    assert_eq!(bench.toolbox.call("it.greet", &Default::default(), crate::support::KEYED).await, done("hello"));
    let received = bench.read("received");
    assert!(!received.contains("error") && received.contains(r#""planaria/idempotency-key":"k1""#), "{received}");
}

#[tokio::test]
async fn a_server_that_dies_in_a_call_says_why_and_is_started_again() {
    let bench = bench_with(json!({ "mcp": server()["mcp"], "timeout": "5m" }));
    let outcome = bench.call("it.die", json!({})).await;
    assert_eq!(failure(&outcome), InDoubt(Unavailable));
    assert!(outcome.unwrap_err().message.ends_with("exit code 7: out of memory"));
    assert_eq!(bench.call("it.greet", json!({})).await, done("hello"));
}

#[tokio::test]
async fn a_server_that_never_starts_did_nothing() {
    let bench = Bench::with_tool(server());
    bench.write("server.sh", "echo no such module >&2; exit 1");
    let outcome = bench.call("it.greet", json!({})).await;
    assert_eq!(failure(&outcome), NotDone(Unavailable));
    assert!(outcome.unwrap_err().message.contains("no such module"));
}

#[tokio::test]
async fn a_slow_call_is_cancelled_and_its_late_reply_dropped() {
    let bench = bench_with(json!({ "mcp": server()["mcp"], "timeout": "2s" }));
    bench.offers().await.unwrap();
    assert_eq!(failure(&bench.call("it.hold", json!({})).await), InDoubt(Timeout));
    until(|| bench.read("received").contains("notifications/cancelled")).await;
    assert_eq!(bench.call("it.release", json!({})).await, done("fresh"));
}

#[tokio::test]
async fn a_start_that_outlasts_a_call_goes_on() {
    let bench = bench_with(json!({ "mcp": { "command": ["sh", "slow.sh"] }, "timeout": "100ms" }));
    bench.write("slow.sh", "echo once >> starts; until [ -e go ]; do sleep 0.05; done; . ./server.sh");
    assert_eq!(failure(&bench.call("it.greet", json!({})).await), NotDone(Timeout));
    bench.write("go", "");
    bench.offers().await.unwrap();
    assert_eq!(bench.read("starts"), "once\n");
}

#[tokio::test]
async fn closing_ends_a_stubborn_server_behind_a_launcher() {
    let bench = bench_with(json!({ "mcp": { "command": ["sh", "-c", "sh server.sh stubborn; exit"] } }));
    bench.offers().await.unwrap();
    bench.toolbox.close().await;
    bench.until_gone("server").await;
    assert_eq!(bench.read("signalled"), "TERM\n");
    assert_eq!(failure(&bench.call("it.greet", json!({})).await), NotDone(Unavailable));
}

#[tokio::test]
async fn closing_ends_a_server_that_is_still_starting() {
    let bench = Bench::with_tool(server());
    bench.write("server.sh", "echo $$ > server; sleep 600");
    let close = async {
        until(|| bench.read("server").ends_with('\n')).await;
        bench.toolbox.close().await;
    };
    assert!(tokio::join!(bench.offers(), close).0.is_err());
    bench.until_gone("server").await;
}

#[tokio::test]
async fn a_toolbox_may_move_to_another_task_and_dropping_it_kills_its_servers() {
    let mut bench = bench_with(json!({ "mcp": { "command": ["sh", "server.sh", "stubborn"] } }));
    let using = tokio::spawn(async move {
        bench.offers().await.unwrap();
        assert_eq!(bench.call("it.greet", json!({})).await, done("hello"));
        // This drops the toolbox in use.
        bench.toolbox = Toolbox::new(bench.team.clone());
        bench.until_gone("server").await;
        bench.toolbox.close().await;
    });
    using.await.unwrap();
}
