//! A folder, a team file with one agent, and scripted models and tools for the built binaries to call.

mod mock;
mod process;
mod server;

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::process::Command;

pub use mock::{Act, Request, call, gated, ok, say, status};
pub use process::{Done, Process, binary, until};
pub use server::Server;

pub struct Stage {
    pub team: Value,
    pub mock: Arc<mock::Mock>,
    pub env: Vec<(&'static str, String)>,
    url: String,
    folder: tempfile::TempDir,
}

/// Plays the acts in order, and then repeats the last.
pub fn in_turn<const N: usize>(acts: [Act; N]) -> impl Fn(&Request) -> Act {
    move |request| acts[request.number.min(N - 1)].clone()
}

/// Calls the tool once, and answers with its result.
pub fn relay(tool: &'static str) -> impl Fn(&Request) -> Act {
    move |request| request.results().last().map_or_else(|| call(tool, json!({"n": 1})), say)
}

pub fn task(id: &str, needs: &[&str]) -> Value {
    json!({"id": id, "agent": "clerk", "goal": format!("Do {id}."), "needs": needs})
}

/// A run's recoveries, as `class:action`.
pub fn recoveries(run: &Value) -> Vec<String> {
    let word = |it: &Value| format!("{}:{}", it["class"].as_str().unwrap(), it["action"].as_str().unwrap());
    run["recoveries"].as_array().unwrap().iter().map(word).collect()
}

#[track_caller]
pub fn assert_failure(run: &Value, class: &str, words: &str) {
    let failure = &run["failure"];
    assert!(failure["class"] == class && failure["message"].as_str().unwrap().contains(words), "{failure}");
}

impl Stage {
    pub async fn new() -> Self {
        let (mock, url) = mock::Mock::start().await;
        let team =
            json!({"name": "test", "models": {}, "tools": {}, "agents": {"clerk": {"model": "worker", "tools": []}}});
        Self { team, mock, env: Vec::new(), url, folder: tempfile::tempdir().unwrap() }
    }

    pub fn clerk(&mut self) -> &mut Value {
        &mut self.team["agents"]["clerk"]
    }

    pub fn model(&mut self, name: &str, script: impl Fn(&Request) -> Act + Send + 'static) {
        self.mock.script(name, script);
        self.team["models"][name] =
            json!({"provider": "openai", "model": name, "base_url": format!("{}/{name}", self.url)});
    }

    /// Gives the clerk a tool that takes an integer `n`.
    pub fn tool(&mut self, name: &str, effect: &str, script: impl Fn(&Request) -> Act + Send + 'static) {
        self.mock.script(name, script);
        self.team["tools"][name] = json!({
            "http": {"method": "POST", "url": format!("{}/{name}", self.url)},
            "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
            "effect": effect,
        });
        self.clerk()["tools"].as_array_mut().unwrap().push(name.into());
    }

    /// A tool that the clerk is not offered.
    pub fn spare_tool(&mut self, name: &str, effect: &str, script: impl Fn(&Request) -> Act + Send + 'static) {
        self.tool(name, effect, script);
        self.clerk()["tools"].as_array_mut().unwrap().pop();
    }

    /// Adds keys to a model or a tool.
    pub fn set(&mut self, name: &str, keys: Value) {
        let section = if self.team["models"].get(name).is_some() { "models" } else { "tools" };
        self.team[section][name].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    }

    pub fn start_batch(&self, runs: usize, concurrency: usize) -> Process {
        std::fs::write(self.path("batch.jsonl"), "{\"goal\": \"Go.\"}\n".repeat(runs)).unwrap();
        self.start(&["run", "team.yaml", "--batch", "batch.jsonl", "--concurrency", &concurrency.to_string()])
    }

    pub fn count(&self, name: &str) -> usize {
        self.mock.seen(name).len()
    }

    pub async fn until_seen(&self, name: &str, count: usize) {
        until(name, async || self.count(name) >= count).await;
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn spawn(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Process {
        // By a rename, as another process may be reading it.
        std::fs::write(self.path("team.new"), format!("{:#}", self.team)).unwrap();
        std::fs::rename(self.path("team.new"), self.path("team.yaml")).unwrap();
        let mut command = Command::new(program);
        command.args(args).current_dir(self.folder.path()).envs(self.env.clone()).kill_on_drop(true);
        Process(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    pub fn start(&self, args: &[&str]) -> Process {
        self.spawn(binary("planaria"), &[args, &["--json"]].concat())
    }

    pub async fn command(&self, args: &[&str]) -> Done {
        self.start(args).finish().await
    }

    pub fn start_run(&self) -> Process {
        self.start(&["run", "team.yaml", "The goal.", "--id", "r1"])
    }

    pub async fn run(&self) -> Done {
        self.start_run().finish().await
    }

    pub fn stored_text(&self) -> String {
        let files = std::fs::read_dir(self.path(".planaria")).unwrap().flat_map(|it| std::fs::read(it.unwrap().path()));
        String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned()
    }

    pub async fn story(&self) -> String {
        self.spawn(binary("planaria"), &["show", "r1"]).finish().await.stdout
    }
}
