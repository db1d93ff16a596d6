//! Runs a small open model in process, for a first try and for tests.
//!
//! [`LocalModel`] and the types beside it are all that a caller needs. The modules are public for this crate's tests.

pub mod chat;
pub mod engine;
mod error;
pub mod grammar;
pub mod hub;
pub mod llama;
mod prompt;
mod schema;
pub mod vocabulary;
mod weights;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use indicatif::MultiProgress;
use tokio::sync::oneshot;

use engine::Engine;
pub use error::Error;
use hub::Hub;
use llama::Precision;
pub use prompt::{Completion, Exchange, Prompt, Reply, Role, Tool};

pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
/// Pinned, because this model makes some of its choices by a hair and the prompts are tuned to it.
pub const DEFAULT_REVISION: &str = "a10cc1512eabd3dde888204e902eca88bddb4951";
/// The grammar engine recurses along a schema's references, and an overflow would end the whole process.
const STACK_BYTES: usize = 256 << 20;

/// A loaded model. Dropping it ends its thread and frees its memory.
#[derive(Debug)]
pub struct LocalModel {
    calls: mpsc::Sender<Call>,
}

struct Call {
    prompt: Prompt,
    max_tokens: Option<usize>,
    reply: oneshot::Sender<Result<Completion, Error>>,
}

impl LocalModel {
    /// `model` is a Hugging Face name, or a folder that holds `config.json`, `tokenizer.json` and `model.safetensors`.
    /// Downloads what is missing, then loads it on its own thread.
    pub async fn load(model: &str, revision: Option<&str>, progress: &MultiProgress) -> Result<LocalModel, Error> {
        let folder = if Path::new(model).is_dir() {
            PathBuf::from(model)
        } else {
            let revision = revision.unwrap_or(if model == DEFAULT_MODEL { DEFAULT_REVISION } else { "main" });
            Hub::from_variables(std::env::var_os)?.fetch(model, revision, progress).await?
        };
        let (calls, queue) = mpsc::channel();
        let (loaded, outcome) = oneshot::channel();
        let run = move || match Engine::load(&folder, Precision::for_this_cpu()) {
            Ok(engine) => {
                let _ = loaded.send(Ok(LocalModel { calls }));
                serve(engine, queue);
            }
            Err(error) => drop(loaded.send(Err(error))),
        };
        std::thread::Builder::new()
            .name("local-model".into())
            .stack_size(STACK_BYTES)
            .spawn(run)
            .map_err(Error::failed)?;
        outcome.await.map_err(|_| crashed())?
    }

    /// Calls queue, and run one at a time. A call whose future is dropped is skipped, or stopped if it has begun.
    pub async fn complete(&self, prompt: Prompt, max_tokens: Option<usize>) -> Result<Completion, Error> {
        let (reply, outcome) = oneshot::channel();
        self.calls.send(Call { prompt, max_tokens, reply }).map_err(|_| crashed())?;
        outcome.await.map_err(|_| crashed())?
    }
}

fn serve(mut engine: Engine, queue: mpsc::Receiver<Call>) {
    for Call { prompt, max_tokens, reply } in queue.iter().filter(|call| !call.reply.is_closed()) {
        // A panic in a library costs one call, not the model: a cache names only tokens that were fully computed.
        let outcome = catch_unwind(AssertUnwindSafe(|| engine.complete(&prompt, max_tokens, || reply.is_closed())));
        let _ = reply.send(outcome.unwrap_or_else(|_| Err(crashed())));
    }
}

fn crashed() -> Error {
    Error::failed("it crashed")
}
