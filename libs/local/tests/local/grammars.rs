use std::sync::Arc;

use planaria_local::grammar::Grammars;
use planaria_local::hub::TOKENIZER;
use planaria_local::vocabulary::Vocabulary;
use planaria_local::{Role, Tool};
use serde_json::{Value, json};

use crate::stockroom::{GOAL, agent, clerk, count, get_stock, object, planner};
use crate::tiny;

fn grammars() -> Grammars {
    Grammars::new(Arc::new(Vocabulary::read(&tiny::folder().path().join(TOKENIZER)).unwrap())).unwrap()
}

/// Tells whether a text is a whole reply.
fn allowed_for(role: &Role) -> impl Fn(&str) -> bool + use<> {
    let start = grammars().matcher(role).unwrap();
    move |text| {
        let (mut matcher, tokens) = (start.deep_clone(), Vec::from_iter(text.bytes().map(u32::from)));
        matcher.try_consume_tokens(&tokens).unwrap() == tokens.len() && matcher.is_accepting().unwrap()
    }
}

fn allowed_by(schema: Value) -> impl Fn(&str) -> bool {
    allowed_for(&Role::Critic { shape: schema })
}

fn plan(tasks: &[(&str, &str, &str)]) -> String {
    let task = |(id, (agent, goal, needs)): (u32, &(&str, &str, &str))| {
        format!(r#"{{"id": "t{id}", "agent": "{agent}", "goal": "{goal}", "needs": [{needs}]}}"#)
    };
    format!(r#"{{"tasks": [{}]}}"#, Vec::from_iter((1..).zip(tasks).map(task)).join(", "))
}

#[test]
fn an_agent_can_only_call_its_tools_or_give_its_output() {
    let allowed = allowed_for(&clerk(GOAL, vec![]).role);
    assert!(allowed(r#"CALL {"name": "get_stock", "arguments": {"sku": "A-1"}}"#));
    assert!(allowed(r#"ANSWER {"sku": "A-1", "units": 42}"#));
    assert!(!allowed(r#"CALL {"name": "get_price", "arguments": {"sku": "A-1"}}"#));
    assert!(!allowed(r#"CALL {"name": "get_stock", "arguments": {}}"#));
    assert!(!allowed(r#"ANSWER {"sku": "A-1", "units": "many"}"#));
    assert!(!allowed(r#"ANSWER {"sku": "A-1", "units": 42, "colour": "red"}"#));
}

#[test]
fn a_tool_may_have_no_parameters_and_an_answer_may_be_text() {
    let allowed = allowed_for(&agent(vec![Tool { parameters: Value::Null, ..get_stock() }], vec![], None));
    assert!(allowed(r#"CALL {"name": "get_stock", "arguments": {}}"#));
    assert!(allowed("ANSWER There are 42.\nThat is all."));
    assert!(!allowed("ANSWER "));
}

#[test]
fn a_plan_has_known_agents_one_thing_in_each_task_and_no_cycle() {
    let allowed = allowed_for(&planner(GOAL).role);
    assert!(allowed(&plan(&[("clerk", "A-1", ""), ("clerk", "B-2", ""), ("clerk", "Add", r#""t1", "t2""#)])));
    assert!(allowed(&plan(&[("clerk", "A-1", ""); 20])));
    assert!(!allowed(&plan(&[])));
    assert!(!allowed(&plan(&[("manager", "A-1", "")])));
    assert!(!allowed(&plan(&[("clerk", "A-1 and B-2", "")])));
    assert!(!allowed(&plan(&[("clerk", "A-1, B-2", "")])));
    assert!(!allowed(&plan(&[("clerk", "A-1", ""), ("clerk", "B-2", r#""t2""#)])));
}

#[test]
fn a_string_cannot_run_on_unless_its_schema_says_so() {
    let quoted = |length| format!("\"{}\"", "a".repeat(length));
    let allowed = allowed_by(json!({"type": "string"}));
    assert!(allowed(&quoted(500)) && !allowed(&quoted(501)));
    assert!(allowed_by(json!({"type": "string", "maxLength": 600}))(&quoted(600)));
}

#[test]
fn a_schema_made_of_parts_is_followed() {
    let parts = json!({"sku": object(json!({"sku": {"const": "A-1"}})), "units": object(json!({"units": {}}))});
    let allowed = allowed_by(json!({"$defs": parts, "allOf": [{"$ref": "#/$defs/sku"}, {"$ref": "#/$defs/units"}]}));
    assert!(allowed(r#"{"sku": "A-1", "units": 42}"#));
    assert!(!allowed(r#"{"sku": "B-2", "units": 42}"#));
}

#[test]
fn a_rule_that_no_grammar_can_hold_is_dropped_and_the_fields_stay() {
    let hard_fields = [
        json!({"type": "string", "pattern": "^(?=A)(.)\\1"}),
        json!({"type": "string", "format": "stock-keeping-unit"}),
        json!({"type": "string", "minLength": 9, "maxLength": 1}),
        json!({"type": "string", "not": {"const": "B-2"}}),
        json!({"$ref": "#/$defs/missing"}),
        json!({"$ref": "other.json"}),
        json!({"type": "string", "minLength": "é".repeat(80)}),
        json!(7),
    ];
    for field in hard_fields {
        let allowed = allowed_by(object(json!({"sku": field, "units": {"type": "integer"}})));
        assert!(allowed(r#"{"sku": "A-1", "units": 42}"#), "{field}");
        assert!(!allowed(r#"{"sku": "A-1"}"#), "{field}");
    }
}

#[test]
fn a_schema_that_says_nothing_usable_allows_any_json() {
    for schema in [json!(true), json!({}), json!({"$ref": "#"}), Value::Null] {
        let allowed = allowed_by(schema.clone());
        assert!(allowed("[1, 2]") && !allowed("[1, "), "{schema}");
    }
}

#[test]
fn one_hard_schema_does_not_loosen_the_others() {
    let tool = Tool { parameters: object(json!({"sku": {"$ref": "#/nowhere"}})), ..get_stock() };
    let allowed = allowed_for(&agent(vec![tool], vec![], Some(json!({"type": "integer", "maximum": 9}))));
    assert!(allowed("ANSWER 9") && !allowed("ANSWER 10"));
}

#[test]
fn a_schema_that_cannot_be_followed_at_all_is_named() {
    let tool = Tool { parameters: object(json!({"sku": {"type": "strnig"}})), ..get_stock() };
    let error = grammars().matcher(&agent(vec![tool], vec![], Some(count()))).err().unwrap();
    assert_eq!(
        error.to_string(),
        "the local model cannot follow the parameters of the tool `get_stock`: Invalid type: strnig. \
         Simplify that, or use another model"
    );
}

#[test]
fn a_planner_without_agents_is_refused() {
    let error = grammars().matcher(&Role::Planner { agents: vec![] }).err().unwrap();
    assert!(error.to_string().contains("no agent"), "{error}");
}
