//! The form of a placeholder: `[LABEL_code]`, where the code alternates letters and digits.

use std::ops::Range;

const MAX_LABEL: usize = 24;
const MAX_CODE: usize = 10;
const MAX_LEN: usize = MAX_LABEL + MAX_CODE + "[_]".len();

// Without the characters that are mistaken for one another.
const LETTERS: &[u8] = b"abcdefghjkmnpqrstuvwxyz";
const DIGITS: &[u8] = b"23456789";

/// How a placeholder spells a kind.
pub fn label(kind: &str) -> String {
    let spell = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    let from_letter = kind.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let mut label: String = from_letter.chars().take(MAX_LABEL).map(spell).collect();
    label.truncate(label.trim_end_matches('_').len());
    if label.is_empty() { "PRIVATE".into() } else { label }
}

/// Codes lengthen as a vault fills, so that an altered or foreign one stays unlikely to be taken.
pub fn random(label: &str, taken: usize) -> String {
    let pairs = match taken {
        0..200 => 3,
        200..20_000 => 4,
        _ => MAX_CODE / 2,
    };
    let mut placeholder = String::with_capacity(label.len() + 2 * pairs + 3);
    placeholder.extend(["[", label, "_"]);
    for alphabet in [LETTERS, DIGITS].into_iter().cycle().take(2 * pairs) {
        placeholder.push(alphabet[fastrand::usize(..alphabet.len())].into());
    }
    placeholder.push(']');
    placeholder
}

fn is_inner(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn is_code(word: &str) -> bool {
    let is_pair = |pair: &[u8]| matches!(pair, [b'a'..=b'z', b'2'..=b'9']);
    (6..=MAX_CODE).contains(&word.len()) && word.as_bytes().chunks(2).all(is_pair)
}

/// The bracketed words that a vault should look up.
pub fn candidates(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'[', bytes).filter_map(move |start| {
        bytes.get(start + 1).filter(|first| first.is_ascii_uppercase())?;
        let inner = bytes[start + 1..].iter().take(MAX_LEN).take_while(|&&b| is_inner(b)).count();
        let close = start + 1 + inner;
        (bytes.get(close) == Some(&b']')).then_some(start..close + 1)
    })
}

/// The first thing that was meant as a placeholder, in a text that holds no real one: a label
/// in brackets with any ending or none, a label and a code however they are joined, or the exact form.
pub fn imitation(text: &str, is_label: impl Fn(&str) -> bool) -> Option<&str> {
    let bytes = text.as_bytes();
    let is_bare = |range: &Range<usize>| {
        is_label(&text[range.start + 1..range.end - 1])
            && !bytes[range.clone()].iter().any(u8::is_ascii_lowercase)
    };
    if let Some(bare) = candidates(text).find(is_bare) {
        return Some(&text[bare]);
    }
    // Any other joint counts only before a code, whose second character is a digit.
    let may_join = |&at: &usize| {
        bytes[at] == b'_'
            || (bytes.get(at + 2).is_some_and(u8::is_ascii_digit) && b"- :".contains(&bytes[at]))
    };
    (0..bytes.len()).filter(may_join).find_map(|at| {
        let joint = &text[at..=at];
        let after = bytes[at + 1..].iter().take_while(|b| b.is_ascii_alphanumeric()).count();
        let (code, end) = (&text[at + 1..at + 1 + after], at + 1 + after);
        if joint != "_" && !is_code(code) {
            return None;
        }
        // Markdown habits put a backslash before the underscore.
        let head = text[..at].strip_suffix('\\').unwrap_or(&text[..at]);
        let before = head.bytes().rev().take(MAX_LABEL).take_while(|&b| is_inner(b)).count();
        let start = head.len() - before;
        let label = &head[start..];
        let (opened, closed) = (text[..start].ends_with('['), text[end..].starts_with(']'));
        let capitals = !label.is_empty() && !label.bytes().any(|b| b.is_ascii_lowercase());
        let meant = if is_code(&code.to_ascii_lowercase()) {
            (opened && closed && joint == "_" && is_code(code))
                || is_label(&label.to_ascii_uppercase())
        } else {
            let numbered = !code.is_empty() && code.bytes().any(|b| b.is_ascii_digit());
            opened && (capitals || numbered) && is_label(&label.to_ascii_uppercase())
        };
        meant.then(|| &text[start - usize::from(opened)..end + usize::from(closed)])
    })
}

/// How much of a streaming text can be shown now: all but a placeholder that may be unfinished.
pub fn settled_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let inner = bytes.iter().rev().take(MAX_LEN).take_while(|&&b| is_inner(b)).count();
    let start = bytes.len() - inner;
    let label = bytes[start..].split(|&b| b == b'_').next().unwrap_or_default();
    let unfinished = text[..start].ends_with('[')
        && label.first().is_none_or(u8::is_ascii_uppercase)
        && !label.iter().any(u8::is_ascii_lowercase);
    if unfinished { start - 1 } else { text.len() }
}
