//! Gives a keeper its clock, its store and its callers.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use planaria_proto::Fault;
use planaria_team::Limits;
use tokio::sync::{Notify, oneshot};

use crate::Patience;
use crate::rules::{Admission, Answer, Keeper, Micros, micros};
use crate::store::Store;

/// Rivals that lost a race for the board come back at different times.
const LONGEST_JITTER_MS: u64 = 8;

type Reply = oneshot::Sender<Result<Pass, Fault>>;

/// The way to one model or tool.
pub struct Gate {
    pub(crate) limits: Limits,
    name: String,
    store: Arc<Store>,
    keeper: Mutex<Keeper<Reply>>,
    news: Notify,
}

/// The right to make one call. If it is dropped, its slot is freed and the breaker learns nothing.
pub struct Pass {
    gate: Arc<Gate>,
    admission: Option<Admission>,
}

/// Takes a cancelled caller out of the line.
struct Place<'a> {
    gate: &'a Gate,
    ticket: u64,
}

fn now() -> Micros {
    micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

impl Gate {
    pub(crate) fn new(name: &str, limits: Limits, store: Arc<Store>) -> Self {
        let keeper = Mutex::new(Keeper::new(store.new_seat_name(), limits));
        Self { limits, name: name.to_owned(), store, keeper, news: Notify::new() }
    }

    /// May wait for the store, but never for the breaker, a hold or a limit. The call may be the probe.
    pub async fn try_enter(self: &Arc<Self>) -> Option<Pass> {
        self.ask(None).await.ok()
    }

    /// Waits its turn. A fault means that the target is down, and that this caller should not wait for it.
    pub async fn enter(self: &Arc<Self>, patience: Patience) -> Result<Pass, Fault> {
        self.ask(Some(patience)).await
    }

    async fn ask(self: &Arc<Self>, patience: Option<Patience>) -> Result<Pass, Fault> {
        let (_place, replied) = {
            let mut keeper = self.keeper.lock();
            if let Some(answer) = keeper.answer_at_once(patience, now()) {
                return self.pass_for(answer);
            }
            if keeper.wake() {
                self.store.runtime.spawn(self.clone().keep());
            } else if keeper.is_arrival_news(now()) {
                self.news.notify_one();
            }
            let (reply, replied) = oneshot::channel();
            (Place { gate: self, ticket: keeper.join(patience, reply, now()) }, replied)
        };
        // No reply comes only if the runtime is shutting down.
        let Ok(answer) = replied.await else { return std::future::pending().await };
        let mut pass = answer?;
        if let Some(admission) = &mut pass.admission {
            self.keeper.lock().start(admission, now());
        }
        if self.limits.rate.is_some() {
            self.news.notify_one();
        }
        Ok(pass)
    }

    fn pass_for(self: &Arc<Self>, answer: Answer) -> Result<Pass, Fault> {
        answer.map(|admission| Pass { gate: self.clone(), admission: Some(admission) })
    }

    /// Runs rounds for all of this gate's callers, until it is idle.
    async fn keep(self: Arc<Self>) {
        loop {
            let (position, stored) = self.store.read(&self.name).await.unzip();
            let plan = self.keeper.lock().plan(stored, now());
            if let (Some(position), Some(board)) = (position, plan.board_to_write())
                && !self.store.write(&self.name, position, board).await
            {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..=LONGEST_JITTER_MS))).await;
                continue;
            }
            let (answers, pause) = self.keeper.lock().settle(plan, now());
            // Outside the lock, which a pass takes if its caller has gone.
            for (reply, answer) in answers {
                let _ = reply.send(self.pass_for(answer));
            }
            let Some(pause) = pause else { return };
            let _ = tokio::time::timeout(pause, self.news.notified()).await;
        }
    }
}

impl Pass {
    /// Reports how the call went. Returns whether the breaker is now open, which makes a retry free.
    pub fn finish(mut self, fault: Option<&Fault>) -> bool {
        let mut keeper = self.gate.keeper.lock();
        if self.admission.take().is_some_and(|admission| keeper.finish(admission, fault, now())) {
            self.gate.news.notify_one();
        }
        keeper.is_open()
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if self.admission.take().is_some_and(|admission| self.gate.keeper.lock().release(admission, now())) {
            self.gate.news.notify_one();
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.gate.keeper.lock().leave(self.ticket);
    }
}
