//! Splitting long lines into pieces of bounded length.

use crate::privacy::settled_len;

/// Longer lines are shown in pieces, which keeps the cost of any one line small.
pub const LONGEST_LINE: usize = 8 * 1024;

/// A start of `text` no longer than `LONGEST_LINE`, ending where a break is least noticed.
/// What follows the limit has no bearing on it, so it is the same however the text arrived.
pub fn first_piece(text: &str) -> &str {
    if text.len() < LONGEST_LINE {
        return text;
    }
    let (from, to) =
        (text.floor_char_boundary(LONGEST_LINE - 512), text.floor_char_boundary(LONGEST_LINE));
    let tail = &text[from..to];
    let end = [". ", "。", " "].iter().find_map(|stop| Some(tail.rfind(stop)? + stop.len()));
    &text[..from + end.unwrap_or_else(|| settled_len(tail))]
}

/// One line as pieces of bounded length, and always at least one.
pub fn split_line(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let text = rest?;
        let piece = first_piece(text);
        rest = Some(&text[piece.len()..]).filter(|rest| !rest.is_empty());
        Some(piece)
    })
}
