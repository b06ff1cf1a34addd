//! The spelling in which values and inputs are compared.

use unicode_normalization::UnicodeNormalization;

use crate::text::is_invisible;

/// `text` as it would appear in `Corpus::lowercase`.
pub(super) fn fold_text(text: &str) -> String {
    let (mut normalised, mut folded) = (String::new(), String::new());
    push_normalised(&mut normalised, text);
    push_lowercase(&mut folded, &normalised);
    folded
}

/// Appends `text` in NFKC, without invisible characters, and with single spaces between words.
/// `buffer` is empty or ends with a line feed.
pub(super) fn push_normalised(buffer: &mut String, text: &str) {
    let mut rest = text;
    loop {
        let (unchanged, changed) = rest.split_at(measure_unchanged(rest, is_word_start(buffer)));
        buffer.push_str(unchanged);
        let Some(first) = changed.chars().next() else { break };
        let length = if first.is_ascii_whitespace() {
            push_character(buffer, ' ');
            changed.len() - changed.trim_ascii_start().len()
        } else if map_to_ascii(first).is_ascii() {
            push_character(buffer, map_to_ascii(first));
            first.len_utf8()
        } else {
            let length = changed.find(is_stable).unwrap_or(changed.len());
            // A combining mark composes with the preceding character.
            let base = if is_word_start(buffer) { None } else { buffer.pop() };
            let visible = changed[..length].chars().map(map_to_ascii).filter(|&c| !is_invisible(c));
            base.into_iter().chain(visible).nfkc().for_each(|c| push_character(buffer, c));
            length
        };
        rest = &changed[length..];
    }
    if buffer.ends_with(' ') {
        buffer.pop();
    }
}

fn is_word_start(buffer: &str) -> bool {
    matches!(buffer.as_bytes(), [] | [.., b' ' | b'\n'])
}

fn push_character(buffer: &mut String, character: char) {
    if !character.is_whitespace() {
        buffer.push(character);
    } else if !is_word_start(buffer) {
        buffer.push(' ');
    }
}

/// The length in bytes of the prefix of `text` that is already normalised.
#[expect(clippy::needless_bitwise_bool, reason = "a test with no branch is vectorized")]
fn measure_unchanged(text: &str, is_word_start: bool) -> usize {
    if is_word_start && text.starts_with(' ') {
        return 0;
    }
    let is_special =
        |byte: u8, next: u8| !(b' '..0x80).contains(&byte) | (byte == b' ') & (next == b' ');
    let mut offset = 0;
    loop {
        offset += find_byte_pair(&text.as_bytes()[offset..], is_special);
        let rest = &text[offset..];
        let length = rest.find(|c: char| c.is_ascii() || !is_stable(c)).unwrap_or(rest.len());
        if length == 0 {
            return offset;
        }
        offset += length;
    }
}

/// The index of the first byte that passes `test` with its successor (0 for the last byte), or the
/// length of `bytes`.
fn find_byte_pair(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> usize {
    const BLOCK_LENGTH: usize = 16;
    let mut start = 0;
    // With no early exit within a block, the compiler tests its bytes at once.
    while let Some(block) = bytes[start..].first_chunk::<{ BLOCK_LENGTH + 1 }>()
        && !(0..BLOCK_LENGTH).fold(false, |any, index| any | test(block[index], block[index + 1]))
    {
        start += BLOCK_LENGTH;
    }
    (start..bytes.len())
        .find(|&index| test(bytes[index], bytes.get(index + 1).copied().unwrap_or(0)))
        .unwrap_or(bytes.len())
}

/// Whether NFKC leaves `c` unchanged. It covers the letters of the most common scripts only.
fn is_stable(c: char) -> bool {
    c.is_ascii()
        || matches!(c, '一'..='鿿' | '、'..='。' | 'ぁ'..='ゖ' | 'ァ'..='ー' | '가'..='힣')
        || matches!(c, 'À'..='ı' | 'Ł'..='ň' | 'Ŋ'..='ž' | 'Ύ'..='ώ' | 'Ѐ'..='џ' | 'Ạ'..='ỹ')
        || matches!(c, '\u{5D0}'..='\u{5EA}' | '\u{621}'..='\u{64A}' | '\u{900}'..='\u{93B}')
        || matches!(c, '\u{93D}'..='\u{94D}' | '\u{E01}'..='\u{E32}' | '\u{E34}'..='\u{E4E}')
}

fn map_to_ascii(c: char) -> char {
    match u32::from(c) {
        // A model reads Unicode tag characters as the ASCII that they mirror.
        code @ 0xE_0020..=0xE_007E => char::from_u32(code - 0xE_0000).unwrap_or(c),
        code @ 0xFF01..=0xFF5E => char::from_u32(code - 0xFEE0).unwrap_or(c),
        0x2010..=0x2013 | 0x2212 => '-',
        0x2018 | 0x2019 => '\'',
        _ => c,
    }
}

/// Keeps a character whose lower case has another length, so that byte offsets stay equal.
#[expect(clippy::needless_bitwise_bool, reason = "a test with no branch is vectorized")]
pub(super) fn push_lowercase(buffer: &mut String, text: &str) {
    // Accented Latin, Greek, Cyrillic and Armenian, without the lower-case half of Cyrillic.
    let may_be_upper_case = |byte: u8, next: u8| {
        (0xC3..=0xD5).contains(&byte) & (byte != 0xD1) & !((byte == 0xD0) & (next >= 0xB0))
            | (byte == 0xE1)
    };
    let (start, mut copied_length, mut offset) = (buffer.len(), 0, 0);
    loop {
        offset += find_byte_pair(&text.as_bytes()[offset..], may_be_upper_case);
        let Some(character) = text[offset..].chars().next() else { break };
        let (length, lower) = (character.len_utf8(), character.to_lowercase().next());
        if let Some(lower) = lower.filter(|&it| it != character && it.len_utf8() == length) {
            buffer.push_str(&text[copied_length..offset]);
            buffer.push(lower);
            copied_length = offset + length;
        }
        offset += length;
    }
    buffer.push_str(&text[copied_length..]);
    buffer[start..].make_ascii_lowercase();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_spellings_fold_to_one() {
        for (text, expected) in [
            (" \tA  b\r\n c ", "a b c"),
            ("Rene\u{200b}\u{301}E \u{a0}\u{3000}ŁÓDŹ", "renée łódź"),
            ("订单ＯＲＤ－７，ﬁn", "订单ord-7,fin"),
            ("a \u{200b} \u{e0042}\u{2013}1 \u{feff}", "a b-1"),
        ] {
            assert_eq!(fold_text(text), expected);
        }
    }

    #[test]
    fn nfkc_changes_no_stable_character() {
        for character in ('\0'..='\u{ffff}').filter(|&c| is_stable(c)) {
            assert!([character].into_iter().nfkc().eq([character]), "{character:?}");
        }
    }
}
