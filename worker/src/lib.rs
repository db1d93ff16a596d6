//! An attempt at a task: the model and tool loop, the tools' contracts, and the checks in code.

mod admission;
mod attempt;
mod call;
mod carrier;
mod checks;
mod contract;
mod hands;
mod last_resort;
mod ledger;
mod paging;
mod prompt;
mod review;
mod turn;
mod watch;

use std::sync::Arc;

use planaria_calls::Hosting;
use planaria_journal::{Error, names};

pub use admission::admit;
pub use attempt::Attempt;

/// Works until the process drains.
pub async fn serve(hosting: &Hosting, pool: &str) -> Result<(), Error> {
    let fabric = hosting.runs.fabric.clone();
    let equip = move |caller| Arc::new(hands::Worker::new(caller, fabric.clone())) as _;
    planaria_calls::serve(hosting, names::work_queue(pool), equip).await
}
