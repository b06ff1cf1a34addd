//! Rewriting what real JSON encoders emit, and serde_json rejects, into valid JSON.

use std::fmt::Write;

/// Below serde_json's recursion limit of 128, with room for an envelope.
const MAX_DEPTH: usize = 100;
const TOO_DEEP: &str = "\"[omitted: nested too deeply]\"";

/// Replaces lone surrogates with U+FFFD, escapes control characters and stray backslashes, quotes
/// bare words such as `NaN` and `1e999`, and omits containers deeper than `MAX_DEPTH`. Valid JSON
/// within that depth is unchanged.
pub fn repair_json(mut input: &str) -> String {
    let mut output = String::with_capacity(input.len());
    let mut depth = 0_usize;
    // The length of `output` before the container that exceeds `MAX_DEPTH`.
    let mut kept_length = 0;
    while let Some(first) = input.chars().next() {
        let word_length = input.find(|c| !is_word_character(c)).unwrap_or(input.len());
        if word_length > 0 {
            let word;
            (word, input) = input.split_at(word_length);
            let is_valid = matches!(word, "true" | "false" | "null")
                || word.parse::<serde_json::Number>().is_ok();
            let quote = if is_valid { "" } else { "\"" };
            output.extend([quote, word, quote]);
            continue;
        }
        input = &input[first.len_utf8()..];
        output.push(first);
        match first {
            '"' => copy_string(&mut input, &mut output),
            '{' | '[' => {
                if depth == MAX_DEPTH {
                    kept_length = output.len() - 1;
                }
                depth += 1;
            }
            '}' | ']' => {
                if depth == MAX_DEPTH + 1 {
                    output.truncate(kept_length);
                    output.push_str(TOO_DEEP);
                }
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
    }
    output
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '+' | '-' | '.')
}

/// Consumes `input` through the closing quote.
fn copy_string(input: &mut &str, output: &mut String) {
    while let Some(index) = input.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20)) {
        output.push_str(&input[..index]);
        *input = &input[index..];
        let (length, replacement) = match input.as_bytes() {
            [b'"', ..] => {
                *input = &input[1..];
                return output.push('"');
            }
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => (2, None),
            [b'\\', ..] => match parse_code_unit(input) {
                Some(0xD800..0xDC00)
                    if matches!(parse_code_unit(&input[6..]), Some(0xDC00..0xE000)) =>
                {
                    (12, None)
                }
                Some(0xD800..0xE000) => (6, Some("\u{fffd}")),
                Some(_) => (6, None),
                None => (1, Some("\\\\")),
            },
            control => {
                let _ = write!(output, "\\u{:04x}", control[0]);
                (1, Some(""))
            }
        };
        output.push_str(replacement.unwrap_or(&input[..length]));
        *input = &input[length..];
    }
    output.push_str(std::mem::take(input));
}

/// The value of the `\uXXXX` escape at the start of `text`.
fn parse_code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.get(..4)?;
    u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn invalid_tokens_are_repaired_in_place() {
        for (input, expected) in [
            (r#"["a\ud83d", "\ude00b", "\ud83d\ud83d\ude00"]"#, json!(["a�", "�b", "�😀"])),
            (r#"["\\ud83d", "C:\data", "\u12"]"#, json!([r"\ud83d", r"C:\data", r"\u12"])),
            ("[\"a\tb\u{1}\"]", json!(["a\tb\u{1}"])),
            ("[NaN, -Infinity, 1e999, -1.50e3]", json!(["NaN", "-Infinity", "1e999", -1500.0])),
        ] {
            assert_eq!(serde_json::from_str::<Value>(&repair_json(input)).unwrap(), expected);
        }
    }

    #[test]
    fn only_the_part_past_the_depth_limit_is_omitted() {
        let input = format!(r#"{{"a": {}"]"{}, "b": 1}}"#, "[".repeat(5000), "]".repeat(5000));
        let value: Value = serde_json::from_str(&repair_json(&input)).unwrap();
        assert_eq!(value["b"], 1);
        assert!(value["a"].to_string().contains(TOO_DEEP));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn valid_json_is_unchanged(text: String, number: i64, fraction in -1e300..1e300) {
            let input = json!({ &text: [&text, number, fraction, null, true] }).to_string();
            prop_assert_eq!(repair_json(&input), input);
        }

        #[test]
        fn any_string_content_becomes_valid(content in r"(\\u[dD][89c-f][0-9a-f]{0,2}|[\\u\x00-\x1fé+ ])*") {
            let repaired = repair_json(&format!("\"{content} \""));
            prop_assert!(serde_json::from_str::<String>(&repaired).is_ok(), "{}", repaired);
        }
    }
}
