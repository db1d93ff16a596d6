use std::process::ExitCode;

use anyhow::Result;
use planaria_fabric::Embedded;
use planaria_journal::names::RUN_LOG_PREFIX;

use crate::host::Host;
use crate::{Shared, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode> {
    if !Embedded::exists(&shared.data) {
        ui::note(format_args!("No runs are stored in {}.", shared.data.display()));
        return Ok(ExitCode::SUCCESS);
    }
    let host = Host::open(&shared.data)?;
    let logs = host.store.logs(RUN_LOG_PREFIX).await?;
    let newest = &logs[logs.len().saturating_sub(args.limit.unwrap_or(usize::MAX))..];
    let ids = || newest.iter().filter_map(|log| log.strip_prefix(RUN_LOG_PREFIX));
    let width = ids().map(str::len).max().unwrap_or(0);
    for id in ids() {
        let run = host.runs.load(id).await?.summary();
        ui::print(&if shared.json { ui::json(&run)? } else { ui::row(&run, width, run.goal()) })?;
    }
    Ok(ExitCode::SUCCESS)
}
