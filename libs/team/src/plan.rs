//! Whether a list of tasks can run, be it from a team file or from a planner.

use std::collections::HashMap;

use planaria_proto::PlannedTask;

use crate::wording::quoted;

pub const MAX_TASKS: usize = 10_000;
/// The faults go back to a model, so a plan that is wrong throughout must not fill its window.
const MAX_FAULTS: usize = 50;
const MAX_SHOWN_OF_CYCLE: usize = 10;

/// Each `task` is a position in the plan, from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlanFault {
    #[error("the plan has no tasks")]
    Empty,
    #[error("the plan has {0} tasks, and at most {MAX_TASKS} are allowed")]
    TooManyTasks(usize),
    #[error("the task id {} is not 1 to 128 letters, digits, `-` and `_`", quoted(id))]
    BadId { task: usize, id: String },
    #[error("more than one task has the id {}", quoted(id))]
    DuplicateId { task: usize, id: String },
    #[error("task {} names the agent {}, which this team does not have", quoted(id), quoted(agent))]
    UnknownAgent { task: usize, id: String, agent: String },
    #[error("task {} has an empty goal", quoted(id))]
    EmptyGoal { task: usize, id: String },
    #[error("task {} needs {}, which is not the id of any task", quoted(id), quoted(need))]
    UnknownNeed { task: usize, id: String, need: String },
    /// Each of `ids` needs the next, and the last needs the first.
    #[error("the tasks form a cycle, so none of them can start: {}", chain(ids))]
    Cycle { task: usize, ids: Vec<String> },
}

/// The rule for ids and for the names in a team file: 1 to 128 ASCII letters, digits, `-` and `_`.
pub fn is_name(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Empty if the plan can run. A task may list a need twice, and may need one that comes after it.
pub fn check_plan(tasks: &[PlannedTask], is_agent: impl Fn(&str) -> bool) -> Vec<PlanFault> {
    match tasks.len() {
        0 => return vec![PlanFault::Empty],
        count if count > MAX_TASKS => return vec![PlanFault::TooManyTasks(count)],
        _ => {}
    }
    let positions: HashMap<_, _> = tasks.iter().enumerate().rev().map(|(at, task)| (task.id.as_str(), at)).collect();
    let mut faults = Vec::new();
    for (task, PlannedTask { id, agent, goal, needs }) in tasks.iter().enumerate() {
        if !is_name(id) {
            faults.push(PlanFault::BadId { task, id: id.clone() });
        } else if positions[id.as_str()] != task {
            faults.push(PlanFault::DuplicateId { task, id: id.clone() });
        }
        if !is_agent(agent) {
            faults.push(PlanFault::UnknownAgent { task, id: id.clone(), agent: agent.clone() });
        }
        if goal.trim().is_empty() {
            faults.push(PlanFault::EmptyGoal { task, id: id.clone() });
        }
        let unknown = needs.iter().filter(|need| !positions.contains_key(need.as_str())).take(MAX_FAULTS);
        faults.extend(unknown.map(|need| PlanFault::UnknownNeed { task, id: id.clone(), need: need.clone() }));
        if faults.len() >= MAX_FAULTS {
            faults.truncate(MAX_FAULTS);
            return faults;
        }
    }
    if let Some(cycle) = find_cycle(tasks, &positions) {
        faults.push(PlanFault::Cycle { task: cycle[0], ids: cycle.iter().map(|at| tasks[*at].id.clone()).collect() });
    }
    faults
}

#[derive(Clone, Copy)]
enum Visit {
    NotYet,
    OnPath { depth: usize },
    Done,
}

/// Depth first with its own stack, as a chain may be thousands of tasks long.
fn find_cycle(tasks: &[PlannedTask], positions: &HashMap<&str, usize>) -> Option<Vec<usize>> {
    let mut visits = vec![Visit::NotYet; tasks.len()];
    for start in 0..tasks.len() {
        if matches!(visits[start], Visit::Done) {
            continue;
        }
        visits[start] = Visit::OnPath { depth: 0 };
        let mut path = vec![(start, tasks[start].needs.iter())];
        while let Some((task, needs)) = path.last_mut() {
            let Some(&need) = needs.find_map(|need| positions.get(need.as_str())) else {
                visits[*task] = Visit::Done;
                path.pop();
                continue;
            };
            match visits[need] {
                Visit::OnPath { depth } => return Some(path[depth..].iter().map(|(task, _)| *task).collect()),
                Visit::NotYet => {
                    visits[need] = Visit::OnPath { depth: path.len() };
                    path.push((need, tasks[need].needs.iter()));
                }
                Visit::Done => {}
            }
        }
    }
    None
}

fn chain(ids: &[String]) -> String {
    let mut links: Vec<_> = ids.iter().take(MAX_SHOWN_OF_CYCLE).map(|id| quoted(id)).collect();
    if ids.len() > MAX_SHOWN_OF_CYCLE {
        links.push(format!("({} more)", ids.len() - MAX_SHOWN_OF_CYCLE));
    }
    links.extend(ids.first().map(|id| quoted(id)));
    links.join(" needs ")
}
