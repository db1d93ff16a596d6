use std::process::ExitCode;

use clap::Parser;
use planaria_calls::Hosting;
use planaria_journal::Runs;
use planaria_service::{Flags, Service};

/// Runs the tasks of one pool: models, tools and checks.
#[derive(Parser)]
#[command(name = "planaria-worker", version)]
struct Args {
    /// Takes the tasks of the agents that name this pool
    #[arg(long, env = "PLANARIA_POOL", value_name = "NAME", default_value = "default")]
    pool: String,
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    let Args { pool, flags } = Args::parse();
    planaria_service::main(async move {
        let settings = flags.settings()?;
        let service = Service::with_probes(&settings).await?;
        let runs = Runs::new(service.fabric.clone());
        service.finish(planaria_worker::serve(&Hosting::new(runs, settings.slots, service.drain.clone()), &pool)).await
    })
}
