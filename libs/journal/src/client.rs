//! What callers do with runs. The command line and the API both come through here.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{BoxStream, StreamExt};
use planaria_fabric::{Commit, Fabric, Position};
use planaria_proto::{Decision, Message, RunStarted, RunStatus, RunSummary, run_message};
use planaria_team::{Team, is_name};

use crate::names::{run_log, summary_topic};
use crate::{Error, Run, Teams, letter_to_orchestrator};

pub const MAX_GOAL_BYTES: usize = 1 << 20;
/// Signals may be lost, and do not cross between commands that share a folder, so a waiter also reads the log.
const FIRST_POLL: Duration = Duration::from_millis(500);
const SLOWEST_POLL: Duration = Duration::from_secs(4);

pub fn new_run_id() -> String {
    uuid::Uuid::now_v7().simple().to_string()
}

pub fn check_request(id: &str, goal: &str) -> Result<(), Error> {
    let problem = if !is_name(id) {
        "an id is 1 to 128 letters, digits, `-` and `_`".to_owned()
    } else if goal.trim().is_empty() {
        "the goal is empty".to_owned()
    } else if goal.len() > MAX_GOAL_BYTES {
        format!("the goal has {} bytes, and the limit is {MAX_GOAL_BYTES}", goal.len())
    } else {
        return Ok(());
    };
    Err(Error::BadRequest(problem))
}

fn masked(team: &Team, text: &str) -> String {
    team.personal.mask(team.secrets().mask(text.to_owned()))
}

/// An id stands for one goal of one team. The team's file may have changed since.
pub fn check_same_request(run: &RunSummary, team: &Team, goal: &str) -> Result<(), Error> {
    match run.goal() == masked(team, goal) && run.team_name() == team.name {
        true => Ok(()),
        false => Err(Error::Clash(format!("the run `{}` exists with another goal or team. Choose another id", run.id))),
    }
}

#[derive(Clone)]
pub struct Runs {
    pub fabric: Arc<dyn Fabric>,
    pub teams: Arc<Teams>,
}

impl Runs {
    pub fn new(fabric: Arc<dyn Fabric>) -> Self {
        Self { teams: Arc::new(Teams::new(fabric.clone())), fabric }
    }

    /// Starts a run, or finds the one that has this id and goal. With `wait`, returns once it is no longer running.
    pub async fn start(&self, team: &Arc<Team>, id: &str, goal: &str, wait: bool) -> Result<RunSummary, Error> {
        check_request(id, goal)?;
        let started =
            RunStarted { team: self.teams.store(team).await?, team_name: team.name.clone(), goal: masked(team, goal) };
        let mut watch = self.watch(id).await?;
        self.send(id, run_message::Kind::Start(started)).await?;
        let is_other = |run: &RunSummary| check_same_request(run, team, goal).is_err();
        let run = watch.until(|run| !wait || is_other(run) || run.status() != RunStatus::Running).await?;
        check_same_request(&run, team, goal).map(|()| run)
    }

    pub async fn load(&self, id: &str) -> Result<Run, Error> {
        let (mut run, mut position) = (Run::new(id), Position::START);
        if is_name(id) {
            self.catch_up(&mut run, &mut position).await?;
        }
        if run.started.is_some() { Ok(run) } else { Err(Error::NoSuchRun(id.escape_debug().to_string())) }
    }

    /// Folds in the records past `position`.
    pub async fn catch_up(&self, run: &mut Run, position: &mut Position) -> Result<(), Error> {
        for record in self.fabric.read(&run_log(&run.id), *position).await? {
            run.absorb(&record.bytes)?;
            *position = record.position;
        }
        Ok(())
    }

    /// The run, once it has ended or waits for a person.
    pub async fn settled(&self, id: &str) -> Result<RunSummary, Error> {
        let mut watch = self.watch(id).await?;
        let run = self.load(id).await?.summary();
        let is_settled = |run: &RunSummary| run.status() != RunStatus::Running;
        if is_settled(&run) { Ok(run) } else { watch.until(is_settled).await }
    }

    /// Answers a request, and returns once the run shows it. Giving the same answer again is harmless.
    pub async fn decide(&self, id: &str, decision: Decision) -> Result<RunSummary, Error> {
        let mut watch = self.watch(id).await?;
        let name = decision.request.escape_debug().to_string();
        let mut run = self.load(id).await?;
        let open = run.requests().find(|request| request.id == decision.request).map(|it| it.kind());
        if let Some(kind) = open {
            if !kind.accepts(decision.choice()) {
                let choice = decision.choice();
                return Err(Error::BadRequest(format!("`{name}` is an {kind}, which `{choice}` does not answer")));
            }
            self.send(id, run_message::Kind::Decision(decision.clone())).await?;
        }
        // A signal may be older than the request, so the log has the last word.
        while run.requests().any(|request| request.id == decision.request) {
            watch.until(|run| run.waiting.iter().all(|request| request.id != decision.request)).await?;
            run = self.load(id).await?;
        }
        match run.decisions.iter().find(|made| made.request == decision.request) {
            Some(made) if made.choice == decision.choice => Ok(run.summary()),
            Some(made) => Err(Error::Clash(format!("`{name}` was already answered with `{}`", made.choice()))),
            None => Err(Error::Clash(format!("the run `{id}` is not waiting for a request `{name}`"))),
        }
    }

    async fn send(&self, run: &str, kind: run_message::Kind) -> Result<(), Error> {
        let letter = letter_to_orchestrator(run, kind);
        self.fabric.commit(Commit { send: vec![letter], ..Commit::default() }).await?;
        Ok(())
    }

    async fn watch<'a>(&'a self, id: &'a str) -> Result<Watch<'a>, Error> {
        Ok(Watch { runs: self, id, signals: self.fabric.listen(&summary_topic(id)).await? })
    }
}

struct Watch<'a> {
    runs: &'a Runs,
    id: &'a str,
    signals: BoxStream<'static, Bytes>,
}

impl Watch<'_> {
    async fn until(&mut self, is_wanted: impl Fn(&RunSummary) -> bool) -> Result<RunSummary, Error> {
        let (mut run, mut position, mut pause) = (None, Position::START, FIRST_POLL);
        loop {
            let signal = tokio::select! {
                Some(signal) = self.signals.next() => RunSummary::decode(signal).ok(),
                () = tokio::time::sleep(pause) => None,
            };
            let summary = match signal.filter(|summary| summary.started.is_some()) {
                Some(summary) => summary,
                None => {
                    pause = SLOWEST_POLL.min(pause * 2);
                    let run = run.get_or_insert_with(|| Box::new(Run::new(self.id)));
                    self.runs.catch_up(run, &mut position).await?;
                    run.summary()
                }
            };
            if summary.started.is_some() && is_wanted(&summary) {
                return Ok(summary);
            }
        }
    }
}
