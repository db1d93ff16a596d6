//! Runs a command to its end, as a tool or as a check.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use planaria_proto::{Fault, FaultClass};
use planaria_team::Program;
use serde_json::{Map, Value};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::How;
use crate::outcome::{RESULT_LIMIT, Reply, bad_setup, readable, timed_out, too_large, with_details};
use crate::process::{self, Process, StderrTail, describe_exit};

/// For all teams together, as processes and file descriptors are the machine's.
static RUNNING: Semaphore = Semaphore::const_new(256);
/// How long what a command left in the background may keep its output open.
const LINGER: Duration = Duration::from_secs(1);

struct Ended {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

pub(crate) async fn call(
    program: &Program,
    folder: &Path,
    limit: Duration,
    arguments: &Map<String, Value>,
    how: How<'_>,
) -> Result<Reply, Fault> {
    let mut command = process::command(program, folder, arguments)?;
    command.envs(how.key.map(|key| ("PLANARIA_IDEMPOTENCY_KEY", key)));
    command.envs(how.no_cache.then_some(("PLANARIA_NO_CACHE", "1")));
    let mut input = serde_json::to_vec(arguments).map_err(bad_setup)?;
    input.push(b'\n');
    match run(command, &input, limit).await? {
        None => Ok(Reply::Refused("The arguments are too long for a command line.".to_owned())),
        // A crash is no answer, and leaves open what was done.
        Some(ended) if ended.status.code().is_none() => Err(Fault::new(FaultClass::Unavailable, ended.report())),
        Some(ended) => Ok(ended.into_reply()),
    }
}

pub(crate) async fn check(program: &Program, folder: &Path, limit: Duration, answer: &str) -> Result<Reply, Fault> {
    let ended = run(process::command(program, folder, &Map::new())?, answer.as_bytes(), limit).await?;
    ended.map(Ended::into_reply).ok_or_else(|| bad_setup("the command line is too long"))
}

/// `None` if the system finds the command line too long.
async fn run(mut command: Command, input: &[u8], limit: Duration) -> Result<Option<Ended>, Fault> {
    let _slot = RUNNING.acquire().await;
    match process::spawn(&mut command) {
        Ok(process) => timeout(limit, finish(process, input)).await.map_err(|_| timed_out(limit))?.map(Some),
        Err(error) if error.kind() == ErrorKind::ArgumentListTooLong => Ok(None),
        Err(error) => Err(process::spawn_fault(&command, &error)),
    }
}

async fn finish(process: Process, input: &[u8]) -> Result<Ended, Fault> {
    let Process { mut child, group: _killed_on_drop, mut stdin, stdout, stderr } = process;
    let lost = |error: io::Error| Fault::new(FaultClass::Unavailable, format!("lost track of the command: {error}"));
    let (mut output, mut tail) = (Vec::new(), StderrTail::default());
    let status = {
        let feed = async move {
            // A command need not read its input.
            let _ = stdin.write_all(input).await;
            Ok(())
        };
        let read_stdout = async {
            let length = stdout.take(RESULT_LIMIT as u64 + 1).read_to_end(&mut output).await.map_err(lost)?;
            if length > RESULT_LIMIT { Err(too_large()) } else { Ok(()) }
        };
        let read_stderr = async {
            tail.read(stderr).await;
            Ok(())
        };
        let mut pipes = pin!(async { tokio::try_join!(feed, read_stdout, read_stderr) });
        tokio::select! {
            closed = &mut pipes => {
                closed?;
                child.wait().await
            }
            status = child.wait() => {
                timeout(LINGER, pipes).await.ok().transpose()?;
                status
            }
        }
    };
    Ok(Ended { status: status.map_err(lost)?, stdout: readable(output), stderr: tail.into_text() })
}

impl Ended {
    fn into_reply(mut self) -> Reply {
        if !self.status.success() {
            return Reply::Refused(self.report());
        }
        if self.stdout.trim().is_empty() {
            return Reply::Done(self.report());
        }
        // Stderr stays out, so that JSON on stdout is still JSON.
        self.stdout.truncate(self.stdout.trim_end_matches(['\r', '\n']).len());
        Reply::Done(self.stdout)
    }

    fn report(&self) -> String {
        with_details(&describe_exit(self.status), &format!("{}\n{}", self.stdout.trim_end(), self.stderr))
    }
}
