use std::collections::HashSet;
use std::path::Path;

use planaria_journal::Run;
use planaria_orchestrator::{decide, planner};
use planaria_proto::run_message::Kind;
use planaria_proto::*;
use planaria_team::Team;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn team(extra: &str) -> Team {
    let source = "name: t\nmodels: { m: { provider: ollama, model: m } }\nagents: { a: { model: m } }\n";
    Team::parse(Path::new("team.yaml"), &format!("{source}{extra}")).unwrap()
}

fn send(run: &mut Run, team: &Team, id: &str, kind: Kind, now_ms: u64) -> Vec<Assignment> {
    let step = decide(run, team, &RunMessage { id: id.into(), kind: Some(kind), ..RunMessage::default() }, now_ms);
    step.letters.into_iter().map(|letter| Assignment::decode(letter.body).unwrap()).collect()
}

fn start() -> Kind {
    Kind::Start(RunStarted::default())
}

fn report(job: &Assignment, outcome: outcome::Kind) -> Kind {
    let outcome = Some(Outcome { kind: Some(outcome) });
    Kind::Report(Report { job: job.job, round: job.round, outcome, ..Report::default() })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_task_starts_once_and_as_soon_as_its_needs_are_met(
        edges in proptest::collection::vec((0..12usize, 0..12usize), 0..30),
        seed in any::<usize>(),
    ) {
        let needs = |task| edges.iter().filter(move |(from, to)| *to == task && from < to).map(|(from, _)| format!("t{from}"));
        let task = |n| PlannedTask { id: format!("t{n}"), agent: "a".into(), goal: "Go.".into(), needs: needs(n).collect() };
        let tasks: Vec<PlannedTask> = (0..12).rev().map(task).collect();
        let (team, mut run) = (team("planner: { model: m }"), Run::new("r"));
        let plan = send(&mut run, &team, "start", start(), 0).remove(0);
        let mut open = send(&mut run, &team, "plan", report(&plan, outcome::Kind::Planned(Plan { tasks: tasks.clone() })), 0);

        let mut done = HashSet::new();
        while done.len() < tasks.len() {
            let is_ready = |task: &&PlannedTask| !done.contains(&task.id) && task.needs.iter().all(|it| done.contains(it));
            let mut started: Vec<&String> = open.iter().map(|job| &job.brief().task).collect();
            let mut ready: Vec<&String> = tasks.iter().filter(is_ready).map(|task| &task.id).collect();
            started.sort();
            ready.sort();
            prop_assert_eq!(started, ready);

            let job = open.remove(seed % open.len());
            done.insert(job.brief().task.clone());
            open.extend(send(&mut run, &team, &job.brief().task, report(&job, outcome::Kind::Answered(Answer::default())), 0));
        }
        prop_assert_eq!((open.len(), open[0].kind(), open[0].brief().outputs.len()), (1, JobKind::FinalAnswer, 12));
    }
}

#[test]
fn a_redelivered_message_sends_its_letters_again_and_another_senders_does_not() {
    let (team, mut run) = (team(""), Run::new("r"));
    let first = send(&mut run, &team, "start", start(), 1);
    assert_eq!((first.len(), send(&mut run, &team, "start", start(), 2)), (1, first));
    assert_eq!(send(&mut run, &team, "rival", start(), 3), []);
}

#[test]
fn waiting_for_a_person_does_not_use_up_the_time() {
    let (team, mut run) = (team("budget: { time: 10s }"), Run::new("r"));
    let job = send(&mut run, &team, "start", start(), 1_000).remove(0);
    let request = Request { id: "q".into(), ..Request::default() };
    send(&mut run, &team, "asked", report(&job, outcome::Kind::Asked(request)), 3_000);
    let decision = Decision { request: "q".into(), ..Decision::default() };
    let resumed = send(&mut run, &team, "decided", Kind::Decision(decision), 500_000).remove(0);
    assert_eq!((job.deadline_ms, resumed.deadline_ms), (Some(11_000), Some(508_000)));
}

#[test]
fn a_plan_may_number_its_tasks_and_leave_out_empty_needs() {
    let text =
        r#"{"tasks": [{"id": 1, "agent": "a", "goal": "x"}, {"id": 2, "agent": "a", "goal": "y", "needs": [1, "1"]}]}"#;
    let read = (planner::QUESTION.read)(&team("planner: { model: m }"), &Assignment::default(), text);
    let Ok(outcome::Kind::Planned(plan)) = read else { panic!("{read:?}") };
    assert_eq!(plan.tasks.iter().map(|task| task.needs.join(",")).collect::<Vec<_>>(), ["", "1"]);
}
