use std::time::Duration;

use planaria_proto::Effect;
use planaria_team::{Check, Planning, Provider, Transport};
use serde_json::json;

use crate::{REFUNDS, refunds_with, team};

#[test]
fn models_get_their_settings_and_defaults() {
    let models = team(REFUNDS).models;
    let (smart, cheap, tiny) = (&models["smart"], &models["cheap"], &models["tiny"]);
    assert_eq!((smart.provider, smart.timeout), (Provider::Anthropic, Duration::from_secs(120)));
    assert_eq!(smart.api_key_env.as_deref(), Some("ANTHROPIC_API_KEY"));
    assert_eq!(smart.price.map(|price| (price.input, price.output)), Some((3.0, 15.0)));
    assert_eq!((cheap.context_window, cheap.temperature, cheap.max_tokens), (Some(32768), Some(0.2), Some(500)));
    assert_eq!(cheap.timeout, Duration::from_secs(90));
    assert_eq!(tiny.model.expand().unwrap(), "HuggingFaceTB/SmolLM2-360M-Instruct");
    assert_eq!(tiny.revision.as_deref(), Some("main"));
}

#[test]
fn a_providers_key_is_not_sent_to_another_server() {
    assert_eq!(team(REFUNDS).models["cheap"].api_key_env, None);
}

#[test]
fn the_method_gives_the_default_effect() {
    use Effect::*;
    for (method, effect) in
        [("get", Read), ("Put", Idempotent), ("POST", Write), ("PATCH", Write), ("DELETE", Destructive)]
    {
        let tool = &team(&refunds_with("POST", method)).tools["refund"];
        assert_eq!((tool.effect, tool.timeout), (Some(effect), Duration::from_secs(30)));
        assert!(matches!(&tool.transport, Transport::Http { method: read, .. } if *read == method.to_uppercase()));
    }
    assert_eq!(team(REFUNDS).tools["git"].effect, None);
}

#[test]
fn placeholders_imply_the_parameters() {
    let expected = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    assert_eq!(team(REFUNDS).tools["word_count"].parameters.source(), &expected);
}

#[test]
fn agents_and_roles_get_their_settings_and_defaults() {
    let team = team(REFUNDS);
    let clerk = &team.agents["clerk"];
    assert_eq!(clerk.instructions, "Look first.\nThen pay.\n");
    assert_eq!(clerk.tools, ["get_order", "refund", "git.git_log"]);
    assert!(matches!(
        clerk.checks.as_slice(),
        [Check::Called(_), Check::Grounded(_), Check::Expr(_), Check::Command { timeout, .. }, Check::Judge(_)]
            if timeout.as_secs() == 300
    ));
    assert_eq!(team.pools(), ["payments", "default"]);
    assert!(matches!(&team.planning, Planning::Planner(it) if !it.share_goal && it.agent.pool == "payments"));
    assert_eq!((team.critic.as_deref(), team.max_steps), (Some("tiny"), Some(20)));
    assert_eq!((team.budget.recoveries, team.budget.steps), (Some(0), Some(100)));
    assert_eq!(team.budget.time, Some(Duration::from_secs(900)));
}

#[test]
fn a_whole_server_covers_its_tools() {
    let source =
        refunds_with("git.git_log]", "git.git_log, git, refund]").replace("called: refund", "called: git.diff");
    assert_eq!(team(&source).agents["clerk"].tools, ["get_order", "refund", "git"]);
}

#[test]
fn a_fixed_plan_keeps_its_order() {
    let plan = "plan: [{id: 2, agent: writer, goal: B, needs: [1, 1]}, {id: 1, agent: clerk, goal: A}]";
    let planning = team(&refunds_with("planner: { model: cheap, share_goal: false }", plan)).planning;
    assert!(matches!(planning, Planning::Fixed(tasks) if tasks[0].id == "2" && tasks[0].needs == ["1"]));
}

#[test]
fn values_in_a_schema_mean_what_they_look_like() {
    let values = "enum: [no, 007, 1.5, .5, -1, '2', !!str 3, true, null, 9007199254740993, 1.2.3, .inf]";
    let team = team(&refunds_with("type: number", values));
    assert_eq!(
        team.agents["clerk"].output.as_ref().unwrap().source()["properties"]["amount"]["enum"],
        json!(["no", "007", 1.5, 0.5, -1, "2", "3", true, null, 9007199254740993_u64, "1.2.3", ".inf"])
    );
}
