use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use futures::stream::{self, StreamExt};
use indicatif::MultiProgress;
use planaria_calls::Hosting;
use planaria_fabric::{Embedded, Fabric};
use planaria_journal::{Error, Runs};
use planaria_service::{Flags, Service};

use crate::host::{ADOPTION_PAUSE, require_variables};
use crate::{Shared, roles};

#[derive(clap::Args)]
pub struct Args {
    /// The team files that callers may run
    #[arg(required = true)]
    teams: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode> {
    let (settings, teams) = (args.flags.settings()?, planaria_api::load_teams(&args.teams)?);
    teams.iter().try_for_each(|team| require_variables(team))?;
    let store = settings.nats.is_none().then(|| Embedded::open(&shared.data).map(Arc::new)).transpose()?;
    let service = match &store {
        Some(store) => Service::new(store.clone())?,
        None => Service::on_nats(&settings).await?,
    };
    let runs = Runs::new(service.fabric.clone());
    planaria_api::listen(&service, &settings, runs.clone(), teams.clone())?;
    let pools = match store {
        Some(store) => {
            let pools = roles::pools_in(&store);
            actix::spawn(keep_adopting(store, runs.clone(), teams.iter().map(|team| team.name.clone()).collect()));
            pools
        }
        None => {
            let pools: BTreeSet<String> = teams.iter().flat_map(|team| team.pools()).map(str::to_owned).collect();
            stream::iter(pools).boxed()
        }
    };
    let hosting = Hosting::new(runs, settings.slots, service.drain.clone());
    service.finish(roles::serve(hosting, pools, MultiProgress::new())).await?;
    Ok(ExitCode::SUCCESS)
}

/// Takes over the interrupted runs of the served teams. Other teams may need keys that this process lacks.
async fn keep_adopting(store: Arc<Embedded>, runs: Runs, teams: HashSet<String>) {
    let mut foreign = HashSet::new();
    loop {
        let adopt = async {
            let mut wanted = HashSet::new();
            for id in store.orphans().await? {
                if foreign.contains(&id) {
                    continue;
                }
                match runs.load(&id).await {
                    Ok(run) if teams.contains(run.summary().team_name()) => wanted.insert(id),
                    Err(error @ Error::Fabric(_)) => return Err(error),
                    Err(Error::NoSuchRun(_)) => continue,
                    _ => foreign.insert(id),
                };
            }
            // After a failed write, this one also finds out whether the store is back.
            if !wanted.is_empty() || !store.is_ready() {
                store.adopt(wanted).await?;
            }
            Ok(())
        };
        if let Err(error) = adopt.await {
            tracing::warn!("{error}");
        }
        tokio::time::sleep(ADOPTION_PAUSE).await;
    }
}
