//! The `planaria` command.

mod batch;
mod commands;
mod host;
#[cfg(feature = "local")]
mod local;
mod roles;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

const DEFAULT_DATA: &str = ".planaria";

/// A self-healing runtime for teams of LLM agents.
#[derive(Parser)]
#[command(name = "planaria", version)]
struct Args {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// The folder that stores runs
    #[arg(long, global = true, env = "PLANARIA_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// Print one run object a line
    #[arg(long, global = true)]
    json: bool,
}

fn main() -> ExitCode {
    let Args { command, shared } = Args::parse();
    planaria_service::main(command.run(&shared))
}
