//! A run, from its goal to its end: admit, plan, schedule, wait for people, finish.

mod actor;
mod assignment;
mod budget;
mod machine;
pub mod planner;
mod router;

use std::sync::Arc;

use planaria_calls::{Consultant, Role};
use planaria_journal::{Error, Runs, names};
use planaria_models::InProcess;
use tokio_util::sync::CancellationToken;

pub use machine::{Step, decide};

/// Works until `drain` is cancelled.
pub async fn serve(
    runs: Runs,
    slots: usize,
    in_process: Option<Arc<dyn InProcess>>,
    drain: CancellationToken,
) -> Result<(), Error> {
    let equip = move |team| Arc::new(Consultant::new(team, in_process.clone(), planner::QUESTION)) as Arc<dyn Role>;
    let planning = planaria_calls::serve(runs.clone(), names::PLANNER_QUEUE.into(), slots, equip, drain.clone());
    tokio::join!(router::serve(runs, slots, drain), planning).1
}
