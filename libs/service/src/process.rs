//! How a process starts and ends.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::{ExitCode, Termination};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each call under way holds a socket, and shells often allow only 1,024 open files.
const WANTED_OPEN_FILES: u64 = 65_536;
pub const BAD_INPUT: u8 = 2;
/// The shell's exit code for Ctrl-C.
pub const INTERRUPTED: u8 = 130;

/// A bad command line, setting or file. It ends the process with exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn from_cause(cause: impl Display) -> Self {
        Self(cause.to_string())
    }
}

pub fn main<T: Termination>(body: impl Future<Output = anyhow::Result<T>>) -> ExitCode {
    #[expect(deprecated, reason = "ring lacks post-quantum ciphers, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    if let Ok((soft @ ..WANTED_OPEN_FILES, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, WANTED_OPEN_FILES.min(hard).max(soft), hard);
    }
    actix::System::new().block_on(body).map_or_else(|error| fail(&error), Termination::report)
}

fn fail(error: &anyhow::Error) -> ExitCode {
    let message = format!("{error:#}");
    // A team file's report brings its own heading.
    let heading = if message.starts_with("error") { "" } else { "error: " };
    let _ = writeln!(io::stderr(), "{heading}{}", message.trim_end());
    ExitCode::from(if error.is::<BadInput>() { BAD_INPUT } else { 1 })
}

/// Libraries are kept quiet: their logs may hold prompts and keys.
pub fn log_to_stderr(level: LevelFilter) {
    let own = Targets::new().with_target("planaria", level);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(io::stderr);
    let _ = tracing_subscriber::registry().with(own).with(lines).try_init();
}

/// The first SIGTERM or Ctrl-C cancels the token. A second one ends the process, which is as safe as any crash.
pub fn drain_on_signal() -> io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let drain = CancellationToken::new();
    let token = drain.clone();
    tokio::spawn(async move {
        let mut next = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        next().await;
        drain.cancel();
        next().await;
        std::process::exit(INTERRUPTED.into());
    });
    Ok(token)
}
