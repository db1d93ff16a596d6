use std::process::ExitCode;

use anyhow::Result;
use planaria_proto::{Choice, Decision};

use crate::host::{Host, blame};
use crate::{Shared, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run that waits
    run: String,
    /// The request, as `show` names it
    request: String,
    /// Who decides
    #[arg(long, env = "USER", value_name = "NAME")]
    by: Option<String>,
    /// Why. After a denial or `--done`, the agent reads it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("outcome").required(true)))]
pub struct ResolveArgs {
    #[command(flatten)]
    request: Args,
    /// The call took effect, and is not made again
    #[arg(long, group = "outcome")]
    done: bool,
    /// The call had no effect, and is made again
    #[arg(long, group = "outcome")]
    not_done: bool,
}

pub async fn resolve(args: ResolveArgs, shared: &Shared) -> Result<ExitCode> {
    run(args.request, if args.done { Choice::Done } else { Choice::NotDone }, shared).await
}

pub async fn run(Args { run: id, request, by, reason }: Args, choice: Choice, shared: &Shared) -> Result<ExitCode> {
    let host = Host::open_existing(&shared.data)?;
    host.check_resumable(&host.runs.load(&id).await.map_err(blame)?).await?;
    let (by, reason) = (by.unwrap_or_default(), reason.unwrap_or_default());
    let run = host.follow(&id, async {
        host.runs.decide(&id, Decision { request, choice: choice.into(), by, reason }).await?;
        host.runs.settled(&id).await
    });
    host.drive(&ui::command(&format!("resume {id}"), shared), ui::report_one(&host, &id, run, shared)).await
}
