use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use planaria_service::BadInput;
use planaria_team::Team;

use crate::ui;

#[derive(clap::Args)]
pub struct Args {
    /// The team file
    team: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let team = Team::load(&args.team).map_err(BadInput::from_cause)?;
    // The file may be meant for another machine, so these are no fault of its own.
    for unset in team.unset_variables() {
        ui::note(format_args!("warning: {unset}"));
    }
    let parts = [(team.agents.len(), "agent"), (team.tools.len(), "tool"), (team.models.len(), "model")];
    let parts = parts.map(|(number, noun)| ui::count(number as u64, noun)).join(", ");
    ui::note(format_args!("{} is valid: {parts}.", args.team.display()));
    Ok(ExitCode::SUCCESS)
}
