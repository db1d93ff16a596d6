use planaria_proto::PlannedTask;
use planaria_team::{MAX_TASKS, PlanFault, check_plan, is_name};
use proptest::prelude::*;

fn task(id: impl ToString, needs: impl IntoIterator<Item = impl ToString>) -> PlannedTask {
    let needs = needs.into_iter().map(|need| need.to_string()).collect();
    PlannedTask { id: id.to_string(), agent: "clerk".into(), goal: "Go.".into(), needs }
}

fn faults(tasks: &[PlannedTask]) -> Vec<String> {
    check_plan(tasks, |agent| agent == "clerk").iter().map(ToString::to_string).collect()
}

#[test]
fn names_are_short_and_plain() {
    assert!(["a", "A-b_9", &"x".repeat(128)].into_iter().all(is_name));
    assert!(!["", "a.b", "a b", "é", &"x".repeat(129)].into_iter().any(is_name));
}

#[test]
fn every_fault_is_named() {
    let idle = PlannedTask { agent: "nobody".into(), goal: " ".into(), ..task("c", ["ghost"]) };
    assert_eq!(
        faults(&[task("a b", ["a"]), task("a", ["b"]), task("b", ["a"]), task("a", ["c"]), idle]),
        [
            "the task id `a b` is not 1 to 128 letters, digits, `-` and `_`",
            "more than one task has the id `a`",
            "task `c` names the agent `nobody`, which this team does not have",
            "task `c` has an empty goal",
            "task `c` needs `ghost`, which is not the id of any task",
            "the tasks form a cycle, so none of them can start: `a` needs `b` needs `a`",
        ]
    );
    assert_eq!(faults(&[]), ["the plan has no tasks"]);
}

#[test]
fn the_longest_chain_is_checked_and_its_faults_stay_short() {
    let mut tasks: Vec<_> = (0..MAX_TASKS).map(|n| task(n, [(n + 1) % MAX_TASKS])).collect();
    assert!(faults(&tasks)[0].ends_with("`9` needs (9990 more) needs `0`"));
    assert_eq!(check_plan(&tasks, |_| false).len(), 50);
    tasks[MAX_TASKS - 1].needs.clear();
    assert!(faults(&tasks).is_empty());
    tasks.push(task("last", [0]));
    assert_eq!(check_plan(&tasks, |_| true), [PlanFault::TooManyTasks(MAX_TASKS + 1)]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_plan_passes_only_if_all_tasks_can_start(edges in prop::collection::vec((0..8_usize, 0..8_usize), 0..10)) {
        let needs = |n: usize| edges.iter().filter(move |(from, _)| *from == n).map(|(_, to)| *to);
        let mut done = [false; 8];
        for _ in 0..8 {
            done = std::array::from_fn(|n| needs(n).all(|need| done[need]));
        }
        let tasks: Vec<_> = (0..8).map(|n| task(n, needs(n))).collect();
        match check_plan(&tasks, |_| true).as_slice() {
            [] => prop_assert_eq!(done, [true; 8]),
            [PlanFault::Cycle { ids, .. }] => {
                for (id, next) in ids.iter().zip(ids.iter().cycle().skip(1)) {
                    prop_assert!(edges.contains(&(id.parse().unwrap(), next.parse().unwrap())));
                }
            }
            other => prop_assert!(false, "{:?}", other),
        }
    }
}
