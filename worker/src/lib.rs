//! An attempt at a task: the model and tool loop, and the checks in code.

mod admission;
mod attempt;
mod checks;
mod hands;
mod ledger;
mod prompt;
mod turn;
mod watch;

use std::sync::Arc;

use planaria_calls::Role;
use planaria_journal::{Error, Runs, names};
use planaria_models::InProcess;
use tokio_util::sync::CancellationToken;

pub use admission::admit;
pub use attempt::Attempt;

/// Works until `drain` is cancelled.
pub async fn serve(
    runs: Runs,
    pool: &str,
    slots: usize,
    in_process: Option<Arc<dyn InProcess>>,
    drain: CancellationToken,
) -> Result<(), Error> {
    let fabric = runs.fabric.clone();
    let equip = move |team| Arc::new(hands::Worker::new(team, in_process.clone(), fabric.clone())) as Arc<dyn Role>;
    planaria_calls::serve(runs, names::work_queue(pool), slots, equip, drain).await
}
