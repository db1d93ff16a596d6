//! A team's models, and all that holds for a call whoever serves it.

use std::sync::{Arc, OnceLock};

use planaria_proto::{Fault, FaultClass, Turn, Usage};
use planaria_team::{Provider, Team};

use crate::endpoint::Endpoint;
use crate::tokens::Tokens;
use crate::{Completion, InProcess, Prompt, arguments, faults, window};

pub struct Models {
    team: Arc<Team>,
    in_process: Option<Arc<dyn InProcess>>,
    /// In the order of `team.models`. Set up on first use, as a process needs only the keys of the models it calls.
    endpoints: Vec<OnceLock<Result<Endpoint, Fault>>>,
}

impl Models {
    pub fn new(team: Arc<Team>, in_process: Option<Arc<dyn InProcess>>) -> Self {
        let endpoints = team.models.keys().map(|_| OnceLock::new()).collect();
        Self { team, in_process, endpoints }
    }

    /// Makes one call to the model that the team file names `model`. Dropping the future ends the call.
    pub async fn complete(&self, model: &str, prompt: &Prompt) -> Completion {
        let Completion { usage, reply } = self.call(model, prompt).await.unwrap_or_else(|fault| {
            // Nothing was sent, so nothing is counted.
            Completion { usage: Usage::default(), reply: Err(fault) }
        });
        let reply = reply.and_then(|turn| self.accept(turn)).map_err(|fault| {
            let message = self.team.secrets().mask(format!("model `{model}`: {}", fault.message));
            Fault { message, ..fault }
        });
        Completion { usage, reply }
    }

    async fn call(&self, name: &str, prompt: &Prompt) -> Result<Completion, Fault> {
        let (place, _, model) = self
            .team
            .models
            .get_full(name)
            .ok_or_else(|| faults::setup("it is not defined. Add it under `models`."))?;
        if model.provider == Provider::Local {
            let local = self.in_process.as_ref().ok_or_else(|| faults::setup(NO_LOCAL_MODEL))?;
            let Completion { usage, reply } = local.complete(&self.team, model, prompt).await;
            let tokens = Tokens { input: usage.input_tokens, output: usage.output_tokens, ..Tokens::default() };
            return Ok(Completion { usage: tokens.of_one_call(model.price), reply });
        }
        let endpoint = self.endpoints[place].get_or_init(|| Endpoint::new(model)).as_ref().map_err(Fault::clone)?;
        window::check(model, prompt)?;
        endpoint.call(&self.team, model, prompt).await
    }

    /// Masks a reply, and reads the arguments of its calls.
    fn accept(&self, mut turn: Turn) -> Result<Turn, Fault> {
        if turn.calls.is_empty() && turn.text.trim().is_empty() {
            return Err(Fault::new(FaultClass::Malformed, "the reply was empty. If this lasts, try another model."));
        }
        let secrets = self.team.secrets();
        let mask = |text: &mut String| *text = secrets.mask(std::mem::take(text));
        mask(&mut turn.text);
        for call in &mut turn.calls {
            [&mut call.id, &mut call.alias, &mut call.arguments, &mut call.problem].into_iter().for_each(mask);
            if call.problem.is_empty() {
                arguments::read(call);
            }
        }
        // Masking would break its signatures, so a native turn that holds a secret is dropped whole.
        if !turn.native.is_empty()
            && secrets.mask(String::from_utf8_lossy(&turn.native).into()).as_bytes() != turn.native
        {
            turn.native = Default::default();
        }
        Ok(turn)
    }
}

const NO_LOCAL_MODEL: &str = "only the `planaria` command carries the local model. \
    Run the team with `planaria run` or `planaria serve`, or choose another `provider`.";
