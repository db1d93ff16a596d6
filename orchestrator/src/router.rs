//! Hands each message to its run's actor, and starts one where there is none.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use actix::{Actor, Addr};
use futures::StreamExt;
use planaria_fabric::{Commit, Delivery};
use planaria_journal::{Runs, Unreadable, decode};
use planaria_proto::RunMessage;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::actor::{Envelope, RunActor};

/// An actor lives while it is listed here or has mail.
pub type Directory = Rc<RefCell<HashMap<String, Addr<RunActor>>>>;

/// `slots` bounds all the mailboxes together.
pub async fn serve(runs: Runs, slots: usize, drain: CancellationToken) {
    let (directory, open) = (Directory::default(), TaskTracker::new());
    let deliveries = runs.fabric.consume(planaria_journal::names::ORCHESTRATOR_QUEUE, slots);
    let mut deliveries = deliveries.take_until(drain.cancelled_owned()).boxed();
    while let Some(Delivery { body, lease }) = deliveries.next().await {
        let message = match decode(&body, |message: &RunMessage| message.min_reader) {
            Ok(message) => message,
            Err(error) => {
                tracing::warn!("cannot read a message to the orchestrator: {error}");
                if error != Unreadable::TooNew {
                    let _ = runs.fabric.commit(Commit { settle: Some(&lease), ..Commit::default() }).await;
                }
                continue;
            }
        };
        let mut actors = directory.borrow_mut();
        // An actor that panicked is replaced, and its run folded afresh.
        if !actors.get(&message.run).is_some_and(Addr::connected) {
            actors.insert(message.run.clone(), RunActor::new(runs.clone(), &message.run, directory.clone()).start());
        }
        actors[&message.run].do_send(Envelope { message, lease, _tracked: open.token() });
    }
    drop(deliveries);
    open.close();
    open.wait().await;
}
