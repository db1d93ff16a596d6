//! Refuses a prompt that clearly does not fit the model's context window.

use planaria_proto::{Fault, FaultClass};
use planaria_team::{Model, Provider};

use crate::{Entry, Prompt};

/// Ollama's own default can be as small as 4,096 tokens, which a few tool results fill.
const OLLAMA_DEFAULT: u64 = 16_384;
/// English has about four, so the estimate stays below the true count.
const CHARACTERS_PER_TOKEN: u64 = 6;

pub fn size(model: &Model) -> Option<u64> {
    model.context_window.or((model.provider == Provider::Ollama).then_some(OLLAMA_DEFAULT))
}

pub fn check(model: &Model, prompt: &Prompt) -> Result<(), Fault> {
    let Some(window) = size(model) else { return Ok(()) };
    // Lengths alone settle nearly every call, without reading the text.
    if measure(prompt, str::len) / CHARACTERS_PER_TOKEN <= window {
        return Ok(());
    }
    let tokens = measure(prompt, costly_characters) / CHARACTERS_PER_TOKEN;
    if tokens <= window {
        return Ok(());
    }
    let message = format!(
        "the prompt has at least {tokens} tokens, and the window holds {window}. \
         Raise `context_window` if the model allows it, or split the task."
    );
    Err(Fault::new(FaultClass::ContextOverflow, message))
}

/// Leaves out spaces and repeats, as one token can hold a long run of them.
fn costly_characters(text: &str) -> usize {
    let mut previous = ' ';
    text.chars().filter(|&next| std::mem::replace(&mut previous, next) != next && !next.is_whitespace()).count()
}

fn measure(prompt: &Prompt, size: fn(&str) -> usize) -> u64 {
    let opening = &prompt.opening;
    let tools = opening.tools.iter().map(|tool| size(&tool.name) + size(&tool.description));
    let history = prompt.history.iter().map(|entry| match &**entry {
        Entry::Note(note) => size(note),
        Entry::Turn { turn, results } => {
            let arguments = turn.calls.iter().filter(|call| call.problem.is_empty()).map(|call| &call.arguments);
            arguments.chain(results).chain([&turn.text]).map(|text| size(text)).sum()
        }
    });
    (size(&opening.system) + size(&opening.user) + tools.chain(history).sum::<usize>()) as u64
}
