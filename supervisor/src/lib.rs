//! Finds loops in an attempt's steps, and says what to do. It keeps nothing, so any replica can take any step.

mod rules;

use std::sync::Arc;

use actix::{Actor, Context, StreamHandler};
use futures::StreamExt;
use planaria_fabric::{Error, Fabric, Question};
use planaria_journal::names::SUPERVISOR_TOPIC;
use planaria_proto::{Message, Step};
use tokio_util::sync::CancellationToken;

pub use rules::advise;

/// Works until `drain` is cancelled.
pub async fn serve(fabric: Arc<dyn Fabric>, drain: CancellationToken) -> Result<(), Error> {
    let steps = fabric.answer(SUPERVISOR_TOPIC).await?.take_until(drain.clone().cancelled_owned());
    Supervisor::create(|context| {
        Supervisor::add_stream(steps, context);
        Supervisor
    });
    drain.cancelled().await;
    Ok(())
}

struct Supervisor;

impl Actor for Supervisor {
    type Context = Context<Self>;
}

impl StreamHandler<Question> for Supervisor {
    fn handle(&mut self, question: Question, _: &mut Context<Self>) {
        let advice = Step::decode(question.body.clone()).ok().and_then(|step| advise(&step));
        question.reply(advice.unwrap_or_default().encode_to_vec().into());
    }
}
