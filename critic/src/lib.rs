//! Judges an answer, and reflects on one that failed.

mod replies;
mod wording;

use std::sync::Arc;

use planaria_calls::{Consultant, Question, Role};
use planaria_journal::{Error, Runs, names};
use planaria_models::InProcess;
use tokio_util::sync::CancellationToken;

pub use replies::reply_schema;

pub const QUESTION: Question = Question { word: wording::word, read: replies::read };

/// Works until `drain` is cancelled.
pub async fn serve(
    runs: Runs,
    slots: usize,
    in_process: Option<Arc<dyn InProcess>>,
    drain: CancellationToken,
) -> Result<(), Error> {
    let equip = move |team| Arc::new(Consultant::new(team, in_process.clone(), QUESTION)) as Arc<dyn Role>;
    planaria_calls::serve(runs, names::CRITIC_QUEUE.into(), slots, equip, drain).await
}
