//! E-mail addresses.

use std::ops::Range;

use crate::privacy::view::colour_len;

/// With no spaces to go by, this much before the `@` is taken as a name in CJK script.
const MAX_CJK_NAME: usize = 8;
/// `logo@2x.png` is a file.
const FILE_ENDINGS: [&str; 6] = ["png", "jpg", "jpeg", "gif", "svg", "webp"];

pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'@', text.as_bytes())
        .filter_map(|at| Some(at - name_len(&text[..at])?..at + 1 + domain_len(&text[at + 1..])?))
}

/// A letter or digit of a script that puts spaces between its words.
fn is_spaced(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || (matches!(c, '\u{c0}'..'\u{800}' | '\u{1e00}'..'\u{2000}') && c.is_alphabetic())
}

/// The offsets of `..`. A `str` search costs more to set up than an address does to scan.
fn find_ellipses(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    let pairs = text.as_bytes().array_windows().enumerate();
    pairs.filter_map(|(offset, pair)| (pair == b"..").then_some(offset))
}

fn name_len(before: &str) -> Option<usize> {
    let rest =
        before.trim_end_matches(|c| is_spaced(c) || matches!(c, '.' | '_' | '+' | '-' | '\''));
    let run = &before[rest.len()..];
    let is_coloured = rest.trim_end_matches(|c| matches!(c, '0'..='9' | ';')).ends_with("\u{1b}[");
    let run = colour_len(run).filter(|_| is_coloured).map_or(run, |len| &run[len..]);
    // An ellipsis before an address is not part of it, and neither is an opening quote.
    let name = find_ellipses(run)
        .next_back()
        .map_or(run, |dots| &run[dots..])
        .trim_start_matches(['.', '-', '\'']);
    let len = if run.is_empty() {
        before
            .chars()
            .rev()
            .take(MAX_CJK_NAME)
            .take_while(|c| c.is_alphabetic())
            .map(char::len_utf8)
            .sum()
    } else {
        name.len()
    };
    (len > 0).then_some(len)
}

fn domain_len(after: &str) -> Option<usize> {
    let spaced = after.starts_with(is_spaced);
    let is_part = |c: char| if spaced { is_spaced(c) } else { c.is_alphanumeric() };
    let run = after.split(|c| !is_part(c) && c != '.' && c != '-').next()?;
    let run = find_ellipses(run).next().map_or(run, |dots| &run[..dots]);
    run.rmatch_indices('.').filter(|&(dot, _)| dot > 0).find_map(|(dot, _)| {
        let last = run[dot + 1..].split('.').next()?;
        let ending = if last.starts_with("xn--") {
            last
        } else {
            last.split(|c: char| !c.is_alphabetic()).next()?
        };
        // In `example.com.Please`, a sentence has lost the space before it.
        let is_sentence = matches!(ending.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..])
            && run[..dot].rsplit_once('.').is_some_and(|(_, part)| {
                matches!(part.len(), 2 | 3) && part.bytes().all(|b| b.is_ascii_lowercase())
            });
        (ending.len() >= 2 && !is_sentence && !FILE_ENDINGS.contains(&ending))
            .then_some(dot + 1 + ending.len())
    })
}
