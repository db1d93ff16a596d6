//! A command's hold on the embedded store, while it drives runs to their end.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use indicatif::MultiProgress;
use planaria_calls::Hosting;
use planaria_fabric::Embedded;
use planaria_journal::{Error, Run, Runs};
use planaria_proto::RunSummary;
use planaria_service::{BadInput, DEFAULT_SLOTS, INTERRUPTED, drain_on_signal, log_to_stderr};
use planaria_team::Team;
use tracing::level_filters::LevelFilter;

use crate::{roles, ui};

/// How soon the run of a command that died beside this one is taken over.
pub const ADOPTION_PAUSE: Duration = Duration::from_millis(500);
/// A drain that takes longer than this is waiting for a write, and the user should know.
const QUIET_DRAIN: Duration = Duration::from_millis(300);

pub struct Host {
    pub runs: Runs,
    pub store: Arc<Embedded>,
    pub progress: MultiProgress,
    followed: RefCell<HashSet<String>>,
}

impl Host {
    pub fn open(data: &Path) -> Result<Self> {
        log_to_stderr(LevelFilter::ERROR);
        let store = Arc::new(Embedded::open(data)?);
        Ok(Self { runs: Runs::new(store.clone()), store, progress: MultiProgress::new(), followed: RefCell::default() })
    }

    /// For commands that only look at what is there, and so should not leave a folder behind.
    pub fn open_existing(data: &Path) -> Result<Self> {
        match Embedded::exists(data) {
            true => Self::open(data),
            false => Err(BadInput(format!("no runs are stored in {}. Is `--data` right?", data.display())).into()),
        }
    }

    /// Checks that a stored run can go on here. A missing key would otherwise fail it for good.
    pub async fn check_resumable(&self, run: &Run) -> Result<()> {
        match run.started.as_ref().filter(|_| run.ended.is_none()) {
            Some(started) => Ok(require_variables(&*self.runs.teams.load(&started.team).await?)?),
            None => Ok(()),
        }
    }

    /// Waits for a run to settle, and takes it over if its command is dead or dies.
    pub async fn follow(&self, id: &str, run: impl Future<Output = Result<RunSummary, Error>>) -> Result<RunSummary> {
        self.followed.borrow_mut().insert(id.to_owned());
        let run = run.await;
        self.followed.borrow_mut().remove(id);
        run.map_err(blame)
    }

    /// Hosts the roles while `work` lasts. `to_resume` tells the user how to go on, should it be cut short.
    pub async fn drive(&self, to_resume: &str, work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
        let drain = drain_on_signal()?;
        let pools = roles::pools_in(&self.store);
        let serving =
            roles::serve(Hosting::new(self.runs.clone(), DEFAULT_SLOTS, drain.clone()), pools, self.progress.clone());
        let mut serving = actix::spawn(serving);
        let cut_short = |cause| anyhow!("{cause}. Nothing that was done is lost. To go on: {to_resume}");
        let outcome = tokio::select! {
            biased;
            cause = self.store.broken() => Err(cut_short(cause)),
            outcome = work => outcome,
            cause = self.adopt_followed() => Err(cut_short(cause)),
            () = drain.cancelled() => {
                ui::note(format_args!("\nStopped. Nothing that was done is lost. To go on: {to_resume}"));
                Ok(ExitCode::from(INTERRUPTED))
            }
        };
        drain.cancel();
        if tokio::time::timeout(QUIET_DRAIN, &mut serving).await.is_err() {
            ui::note("Letting tools finish what they are doing. Ctrl-C leaves at once.");
            serving.await??;
        }
        outcome
    }

    async fn adopt_followed(&self) -> planaria_fabric::Error {
        loop {
            let adopt = async {
                let orphans = self.store.orphans().await?;
                let wanted: HashSet<String> =
                    orphans.into_iter().filter(|id| self.followed.borrow().contains(id)).collect();
                if wanted.is_empty() { Ok(()) } else { self.store.adopt(wanted).await }
            };
            if let Err(cause) = adopt.await {
                return cause;
            }
            tokio::time::sleep(ADOPTION_PAUSE).await;
        }
    }
}

pub fn require_variables(team: &Team) -> Result<(), BadInput> {
    let unset: Vec<String> = team.unset_variables().iter().map(|unset| format!("error: {unset}")).collect();
    if unset.is_empty() { Ok(()) } else { Err(BadInput(unset.join("\n"))) }
}

/// Gives the user's own mistakes exit code 2.
pub fn blame(error: Error) -> anyhow::Error {
    match error {
        Error::BadRequest(_) | Error::NoSuchRun(_) | Error::Clash(_) => BadInput::from_cause(error).into(),
        _ => error.into(),
    }
}
