//! Decides where a part of a name or an address is masked again once it is known.

use std::ops::Range;

use super::{
    names::{score_following_context, score_preceding_context},
    tokens::Tokens,
};
use crate::privacy::lexicon::{Cue, Entry, FUNCTION, LARGE_PLACE, NON_PERSON, PLACE};

/// The bytes on each side of a word that hold its context.
const CONTEXT_LENGTH: usize = 40;

/// A town or a region on its own is not personal, and a short number is too ambiguous.
pub fn can_address_part_recur(part: &str) -> bool {
    if part.contains(|c: char| c.is_ascii_digit()) {
        return part.len() >= 5;
    }
    let is_street_word = |word: &str| {
        matches!(Entry::look_up(word).get_cue(), Cue::Street | Cue::WeakStreet | Cue::StreetPrefix)
    };
    part.contains(' ')
        && part.split(' ').any(is_street_word)
        && !Entry::look_up(part).has_any(PLACE)
}

/// Whether the known name at `range` means the person there. `Brown` may be a colour, and `Austin`
/// a city.
pub fn is_name_in_context(text: &str, range: Range<usize>) -> bool {
    let is_lower_case = text[range.clone()].starts_with(char::is_lowercase);
    if is_lower_case && is_within_record_key(text, &range) {
        return false;
    }
    let entry = Entry::look_up(&text[range.clone()]);
    if !entry.is_ordinary() && !entry.has_any(LARGE_PLACE) {
        return true;
    }
    // In lower case it needs a cue word before it, which a JSON key or a lone value lacks.
    if is_lower_case && !text[..range.start].ends_with(' ') {
        return false;
    }
    let start = text.floor_char_boundary(range.start.saturating_sub(CONTEXT_LENGTH));
    let tokens = Tokens::new(&text[start..text.floor_char_boundary(range.end + CONTEXT_LENGTH)]);
    let Some(index) = tokens.list.iter().position(|token| start + token.end == range.end) else {
        return false;
    };
    let score =
        score_preceding_context(&tokens, index) + score_following_context(&tokens, index + 1);
    let is_before_word =
        tokens.get_gap(index + 1) == " " && !tokens.get_token(index + 1).has_any(FUNCTION);
    let min_score = match () {
        () if is_lower_case => 3,
        // Capitalized for another reason: `Will you`, `in May`, `Brown leather`, `Rose Gold`.
        () if entry.has_any(FUNCTION | NON_PERSON) => 1,
        () if is_before_word
            && (tokens.is_sentence_start(index)
                || tokens.get_token(index + 1).is_capitalized()) =>
        {
            1
        }
        () => 0,
    };
    score >= min_score
}

/// Whether `range` is part of a key such as `ada_lovelace_1815`, which the model must pass on whole.
fn is_within_record_key(text: &str, range: &Range<usize>) -> bool {
    let is_key_byte = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    let rest = &text.as_bytes()[range.end..];
    let rest =
        &rest[..rest.iter().take(CONTEXT_LENGTH).take_while(|byte| is_key_byte(byte)).count()];
    matches!(rest, [b'_', .., b'0'..=b'9'])
}
