//! Which agent and which model take a job.

use planaria_journal::names::PLANNER_AGENT;
use planaria_proto::{Assignment, JobKind};
use planaria_team::{Agent, Planning, Team};

/// Panics on a name that is not the team's, which no accepted plan holds.
pub fn agent_named<'t>(team: &'t Team, name: &str) -> &'t Agent {
    match &team.planning {
        Planning::Planner(planner) if name == PLANNER_AGENT => &planner.agent,
        _ => &team.agents[name],
    }
}

/// The agent's model, `tier` steps up its `stronger` chain, if that is long enough.
pub fn model_of<'t>(team: &'t Team, agent: &str, tier: u32) -> Option<&'t str> {
    let first = agent_named(team, agent).model.as_str();
    std::iter::successors(Some(first), |&model| team.models[model].stronger.as_deref()).nth(tier as usize)
}

pub fn first_model<'t>(team: &'t Team, assignment: &Assignment) -> &'t str {
    let brief = assignment.brief();
    let model = match assignment.kind() {
        JobKind::Judge | JobKind::Reflect | JobKind::Score => team.critic.as_deref(),
        JobKind::Plan | JobKind::Replan => model_of(team, PLANNER_AGENT, 0),
        JobKind::Attempt | JobKind::FinalAnswer | JobKind::LastResort => model_of(team, &brief.agent, brief.tier),
    };
    model.expect("the orchestrator opens only jobs that the team has a model for")
}
