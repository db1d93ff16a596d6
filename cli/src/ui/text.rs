//! Words for people. Text from users, models and tools passes through here, so that it cannot steer a terminal.

use std::path::Path;

use planaria_proto::Usage;

use crate::Shared;

fn harmless(character: char) -> char {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if character.is_control() || reorders { char::REPLACEMENT_CHARACTER } else { character }
}

/// On one line, and at most `limit` characters long.
pub fn line(text: &str, limit: usize) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(limit).map(harmless).collect();
    line.extend(characters.next().map(|_| '…'));
    line
}

/// Keeps its lines and tabs.
pub fn block(text: &str) -> String {
    text.replace("\r\n", "\n").chars().map(|it| if matches!(it, '\n' | '\t') { it } else { harmless(it) }).collect()
}

pub fn count(number: u64, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1}s", milliseconds as f64 / 1000.0)
}

pub fn spending(usage: Usage) -> String {
    let tokens = count(usage.input_tokens.saturating_add(usage.output_tokens), "token");
    if usage.cost_usd > 0.0 { format!("{tokens} · ${:.4}", usage.cost_usd) } else { tokens }
}

pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
        true => text.into_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// A command that the user can paste.
pub fn command(words: &str, shared: &Shared) -> String {
    match shared.data == Path::new(crate::DEFAULT_DATA) {
        true => format!("planaria {words}"),
        false => format!("planaria {words} --data {}", shell_word(&shared.data)),
    }
}
