//! The names of logs, queues and topics. Stored data depends on them.

pub const RUN_LOG_PREFIX: &str = "run:";
pub const WORK_QUEUE_PREFIX: &str = "work:";

pub const ORCHESTRATOR_QUEUE: &str = "orchestrator";
pub const PLANNER_QUEUE: &str = "planner";
pub const CRITIC_QUEUE: &str = "critic";

pub const SUPERVISOR_TOPIC: &str = "supervisor";
/// Carries the id of a run whose jobs should stop.
pub const STOP_TOPIC: &str = "stop";

// The brackets keep these apart from any name in a team file or a plan.
pub const PLAN_TASK: &str = "(plan)";
pub const FINAL_TASK: &str = "(answer)";
pub const LAST_RESORT_TASK: &str = "(last resort)";
pub const PLANNER_AGENT: &str = "(planner)";

pub fn run_log(run: &str) -> String {
    format!("{RUN_LOG_PREFIX}{run}")
}

pub fn job_log(run: &str, job: u32) -> String {
    format!("job:{run}:{job}")
}

pub fn work_queue(pool: &str) -> String {
    format!("{WORK_QUEUE_PREFIX}{pool}")
}

/// Carries a run's summary whenever a caller may be waiting for it.
pub fn summary_topic(run: &str) -> String {
    format!("summary:{run}")
}

/// Where a process says whether it is still working on a job from this queue.
pub fn holder_topic(process: &str, queue: &str) -> String {
    format!("holder:{process}:{queue}")
}
