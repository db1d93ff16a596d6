//! Shares a run's budget among its jobs. A job spends from its own allowance, and pauses when that runs out,
//! so a ceiling holds across workers with no round trip for each call.

use planaria_journal::{JobState, Run};
use planaria_proto::Allowance;
use planaria_team::Team;

const STEPS_PER_TASK: u64 = 250;
const BASE_RECOVERIES: u64 = 10;
const RECOVERIES_PER_TASK: u64 = 3;
/// Keeps one hopeless task from using up the default recoveries of a large plan.
const DEFAULT_ATTEMPTS: u32 = 8;

pub fn ceiling(run: &Run, team: &Team) -> Allowance {
    let tasks = run.tasks.len().max(1) as u64;
    Allowance {
        steps: team.budget.steps.unwrap_or(STEPS_PER_TASK * tasks),
        recoveries: team.budget.recoveries.unwrap_or(BASE_RECOVERIES + RECOVERIES_PER_TASK * tasks),
    }
}

pub fn free(run: &Run, team: &Team) -> Allowance {
    ceiling(run, team) - run.held
}

pub fn max_attempts(team: &Team) -> u32 {
    if team.budget.recoveries.is_some() { u32::MAX } else { DEFAULT_ATTEMPTS }
}

pub fn deadline_ms(run: &Run, team: &Team) -> Option<u64> {
    team.budget.time.map(|time| (run.started_ms + run.waited_ms).saturating_add(time.as_millis() as u64))
}

/// What each unassigned job should get. A lone job gets all; among several, half is kept for those that run out.
pub fn fair_share(run: &Run, team: &Team) -> Allowance {
    let free = free(run, team);
    let parts = match (run.assigned + run.unassigned.len()) as u64 {
        0 | 1 => 1,
        jobs => 2 * jobs,
    };
    Allowance { steps: (free.steps / parts).max(1), recoveries: free.recoveries / parts }
}

/// The share, raised to what the job needs and cut to what is free. `None` if that will not get it moving.
pub fn grant(state: &JobState, share: Allowance, free: Allowance) -> Option<Allowance> {
    let needs_recovery = matches!(state, JobState::NeedsRecovery(_));
    let grant = Allowance {
        steps: share.steps.min(free.steps),
        recoveries: share.recoveries.max(needs_recovery.into()).min(free.recoveries),
    };
    let is_useless = (*state == JobState::NeedsStep && grant.steps == 0) || (needs_recovery && grant.recoveries == 0);
    (!is_useless).then_some(grant)
}
