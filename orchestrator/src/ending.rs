//! How a run ends, and the words for why it failed.

use planaria_contracts::excerpt;
use planaria_journal::{JobEntry, JobState, Run, Stage, Task, names};
use planaria_proto::{Answer, Fault, FaultClass, RunEnded, RunStatus, outcome};
use planaria_team::{OnFailure, Team};
use serde_json::Value;

use crate::budget;

const QUOTED_BYTES: usize = 1000;

fn quoted(text: &str) -> String {
    excerpt(text.trim_end().trim_end_matches('.'), QUOTED_BYTES).into_owned()
}

fn describe(task: &str) -> String {
    match task {
        names::PLAN_TASK => "planning".into(),
        names::FINAL_TASK => "the final answer".into(),
        _ => format!("task `{task}`"),
    }
}

pub fn gave_up(task: &str, fault: &Fault) -> Fault {
    Fault::new(fault.class(), format!("{} failed: {}", describe(task), fault.message))
}

/// Why a task that nothing more can heal fails its run.
pub fn beyond_healing(task: &Task, fault: &Fault) -> Fault {
    let id = &task.planned.id;
    match (&task.stage, &task.replanned_for) {
        (_, Some(first)) => {
            let message = format!("{}. Replanning failed too: {}", quoted(&first.message), fault.message);
            gave_up(id, &Fault { message, ..fault.clone() })
        }
        (Stage::Rejected(_), _) if task.best.is_some() => {
            let message =
                format!("its score stopped rising. {}. Lower `at_least`, or set `keep_best`", quoted(&fault.message));
            gave_up(id, &Fault::new(FaultClass::LowScore, message))
        }
        (Stage::Rejected(_), _) => out_of_recoveries(task, fault),
        _ => gave_up(id, fault),
    }
}

pub fn out_of_recoveries(task: &Task, fault: &Fault) -> Fault {
    if matches!(task.stage, Stage::Failed(_)) {
        return gave_up(&task.planned.id, fault);
    }
    let (name, attempts, evidence) = (describe(&task.planned.id), task.attempts, quoted(&fault.message));
    let plural = if attempts == 1 { "" } else { "s" };
    let message = format!(
        "{name} did not pass its checks in {attempts} attempt{plural}. {evidence}. \
         Mend the cause, or raise `budget.recoveries`"
    );
    Fault::new(FaultClass::Budget, message)
}

pub fn out_of_budget(run: &Run, team: &Team, job: &JobEntry) -> Fault {
    let task = describe(&job.task);
    let message = match (&job.state, budget::free(run, team).lack().unwrap_or("steps")) {
        (JobState::NeedsRecovery { fault, .. }, _) => format!(
            "all {} recoveries are spent, and {task} has another fault ({}): {}. \
             Mend the cause, or raise `budget.recoveries`",
            budget::limits(run, team).recoveries,
            fault.class(),
            quoted(&fault.message),
        ),
        (_, key) => format!("the budget's {key} ran out, and {task} needs more. Raise `budget.{key}`"),
    };
    Fault::new(FaultClass::Budget, message)
}

pub fn success(run: &Run) -> Option<RunEnded> {
    let graph = &run.graph;
    let last = graph.last_task().filter(|_| graph.settled == graph.tasks.len())?;
    let is_degraded = graph.tasks.values().any(|task| task.stage == Stage::Finished && task.latest.degraded);
    let status = if is_degraded { RunStatus::Degraded } else { RunStatus::Succeeded };
    Some(RunEnded { status: status.into(), output: last.latest.answer.clone(), failure: None })
}

/// A run that `on_failure` answers keeps its failure, so that the cause is not lost.
pub fn failure(run: &Run, team: &Team, mut failure: Fault) -> RunEnded {
    let mut add = |more: String| failure.message = format!("{}. {more}", failure.message.trim_end_matches('.'));
    for write in run.jobs.iter().flat_map(|job| &job.doubts) {
        add(format!("Check whether `{}` took effect for {}", write.tool, quoted(&write.arguments)));
    }
    let output = match (&team.on_failure, &run.loose_end) {
        (OnFailure::Answer(Value::String(text)), _) => Some(Answer { text: text.clone(), is_json: false }),
        (OnFailure::Answer(value), _) => Some(Answer { text: value.to_string(), is_json: true }),
        (OnFailure::Tool { .. }, Some(outcome::Kind::Answered(answer))) => Some(answer.clone()),
        (OnFailure::Tool { tool, .. }, outcome) => {
            let fault = match outcome {
                Some(outcome::Kind::Failed(fault)) => Some(fault),
                Some(outcome::Kind::Short(short)) => short.fault.as_ref(),
                _ => None,
            };
            add(format!("`{tool}` gave no answer either: {}", quoted(fault.map_or("", |fault| &fault.message))));
            None
        }
        _ => None,
    };
    let status = if output.is_some() { RunStatus::Degraded } else { RunStatus::Failed };
    RunEnded { status: status.into(), output, failure: Some(failure) }
}
