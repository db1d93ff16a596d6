//! JSON's strings, read leniently: the text may be cut off, or no JSON at all.

use super::edits::Edit;

/// The first quote from `start` on that is not escaped, or else the end of the text.
pub(super) fn next_quote(text: &str, start: usize) -> usize {
    let mut at = start;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => return at,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

pub(super) struct Unescaped {
    pub text: String,
    /// Where each escape ends: here, and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// `None` if there is no escape.
    pub fn of(original: &str) -> Option<Self> {
        let (mut text, mut ends) = (String::new(), Vec::new());
        let mut rest = original;
        while let Some((before, after)) = rest.split_once('\\') {
            let (meant, length) = escape(after).unwrap_or(('\\', 0));
            text += before;
            text.push(meant);
            rest = &after[length..];
            if length > 0 {
                ends.push((text.len(), original.len() - rest.len()));
            }
        }
        (!ends.is_empty()).then(|| Self { text: text + rest, ends })
    }

    /// The same edit, for the original.
    pub fn escaped(&self, edit: Edit) -> Edit {
        let range = self.original_offset(edit.range.start)..self.original_offset(edit.range.end);
        Edit { range, replacement: edit.replacement.replace('\\', r"\\").replace('"', r#"\""#) }
    }

    fn original_offset(&self, at: usize) -> usize {
        let before = &self.ends[..self.ends.partition_point(|(end, _)| *end <= at)];
        before.last().map_or(at, |(end, original_end)| original_end + (at - end))
    }
}

/// What the text after a backslash stands for, and how many of its bytes say so.
fn escape(text: &str) -> Option<(char, usize)> {
    let meant = match text.chars().next()? {
        same @ ('"' | '\\' | '/') => same,
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        _ => {
            let second = text.get(5..).and_then(|rest| code_unit(rest.strip_prefix('\\')?));
            let decoded = char::decode_utf16([code_unit(text)?].into_iter().chain(second)).next()?;
            let meant = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((meant, meant.len_utf16() * 6 - 1));
        }
    };
    Some((meant, 1))
}

fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok()
}
