use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use planaria_journal::{Error, check_request, check_same_request, new_run_id};
use planaria_proto::RunSummary;
use planaria_service::BadInput;
use planaria_team::Team;

use crate::batch::{self, Order};
use crate::host::{Host, blame, require_variables};
use crate::{Shared, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The team file
    team: PathBuf,
    /// What the team should do
    #[arg(required_unless_present = "batch")]
    goal: Option<String>,
    /// Name the run. A run that has this name is resumed, or printed again
    #[arg(long)]
    id: Option<String>,
    /// Run each line {"id", "goal"} of this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["goal", "id"])]
    batch: Option<PathBuf>,
    /// How many runs of the batch go at once
    #[arg(long, value_name = "N", default_value = "16", conflicts_with = "goal")]
    concurrency: NonZeroUsize,
}

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode> {
    let team = Arc::new(Team::load(&args.team).map_err(BadInput::from_cause)?);
    if let Some(file) = &args.batch {
        return run_batch(&team, file, args.concurrency.get(), shared).await;
    }
    let order = Order { id: args.id.unwrap_or_else(new_run_id), goal: args.goal.unwrap_or_default() };
    check_request(&order.id, &order.goal).map_err(blame)?;
    let host = Host::open(&shared.data)?;
    let is_stored = is_stored(&host, &team, &order).await?;
    if !is_stored {
        require_variables(&team)?;
    }
    let report = ui::report_one(&host, &order.id, carry_out(&host, &team, &order, is_stored), shared);
    host.drive(&ui::command(&format!("resume {}", order.id), shared), report).await
}

async fn run_batch(team: &Arc<Team>, file: &Path, concurrency: usize, shared: &Shared) -> Result<ExitCode> {
    require_variables(team)?;
    let lines = batch::read(file).await?;
    let host = &Host::open(&shared.data)?;
    let runs = lines.map(|(number, order)| async move {
        let run = async {
            let order = order?;
            carry_out(host, team, &order, is_stored(host, team, &order).await?).await
        };
        run.await.map_err(|error| match error.downcast::<BadInput>() {
            Ok(refusal) => BadInput(format!("{}:{number}: {refusal}", file.display())).into(),
            Err(error) => error,
        })
    });
    let to_resume = "the same command. Lines that have an id are not run twice";
    host.drive(to_resume, ui::report_many(host, runs.buffer_unordered(concurrency), shared)).await
}

/// Whether the order names a run that exists, and can go on here.
async fn is_stored(host: &Host, team: &Team, Order { id, goal }: &Order) -> Result<bool> {
    let run = match host.runs.load(id).await {
        Err(Error::NoSuchRun(_)) => return Ok(false),
        run => run?,
    };
    check_same_request(&run.summary(), team, goal).map_err(blame)?;
    host.check_resumable(&run).await?;
    Ok(true)
}

async fn carry_out(host: &Host, team: &Arc<Team>, Order { id, goal }: &Order, is_stored: bool) -> Result<RunSummary> {
    match is_stored {
        true => host.follow(id, host.runs.settled(id)).await,
        false => host.follow(id, host.runs.start(team, id, goal, true)).await,
    }
}
