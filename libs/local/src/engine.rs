//! Greedy decoding under a grammar.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::path::Path;
use std::sync::Arc;

use llguidance::toktrie::TokenizerEnv;

use crate::grammar::Grammars;
use crate::llama::{Cache, Llama, Precision};
use crate::vocabulary::Vocabulary;
use crate::{Completion, Error, Prompt, Role, chat, hub};

const DEFAULT_MAX_TOKENS: usize = 1024;
/// A prompt is read in batches, which bounds memory and lets an abandoned call stop soon.
const BATCH: usize = 128;

pub struct Engine {
    llama: Llama,
    vocabulary: Arc<Vocabulary>,
    grammars: Grammars,
    /// One for each role, because a role's prompts all start with the same worked examples.
    caches: HashMap<Discriminant<Role>, Cache>,
}

impl Engine {
    pub fn load(folder: &Path, precision: Precision) -> Result<Engine, Error> {
        let llama = Llama::load(folder, precision)?;
        let vocabulary = Arc::new(Vocabulary::read(&folder.join(hub::TOKENIZER))?);
        Ok(Engine { llama, grammars: Grammars::new(vocabulary.clone())?, vocabulary, caches: HashMap::new() })
    }

    pub fn complete(
        &mut self,
        prompt: &Prompt,
        max_tokens: Option<usize>,
        abandoned: impl Fn() -> bool,
    ) -> Result<Completion, Error> {
        let input = self.vocabulary.encode_chat(&chat::turns(prompt), self.llama.window())?;
        let limit = max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).min(self.llama.window() - input.len());
        let mut matcher = self.grammars.matcher(&prompt.role)?;
        let cache = self.caches.entry(discriminant(&prompt.role)).or_default();
        let mut unread = cache.cut_back(&input).to_vec();
        let mut output = Vec::new();
        let stuck = |cause| Error::unfollowable("the schemas of this task", cause);
        loop {
            // Where the grammar leaves no choice, the model reads the tokens in one batch instead of choosing each.
            let forced = if matcher.is_stopped() { Vec::new() } else { matcher.consume_ff_tokens() };
            unread.extend(&forced);
            output.extend(forced);
            if output.len() > limit {
                return Err(Error::CutOff);
            }
            let allowed = matcher.compute_mask_or_eos().map_err(stuck)?;
            if matcher.is_stopped() {
                break;
            }
            let mut logits = Vec::new();
            for batch in unread.chunks(BATCH) {
                if abandoned() {
                    return Err(Error::CutOff);
                }
                logits = self.llama.read(batch, cache).map_err(Error::failed)?;
            }
            let choices = (0..allowed.len() as u32).zip(logits).filter(|(token, _)| allowed.is_allowed(*token));
            let (best, _) = choices.max_by(|a, b| a.1.total_cmp(&b.1)).ok_or_else(|| Error::failed("no token fits"))?;
            if best == self.vocabulary.eos_token() {
                break;
            }
            matcher.consume_token(best).map_err(stuck)?;
            output.push(best);
            unread = vec![best];
        }
        Ok(Completion {
            reply: chat::reply(&prompt.role, &self.vocabulary.tok_trie().decode_str(&output)),
            input_tokens: input.len() as u64,
            output_tokens: output.len() as u64,
        })
    }
}
