//! The actor of one live run. It only saves reading the log again: any orchestrator may take any message.

use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use bytes::Bytes;
use planaria_fabric::{self as fabric, Append, Commit, Lease, Position};
use planaria_journal::{Error, Run, Runs, names, now_ms};
use planaria_proto::run_message::Kind as Input;
use planaria_proto::{Message, RunMessage, RunStatus};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::router::Directory;
use crate::{Step, decide};

/// Another orchestrator may have ended the run, so an actor does not wait for that.
const IDLE_LIFE: Duration = Duration::from_secs(30);

pub struct Envelope {
    pub message: RunMessage,
    pub lease: Lease,
    pub _tracked: TaskTrackerToken,
}

impl actix::Message for Envelope {
    type Result = ();
}

pub struct RunActor {
    id: String,
    runs: Runs,
    directory: Directory,
    /// Absent while a message is being handled, and after one has failed.
    log: Option<Box<Log>>,
    retirement: Option<SpawnHandle>,
}

impl RunActor {
    pub fn new(runs: Runs, id: &str, directory: Directory) -> Self {
        Self { id: id.to_owned(), runs, directory, log: None, retirement: None }
    }

    /// Mail that has already come is still handled.
    fn retire(&mut self, context: &mut Context<Self>) {
        let mut directory = self.directory.borrow_mut();
        if directory.get(&self.id) == Some(&context.address()) {
            directory.remove(&self.id);
        }
    }
}

impl Actor for RunActor {
    type Context = Context<Self>;
}

impl Handler<Envelope> for RunActor {
    type Result = ();

    fn handle(&mut self, envelope: Envelope, context: &mut Context<Self>) {
        if let Some(retirement) = self.retirement.take() {
            context.cancel_future(retirement);
        }
        let (runs, log) = (self.runs.clone(), self.log.take());
        let handled = async move {
            let Envelope { message, lease, .. } = &envelope;
            let mut log = log.unwrap_or_else(|| Box::new(Log::new(message)));
            let handled = log.handle(&runs, message, lease).await.map(|()| log);
            drop(envelope);
            handled
        };
        context.wait(handled.into_actor(self).map(|handled, actor, context| {
            // After an error the lease is dropped unsettled, so the message comes again.
            actor.log = handled.inspect_err(|error| tracing::warn!("run {} is held up: {error}", actor.id)).ok();
            match &actor.log {
                Some(log) if log.run.status() == RunStatus::Running => {
                    actor.retirement = Some(context.run_later(IDLE_LIFE, Self::retire));
                }
                _ => actor.retire(context),
            }
        }));
    }
}

/// A run's log, as far as this actor has seen it.
struct Log {
    run: Run,
    records: Vec<Bytes>,
    position: Position,
    /// While no other orchestrator is known to write here, the fence alone says whether the fold is behind.
    may_be_behind: bool,
}

impl Log {
    fn new(first: &RunMessage) -> Self {
        let may_be_behind = !matches!(first.kind, Some(Input::Start(_)));
        Self { run: Run::new(&first.run), records: Vec::new(), position: Position::START, may_be_behind }
    }

    async fn handle(&mut self, runs: &Runs, message: &RunMessage, lease: &Lease) -> Result<(), Error> {
        loop {
            if self.may_be_behind {
                self.catch_up(runs).await?;
            }
            let Step { record, letters } = self.decide(runs, message).await?;
            // With no append there is no fence to confirm that the message is a repeat.
            if record.is_none() && !self.may_be_behind {
                self.may_be_behind = true;
                continue;
            }
            let record = record.map(|record| Bytes::from(record.encode_to_vec()));
            let log = names::run_log(&self.run.id);
            let append = record.clone().map(|record| Append { log, after: self.position, record });
            match runs.fabric.commit(Commit { append, send: letters, settle: Some(lease) }).await {
                Err(fabric::Error::Conflict) => self.forget_decision()?,
                stored => {
                    self.position = self.position.max(stored?);
                    self.records.extend(record);
                    self.announce(runs, message).await;
                    return Ok(());
                }
            }
        }
    }

    async fn catch_up(&mut self, runs: &Runs) -> Result<(), Error> {
        for record in runs.fabric.read(&names::run_log(&self.run.id), self.position).await? {
            self.run.absorb(&record.bytes)?;
            self.position = record.position;
            self.records.push(record.bytes);
        }
        Ok(())
    }

    async fn decide(&mut self, runs: &Runs, message: &RunMessage) -> Result<Step, Error> {
        let started = match (&self.run.started, &message.kind) {
            _ if self.run.ended.is_some() => return Ok(Step::default()),
            (Some(started), _) | (None, Some(Input::Start(started))) => started,
            _ => return Ok(Step::default()),
        };
        let team = runs.teams.load(&started.team).await?;
        Ok(decide(&mut self.run, &team, message, now_ms()))
    }

    fn forget_decision(&mut self) -> Result<(), Error> {
        (self.run, self.may_be_behind) = (Run::new(&self.run.id), true);
        Ok(self.records.iter().try_for_each(|record| self.run.absorb(record))?)
    }

    async fn announce(&self, runs: &Runs, message: &RunMessage) {
        let Run { id, failing, ended, .. } = &self.run;
        if failing.is_some() && ended.is_none() {
            runs.fabric.signal(names::STOP_TOPIC, id.clone().into()).await;
        }
        if self.run.status() != RunStatus::Running || !matches!(message.kind, Some(Input::Report(_))) {
            runs.fabric.signal(&names::summary_topic(id), self.run.summary().encode_to_vec().into()).await;
        }
    }
}
