//! Judges or scores an answer, and reflects on one that failed.

mod replies;
mod wording;

use planaria_calls::{Consultant, Hosting, Question};
use planaria_journal::{Error, names};

pub const QUESTION: Question = Question { word: wording::word, shape: replies::schema, read: replies::read };

/// Works until the process drains.
pub async fn serve(hosting: &Hosting) -> Result<(), Error> {
    Consultant::serve(hosting, names::CRITIC_QUEUE, QUESTION).await
}
