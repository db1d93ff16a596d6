//! Turns text into tokens and back, for the model and for its grammars.

use std::path::Path;

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::Error;
use crate::chat::Turn;

pub struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    turn_start: u32,
}

impl Vocabulary {
    pub fn read(path: &Path) -> Result<Vocabulary, Error> {
        let text = std::fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
        let json: Value = serde_json::from_slice(&text).map_err(|cause| Error::unreadable(path, cause))?;
        // Other kinds put a space before each piece of text, which would break the text that a grammar forces.
        if json["decoder"]["type"] != "ByteLevel" {
            return Err(Error::unsupported("its tokenizer is not byte-level"));
        }
        let mut tokenizer = Tokenizer::from_bytes(&text).map_err(|cause| Error::unreadable(path, cause))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|cause| Error::unreadable(path, cause))?;
        // Despite its name, this makes `<|im_end|>` in a text stay text.
        tokenizer.set_encode_special_tokens(true);
        let marker = |name| {
            let id = tokenizer.token_to_id(name).filter(|_| tokenizer.get_added_vocabulary().is_special_token(name));
            id.ok_or_else(|| Error::unsupported(format!("its tokenizer has no special token {name}")))
        };
        let (turn_start, turn_end) = (marker("<|im_start|>")?, marker("<|im_end|>")?);
        let words = llguidance::token_bytes_from_tokenizer_json(&json).map_err(|why| Error::unreadable(path, why))?;
        let trie = TokTrie::from(&TokRxInfo::new(words.len() as u32, turn_end), &words);
        Ok(Vocabulary { tokenizer, trie, turn_start })
    }

    /// Writes `turns` in ChatML and opens the assistant's turn. Fails if that leaves no room for a reply.
    pub fn encode_chat(&self, turns: &[Turn], window: usize) -> Result<Vec<u32>, Error> {
        let check = |tokens| if tokens < window { Ok(()) } else { Err(Error::TooLong { tokens, window }) };
        // Megabytes take seconds to tokenize, and their length alone rules them out.
        check(turns.iter().map(|turn| turn.text.len()).sum::<usize>() / self.trie.max_token_len())?;
        let mut tokens = Vec::new();
        for Turn { speaker, text } in turns {
            tokens.push(self.turn_start);
            tokens.extend(self.tokenize(&format!("{speaker}\n{text}")));
            tokens.push(self.eos_token());
            tokens.extend(self.tokenize("\n"));
        }
        tokens.push(self.turn_start);
        tokens.extend(self.tokenize("assistant\n"));
        check(tokens.len()).map(|()| tokens)
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().to_vec(),
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        })
    }
}
