//! The process of an MCP server that speaks on stdin and stdout.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join};
use planaria_proto::Fault;
use planaria_team::Program;
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde_json::Map;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::outcome::{RESULT_LIMIT, with_details};
use crate::process::{self, Group, Process, StderrTail, describe_exit};

/// How long a server has to end after its stdin closes, and again after TERM.
const GRACE: Duration = Duration::from_secs(1);

pub(super) type Pipes = AsyncRwTransport<RoleClient, DuplexStream, ChildStdin>;

/// Dropping it kills the server.
pub(super) struct ServerProcess {
    life: Arc<Life>,
    /// How it ended, and the last that it wrote to stderr.
    last_words: Shared<BoxFuture<'static, String>>,
}

struct Life {
    group: Group,
    stop: Notify,
}

impl ServerProcess {
    pub fn start(program: &Program, folder: &Path) -> Result<(Self, Pipes), Fault> {
        let mut command = process::command(program, folder, &Map::new())?;
        let Process { child, group, stdin, stdout, stderr } =
            process::spawn(&mut command).map_err(|error| process::spawn_fault(&command, &error))?;
        let (messages, sink) = tokio::io::duplex(64 << 10);
        let life = Arc::new(Life { group, stop: Notify::new() });
        let watcher = tokio::spawn(watch(child, life.clone(), forward_messages(stdout, sink), stderr));
        let last_words = watcher.map(Result::unwrap_or_default).boxed().shared();
        Ok((Self { life, last_words }, Pipes::new(messages, stdin).with_max_line_length(RESULT_LIMIT)))
    }

    pub fn is_running(&self) -> bool {
        self.last_words.clone().now_or_never().is_none()
    }

    /// Call it once stdin is closed. Returns when the whole group is gone.
    pub async fn stop(&self) -> String {
        self.life.stop.notify_one();
        self.last_words.clone().await
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.life.group.kill();
    }
}

/// Reads the server's output until it exits or must stop, then ends all that it started.
async fn watch(
    mut child: Child,
    life: Arc<Life>,
    read_stdout: impl Future<Output = ()>,
    stderr: ChildStderr,
) -> String {
    let mut tail = StderrTail::default();
    {
        // A launcher may die before its server does. The pipes close only when both are gone.
        let output_closed = join(read_stdout, tail.read(stderr)).shared();
        let reading = output_closed.clone().then(|_| std::future::pending::<()>());
        let told_to_stop = life.stop.notified().then(|()| tokio::time::sleep(GRACE));
        tokio::select! {
            _ = child.wait() => {}
            () = told_to_stop => {}
            () = reading => {}
        }
        life.group.terminate();
        let _ = timeout(GRACE, join(child.wait(), output_closed.clone())).await;
        life.group.kill();
        let _ = timeout(GRACE, output_closed).await;
    }
    let exit = child.wait().await.map_or_else(|error| error.to_string(), describe_exit);
    with_details(&exit, &tail.into_text())
}

/// Drops the log lines on stdout. rmcp would answer those that are JSON with an error, which can set off more.
async fn forward_messages(stdout: ChildStdout, mut sink: DuplexStream) {
    let mut stdout = BufReader::new(stdout);
    let mut is_overlong = false;
    loop {
        let mut line = Vec::new();
        let Ok(1..) = (&mut stdout).take(RESULT_LIMIT as u64).read_until(b'\n', &mut line).await else { return };
        // An overlong line goes on in pieces, for rmcp to fail the call that it answers.
        let was_overlong = std::mem::replace(&mut is_overlong, !line.ends_with(b"\n"));
        if was_overlong || is_overlong || is_message(&line) {
            // With no reader left, reading on still lets the server end in peace.
            let _ = sink.write_all(&line).await;
        }
    }
}

fn is_message(line: &[u8]) -> bool {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    serde_json::from_slice::<HashMap<String, &RawValue>>(line).is_ok_and(|fields| fields.contains_key("jsonrpc"))
}
