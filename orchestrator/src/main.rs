use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use planaria_calls::Hosting;
use planaria_journal::Runs;
use planaria_service::{Flags, Service};

/// Admits, plans and schedules runs, and serves the API.
#[derive(Parser)]
#[command(name = "planaria-orchestrator", version)]
struct Args {
    /// A team file that callers may run; may be repeated
    #[arg(long, env = "PLANARIA_TEAM", value_name = "FILE", value_delimiter = ',', required = true)]
    team: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    let Args { team, flags } = Args::parse();
    planaria_service::main(async move {
        let (settings, teams) = (flags.settings()?, planaria_api::load_teams(&team)?);
        let service = Service::on_nats(&settings).await?;
        let runs = Runs::new(service.fabric.clone());
        planaria_api::listen(&service, &settings, runs.clone(), teams)?;
        service.finish(planaria_orchestrator::serve(&Hosting::new(runs, settings.slots, service.drain.clone()))).await
    })
}
