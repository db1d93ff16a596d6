//! Puts all that a job needs into one letter. The run's state is its only source, so it can be sent again.

use planaria_calls::agent_named;
use planaria_fabric::Letter;
use planaria_journal::{Graph, JobEntry, Run, Stage, Task, names};
use planaria_proto::{Assignment, Brief, FORMAT, JobKind, Message, TaskOutput};
use planaria_team::{Planning, Team};

use crate::budget;

pub fn letter(run: &Run, team: &Team, number: u32) -> Letter {
    let job = &run.jobs[number as usize];
    let brief = brief(run, team, job);
    let queue = match job.kind {
        JobKind::Plan | JobKind::Replan => names::PLANNER_QUEUE.into(),
        JobKind::Judge | JobKind::Reflect | JobKind::Score => names::CRITIC_QUEUE.into(),
        JobKind::Attempt | JobKind::FinalAnswer | JobKind::LastResort => {
            names::work_queue(&agent_named(team, &brief.agent).pool)
        }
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
        has_last_recoveries: job.has_last_recoveries,
        // The last resort also serves a run whose time is up.
        deadline_ms: budget::deadline_ms(run, team).filter(|_| job.kind != JobKind::LastResort),
        decision: job.decision.clone(),
        nonce: run.nonce.clone(),
        dead_ends: run.dead_ends.clone(),
    };
    Letter { queue, body: assignment.encode_to_vec().into(), run: assignment.run }
}

fn brief(run: &Run, team: &Team, job: &JobEntry) -> Brief {
    let run_goal = run.started.as_ref().map(|started| started.goal.clone()).unwrap_or_default();
    let Some((place, _, task)) = run.graph.tasks.get_full(&job.task) else {
        let first_agent = team.agents.keys().next().filter(|_| job.kind == JobKind::LastResort);
        let agent = first_agent.map_or(names::PLANNER_AGENT, String::as_str).to_owned();
        return Brief {
            task: job.task.clone(),
            agent,
            goal: run_goal,
            failure: run.failing.clone(),
            ..Brief::default()
        };
    };
    let keeps_goal = matches!(&team.planning, Planning::Planner(planner) if !planner.share_goal);
    let (run_goal, goal) = match task.planned.goal.clone() {
        goal if goal.is_empty() => (String::new(), run_goal),
        goal if keeps_goal && job.kind != JobKind::Replan => (String::new(), goal),
        goal => (run_goal, goal),
    };
    let is_attempt = matches!(job.kind, JobKind::Attempt | JobKind::FinalAnswer);
    // Refinement goes on from the best draft, not the latest.
    let draft = task.best.as_deref().filter(|_| is_attempt).unwrap_or(&task.latest);
    let brief = Brief {
        task: job.task.clone(),
        origin: task.origin().to_owned(),
        agent: task.planned.agent.clone(),
        tier: task.tier,
        run_goal,
        goal,
        outputs: outputs(&run.graph, task),
        reflections: task.reflections.clone(),
        writes: task.writes.clone(),
        doubts: task.doubts.clone(),
        answer: draft.answer.clone(),
        calls: if is_attempt { String::new() } else { draft.calls.clone() },
        ..Brief::default()
    };
    if job.kind == JobKind::Replan { for_replan(&run.graph, place, brief) } else { brief }
}

fn outputs(graph: &Graph, task: &Task) -> Vec<TaskOutput> {
    let output = |needed: &Task| TaskOutput {
        task: needed.planned.id.clone(),
        // Another task's goal would read as an order to a worker. The planner wrote them all.
        goal: if task.planned.id == names::FINAL_TASK { needed.planned.goal.clone() } else { String::new() },
        answer: needed.latest.answer.clone(),
    };
    task.planned.needs.iter().map(|need| output(&graph.tasks[need])).collect()
}

fn for_replan(graph: &Graph, failed: usize, brief: Brief) -> Brief {
    let doomed = graph.doomed_with(failed);
    let stays = |(place, task): &(usize, &Task)| {
        !doomed.contains(place) && task.stage != Stage::Replaced && task.planned.id != names::FINAL_TASK
    };
    Brief {
        kept: graph.tasks.values().enumerate().filter(stays).map(|(_, task)| task.planned.clone()).collect(),
        dropped: doomed.iter().map(|&place| graph.tasks[place].planned.clone()).collect(),
        failure: graph.tasks[failed].replanned_for.clone(),
        ..brief
    }
}
