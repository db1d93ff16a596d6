//! The next move of a task that is due.
//!
//! ```text
//! Ready ─attempt─► Answered ─judge─► Approved ─score─► Finished
//!   ▲                  └────────┬───────┘                  ▲
//!   └─ reflect, upgrade ◄── Rejected or Failed ─best draft─┘
//!                               └─► replan ─► Replaced
//! ```

use std::collections::HashMap;

use planaria_calls::{agent_named, model_of};
use planaria_healing::{Fit, choose};
use planaria_journal::{Run, Stage, Task, names};
use planaria_proto::run_event::Kind as Event;
use planaria_proto::{
    Action, Fault, JobKind, JobOpened, Plan, Recovery, Replanned, ScoreMissed, Scored, TaskFinished, TaskRetried,
};
use planaria_team::{Planning, Team};

use crate::{budget, ending};

const ATTEMPTS_BEFORE_UPGRADE: u32 = 2;
const ATTEMPTS_BEFORE_REPLAN: u32 = 3;
/// Refinement ends after this many attempts in a row with no better score.
const ATTEMPTS_WITHOUT_GAIN: u32 = 2;
/// How often a task's replacements may be replaced in turn.
const GENERATIONS: u32 = 3;

pub fn opening(run: &Run, kind: JobKind, task: &str) -> Event {
    Event::Opened(JobOpened { job: run.jobs.len() as u32, kind: kind.into(), task: task.to_owned() })
}

/// `None` while the task waits for a recovery or for the planner. An error fails the run.
pub fn next_move(run: &Run, team: &Team, task: &Task) -> Result<Option<Event>, Fault> {
    let (id, agent) = (&task.planned.id, agent_named(team, &task.planned.agent));
    Ok(Some(match &task.stage {
        Stage::Ready if id == names::FINAL_TASK => opening(run, JobKind::FinalAnswer, id),
        Stage::Ready => opening(run, JobKind::Attempt, id),
        Stage::Answered if agent.has_judge() => opening(run, JobKind::Judge, id),
        Stage::Answered | Stage::Approved => match (&agent.score, &task.latest.scored) {
            (Some(_), None) => opening(run, JobKind::Score, id),
            (Some(wanted), Some(Scored { score, feedback })) if *score < wanted.at_least => {
                let evidence = format!("The answer scored {score}, and needs {}. {feedback}", wanted.at_least);
                Event::Missed(ScoreMissed { task: id.clone(), evidence: evidence.trim_end().to_owned() })
            }
            _ => Event::Finished(TaskFinished { task: id.clone(), with_best_draft: false }),
        },
        Stage::Unreflected => opening(run, JobKind::Reflect, id),
        Stage::Unplanned if !run.is_planning => opening(run, JobKind::Replan, id),
        Stage::Proposed(plan) => Event::Replanned(Replanned { task: id.clone(), plan: Some(with_new_ids(run, plan)) }),
        Stage::Rejected(fault) | Stage::Failed(fault) => match choose(fault.class(), |it| fit(it, team, task)) {
            Some(_) if budget::free(run, team).recoveries == 0 => return Ok(None),
            Some(action) => {
                let reflect = team.critic.is_some() && matches!(task.stage, Stage::Rejected(_));
                Event::Retried(TaskRetried {
                    task: id.clone(),
                    reflect,
                    recovery: Some(Recovery::new(fault.class(), action)),
                })
            }
            None => best_draft(team, task).ok_or_else(|| ending::beyond_healing(task, fault))?,
        },
        _ => return Ok(None),
    }))
}

pub fn best_draft(team: &Team, task: &Task) -> Option<Event> {
    let keeps_best = agent_named(team, &task.planned.agent).score.as_ref().is_some_and(|score| score.keep_best);
    let finished = TaskFinished { task: task.planned.id.clone(), with_best_draft: true };
    (keeps_best && task.best.is_some()).then_some(Event::Finished(finished))
}

fn fit(action: Action, team: &Team, task: &Task) -> Fit {
    let has_stronger = model_of(team, &task.planned.agent, task.tier + 1).is_some();
    // A failed replan leaves its own fault on the task, and there is nothing more to try.
    let is_open = task.replanned_for.is_none();
    match action {
        Action::Reflect => {
            let has_stalled = task.best.is_some() && task.attempts_since_best >= ATTEMPTS_WITHOUT_GAIN;
            let patience = if has_stronger { ATTEMPTS_BEFORE_UPGRADE } else { ATTEMPTS_BEFORE_REPLAN };
            let is_possible = is_open && !has_stalled && task.attempts < budget::max_attempts(team);
            Fit::of(is_possible, task.best.is_some() || task.attempts_on_tier < patience)
        }
        Action::Upgrade => Fit::of(is_open && has_stronger, true),
        Action::Replan => {
            let is_planned = matches!(team.planning, Planning::Planner(_)) && task.planned.id != names::FINAL_TASK;
            Fit::of(is_open && is_planned && task.generation < GENERATIONS && best_draft(team, task).is_none(), true)
        }
        // The job has tried the rest.
        _ => Fit::Impossible,
    }
}

/// A planner may reuse the id of a task that it replaces, whose story must stay its own.
fn with_new_ids(run: &Run, plan: &Plan) -> Plan {
    let is_free = |id: &String| !run.graph.tasks.contains_key(id) && plan.tasks.iter().all(|task| task.id != *id);
    let reused = plan.tasks.iter().map(|task| &task.id).filter(|id| run.graph.tasks.contains_key(*id));
    let renamed: HashMap<_, _> =
        reused.filter_map(|id| Some((id, (2..).map(|n| format!("{id}-{n}")).find(is_free)?))).collect();
    let mut plan = plan.clone();
    for id in plan.tasks.iter_mut().flat_map(|task| task.needs.iter_mut().chain([&mut task.id])) {
        if let Some(new) = renamed.get(id) {
            id.clone_from(new);
        }
    }
    plan
}
