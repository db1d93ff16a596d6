use std::path::Path;
use std::sync::Arc;

use planaria_calls::{Command, Event, Input, Reply, Session, Step, ToolOutcome};
use planaria_models::{Completion, Entry};
use planaria_proto::{Allowance, Assignment, Brief, Effect, Message, ToolCall, Turn, Usage, outcome};
use planaria_team::Team;
use planaria_worker::Attempt;

fn session(round: u32) -> Session {
    let source = "name: t\nmodels: { m: { provider: ollama, model: m } }\nagents: { a: { model: m } }";
    let assignment = Assignment {
        round,
        brief: Some(Brief { agent: "a".into(), ..Brief::default() }),
        allowance: Some(Allowance { steps: 10, recoveries: 10 }),
        ..Assignment::default()
    };
    let team = Arc::new(Team::parse(Path::new("team.yaml"), source).unwrap());
    Session::new(Box::new(Attempt::new(team, Arc::new(assignment))))
}

fn claimed() -> Session {
    let mut session = session(1);
    session.claim("worker", Vec::new(), 1);
    session
}

fn model_calls(session: &mut Session, effect: Effect, tools: &[&str]) -> Step {
    let call = |tool: &&str| ToolCall { tool: tool.to_string(), effect: effect.into(), ..ToolCall::default() };
    let turn = Turn { calls: tools.iter().map(call).collect(), ..Turn::default() };
    session.handle(vec![Input::Replied(Reply::Model(Completion { usage: Usage::default(), reply: Ok(turn) }))], 2)
}

fn tool_returns(session: &mut Session, call: u32, result: &str) -> Step {
    session.handle(vec![Input::Replied(Reply::Tool { call, outcome: ToolOutcome::Done(result.into()) })], 3)
}

fn keys(tools: &[&str]) -> Vec<String> {
    let mut session = claimed();
    let mut step = model_calls(&mut session, Effect::Write, tools);
    let mut keys = Vec::new();
    while let [Command::CallTool { call, key, .. }] = &step.commands[..] {
        keys.push(key.clone().unwrap());
        step = tool_returns(&mut session, *call, "done");
    }
    keys
}

#[test]
fn a_key_follows_a_writes_identity_and_not_its_place() {
    let (one, other) = (keys(&["pay", "mail", "pay"]), keys(&["mail", "pay"]));
    assert_eq!((&one[0], &one[1]), (&other[1], &other[0]));
    assert!(one[0] != one[1] && one[0] != one[2]);
}

#[test]
fn draining_waits_for_a_write_and_starts_no_other() {
    let mut session = claimed();
    model_calls(&mut session, Effect::Write, &["pay", "mail"]);
    assert!(!session.handle(vec![Input::Drain], 2).handed_back);

    let step = tool_returns(&mut session, 0, "paid");
    assert!(step.handed_back && step.commands.is_empty() && !step.finished);
    assert_eq!(step.record.unwrap().events.len(), 1);
}

#[test]
fn stopping_drops_a_read_but_stores_a_finished_write() {
    let mut reader = claimed();
    model_calls(&mut reader, Effect::Read, &["look"]);
    assert!(reader.handle(vec![Input::Stop], 2).finished);

    let mut writer = claimed();
    model_calls(&mut writer, Effect::Write, &["pay"]);
    assert!(!writer.handle(vec![Input::Stop], 2).finished);
    let step = tool_returns(&mut writer, 0, "paid");
    assert!(matches!(step.report.unwrap().outcome.unwrap().kind, Some(outcome::Kind::Stopped(_))));
    assert!(matches!(&step.record.unwrap().events[0].kind, Some(Event::CallFinished(it)) if it.result == "paid"));
}

#[test]
fn an_assignment_for_an_earlier_round_does_nothing() {
    let mut late = session(1);
    late.replay(&session(2).claim("worker", Vec::new(), 1).record.unwrap().encode_to_vec()).unwrap();
    let step = late.claim("other", Vec::new(), 2);
    assert!(step.finished && step.record.is_none() && step.report.is_none() && step.commands.is_empty());
}

#[test]
fn a_long_result_is_stored_whole_and_shown_in_part() {
    let mut session = claimed();
    model_calls(&mut session, Effect::Read, &["look"]);
    let step = tool_returns(&mut session, 0, &"x".repeat(1_000_000));

    assert!(step.record.unwrap().encoded_len() > 1_000_000);
    let [Command::AskModel { history }] = &step.commands[..] else { panic!("the model is next") };
    assert!(matches!(&*history[0], Entry::Turn { results, .. } if (90_000..=100_000).contains(&results[0].len())));
}
