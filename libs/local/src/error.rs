use std::fmt::Display;
use std::path::Path;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// May pass by itself: the network or the server failed.
    #[error("{0}. Check the network and try again; the download carries on where it stopped")]
    Download(String),
    /// Will not pass until the user changes something.
    #[error("{0}")]
    Setup(String),
    #[error(
        "the prompt has at least {tokens} tokens, and the local model has room for {window} with its reply. \
         Shorten the goal or the tools' results, or use a larger model"
    )]
    TooLong { tokens: usize, window: usize },
    #[error(
        "the local model reached its token limit before it finished. Raise `max_tokens`, or ask for a shorter answer"
    )]
    CutOff,
}

impl Error {
    pub(crate) fn unreadable(file: &Path, cause: impl Display) -> Error {
        Error::Setup(format!(
            "cannot load {}: {cause}. A model's folder needs a whole config.json, tokenizer.json and model.safetensors",
            file.display()
        ))
    }

    pub(crate) fn unsupported(why: impl Display) -> Error {
        Error::Setup(format!(
            "this model cannot run in process: {why}. Use a Llama that chats in ChatML, such as {}, \
             or run this one behind an OpenAI-compatible server",
            crate::DEFAULT_MODEL
        ))
    }

    pub(crate) fn unfollowable(what: impl Display, cause: impl Display) -> Error {
        // The rest of the cause points into a grammar that the user never wrote.
        let cause = cause.to_string();
        let line = cause.lines().next().unwrap_or_default();
        let cause = line.split_once("failed to compile JSON schema: ").map_or(line, |(_, reason)| reason);
        Error::Setup(format!("the local model cannot follow {what}: {cause}. Simplify that, or use another model"))
    }

    pub(crate) fn failed(cause: impl Display) -> Error {
        Error::Setup(format!("the local model failed: {cause}. Check its files and the free memory"))
    }
}
