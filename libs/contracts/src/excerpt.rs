//! Shortens text for a model or a message.

use std::borrow::Cow;

/// The head and tail of `text` around a note of what is left out, in at most `max_bytes`.
/// Where the note itself would not fit, the head and an ellipsis.
pub fn excerpt(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let Some(room) = max_bytes.checked_sub(note(text.len()).len()) else {
        let dots = &"..."[..max_bytes.min(3)];
        return Cow::Owned(format!("{}{dots}", &text[..text.floor_char_boundary(max_bytes - dots.len())]));
    };
    let head_end = text.floor_char_boundary(room - room / 3);
    let tail_start = text.ceil_char_boundary(text.len() - room / 3);
    Cow::Owned([&text[..head_end], &note(tail_start - head_end), &text[tail_start..]].concat())
}

fn note(left_out: usize) -> String {
    format!(" [... {left_out} bytes left out ...] ")
}
