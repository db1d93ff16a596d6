use std::process::ExitCode;

use clap::Parser;
use planaria_calls::Hosting;
use planaria_journal::Runs;
use planaria_service::{Flags, Service};

/// Judges answers, and reflects on those that fail.
#[derive(Parser)]
#[command(name = "planaria-critic", version)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    let Args { flags } = Args::parse();
    planaria_service::main(async move {
        let settings = flags.settings()?;
        let service = Service::with_probes(&settings).await?;
        let runs = Runs::new(service.fabric.clone());
        service.finish(planaria_critic::serve(&Hosting::new(runs, settings.slots, service.drain.clone()))).await
    })
}
