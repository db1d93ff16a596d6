//! The actor of one live job. It stores each step, and only then carries out the step's commands.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, WrapFuture};
use planaria_fabric::{Append, Commit, Error, Fabric, Lease, Position};
use planaria_journal::{letter_to_orchestrator, names, now_ms};
use planaria_proto::run_message::Kind;
use planaria_proto::{Assignment, Message};

use crate::runner::Ticket;
use crate::{Command, Hands, Input, Reply, Session, Step};

/// A delivered assignment, and the way to its log.
pub struct Hold {
    pub fabric: Arc<dyn Fabric>,
    pub assignment: Arc<Assignment>,
    pub lease: Lease,
    pub ticket: Ticket,
}

impl Hold {
    pub fn log(&self) -> String {
        names::job_log(&self.assignment.run, self.assignment.job)
    }

    /// Returns the log's new end, and the commands to carry out if the job goes on here.
    pub async fn store(&self, after: Position, step: Step) -> Result<Option<(Position, Vec<Command>)>, Error> {
        let append = step.record.map(|record| Append { log: self.log(), after, record: record.encode_to_vec().into() });
        let mut position = after;
        if append.is_some() || step.finished {
            let send = step
                .report
                .map(|report| letter_to_orchestrator(&self.assignment.run, Kind::Report(report)))
                .into_iter()
                .collect();
            position =
                self.fabric.commit(Commit { append, send, settle: step.finished.then_some(&self.lease) }).await?;
        }
        if step.handed_back {
            self.lease.release();
        }
        Ok((!step.finished && !step.handed_back).then_some((position, step.commands)))
    }
}

pub struct JobActor {
    hold: Rc<Hold>,
    session: Session,
    hands: Box<dyn Hands>,
    /// Absent while a step is being stored.
    position: Option<Position>,
    /// What arrives meanwhile goes into one next step.
    inbox: Vec<Input>,
}

impl Actor for JobActor {
    type Context = Context<Self>;
}

impl JobActor {
    pub fn launch(hold: Hold, session: Session, hands: Box<dyn Hands>, position: Position, commands: Vec<Command>) {
        Self::create(|context| {
            let deadline_ms = session.job().deadline_ms;
            let (stop, drain) = (hold.ticket.stop.clone(), hold.ticket.drain.clone());
            let actor = Self { hold: Rc::new(hold), session, hands, position: Some(position), inbox: Vec::new() };
            actor.expect(context, async move {
                tokio::select! {
                    () = stop.cancelled() => Input::Stop,
                    () = drain.cancelled() => Input::Drain,
                    () = sleep_until(deadline_ms) => Input::Tick,
                }
            });
            actor.carry_out(context, commands);
            actor
        });
    }

    fn expect(&self, context: &mut Context<Self>, input: impl Future<Output = Input> + 'static) {
        context.spawn(input.into_actor(self).map(|input, actor, context| {
            actor.inbox.push(input);
            actor.advance(context);
        }));
    }

    fn carry_out(&self, context: &mut Context<Self>, commands: Vec<Command>) {
        for command in commands {
            let reply = match command {
                Command::Sleep { until_ms } => Box::pin(async move {
                    sleep_until(until_ms).await;
                    Reply::Woke { until_ms }
                }),
                command => self.hands.perform(command),
            };
            self.expect(context, async { Input::Replied(reply.await) });
        }
    }

    fn advance(&mut self, context: &mut Context<Self>) {
        let Some(after) = self.position.take_if(|_| !self.inbox.is_empty()) else { return };
        let step = self.session.handle(std::mem::take(&mut self.inbox), now_ms());
        let hold = self.hold.clone();
        let stored = async move { hold.store(after, step).await };
        context.spawn(stored.into_actor(self).map(|stored, actor, context| match stored {
            Ok(Some((position, commands))) => {
                actor.position = Some(position);
                actor.carry_out(context, commands);
                actor.advance(context);
            }
            Ok(None) => context.stop(),
            // The lease is dropped unsettled, so the job goes on from its log, here or elsewhere.
            Err(error) => {
                tracing::warn!("{} is let go: {error}", actor.hold.log());
                context.stop();
            }
        }));
    }
}

/// By the wall clock, which is what the journal holds.
async fn sleep_until(time_ms: u64) {
    const LONGEST_NAP_MS: u64 = 60_000;
    while let Some(left @ 1..) = time_ms.checked_sub(now_ms()) {
        tokio::time::sleep(Duration::from_millis(left.min(LONGEST_NAP_MS))).await;
    }
}
