//! Numbers as they are written, since parsing rounds an integer of more than 64 bits.

/// One spelling for all that are equal: `12`, `12.0` and `1.2e1` give `12`. Integers keep every digit.
/// `None` for text that is no number, or that has leading zeros and so is more likely a code.
pub(crate) fn canonical(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 || (digits > 1 && unsigned.starts_with('0')) {
        return None;
    }
    let fraction = &unsigned[digits..];
    let is_whole = fraction.is_empty() || fraction.strip_prefix('.').is_some_and(is_zeros);
    let spelling = if is_whole {
        text[..text.len() - fraction.len()].to_owned()
    } else {
        text.parse::<f64>().ok().filter(|number| number.is_finite())?.to_string()
    };
    Some(if spelling == "-0" { "0".into() } else { spelling })
}

fn is_zeros(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte == b'0')
}

/// Every number in a valid JSON text.
pub(crate) fn literals(json: &str) -> impl Iterator<Item = &str> {
    let mut bytes = json.bytes().enumerate().peekable();
    std::iter::from_fn(move || {
        loop {
            match bytes.next()? {
                (_, b'"') => loop {
                    match bytes.next()?.1 {
                        b'"' => break,
                        b'\\' => _ = bytes.next(),
                        _ => {}
                    }
                },
                (start, b'-' | b'0'..=b'9') => {
                    while bytes.next_if(|(_, byte)| byte.is_ascii_digit() || b".eE+-".contains(byte)).is_some() {}
                    return Some(&json[start..bytes.peek().map_or(json.len(), |(end, _)| *end)]);
                }
                _ => {}
            }
        }
    })
}

/// Whether a JSON number is an integer that would come back from parsing as another one.
pub(crate) fn loses_digits(literal: &str) -> bool {
    !literal.contains(['.', 'e', 'E'])
        && literal.parse::<i64>().is_err()
        && literal.parse::<u64>().is_err()
        && !literal.parse::<f64>().is_ok_and(|rounded| rounded.to_string() == literal)
}
