//! Starts a program in a process group of its own, with a clean environment.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use planaria_proto::{Fault, FaultClass};
use planaria_team::Program;
use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use crate::outcome::bad_setup;
use crate::slots::as_text;

const INHERITED: [&str; 14] = [
    "HOME",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "LOGNAME",
    "PATH",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
];
const STDERR_LIMIT: usize = 64 << 10;

pub(crate) struct Process {
    pub child: Child,
    pub group: Group,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// Fills `program` in. A `{name}` that is not among `arguments` stays as it is.
pub(crate) fn command(program: &Program, folder: &Path, arguments: &Map<String, Value>) -> Result<Command, Fault> {
    let fill = |name: &str| arguments.get(name).map_or_else(|| format!("{{{name}}}"), |value| as_text(value).into());
    let words: Vec<_> =
        program.words.iter().map(|word| word.render(fill)).collect::<Result<_, _>>().map_err(bad_setup)?;
    let (name, words) = words.split_first().ok_or_else(|| bad_setup("the command is empty"))?;
    // Platforms disagree on where a relative program starts once the working folder changes.
    let path = if name.contains('/') { std::path::absolute(folder.join(name)) } else { Ok(PathBuf::from(name)) };
    let mut command = Command::new(path.map_err(bad_setup)?);
    command.args(words).current_dir(folder).env_clear();
    command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    for (name, value) in &program.env {
        command.env(name, value.expand().map_err(bad_setup)?);
    }
    Ok(command)
}

pub(crate) fn spawn(command: &mut Command) -> io::Result<Process> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn()?;
    let group = Group(Mutex::new(child.id().map(|id| Pid::from_raw(id as i32))));
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    Ok(Process { child, group, stdin, stdout, stderr })
}

pub(crate) fn spawn_fault(command: &Command, error: &io::Error) -> Fault {
    let is_lasting = matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::NotADirectory | ErrorKind::InvalidInput
    ) || error.raw_os_error() == Some(nix::errno::Errno::ENOEXEC as i32);
    let class = if is_lasting { FaultClass::Setup } else { FaultClass::Unavailable };
    Fault::new(class, format!("cannot start `{}`: {error}", command.as_std().get_program().display())).not_done()
}

pub(crate) fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok())) {
        (Some(code), _) => format!("exit code {code}"),
        (None, Some(signal)) => format!("killed by {signal}"),
        (None, None) => status.to_string(),
    }
}

/// A process and all that it started. Dropping it kills them.
pub(crate) struct Group(Mutex<Option<Pid>>);

impl Group {
    pub fn terminate(&self) {
        Self::signal(*self.0.lock(), Signal::SIGTERM);
    }

    /// Forgets the group too, as its number may be given to another.
    pub fn kill(&self) {
        Self::signal(self.0.lock().take(), Signal::SIGKILL);
    }

    fn signal(group: Option<Pid>, signal: Signal) {
        // This fails when nobody is left, which is the aim.
        let _ = group.map(|group| killpg(group, signal));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The end of what a process wrote to stderr.
#[derive(Default)]
pub(crate) struct StderrTail {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl StderrTail {
    pub async fn read(&mut self, mut stderr: ChildStderr) {
        let mut chunk = vec![0; 8 << 10];
        while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
            self.bytes.extend(&chunk[..length]);
            let excess = self.bytes.len().saturating_sub(STDERR_LIMIT);
            self.bytes.drain(..excess);
            self.is_cut |= excess > 0;
        }
    }

    pub fn into_text(mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        if !self.is_cut {
            return text.into_owned();
        }
        // The cut may have split a secret, and half of one would not be masked.
        format!("[earlier output left out]\n{}", text.split_once('\n').map_or("", |(_, whole_lines)| whole_lines))
    }
}
