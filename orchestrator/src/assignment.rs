//! Puts all that a job needs into one letter. The run's state is its only source, so it can be sent again.

use planaria_calls::agent_named;
use planaria_fabric::Letter;
use planaria_journal::{JobEntry, Run, names};
use planaria_proto::{Assignment, Brief, FORMAT, JobKind, Message, TaskOutput};
use planaria_team::{Planning, Team};

use crate::budget;

pub fn letter(run: &Run, team: &Team, number: u32) -> Letter {
    let job = &run.jobs[number as usize];
    let brief = brief(run, team, job);
    let queue = match job.kind {
        JobKind::Plan => names::PLANNER_QUEUE.into(),
        JobKind::Judge | JobKind::Reflect => names::CRITIC_QUEUE.into(),
        JobKind::Attempt | JobKind::FinalAnswer => names::work_queue(&agent_named(team, &brief.agent).pool),
    };
    let assignment = Assignment {
        min_reader: FORMAT,
        run: run.id.clone(),
        job: number,
        round: job.round,
        kind: job.kind.into(),
        team: run.started.as_ref().map(|started| started.team.clone()).unwrap_or_default(),
        brief: Some(brief),
        allowance: Some(job.allowance),
        deadline_ms: budget::deadline_ms(run, team),
        decision: job.decisions.last().cloned(),
        nonce: run.nonce.clone(),
    };
    Letter { queue, body: assignment.encode_to_vec().into(), run: assignment.run }
}

fn brief(run: &Run, team: &Team, job: &JobEntry) -> Brief {
    let run_goal = run.started.as_ref().map(|started| started.goal.clone()).unwrap_or_default();
    let Some(task) = run.tasks.get(&job.task) else {
        return Brief {
            task: job.task.clone(),
            agent: names::PLANNER_AGENT.into(),
            goal: run_goal,
            ..Brief::default()
        };
    };
    let (run_goal, goal) = match (&team.planning, task.planned.goal.clone()) {
        (_, goal) if goal.is_empty() => (String::new(), run_goal),
        (Planning::Planner(planner), goal) if !planner.share_goal => (String::new(), goal),
        (_, goal) => (run_goal, goal),
    };
    let outputs = task.planned.needs.iter().map(|need| &run.tasks[need]).map(|needed| TaskOutput {
        task: needed.planned.id.clone(),
        // Another task's goal would read as an order to a worker. The planner wrote them all.
        goal: if job.task == names::FINAL_TASK { needed.planned.goal.clone() } else { String::new() },
        answer: needed.answer.clone(),
    });
    Brief {
        task: job.task.clone(),
        agent: task.planned.agent.clone(),
        run_goal,
        goal,
        outputs: outputs.collect(),
        reflections: task.reflections.clone(),
        writes: task.writes.clone(),
        answer: task.answer.clone(),
        calls: if matches!(job.kind, JobKind::Judge | JobKind::Reflect) { task.calls.clone() } else { String::new() },
    }
}
