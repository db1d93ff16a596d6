//! The user's own words in messages, and guesses at what they meant.

const MAX_QUOTED: usize = 160;
const MAX_LISTED: usize = 16;

/// In backticks, on one line and of a bounded length.
pub(crate) fn quoted(text: &str) -> String {
    let text = text.trim_end_matches('\n');
    let mut shown: String = text.chars().take(MAX_QUOTED).map(harmless).collect();
    if text.chars().nth(MAX_QUOTED).is_some() {
        shown += "...";
    }
    format!("`{shown}`")
}

/// Replaces what could move a terminal's cursor or reorder its text.
pub(crate) fn harmless(c: char) -> char {
    match c {
        '\t' | '\n' => ' ',
        '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

/// As in "`a`, `b` or `c`".
pub(crate) fn choices<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.into_iter().take(MAX_LISTED + 1).map(quoted).collect();
    if let Some(overflow) = names.get_mut(MAX_LISTED) {
        *overflow = "another".into();
    }
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// The name that `typed` is most likely a slip for.
pub(crate) fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let tolerated = (typed.len() / 3).clamp(1, 3);
    names
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= tolerated && name.len() <= MAX_QUOTED)
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= tolerated)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// A guess if there is one, else the list.
pub(crate) fn suggestion(typed: &str, names: &[&str]) -> String {
    match closest(typed, names.iter().copied()) {
        Some(name) => format!("did you mean {}?", quoted(name)),
        None => format!("use {}", choices(names.iter().copied())),
    }
}
