//! A file for each command.

mod check;
mod decide;
mod init;
mod resume;
mod run;
mod runs;
mod serve;
mod show;

use std::process::ExitCode;

use planaria_proto::Choice;

use crate::Shared;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a team a goal, and run it to its end or to a wait
    Run(run::Args),
    /// List the stored runs
    Runs(runs::Args),
    /// Tell a run's story: its tasks, calls, faults and cures
    Show(show::Args),
    /// Go on with a run that was interrupted, or with all of them
    Resume(resume::Args),
    /// Allow a call that waits for approval, and go on
    Approve(decide::Args),
    /// Refuse a call that waits for approval, and go on
    Deny(decide::Args),
    /// Say whether a call whose reply was lost took effect, and go on
    Resolve(decide::ResolveArgs),
    /// Write a team that runs as it is, to start from
    Init(init::Args),
    /// Validate a team file
    Check(check::Args),
    /// Serve teams over HTTP, with all four roles in this process
    Serve(serve::Args),
}

impl Command {
    pub async fn run(self, shared: &Shared) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args, shared).await,
            Self::Runs(args) => runs::run(args, shared).await,
            Self::Show(args) => show::run(args, shared).await,
            Self::Resume(args) => resume::run(args, shared).await,
            Self::Approve(args) => decide::run(args, Choice::Approve, shared).await,
            Self::Deny(args) => decide::run(args, Choice::Deny, shared).await,
            Self::Resolve(args) => decide::resolve(args, shared).await,
            Self::Init(args) => init::run(args),
            Self::Check(args) => check::run(args),
            Self::Serve(args) => serve::run(args, shared).await,
        }
    }
}
