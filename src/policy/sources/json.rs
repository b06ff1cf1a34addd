//! The keys and scalars of JSON text, without building a tree or rounding a number.

use std::borrow::Cow;

/// For each byte, whether it is printable ASCII that begins no escape, placeholder or white space.
const IS_PLAIN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b'!');
    while byte.is_ascii() {
        table[byte as usize] = !matches!(byte, b'"' | b'\\' | b'[');
        byte += 1;
    }
    table
};

pub(super) enum Token<'a> {
    Key(Content<'a>),
    Scalar(Content<'a>),
    /// The end of an object, after which the last key no longer applies.
    ObjectEnd,
}

pub(super) enum Content<'a> {
    /// ASCII with single spaces and no placeholder, as most keys and scalars are.
    Normalised(&'a str),
    Decoded(Cow<'a, str>),
}

/// Visits the tokens of one or more JSON objects or arrays, as in JSON Lines. `None` if `text` has
/// anything but JSON tokens or its brackets are unbalanced; some tokens may have been visited then.
pub(super) fn visit_tokens<'a>(text: &'a str, mut visit: impl FnMut(Token<'a>)) -> Option<()> {
    let (bytes, mut offset, mut depth) = (text.as_bytes(), 0, 0_usize);
    while let Some(&byte) = bytes.get(offset) {
        let mut length = 1;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => {
                length = bytes[offset..].len() - bytes[offset..].trim_ascii_start().len();
            }
            b'{' | b'[' => depth += 1,
            _ if depth == 0 => return None,
            b',' | b':' => {}
            b']' => depth -= 1,
            b'}' => {
                depth -= 1;
                visit(Token::ObjectEnd);
            }
            b'"' => {
                let (content, rest) = split_string(&text[offset..])?;
                length = text.len() - offset - rest.len();
                let is_key = rest.trim_ascii_start().starts_with(':');
                visit(if is_key { Token::Key(content) } else { Token::Scalar(content) });
            }
            b'-' | b'0'..=b'9' => {
                let is_part =
                    |byte: &&u8| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E');
                length = bytes[offset..].iter().take_while(is_part).count();
                visit(Token::Scalar(Content::Normalised(&text[offset..offset + length])));
            }
            _ => {
                let mut literals = ["true", "false", "null"].into_iter();
                length = literals.find(|literal| text[offset..].starts_with(literal))?.len();
            }
        }
        offset += length;
    }
    (depth == 0).then_some(())
}

/// The content of the JSON string at the start of `text`, and the text after it.
fn split_string(text: &str) -> Option<(Content<'_>, &str)> {
    let bytes = text.as_bytes();
    let mut end = 1;
    loop {
        end += bytes[end..].iter().position(|&byte| !IS_PLAIN[usize::from(byte)])?;
        match bytes[end..] {
            [b'"', ..] => return Some((Content::Normalised(&text[1..end]), &text[end + 1..])),
            [b' ', next, ..] if end > 1 && IS_PLAIN[usize::from(next)] => end += 2,
            _ => break,
        }
    }
    let mut has_escape = false;
    loop {
        end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)?;
        if bytes[end] == b'"' {
            break;
        }
        (end, has_escape) = (end + 2, true);
    }
    // Only a lone surrogate fails to decode.
    let decoded = has_escape.then(|| serde_json::from_str(&text[..=end]).ok()).flatten();
    let string = decoded.map_or(Cow::Borrowed(&text[1..end]), Cow::Owned);
    Some((Content::Decoded(string), &text[end + 1..]))
}
