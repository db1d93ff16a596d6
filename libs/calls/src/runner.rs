//! Takes jobs from a queue, claims each one's log, and starts its actor.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use planaria_fabric::{self as fabric, Commit, Delivery, Position, Question};
use planaria_journal::{Cache, Error, Runs, Unreadable, decode, names, now_ms};
use planaria_proto::{Assignment, Fault, FaultClass, JobKind, Message, Outcome, Report, outcome};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::actor::{Hold, JobActor};
use crate::{Caller, Hosting, Input, Role, Session, Step};

/// A holder that is silent for this long is taken to be frozen.
const HOLDER_PATIENCE: Duration = Duration::from_secs(1);
const REMEMBERED_STOPS: usize = 4096;

/// A run, a job and a round.
type Key = (String, u32, u32);

struct Runner {
    hosting: Hosting,
    queue: String,
    equip: Box<dyn Fn(Caller) -> Arc<dyn Role>>,
    roles: Cache<dyn Role>,
    live: RefCell<BTreeMap<Key, CancellationToken>>,
    /// So that a job that was still queued when its run failed does not begin.
    stopped_runs: RefCell<HashSet<String>>,
    tickets: TaskTracker,
}

/// Marks a job as live in this process, until it is dropped.
pub struct Ticket {
    pub stop: CancellationToken,
    pub drain: CancellationToken,
    key: Key,
    runner: Rc<Runner>,
    _tracked: TaskTrackerToken,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.runner.live.borrow_mut().remove(&self.key);
    }
}

/// Works until the process drains. Then it lets writes under way finish, and hands the jobs back.
pub async fn serve(
    hosting: &Hosting,
    queue: String,
    equip: impl Fn(Caller) -> Arc<dyn Role> + 'static,
) -> Result<(), Error> {
    let Hosting { runs: Runs { fabric, .. }, slots, drain, .. } = hosting;
    let mut stops = fabric.listen(names::STOP_TOPIC).await?;
    let mut questions = fabric.answer(&names::holder_topic(fabric.process_id(), &queue)).await?;
    let mut deliveries = fabric.consume(&queue, *slots).take_until(drain.clone().cancelled_owned()).boxed();
    let runner = Rc::new(Runner {
        hosting: hosting.clone(),
        queue,
        equip: Box::new(equip),
        roles: Cache::default(),
        live: RefCell::default(),
        stopped_runs: RefCell::default(),
        tickets: TaskTracker::new(),
    });
    let work = async {
        while let Some(delivery) = deliveries.next().await {
            actix::spawn(runner.clone().receive(delivery));
        }
        drop(deliveries);
        runner.tickets.close();
        runner.tickets.wait().await;
    };
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            Some(run) = stops.next() => runner.stop(String::from_utf8_lossy(&run).into_owned()),
            Some(question) = questions.next() => runner.answer(question),
            () = &mut work => break,
        }
    }
    join_all(runner.roles.take_all().iter().map(|role| role.close())).await;
    Ok(())
}

fn key_of(assignment: &Assignment) -> Key {
    (assignment.run.clone(), assignment.job, assignment.round)
}

impl Runner {
    fn stop(&self, run: String) {
        let live = self.live.borrow();
        live.range((run.clone(), 0, 0)..=(run.clone(), u32::MAX, u32::MAX)).for_each(|(_, stop)| stop.cancel());
        let mut stopped_runs = self.stopped_runs.borrow_mut();
        if stopped_runs.len() >= REMEMBERED_STOPS {
            stopped_runs.clear();
        }
        stopped_runs.insert(run);
    }

    fn answer(&self, question: Question) {
        let asked = Assignment::decode(question.body.clone());
        let is_live = asked.is_ok_and(|asked| self.live.borrow().contains_key(&key_of(&asked)));
        question.reply(vec![u8::from(is_live)].into());
    }

    /// After an outage, NATS hands live leases to rivals. Claiming such a job would put its writes in doubt.
    async fn is_still_held(&self, holder: &str, assignment: &Assignment) -> bool {
        let (run, job, round) = key_of(assignment);
        let asked = Assignment { run, job, round, ..Assignment::default() }.encode_to_vec();
        let fabric = &self.hosting.runs.fabric;
        let topic = names::holder_topic(holder, &self.queue);
        holder != fabric.process_id() && fabric.ask(&topic, asked.into(), HOLDER_PATIENCE).await == Some(vec![1].into())
    }

    /// Wherever this returns without settling, the assignment comes again.
    async fn receive(self: Rc<Self>, Delivery { body, lease }: Delivery) {
        let fabric = self.hosting.runs.fabric.clone();
        let assignment = match decode(&body, |assignment: &Assignment| assignment.min_reader) {
            Ok(assignment) => Arc::new(assignment),
            Err(error) => {
                tracing::warn!("cannot read a job in {}: {error}", self.queue);
                if error != Unreadable::TooNew {
                    let _ = fabric.commit(Commit { settle: Some(&lease), ..Commit::default() }).await;
                }
                return;
            }
        };
        let Some(ticket) = self.admit(&assignment) else { return };
        let hold = Hold { fabric, assignment, lease, ticket };
        match self.claim(&hold).await {
            Ok(Some(launch)) => launch(hold),
            Ok(None) => {}
            Err(Error::Unreadable(damage @ Unreadable::Damaged(_))) => report_damage(&hold, &damage).await,
            Err(error) => tracing::warn!("cannot take up {}: {error}", hold.log()),
        }
    }

    fn admit(self: &Rc<Self>, assignment: &Assignment) -> Option<Ticket> {
        let key = key_of(assignment);
        if self.live.borrow().contains_key(&key) {
            return None;
        }
        let stop = CancellationToken::new();
        if self.stopped_runs.borrow().contains(&key.0) {
            stop.cancel();
        }
        self.live.borrow_mut().insert(key.clone(), stop.clone());
        // This job begins only once its run has failed.
        let stop = if assignment.kind() == JobKind::LastResort { CancellationToken::new() } else { stop };
        Some(Ticket {
            stop,
            drain: self.hosting.drain.clone(),
            key,
            runner: self.clone(),
            _tracked: self.tickets.token(),
        })
    }

    async fn claim(&self, hold: &Hold) -> Result<Option<impl FnOnce(Hold) + use<>>, Error> {
        let Hold { fabric, assignment, ticket, .. } = hold;
        let team = self.hosting.runs.teams.load(&assignment.team).await?;
        let role = self.roles.get_or_insert(&assignment.team, || (self.equip)(Caller::new(team, &self.hosting)));
        // A first round nearly always finds its log empty, so it appends without reading.
        let mut is_blind = assignment.round == 1;
        loop {
            let (mut session, mut position) = (Session::new(role.machine(assignment)), Position::START);
            if !is_blind {
                for record in fabric.read(&hold.log(), position).await? {
                    session.replay(&record.bytes)?;
                    position = record.position;
                }
            }
            if let Some(holder) = session.rival()
                && self.is_still_held(holder, assignment).await
            {
                return Ok(None);
            }
            let stop = ticket.stop.is_cancelled().then_some(Input::Stop);
            let inputs = stop.into_iter().chain(ticket.drain.is_cancelled().then_some(Input::Drain)).collect();
            match hold.store(position, session.claim(fabric.process_id(), inputs, now_ms())).await {
                Err(fabric::Error::Conflict) if is_blind => is_blind = false,
                stored => {
                    return Ok(stored?.map(|(position, commands)| {
                        move |hold: Hold| {
                            let hands = role.hands(&hold.assignment);
                            JobActor::launch(hold, session, hands, position, commands);
                        }
                    }));
                }
            }
        }
    }
}

/// Nothing is repeated on a guess: the job fails, and its run with it.
async fn report_damage(hold: &Hold, damage: &Unreadable) {
    let fault = Fault::new(FaultClass::Damaged, format!("{damage}. Check what its tools did, then start a new run"));
    let outcome = Some(Outcome { kind: Some(outcome::Kind::Failed(fault)) });
    let report = Report { job: hold.assignment.job, round: hold.assignment.round, outcome, ..Report::default() };
    let _ = hold.store(Position::START, Step { report: Some(report), finished: true, ..Step::default() }).await;
}
