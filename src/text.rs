//! Text made fit to show: safe for a terminal, shortened, or counted.

use std::{borrow::Cow, fmt::Write};

use rust_decimal::Decimal;

/// Prose for a terminal: control and direction-changing characters become visible marks.
/// Line breaks and tabs stay, and so do the joiners that emoji and some scripts need.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !has_acting_character(text) {
        return text.into();
    }
    mark(&text.replace("\r\n", "\n"), acts).into()
}

/// JSON for a terminal. It lets some controls stand bare; escaped, they read back the same.
pub fn inert_json(json: String) -> String {
    if !has_acting_character(&json) {
        return json;
    }
    let mut escaped = String::with_capacity(json.len() + 16);
    for c in json.chars() {
        if acts(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A value that a person signs off, on one line: line breaks, controls and every invisible
/// character are spelt out, so it can neither hide anything nor imitate the lines around it.
pub fn spelt_out(text: &str) -> Cow<'_, str> {
    let hides = |c: char| {
        !(' '..='~').contains(&c) && (c.is_control() || c.is_whitespace() || is_invisible(c))
    };
    if is_plain_ascii(text) || !text.contains(hides) {
        return text.into();
    }
    mark(text, hides).into()
}

/// Whether each byte is one printable character, a column wide.
pub fn is_plain_ascii(text: &str) -> bool {
    // Not stopping early lets the compiler check many bytes at once.
    text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte))
}

fn mark(text: &str, needs_mark: impl Fn(char) -> bool) -> String {
    let mut marked = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match c {
            _ if !needs_mark(c) => marked.push(c),
            '\n' => marked.push_str("\\n"),
            '\r' => marked.push_str("\\r"),
            '\t' => marked.push_str("\\t"),
            _ => _ = write!(marked, "<U+{:04X}>", u32::from(c)),
        }
    }
    marked
}

/// Decodes only the blocks that hold the first byte of a character for which `acts` may be true.
#[expect(clippy::needless_bitwise_bool, reason = "a test with no branch is vectorized")]
fn has_acting_character(text: &str) -> bool {
    const BLOCK_LENGTH: usize = 256;
    let may_act = |byte: u8| {
        let is_control = (byte < b' ') & (byte != b'\n') & (byte != b'\t');
        is_control | matches!(byte, 0x7F | 0xC2 | 0xD8 | 0xE2)
    };
    let starts = (0..).step_by(BLOCK_LENGTH);
    starts.zip(text.as_bytes().chunks(BLOCK_LENGTH)).any(|(start, block)| {
        block.iter().fold(false, |any, &byte| any | may_act(byte))
            && text[text.floor_char_boundary(start)..text.ceil_char_boundary(start + block.len())]
                .contains(acts)
    })
}

/// Whether a terminal would act on it rather than show it.
fn acts(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || steers_layout(c)
}

/// Direction marks, embeddings, overrides and isolates, and Unicode's own line separators.
fn steers_layout(c: char) -> bool {
    matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Unicode's default-ignorable characters, and the few others that draw nothing.
pub fn is_invisible(c: char) -> bool {
    matches!(
        u32::from(c),
        0xAD | 0x34F
            | 0x61C
            | 0x115F..=0x1160
            | 0x17B4..=0x17B5
            | 0x180B..=0x180F
            | 0x200B..=0x200F
            | 0x202A..=0x202E
            | 0x2060..=0x206F
            | 0x2800
            | 0x3164
            | 0xFE00..=0xFE0F
            | 0xFEFF
            | 0xFFA0
            | 0xFFF0..=0xFFFC
            | 0x1_3430..=0x1_343F
            | 0x1_BCA0..=0x1_BCA3
            | 0x1_D173..=0x1_D17A
            | 0xE_0000..=0xE_0FFF
    )
}

/// As in "1 row" and "2 rows".
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// With each run of white space as one space, and none at the ends.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        line.push_str(word);
        line.push(' ');
    }
    line.pop();
    line
}

/// With each Windows or old Mac line end as a line feed.
pub fn unix_lines(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for (index, part) in text.split('\r').enumerate() {
        if index > 0 && !part.starts_with('\n') {
            result.push('\n');
        }
        result.push_str(part);
    }
    result
}

/// At most the first `chars` characters.
pub fn first_chars(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// A cost in US dollars, with four decimals where two would show nothing.
pub fn dollars(cost: Option<Decimal>) -> String {
    let Some(cost) = cost else { return "cost unknown".into() };
    let places = if cost.is_zero() || cost >= Decimal::new(1, 2) { 2 } else { 4 };
    format!("${:.*}", places as usize, cost.round_dp(places))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_scan_finds_every_acting_character() {
        for character in '\0'..='\u{2fff}' {
            let text = format!("{}{character}", "a".repeat(255));
            assert_eq!(has_acting_character(&text), acts(character), "{character:?}");
        }
    }
}
