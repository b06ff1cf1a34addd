//! Splits a name into words and an address into street, unit, town, region and postcode. Each part
//! gets its own placeholder, because tools take them as separate arguments.

use std::ops::Range;

use super::{
    addresses::{is_british_postcode, is_postcode},
    chinese_addresses::DIVISIONS,
    tokens::{Shape, Tokens},
};
use crate::privacy::{
    kind,
    lexicon::{Cue, Entry},
};

/// Reports the parts of `value`, which is one part unless `kind` is a name or an address.
pub fn split_value(value: &str, kind: &str, mut report: impl FnMut(Range<usize>)) {
    let get_range = |part: &str| {
        let start = part.as_ptr().addr() - value.as_ptr().addr();
        start..start + part.len()
    };
    match kind {
        kind::NAME => {
            let words = value.split(|c: char| c.is_whitespace() || c == ',');
            for word in words.filter(|word| !word.is_empty()) {
                let is_title = word.len() < value.len()
                    && word
                        .strip_suffix('.')
                        .is_some_and(|word| Entry::look_up(word).get_cue() == Cue::Title);
                if !is_title {
                    report(get_range(word));
                }
            }
        }
        kind::ADDRESS => {
            let lines = value
                .split([',', '，', '\n', '(', ')'])
                // A quoted or bulleted message has a marker at the start of each line.
                .map(|line| line.trim_start_matches([' ', '\t', '>', '|', '*', '?']).trim())
                .filter(|line| !line.is_empty());
            for (index, line) in lines.enumerate() {
                let mut start = 0;
                for end in find_boundaries(line, index == 0).into_iter().chain([line.len()]) {
                    let part = line[start..end].trim();
                    if !part.is_empty() {
                        report(get_range(part));
                    }
                    start = end;
                }
            }
        }
        _ => report(0..value.len()),
    }
}

/// The offsets at which another part begins within one line of an address, in ascending order.
fn find_boundaries(line: &str, is_first_line: bool) -> Vec<usize> {
    if line.is_ascii() && !line.contains(' ') {
        return Vec::new();
    }
    let tokens = Tokens::new(line);
    let mut boundaries = Vec::new();
    if tokens.has_han {
        let mut length = 0;
        for (offset, character) in line.char_indices().take_while(|(_, c)| !c.is_ascii_digit()) {
            length += 1;
            let end = offset + character.len_utf8();
            let is_last = length > 2
                && !line[end..].starts_with(DIVISIONS)
                && !line[..offset].ends_with('小');
            if is_last && DIVISIONS.contains(&character) {
                boundaries.push(end);
                length = 0;
            }
        }
        return boundaries;
    }
    for (index, token) in tokens.list.iter().enumerate() {
        let is_house_number = is_first_line && index < 2;
        if is_british_postcode(&tokens, index) {
            boundaries.extend([token.start, tokens.get_token(index + 1).end]);
        } else if tokens.get_before(index, 1).cue == Cue::Unit || is_house_number {
            // The number belongs to its unit or its street.
        } else if is_postcode(&tokens, *token) {
            let next = tokens.get_token(index + 1);
            let has_letter_pair =
                next.shape == Shape::Upper && next.get_length() == 2 && token.get_length() == 4;
            boundaries.extend([token.start, if has_letter_pair { next.end } else { token.end }]);
        } else if token.cue == Cue::Unit && !tokens.is_any_of(*token, &["box", "bag"]) {
            boundaries.push(token.start);
        }
    }
    boundaries.sort_unstable();
    boundaries
}
