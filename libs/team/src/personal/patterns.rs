//! What the patterns match in plain text.

use regex::Regex;

use super::edits::{Edit, MASK};

/// Past this many rounds, a stretch that keeps matching is masked whole, to keep the work linear.
const MAX_ROUNDS: usize = 16;

/// Afterwards no pattern matches between two masks. That takes rounds, as `^` and `\b` match anew beside a mask.
pub(super) fn find(patterns: &[Regex], text: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    if patterns.is_empty() {
        return edits;
    }
    let mut offset = 0;
    for stretch in text.split(MASK) {
        cover(patterns, stretch, offset, MAX_ROUNDS, &mut edits);
        offset += stretch.len() + MASK.len();
    }
    edits
}

fn cover(patterns: &[Regex], text: &str, offset: usize, rounds: usize, edits: &mut Vec<Edit>) {
    // Each pattern searches alone, so that a short match cannot hide a longer one.
    let mut matches: Vec<_> =
        patterns.iter().flat_map(|pattern| pattern.find_iter(text)).map(|found| found.range()).collect();
    if matches.is_empty() {
        return;
    }
    if rounds == 0 {
        return edits.push(Edit::masking(0..text.len()).shifted(offset));
    }
    matches.sort_by_key(|range| range.start);
    let mut done = 0;
    for range in matches {
        if range.start > done {
            cover(patterns, &text[done..range.start], offset + done, rounds - 1, edits);
        }
        done = done.max(range.end);
        edits.push(Edit::masking(range).shifted(offset));
    }
    cover(patterns, &text[done..], offset + done, rounds - 1, edits);
}
