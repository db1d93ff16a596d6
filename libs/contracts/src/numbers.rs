//! Numbers as they are written, since parsing rounds an integer of more than 64 bits.

use serde_json::{Number, Value};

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

/// Whether two JSON numbers are equal, judged by their digits and with no rounding.
pub(crate) fn equal(one: &str, other: &str) -> bool {
    decimal(one).is_some_and(|one| Some(one) == decimal(other))
}

/// Whether it is negative, its digits without zeros at either end, and the power of ten of the last one.
fn decimal(text: &str) -> Option<(bool, String, i64)> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    let all = [whole, fraction].concat();
    let leading = all.trim_end_matches('0');
    let power = i64::from(exponent.parse::<i32>().ok()?) + whole.len() as i64 - leading.len() as i64;
    Some(match leading.trim_start_matches('0') {
        "" => (false, String::new(), 0),
        digits => (unsigned.len() < text.len(), digits.to_owned(), power),
    })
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

/// As `loses_digits`, and also for a fraction with more digits than any double needs.
pub(crate) fn is_rounded(literal: &str) -> bool {
    loses_digits(literal)
        || (literal.contains(['.', 'e', 'E']) && decimal(literal).is_none_or(|(_, digits, _)| digits.len() > 17))
}

/// The number that prints as `text` does, but for zeros at the end of a fraction.
pub(crate) fn exact_number(text: &str) -> Option<Number> {
    fn digits(text: &str) -> &str {
        let is_decimal = text.contains('.') && !text.contains(['e', 'E']);
        if is_decimal { text.trim_end_matches('0').trim_end_matches('.') } else { text }
    }
    text.parse().ok().filter(|number: &Number| digits(&number.to_string()) == digits(text))
}

/// `3.0` as `3`. From 2^53 on, a float stands for several integers.
pub(crate) fn whole(number: &Number) -> Option<Value> {
    if !number.is_f64() {
        return Some(number.clone().into());
    }
    let float = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < (1u64 << 53) as f64)?;
    Some((float as i64).into())
}
