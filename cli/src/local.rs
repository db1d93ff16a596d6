//! Serves `provider: local`: hands a job's parts to the in-process model, which words them in its own way.

use std::collections::HashMap;

use futures::future::BoxFuture;
use indicatif::MultiProgress;
use planaria_calls::agent_named;
use planaria_local::{self as local, Exchange, LocalModel, Role};
use planaria_models::{Completion, Entry, InProcess, Prompt};
use planaria_proto::{Fault, FaultClass, JobKind, ToolCall, Turn, Usage};
use planaria_team::{Model, Team};
use tokio::sync::Mutex;

pub struct LocalModels {
    progress: MultiProgress,
    /// By name and revision. Held for a whole call, since two models at once would fight over the cores.
    loaded: Mutex<HashMap<(String, Option<String>), LocalModel>>,
}

impl LocalModels {
    pub fn new(progress: MultiProgress) -> Self {
        Self { progress, loaded: Mutex::default() }
    }

    async fn ask(&self, team: &Team, model: &Model, prompt: &Prompt) -> Result<local::Completion, local::Error> {
        let name = model.model.expand().map_err(|unset| local::Error::Setup(unset.to_string()))?;
        let folder = team.folder().join(&name);
        let key = (if folder.is_dir() { folder.to_string_lossy().into_owned() } else { name }, model.revision.clone());
        let mut loaded = self.loaded.lock().await;
        if !loaded.contains_key(&key) {
            loaded.insert(key.clone(), LocalModel::load(&key.0, key.1.as_deref(), &self.progress).await?);
        }
        loaded[&key].complete(in_parts(team, prompt), model.max_tokens.map(|limit| limit as usize)).await
    }
}

impl InProcess for LocalModels {
    fn complete<'a>(&'a self, team: &'a Team, model: &'a Model, prompt: &'a Prompt) -> BoxFuture<'a, Completion> {
        Box::pin(async move {
            let usage = Usage { model_calls: 1, ..Usage::default() };
            match self.ask(team, model, prompt).await {
                Ok(local::Completion { reply, input_tokens, output_tokens }) => {
                    Completion { usage: Usage { input_tokens, output_tokens, ..usage }, reply: Ok(turn_of(reply)) }
                }
                Err(error) => Completion { usage, reply: Err(fault_of(&error)) },
            }
        })
    }
}

fn in_parts(team: &Team, prompt: &Prompt) -> local::Prompt {
    let (opening, brief) = (&prompt.opening, prompt.opening.job.brief());
    let agent = agent_named(team, &brief.agent);
    let inputs = brief.outputs.iter().filter_map(|it| Some(it.answer.as_ref()?.text.clone())).collect();
    let output = opening.output.clone();

    let (mut exchanges, mut notes) = (Vec::new(), Vec::new());
    for entry in &prompt.history {
        match &**entry {
            Entry::Note(note) => notes.push(note.clone()),
            Entry::Turn { turn, results } => exchanges.extend(turn.calls.iter().zip(results).map(|(call, result)| {
                Exchange { tool: call.alias.clone(), arguments: call.arguments.clone(), result: result.clone() }
            })),
        }
    }
    let role = match opening.job.kind() {
        JobKind::Plan | JobKind::Replan => Role::Planner {
            agents: team.agents.iter().map(|(name, it)| (name.clone(), it.description.clone())).collect(),
        },
        JobKind::FinalAnswer => Role::FinalAnswer { results: inputs, output },
        JobKind::Attempt | JobKind::LastResort => {
            let tools = opening.tools.iter().cloned();
            let tools =
                tools.map(|it| local::Tool { name: it.name, description: it.description, parameters: it.parameters });
            let run_goal = Some(brief.run_goal.clone()).filter(|goal| !goal.is_empty());
            Role::Agent { run_goal, inputs, tools: tools.collect(), exchanges, output }
        }
        JobKind::Judge | JobKind::Reflect | JobKind::Score => {
            let role = Role::Critic { shape: output.unwrap_or_default() };
            return local::Prompt {
                instructions: opening.system.clone(),
                goal: opening.user.clone(),
                critiques: notes,
                role,
            };
        }
    };
    let reflections =
        brief.reflections.iter().map(|it| if it.fix.is_empty() { &it.evidence } else { &it.fix }).cloned();
    let critiques = reflections.chain(notes).collect();
    local::Prompt { instructions: agent.instructions.clone(), goal: brief.goal.clone(), critiques, role }
}

fn turn_of(reply: local::Reply) -> Turn {
    match reply {
        local::Reply::Answer(text) => Turn { text, ..Turn::default() },
        local::Reply::Call { tool, arguments } => {
            Turn { calls: vec![ToolCall { alias: tool, arguments, ..ToolCall::default() }], ..Turn::default() }
        }
    }
}

fn fault_of(error: &local::Error) -> Fault {
    let class = match error {
        local::Error::Download(_) => FaultClass::Unavailable,
        local::Error::Setup(_) => FaultClass::Setup,
        local::Error::TooLong { .. } => FaultClass::ContextOverflow,
        // The model is greedy, so a retry would be cut off in the same place.
        local::Error::CutOff => FaultClass::TooLarge,
    };
    Fault::new(class, error.to_string())
}
