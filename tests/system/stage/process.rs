//! The built binaries, from outside.

use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

/// Only a stuck test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// `cargo test --workspace` builds every binary before it runs a test.
pub fn binary(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name(name);
    assert!(path.exists(), "{name} is not built; run `cargo test --workspace`");
    path
}

pub async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"));
}

pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id().unwrap() as i32), signal).unwrap();
    }

    /// Returns all of stderr so far.
    pub async fn until_it_says(&mut self, words: &str) -> String {
        let (mut lines, mut said) = (BufReader::new(self.0.stderr.as_mut().unwrap()).lines(), String::new());
        while !said.contains(words) {
            let Ok(Ok(Some(line))) = tokio::time::timeout(PATIENCE, lines.next_line()).await else {
                panic!("it never said {words:?}, only: {said}")
            };
            said += &(line + "\n");
        }
        said
    }

    pub async fn kill(mut self) {
        self.0.kill().await.unwrap();
    }

    pub async fn finish(self) -> Done {
        self.finish_within(PATIENCE).await
    }

    pub async fn finish_within(self, patience: Duration) -> Done {
        let output = tokio::time::timeout(patience, self.0.wait_with_output()).await.expect("it did not end").unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Done { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[derive(Debug)]
pub struct Done {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    pub fn runs(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The one run that was printed, which must have this status and its exit code.
    #[track_caller]
    pub fn ended(&self, status: &str) -> Value {
        let code = ["succeeded", "failed", "", "waiting", "degraded"].iter().position(|it| *it == status);
        assert_eq!(self.code, code.map(|code| code as i32), "{self:#?}");
        let [run] = self.runs().try_into().unwrap();
        assert_eq!(run["status"], status);
        run
    }

    #[track_caller]
    pub fn refused(&self, words: &str) {
        assert!(self.code == Some(2) && self.stderr.contains(words), "{self:#?}");
    }
}
