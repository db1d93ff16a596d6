use std::process::ExitCode;

use anyhow::Result;
use futures::stream::FuturesUnordered;
use planaria_journal::Error;

use crate::host::{Host, blame};
use crate::{Shared, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run. Without it, every run whose command has died
    run: Option<String>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode> {
    let host = Host::open_existing(&shared.data)?;
    let Some(id) = args.run else { return resume_all(&host, shared).await };
    host.check_resumable(&host.runs.load(&id).await.map_err(blame)?).await?;
    let run = host.follow(&id, host.runs.settled(&id));
    host.drive(&ui::command(&format!("resume {id}"), shared), ui::report_one(&host, &id, run, shared)).await
}

async fn resume_all(host: &Host, shared: &Shared) -> Result<ExitCode> {
    let mut ids = Vec::new();
    for id in host.store.orphans().await? {
        match host.runs.load(&id).await {
            // Its command died before the run began.
            Err(Error::NoSuchRun(_)) => {}
            Ok(run) if run.ended.is_some() => {}
            run => {
                host.check_resumable(&run?).await?;
                ids.push(id);
            }
        }
    }
    let runs: FuturesUnordered<_> = ids.iter().map(|id| host.follow(id, host.runs.settled(id))).collect();
    host.drive(&ui::command("resume", shared), ui::report_many(host, runs, shared)).await
}
