//! Shares a run's budget among its jobs. A job spends from its own allowance, and pauses when that runs out,
//! so a ceiling holds across workers with no round trip for each call.

use planaria_journal::{JobState, Run};
use planaria_proto::{Allowance, JobAssigned, nano_usd};
use planaria_team::Team;

const STEPS_PER_TASK: u64 = 250;
const BASE_RECOVERIES: u64 = 10;
const RECOVERIES_PER_TASK: u64 = 3;
/// Keeps one hopeless task from using up the default recoveries of a large plan.
const DEFAULT_ATTEMPTS: u32 = 8;
/// No share of this is ever used up, and no sum of shares overflows.
const UNLIMITED: u64 = 1 << 60;

/// What the team file allows, or the defaults.
pub fn limits(run: &Run, team: &Team) -> Allowance {
    let (budget, tasks) = (&team.budget, run.graph.tasks.len().max(1) as u64);
    Allowance {
        steps: budget.steps.unwrap_or(STEPS_PER_TASK * tasks),
        recoveries: budget.recoveries.unwrap_or(BASE_RECOVERIES + RECOVERIES_PER_TASK * tasks),
        tokens: budget.tokens.unwrap_or(UNLIMITED),
        nano_usd: budget.cost.map_or(UNLIMITED, nano_usd),
    }
}

pub fn free(run: &Run, team: &Team) -> Allowance {
    let limits = limits(run, team);
    // A renewal of no recoveries would leave a paused job where it was.
    let renewed = |forgiven| forgiven + Allowance { recoveries: limits.recoveries.max(1), ..limits };
    run.forgiven.map_or(limits, renewed) - run.held
}

pub fn max_attempts(team: &Team) -> u32 {
    if team.budget.recoveries.is_some() { u32::MAX } else { DEFAULT_ATTEMPTS }
}

pub fn deadline_ms(run: &Run, team: &Team) -> Option<u64> {
    team.budget.time.map(|time| run.clock_ms.saturating_add(time.as_millis() as u64))
}

/// What each unassigned job should get. A lone job gets all; among several, half is kept for those that run out.
pub fn fair_share(run: &Run, team: &Team) -> Allowance {
    let parts = match (run.assigned + run.unassigned.len()) as u64 {
        0 | 1 => 1,
        jobs => 2 * jobs,
    };
    let least = Allowance { steps: 1, recoveries: 0, tokens: 1, nano_usd: 1 };
    free(run, team).combine(least, |free, least| least.max(free / parts))
}

/// The job's next round, with the share raised to its need and cut to what is free. `None` if it could not move.
pub fn next_round(run: &Run, team: &Team, number: u32, mut share: Allowance) -> Option<JobAssigned> {
    let (job, free) = (&run.jobs[number as usize], free(run, team));
    share.recoveries = share.recoveries.max(matches!(job.state, JobState::NeedsRecovery { .. }).into());
    let grant = share.combine(free, u64::min);
    let has_last_recoveries = grant.recoveries == free.recoveries && run.held.recoveries == run.spent.recoveries;
    let can_move = match job.state {
        JobState::NeedsStep => grant.lack().is_none(),
        JobState::NeedsRecovery { can_degrade, .. } => grant.recoveries > 0 || (can_degrade && has_last_recoveries),
        _ => true,
    };
    let allowance = Some(job.spent() + grant);
    can_move.then_some(JobAssigned { job: number, round: job.round + 1, allowance, has_last_recoveries })
}
