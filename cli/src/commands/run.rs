use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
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
    let orders = match &args.batch {
        Some(file) => batch::read(file)?,
        None => vec![Order { id: args.id.unwrap_or_else(new_run_id), goal: args.goal.unwrap_or_default() }],
    };
    orders.iter().try_for_each(|order| check_request(&order.id, &order.goal)).map_err(blame)?;
    let host = Host::open(&shared.data)?;
    let are_stored = find_stored(&host, &team, &orders).await?;
    let mut runs = orders.iter().zip(are_stored).map(|(order, is_stored)| carry_out(&host, &team, order, is_stored));

    if args.batch.is_some() {
        let to_resume = "the same command. Lines that have an id are not run twice";
        return host.drive(to_resume, ui::report_many(&host, runs, args.concurrency.get(), shared)).await;
    }
    let (id, run) = (&orders[0].id, runs.next().expect("there is one order"));
    host.drive(&ui::command(&format!("resume {id}"), shared), ui::report_one(&host, id, run, shared)).await
}

/// Which orders name a run that exists. Whatever would stop one of them stops all, before any starts.
async fn find_stored(host: &Host, team: &Team, orders: &[Order]) -> Result<Vec<bool>> {
    let mut are_stored = Vec::new();
    for Order { id, goal } in orders {
        are_stored.push(match host.runs.load(id).await {
            Err(Error::NoSuchRun(_)) => false,
            run => {
                let run = run?;
                check_same_request(&run.summary(), team, goal).map_err(blame)?;
                host.check_resumable(&run).await?;
                true
            }
        });
    }
    if are_stored.contains(&false) {
        require_variables(team)?;
    }
    Ok(are_stored)
}

async fn carry_out(host: &Host, team: &Arc<Team>, Order { id, goal }: &Order, is_stored: bool) -> Result<RunSummary> {
    match is_stored {
        true => host.follow(id, host.runs.settled(id)).await,
        false => host.follow(id, host.runs.start(team, id, goal, true)).await,
    }
}
