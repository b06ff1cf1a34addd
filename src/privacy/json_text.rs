//! Keeps a text that is JSON valid while values and placeholders change places in it.

use std::{borrow::Cow, cell::LazyCell, ops::Range};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::structure::find_string_end;

pub fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The number or boolean that `text` spells, unless reading it would lose digits.
pub fn literal(text: &str) -> Option<Value> {
    match serde_json::from_str(text).ok()? {
        Value::Number(number) if number.is_f64() && !text.contains(['.', 'e', 'E']) => None,
        value @ (Value::Number(_) | Value::Bool(_)) => Some(value),
        _ => None,
    }
}

/// The quote that `text` ends with, and the backslashes before it.
pub fn final_quote(text: &str) -> Option<&str> {
    Some(&text[text.strip_suffix('"')?.trim_end_matches('\\').len()..])
}

pub fn needs_escapes(value: &str) -> bool {
    value.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
}

/// `value` as it is spelt inside a string that opens with `quote`.
pub fn escape<'a>(value: &'a str, quote: &str) -> Cow<'a, str> {
    escape_to_depth(value, quote.len().ilog2() as usize + 1)
}

/// `value` with `depth` levels of JSON escapes applied.
pub fn escape_to_depth(value: &str, depth: usize) -> Cow<'_, str> {
    (0..depth).fold(value.into(), |value, _| {
        let quoted = Value::from(value).to_string();
        quoted[1..quoted.len() - 1].to_owned().into()
    })
}

/// Tells, for ranges taken in order, which are bare numbers or booleans: a placeholder for one
/// needs quotes. Gives the whole literal's range, and the quote to use at that depth.
pub fn bare_literals<'a>(
    text: &'a str,
) -> impl FnMut(Range<usize>) -> Option<(Range<usize>, &'a str)> {
    let bytes = text.as_bytes();
    let valid = LazyCell::new(move || is_json(text));
    let mut outside = 0;
    move |range| {
        let in_number = |b: &&u8| b.is_ascii_digit() || b"+-.eE".contains(b);
        let found = &text[range.clone()];
        let is_literal =
            found.as_bytes().iter().all(|b| in_number(&b)) || matches!(found, "true" | "false");
        if !is_literal || bytes[..range.start].ends_with(b"\"") {
            return None;
        }
        if *valid {
            while let Some(open) =
                bytes.get(outside..range.start).and_then(|b| memchr::memchr(b'"', b))
            {
                outside = find_string_end(bytes, outside + open + 1, b'"') + 1;
            }
            if outside <= range.start {
                let start =
                    range.start - bytes[..range.start].iter().rev().take_while(in_number).count();
                outside = range.end + bytes[range.end..].iter().take_while(in_number).count();
                return Some((start..outside, "\""));
            }
        }
        // Nested, cut off or amid prose: only a key before it shows that this is JSON.
        let quote = final_quote(text[..range.start].trim_end().strip_suffix(':')?)?;
        let ends = matches!(bytes[range.end..].trim_ascii_start(), [] | [b',' | b'}', ..]);
        (ends && (quote.len() > 1 || !*valid)).then_some((range, quote))
    }
}
