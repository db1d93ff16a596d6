use std::process::ExitCode;

use anyhow::Result;

use crate::host::{Host, blame};
use crate::ui::{Detail, Story};
use crate::{Shared, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run
    run: String,
    /// Do not shorten arguments, results and answers
    #[arg(long)]
    full: bool,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode> {
    let host = Host::open_existing(&shared.data)?;
    let run = host.runs.load(&args.run).await.map_err(blame)?.summary();
    if shared.json {
        ui::print(&ui::json(&run)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut story = Story::new(&args.run, if args.full { Detail::Full } else { Detail::Normal });
    story.catch_up(&host.runs).await?;
    ui::print(&ui::whole_story(&story, shared))?;
    Ok(ExitCode::SUCCESS)
}
