use std::path::Path;
use std::sync::Arc;

use planaria_calls::{Command, Event, Input, ModelCall, Reply, Session, Step, ToolOutcome, ToolReply, ToolTry};
use planaria_models::{Completion, Entry};
use planaria_proto::{
    Allowance, Assignment, Brief, Choice, Decision, Effect, Fault, FaultClass, Message, ToolCall, Turn, Usage, outcome,
};
use planaria_team::Team;
use planaria_worker::Attempt;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn session_with(round: u32, decision: Option<Decision>) -> Session {
    let source = "name: t\nmodels: { m: { provider: openai, model: m } }\nagents: { a: { model: m } }";
    let assignment = Assignment {
        round,
        decision,
        brief: Some(Brief { agent: "a".into(), ..Brief::default() }),
        allowance: Some(Allowance { steps: 1000, recoveries: 100, tokens: 1, nano_usd: 1 }),
        ..Assignment::default()
    };
    let team = Arc::new(Team::parse(Path::new("team.yaml"), source).unwrap());
    Session::new(Box::new(Attempt::new(team, Arc::new(assignment))))
}

fn session(round: u32) -> Session {
    session_with(round, None)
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
    session.handle(vec![Input::Replied(Reply::Tool { call, reply: ToolOutcome::Done(result.into()).into() })], 3)
}

fn keys(tools: &[&str]) -> Vec<String> {
    let mut session = claimed();
    let mut step = model_calls(&mut session, Effect::Write, tools);
    let mut keys = Vec::new();
    while let [Command::CallTool(ToolTry { call, key, .. })] = &step.commands[..] {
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
    let [Command::AskModel(ModelCall { history, needs_paging: true, .. })] = &step.commands[..] else {
        panic!("the model is next")
    };
    assert!(matches!(&*history[0], Entry::Turn { results, .. } if (90_000..=101_000).contains(&results[0].len())));
}

#[test]
fn an_approval_is_not_applied_to_a_later_call() {
    let mut first = session(1);
    let log = [first.claim("worker", Vec::new(), 1), model_calls(&mut first, Effect::Destructive, &["wipe"])];
    let log = log.map(|step| step.record.unwrap().encode_to_vec());
    for (request, calls) in [("q0-1", 1), ("an earlier one", 0)] {
        let decision = Decision { request: request.into(), choice: Choice::Approve.into(), ..Decision::default() };
        let mut second = session_with(2, Some(decision));
        log.iter().for_each(|record| second.replay(record).unwrap());
        assert_eq!(second.claim("worker", Vec::new(), 2).commands.len(), calls);
    }
}

#[test]
fn a_write_that_waits_its_turn_is_not_in_doubt_and_does_not_hold_up_a_drain() {
    let mut session = claimed();
    model_calls(&mut session, Effect::Write, &["pay"]);
    let step = session.handle(vec![Input::Replied(Reply::Tool { call: 0, reply: ToolReply::Deferred })], 2);
    assert!(matches!(step.commands[..], [Command::AwaitTool { .. }]));

    let admitted = Input::Replied(Reply::Tool { call: 0, reply: ToolReply::Admitted(Ok(())) });
    let step = session.handle(vec![admitted, Input::Drain], 3);
    assert!(step.handed_back && step.record.is_none());
}

fn bytes_of(history: &[Arc<Entry>]) -> usize {
    let bytes = |entry: &Arc<Entry>| match &**entry {
        Entry::Note(note) => note.len(),
        Entry::Turn { turn, results } => {
            assert_eq!(turn.calls.len(), results.len(), "a call has lost its result");
            results.iter().map(String::len).sum()
        }
    };
    history.iter().map(bytes).sum()
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_history_comes_to_fit_a_hidden_window_with_few_recoveries(
        turns in proptest::collection::vec(proptest::collection::vec(1..9_000usize, 1..4), 1..60),
        window in 4_000..40_000usize,
    ) {
        let (mut session, mut overflows) = (claimed(), 0);
        for (turn, sizes) in turns.iter().enumerate() {
            let mut step = model_calls(&mut session, Effect::Read, &vec!["look"; sizes.len()]);
            for (call, size) in (0..).zip(sizes) {
                step = tool_returns(&mut session, call, &format!("<{turn}>{}", "é".repeat(*size)));
            }
            let history = loop {
                let [Command::AskModel(ModelCall { history, .. })] = &step.commands[..] else { panic!("{step:?}") };
                if bytes_of(history) <= window {
                    break history.clone();
                }
                overflows += 1;
                let reply = Err(Fault::new(FaultClass::ContextOverflow, "too long"));
                step = session.handle(vec![Input::Replied(Reply::Model(Completion { usage: Usage::default(), reply }))], 4);
            };
            let Entry::Turn { results, .. } = &**history.last().unwrap() else { panic!("the latest turn is gone") };
            let mark = format!("<{turn}>");
            prop_assert!(results.iter().all(|result| result.starts_with(&mark)));
        }
        prop_assert!(overflows <= 8, "{overflows} overflows");
    }
}
