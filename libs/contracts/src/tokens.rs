//! What counts as a whole token in plain text.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

/// A number grouped in thousands, or words joined by hyphens and points, as in `A-12` and `-3.5`.
/// Scripts that use no spaces are left out, or a whole sentence would be one token.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+";
    let grouped = r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?(?-u:\b)";
    Regex::new(&format!(r"{grouped}|(?:-?[0-9]+(?:\.[0-9]+)?[eE]\+|-?[0-9]|{word})(?:[-.]?{word})*"))
        .expect("the pattern is fixed")
});

pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    TOKEN.find_iter(text).map(|token| token.as_str())
}

/// For each phrase, whether some text holds it without cutting a token in two. One pass serves all the phrases.
pub(crate) fn find_phrases(phrases: &[&str], texts: &[String]) -> Vec<bool> {
    let mut found = vec![false; phrases.len()];
    let Ok(searcher) = AhoCorasick::new(phrases) else { return found };
    for text in texts {
        let mut inside_token = vec![false; text.len() + 1];
        for token in TOKEN.find_iter(text) {
            inside_token[token.start() + 1..token.end()].fill(true);
        }
        for place in searcher.find_overlapping_iter(text) {
            found[place.pattern().as_usize()] |= !inside_token[place.start()] && !inside_token[place.end()];
        }
    }
    found
}
