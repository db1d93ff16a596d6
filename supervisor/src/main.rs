use std::process::ExitCode;

use clap::Parser;
use planaria_service::{Flags, Service};

/// Finds loops in the workers' steps, and nudges or halts them.
#[derive(Parser)]
#[command(name = "planaria-supervisor", version)]
struct Args {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    let Args { flags } = Args::parse();
    planaria_service::main(async move {
        let service = Service::with_probes(&flags.settings()?).await?;
        service.finish(planaria_supervisor::serve(service.fabric.clone(), service.drain.clone())).await
    })
}
