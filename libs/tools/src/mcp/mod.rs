//! An MCP server: started when first needed, shared by all runs, and started again after it dies.

mod content;
mod faults;
mod listing;
mod session;
mod stdio;
mod web;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use planaria_proto::{Fault, FaultClass};
use planaria_team::{Secrets, Team};
use serde_json::{Map, Value};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use crate::outcome::timed_out;
use crate::{Offer, Reply};
use session::Session;

/// The least time that a server gets to start in, as `npx` and `uvx` may first download it.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A start that is under way or over. All who wait share its outcome.
type Start = Shared<BoxFuture<'static, Result<Arc<Session>, Fault>>>;

pub(crate) struct Server {
    team: Arc<Team>,
    name: String,
    state: Mutex<State>,
}

enum State {
    Idle,
    Started(Start, AbortHandle),
    Closed,
}

impl Server {
    pub fn new(team: Arc<Team>, name: &str) -> Self {
        Self { team, name: name.to_owned(), state: Mutex::new(State::Idle) }
    }

    /// The offer of one tool, or of all.
    pub async fn offers(&self, only: Option<&str>, secrets: &Secrets) -> Result<Vec<Offer>, Fault> {
        let (session, name) = (self.session().await?, &self.name);
        let wanted = listing::select(name, &session.tools, only)?;
        Ok(wanted.into_iter().map(|tool| listing::offer(name, &self.team.tools[name], tool, secrets)).collect())
    }

    pub async fn call(&self, tool: &str, arguments: &Map<String, Value>, key: Option<&str>) -> Result<Reply, Fault> {
        let (limit, began) = (self.team.tools[&self.name].timeout, Instant::now());
        let session = timeout(limit, self.session()).await.map_err(|_| timed_out(limit).not_done())??;
        let left = limit.saturating_sub(began.elapsed());
        timeout(left, session.call(tool, arguments, key)).await.map_err(|_| timed_out(limit))?
    }

    pub async fn close(&self) {
        let State::Started(start, task) = std::mem::replace(&mut *self.state.lock(), State::Closed) else { return };
        task.abort();
        if let Ok(session) = start.await {
            session.close().await;
        }
    }

    async fn session(&self) -> Result<Arc<Session>, Fault> {
        self.current_start()?.await
    }

    fn current_start(&self) -> Result<Start, Fault> {
        let mut state = self.state.lock();
        let spent = match &*state {
            State::Idle => None,
            State::Closed => return Err(shutting_down()),
            State::Started(start, _) => match start.clone().now_or_never() {
                None => return Ok(start.clone()),
                Some(Ok(session)) if session.is_usable() => return Ok(start.clone()),
                Some(outcome) => outcome.ok(),
            },
        };
        // A task of its own, so that a caller who gives up does not waste a slow start.
        let (team, name) = (self.team.clone(), self.name.clone());
        let task = tokio::spawn(async move {
            // Until it is replaced, the old session may still deliver its cancellations.
            let _spent = spent;
            let tool = &team.tools[&name];
            Session::open(tool, team.folder(), tool.timeout.max(START_TIMEOUT)).await.map(Arc::new).map_err(|fault| {
                let message = format!("the MCP server `{name}` is not ready: {}", fault.message);
                Fault { message, ..fault }.not_done()
            })
        });
        let abort = task.abort_handle();
        let start = task.map(|joined| joined.unwrap_or_else(|_| Err(shutting_down()))).boxed().shared();
        *state = State::Started(start.clone(), abort);
        Ok(start)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let State::Started(_, task) = self.state.get_mut() {
            task.abort();
        }
    }
}

fn shutting_down() -> Fault {
    Fault::new(FaultClass::Unavailable, "the MCP server is being shut down").not_done()
}
