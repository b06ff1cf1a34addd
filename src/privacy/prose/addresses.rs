//! Finds street addresses in scripts that put spaces between words.
//!
//! An address is a street, with a house number before or after it, and then a tail of unit, town,
//! region and postcode. A clear street word suffices; otherwise the tail or a cue must support it.

use std::ops::Range;

use super::tokens::{Shape, Token, Tokens, is_han};
use crate::privacy::lexicon::{
    Cue, FREQUENT_GIVEN, FREQUENT_SURNAME, FUNCTION, LARGE_PLACE, NON_PERSON, PLACE, SURNAME, THING,
};

const MIN_SCORE: i32 = 3;
const MAX_STREET_WORD_COUNT: usize = 8;
const MAX_TAIL_WORD_COUNT: usize = 20;
/// Words in the tail that are accepted only if a town or a postcode follows them.
const MAX_PENDING_WORD_COUNT: usize = 6;

/// Languages that write the street's type as the end of one word.
const STREET_ENDINGS: &[&str] = &[
    "straße",
    "strasse",
    "str",
    "gasse",
    "weg",
    "allee",
    "platz",
    "ring",
    "damm",
    "ufer",
    "straat",
    "laan",
    "plein",
    "gracht",
    "kade",
    "dreef",
    "singel",
    "steeg",
    "dijk",
    "pad",
    "hof",
    "baan",
    "gatan",
    "vägen",
    "gränd",
    "stigen",
    "torget",
    "vej",
    "gade",
    "stræde",
    "vænget",
    "veien",
    "vegen",
    "gata",
    "gaten",
    "stien",
    "katu",
    "tie",
    "kuja",
    "polku",
    "kaari",
    "bulevardi",
    "boulevard",
    "vegur",
    "braut",
    "stræti",
    "tún",
    "backen",
    "väg",
    "vei",
    "bakken",
    "steig",
    "graben",
    "markt",
    "polder",
    "tänav",
    "로",
    "길",
];
const DIRECTIONS: &[&str] =
    &["north", "south", "east", "west", "n", "s", "e", "w", "ne", "nw", "se", "sw"];
const POST_BOXES: &[&str] = &["postbox", "postfach", "postbus", "postboks", "apartado"];
/// Words that begin the next field of a message.
const LABELS: &[&str] = &[
    "order", "phone", "tel", "email", "mobile", "tracking", "invoice", "total", "item", "ticket",
    "ref", "sku", "qty", "date", "thanks", "regards", "size", "page", "version", "step", "flight",
];

pub fn find_addresses(tokens: &Tokens) -> Vec<Range<usize>> {
    let (mut addresses, mut index, mut previous_end) = (Vec::new(), 0, 0);
    while let Some(&token) = tokens.list.get(index) {
        let address = match (token.shape, token.cue) {
            (_, Cue::Unit)
                if tokens.is_any_of(token, &["box", "bag", "psc"])
                    || tokens.is_any_of(token, POST_BOXES) =>
            {
                read_post_box(tokens, index)
            }
            (Shape::Caseless, _) if tokens.get_word(token).starts_with(is_han) => None,
            (Shape::Lower, Cue::Particle) if tokens.is_any_of(token, &["al"]) => {
                read_address(tokens, index, false)
            }
            (Shape::Title | Shape::Upper, _) if !may_begin_street(tokens, index) => None,
            (Shape::Lower, Cue::StreetPrefix | Cue::Street)
            | (Shape::Title | Shape::Upper | Shape::Caseless, _) => {
                read_address(tokens, index, false)
            }
            (Shape::Number | Shape::Code, _) => read_from_number(tokens, index),
            _ => None,
        };
        index += 1;
        if let Some(Range { start, end }) = address {
            addresses.push(include_leading_units(tokens, start).max(previous_end)..end);
            (index, previous_end) = (end, end);
        }
    }
    addresses
}

/// A quick test that rejects most capitalized words: those before a plain lower-case word.
fn may_begin_street(tokens: &Tokens, index: usize) -> bool {
    let (token, next) = (tokens.get_token(index), tokens.get_token(index + 1));
    next.shape != Shape::Lower
        || !next.entry.is_ordinary()
        || next.get_length() == 1
        || !matches!(next.cue, Cue::None | Cue::Determiner | Cue::Speech | Cue::PersonVerb)
        || token.cue == Cue::StreetPrefix
        || tokens.get_before(index, 1).shape == Shape::Number
        || tokens.get_token(index + 2).shape == Shape::Number
}

fn read_from_number(tokens: &Tokens, index: usize) -> Option<Range<usize>> {
    let (token, previous) = (tokens.get_token(index), tokens.get_before(index, 1));
    if is_ordinal(tokens, token) {
        return read_address(tokens, index, tokens.get_token(index + 1).shape == Shape::Lower);
    }
    if is_postcode(tokens, token) {
        let is_after_state = previous.shape == Shape::Upper
            && previous.get_length() == 2
            && token.get_length() >= 5
            && tokens.get_gap(index - 1) == ", "
            && !previous.entry.is_ordinary() | previous.has_any(FUNCTION)
            && tokens.get_before(index, 2).shape == Shape::Title
            && !tokens.is_any_of(previous, &["po", "id", "no", "nr"]);
        // As in `Kim Lee in 19122`.
        let is_after_name = tokens.is_any_of(previous, &["in"])
            && tokens.get_before(index, 2).shape == Shape::Title
            && token.get_length() == 5;
        if is_after_state || is_after_name {
            return Some(index..index + 1);
        }
        if tokens.is_any_of(tokens.get_before(index, 2), &["apo", "fpo", "dpo"]) {
            let has_ship =
                tokens.is_any_of(tokens.get_before(index, 4), &["uss", "usns", "usnv", "uscgc"]);
            return Some(index - if has_ship { 4 } else { 2 }..index + 1);
        }
    }
    if is_british_postcode(tokens, index) {
        return Some(index..index + 2);
    }
    // In a lower-case address, only the street word shows where the street ends.
    let has_lower_case_street = tokens.get_token(index + 1).shape == Shape::Lower
        && (index + 2..index + 5).any(|later| is_street_suffix(tokens, tokens.get_token(later)))
        && is_house_number(tokens, index);
    has_lower_case_street.then(|| read_address(tokens, index + 1, true))?
}

/// `PO Box 12`, `Private Bag 3`, or the military `PSC 1234, Box 5678`.
fn read_post_box(tokens: &Tokens, index: usize) -> Option<Range<usize>> {
    let (previous, number) = (tokens.get_before(index, 1), tokens.get_token(index + 1));
    let start = match () {
        () if number.shape != Shape::Number => return None,
        () if tokens.is_any_of(tokens.get_token(index), &["psc"])
            || tokens.is_any_of(tokens.get_token(index), POST_BOXES) =>
        {
            index
        }
        () if tokens.is_any_of(previous, &["po", "p.o", "gpo", "private", "locked"]) => index - 1,
        () if tokens.is_any_of(previous, &["o", "office"]) => index.checked_sub(2)?,
        () if tokens.get_before(index, 2).cue == Cue::Unit => index - 2,
        () => return None,
    };
    Some(start..read_tail(tokens, index + 2, false).0)
}

fn is_ordinal(tokens: &Tokens, token: Token) -> bool {
    let get_suffix = || tokens.get_word(token).trim_start_matches(|c: char| c.is_ascii_digit());
    token.shape == Shape::Number && matches!(get_suffix(), "st" | "nd" | "rd" | "th")
}

fn is_house_number(tokens: &Tokens, index: usize) -> bool {
    let token = tokens.get_token(index);
    let word = tokens.get_word(token);
    token.shape == Shape::Number
        && word.len() <= 8
        && !word.bytes().any(|byte| matches!(byte, b'.' | b':' | b'x'))
        && (word.len() <= 6 || word.split(['-', '/']).all(|part| part.len() <= 6))
        && word.bytes().filter(|byte| *byte == b'/').count() <= 1
        && word.chars().filter(|c| !matches!(c, '0'..='9' | '-' | '/')).count() <= 1
        && !tokens.get_gap(index).ends_with(['$', '€', '£', '¥'])
        && !tokens.get_gap(index + 1).starts_with('%')
}

pub fn is_postcode(tokens: &Tokens, token: Token) -> bool {
    let word = tokens.get_word(token);
    let (first, second) = word.split_once(['-']).unwrap_or((word, ""));
    match token.shape {
        Shape::Number if word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-')) => {
            matches!((first.len(), second.len()), (4..=6, 0) | (2..=5, 3) | (3 | 5, 4))
        }
        // `1234AB`, `K1A0B1`, `L-1234`.
        Shape::Number | Shape::Code => match word.as_bytes() {
            [b'1'..=b'9', _, _, b'0'..=b'9', b'A'..=b'Z', b'A'..=b'Z']
            | [b'A'..=b'Z', b'0'..=b'9', b'A'..=b'Z', b'0'..=b'9', b'A'..=b'Z', b'0'..=b'9'] => {
                true
            }
            _ => first.len() <= 2 && !word.starts_with("PO") && matches!(second.len(), 4 | 5),
        },
        _ => false,
    }
}

/// An Irish or Brazilian postcode, or an Indian one joined to its town as in `Patna-800001`.
fn is_irregular_postcode(tokens: &Tokens, token: Token) -> bool {
    let word = tokens.get_word(token);
    match (token.shape, word.rsplit_once('-')) {
        (Shape::Code, Some((town, digits))) => {
            digits.len() == 6 && town.contains(char::is_lowercase)
        }
        (Shape::Code, None) => {
            matches!(word.len(), 3 | 4 | 7) && !word.contains(char::is_lowercase)
        }
        (Shape::Number, None) => matches!(word.len(), 7 | 8) && !word.contains(['.', '/', ':']),
        _ => false,
    }
}

/// A British or Canadian postcode of two tokens.
pub fn is_british_postcode(tokens: &Tokens, index: usize) -> bool {
    let [outward, inward] =
        [index, index + 1].map(|index| tokens.get_word(tokens.get_token(index)));
    matches!(outward.as_bytes(), [b'A'..=b'Z', _] | [b'A'..=b'Z', _, _] | [b'A'..=b'Z', _, _, _])
        && tokens.get_token(index).shape == Shape::Code
        && tokens.get_gap(index + 1) == " "
        && matches!(inward.as_bytes(), [b'0'..=b'9', b'A'..=b'Z', b'A'..=b'Z' | b'0'..=b'9'])
        && (!["GB", "TB", "MB", "KG"].contains(&&inward[1..]) || tokens.get_gap(index) == ", ")
}

/// An Eircode, such as `D02 X285`.
fn is_irish_postcode(tokens: &Tokens, index: usize) -> bool {
    let [area, unit] = [index, index + 1].map(|index| tokens.get_word(tokens.get_token(index)));
    matches!(area.as_bytes(), [b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9' | b'W'])
        && tokens.get_gap(index + 1) == " "
        && unit.len() == 4
        && unit.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
}

fn is_street_suffix(tokens: &Tokens, token: Token) -> bool {
    matches!(token.cue, Cue::Street | Cue::WeakStreet)
        || tokens.is_any_of(token, &["dr", "port", "lake", "fort", "mount", "cape", "flat", "pass"])
        || is_hungarian_street(tokens, token)
}

/// The `u.` of `Fő u. 12`, short for `utca`.
fn is_hungarian_street(tokens: &Tokens, token: Token) -> bool {
    token.get_length() == 1 && tokens.text[token.start..].starts_with("u. ")
}

/// Whether a space, or the full stop of an abbreviation, precedes the token at `index`.
fn is_joined(tokens: &Tokens, index: usize) -> bool {
    match tokens.get_gap(index) {
        " " | "  " | "'s " | "’s " | "' " | " '" => true,
        // The Spanish `C/ Mayor`.
        "/ " => tokens.is_any_of(tokens.get_before(index, 1), &["c"]),
        ". " | "." => is_abbreviation(tokens, tokens.get_before(index, 1)),
        _ => false,
    }
}

fn is_abbreviation(tokens: &Tokens, token: Token) -> bool {
    let word = tokens.get_word(token);
    let is_listed = matches!(token.cue, Cue::Street | Cue::StreetPrefix | Cue::Unit | Cue::Title);
    token.shape != Shape::Number
        && (word.chars().nth(1).is_none()
            || is_listed
                && word.chars().nth(4).is_none()
                && !tokens
                    .is_any_of(token, &["road", "lane", "way", "mews", "quay", "flat", "room"])
            || word.ends_with("str")
            || tokens.is_any_of(token, &["no", "mt", "al", "depto"]))
}

fn is_address_word(tokens: &Tokens, token: Token, allows_lower_case: bool) -> bool {
    let is_word = match token.shape {
        Shape::Title | Shape::Caseless => true,
        Shape::Upper => return tokens.get_word(token) != "I" && !is_stop_word(tokens, token),
        Shape::Lower => allows_lower_case,
        _ => false,
    };
    is_word && !is_stop_word(tokens, token)
}

fn is_stop_word(tokens: &Tokens, token: Token) -> bool {
    token.has_any(FUNCTION) && token.cue != Cue::Particle && token.get_length() > 1
        || matches!(token.cue, Cue::Address | Cue::Postcode | Cue::Name | Cue::Birth)
        || token.entry.is_ordinary() && tokens.is_any_of(token, LABELS)
}

/// The end of the words from `start` on that may name a street.
fn find_street_words_end(tokens: &Tokens, start: usize, allows_lower_case: bool) -> usize {
    let mut end = start;
    for index in start..start + MAX_STREET_WORD_COUNT {
        let token = tokens.get_token(index);
        if index > start && !is_joined(tokens, index) {
            break;
        }
        let is_after_prefix = index > start && tokens.get_token(start).cue == Cue::StreetPrefix;
        if token.cue == Cue::Unit && tokens.get_token(index + 1).shape == Shape::Number {
            break;
        } else if is_address_word(tokens, token, allows_lower_case)
            || is_street_suffix(tokens, token)
            || token.cue == Cue::StreetPrefix
            || is_ordinal(tokens, token)
            || is_after_prefix && token.shape == Shape::Lower && !token.entry.is_ordinary()
        {
            end = index + 1;
        } else if token.cue != Cue::Particle
            && !(is_after_prefix && tokens.is_any_of(token, &["los", "las", "les", "dei", "delle"]))
            && (token.shape != Shape::Lower || token.entry.is_ordinary())
        {
            break;
        }
    }
    end
}

/// The words of the street within `words`, and the score of its street word.
fn select_street(tokens: &Tokens, words: Range<usize>, has_number: bool) -> (Range<usize>, i32) {
    let is_suffix = |index: &usize| is_street_suffix(tokens, tokens.get_token(*index));
    let is_prefix = |index: &usize| {
        let token = tokens.get_token(*index);
        token.cue == Cue::StreetPrefix
            || has_number
                && *index == words.start
                && tokens.is_any_of(
                    token,
                    &["via", "avenue", "av", "al", "boulevard", "place", "plaza", "c"],
                )
    };
    if let Some(prefix) = (words.start..words.end - 1).find(is_prefix) {
        let is_named =
            (prefix + 1..words.end).any(|index| tokens.get_token(index).shape != Shape::Lower);
        let start =
            if tokens.get_token(words.start).entry.is_ordinary() { prefix } else { words.start };
        return (start..words.end, 1 + i32::from(is_named) + i32::from(has_number));
    }
    let candidates = words.start + 1..words.end;
    let clear_suffix = candidates.clone().find(|&index| {
        tokens.get_token(index).cue == Cue::Street
            || tokens.is_any_of(tokens.get_token(index), &["dr", "u"])
    });
    if let Some(suffix) = clear_suffix.or_else(|| candidates.clone().find(is_suffix)) {
        let end = (suffix..words.end).take_while(is_suffix).last().unwrap_or(suffix) + 1;
        let phrase = tokens.look_up_phrase(suffix - 1..suffix + 1);
        let is_phrase = phrase.has_any(NON_PERSON)
            || phrase.has_any(PLACE) && !(has_number && clear_suffix.is_some());
        let token = tokens.get_token(suffix);
        let score = match clear_suffix {
            _ if is_phrase && !tokens.is_any_of(token, &["street"]) => -2,
            Some(_)
                if tokens.is_any_of(token, &["street", "avenue", "road", "lane", "boulevard"]) =>
            {
                2 + i32::from(has_number || token.shape != Shape::Lower && !is_phrase)
            }
            Some(_) => 1 + i32::from(has_number) + i32::from(has_number && token.is_capitalized()),
            None => i32::from(has_number && tokens.get_token(suffix - 1).shape != Shape::Lower),
        };
        return (words.start..end, score);
    }
    let last = tokens.get_token(words.end - 1);
    let word = tokens.get_word(last);
    let is_compound = has_number
        && !last.entry.is_ordinary()
        && STREET_ENDINGS
            .iter()
            .any(|ending| word.len() > ending.len() + 2 && word.ends_with(ending));
    let is_product = tokens.list[words.clone()].iter().any(|word| word.has_any(THING | NON_PERSON));
    match () {
        () if is_compound || has_number && tokens.is_any_of(last, &["broadway"]) => (words, 3),
        () => (words, if is_product { -3 } else { -i32::from(!has_number) * 2 }),
    }
}

fn read_address(tokens: &Tokens, start: usize, allows_lower_case: bool) -> Option<Range<usize>> {
    let words_end = find_street_words_end(tokens, start, allows_lower_case);
    if words_end == start {
        return None;
    }
    let has_leading_number = start > 0
        && matches!(tokens.get_gap(start), " " | ", " | "  ")
        && is_house_number(tokens, start - 1);
    let find_trailing_number = |end: usize| {
        let index = end
            + usize::from(tokens.is_any_of(tokens.get_token(end), &["no", "nr", "nº", "n", "д"]));
        let is_adjacent =
            |index| is_joined(tokens, index) || matches!(tokens.get_gap(index), ", " | " #");
        (is_house_number(tokens, index) && is_adjacent(end) && is_adjacent(index)).then_some(index)
    };
    let has_number = has_leading_number || find_trailing_number(words_end).is_some();
    if !has_number && words_end == start + 1 {
        return None;
    }
    let (mut street, mut score) = select_street(tokens, start..words_end, has_number);
    if street.end < words_end && tokens.is_any_of(tokens.get_token(street.end), DIRECTIONS) {
        street.end += 1;
    }
    let mut address = street.clone();
    let is_distinct = |token: &Token| {
        !token.entry.is_ordinary()
            && token.cue != Cue::Street
            && (token.shape != Shape::Upper || token.get_length() > 4)
    };
    score += i32::from(tokens.list[street.clone()].iter().any(is_distinct));
    if has_leading_number && street.start == start {
        address.start -= 1;
        // Streets are named after people, and quantities have fewer digits than house numbers.
        let is_named = tokens.get_token(start).has_any(FREQUENT_SURNAME | FREQUENT_GIVEN | SURNAME);
        let digit_count = tokens.get_token(start - 1).get_length();
        if score > 0 && street.len() > 1 && !allows_lower_case {
            score += i32::from(digit_count >= 3)
                + i32::from(
                    is_named
                        && digit_count >= 2
                        && is_street_suffix(tokens, tokens.get_token(street.end - 1)),
                );
        }
    } else if let Some(number) = find_trailing_number(street.end) {
        address.end = number + 1;
    } else if score < 2 && include_leading_units(tokens, street.start) == street.start {
        // With no number, only a street word and a tail make an address.
        score -= 1;
    }
    if score < -1 {
        return None;
    }
    let (end, tail_score) = read_tail(tokens, address.end, allows_lower_case);
    let cue_score = score_cue(tokens, address.start) * i32::from(address != street);
    let unit_score = i32::from(include_leading_units(tokens, address.start) < address.start);
    (score + tail_score + cue_score + unit_score >= MIN_SCORE).then_some(address.start..end)
}

/// The score of words such as `address is` or `ship it to` before `start`.
fn score_cue(tokens: &Tokens, start: usize) -> i32 {
    let previous = tokens.get_before(start, 1);
    let is_linked = previous.cue == Cue::Address
        || tokens.is_any_of(previous, &["to", "at", "is", "on", "was", "be", "from"]);
    let has_cue = (1..=5).any(|distance| tokens.get_before(start, distance).cue == Cue::Address);
    let is_noun = previous.cue != Cue::Address || tokens.get_gap(start).contains([':', '\n', '?']);
    let is_location = tokens.is_any_of(previous, &["at"]) && tokens.get_gap(start) == " ";
    if is_location || is_linked && has_cue && is_noun { 2 } else { 0 }
}

/// Extends the start of an address over `Flat 3,`, `Apt. 12` or a German preposition.
fn include_leading_units(tokens: &Tokens, mut start: usize) -> usize {
    for _ in 0..3 {
        let (unit, number) = (tokens.get_before(start, 2), tokens.get_before(start, 1));
        if unit.cue == Cue::Unit
            && number.shape == Shape::Number
            && is_joined(tokens, start - 1)
            && is_tail_gap(tokens, start)
        {
            start -= 2;
        } else if number.cue == Cue::Unit
            && tokens.get_token(start).shape == Shape::Number
            && is_joined(tokens, start)
            || has_german_preposition(tokens, start)
        {
            start -= 1;
        }
    }
    start
}

/// As in `Am Markt`.
fn has_german_preposition(tokens: &Tokens, start: usize) -> bool {
    let previous = tokens.get_before(start, 1);
    [previous, tokens.get_token(start)].iter().all(|token| token.shape == Shape::Title)
        && tokens.is_any_of(previous, &["im", "am", "zum", "zur"])
        && tokens.get_gap(start) == " "
}

/// Whether the token at `index` is a unit word with a number, as in `Apt 4B` or `2nd floor`.
fn is_numbered_unit(tokens: &Tokens, index: usize) -> bool {
    let (token, next) = (tokens.get_token(index), tokens.get_token(index + 1));
    token.cue == Cue::Unit
        && next.get_length() <= 6
        && matches!(next.shape, Shape::Number | Shape::Code | Shape::Upper)
        && (is_joined(tokens, index + 1) || tokens.get_gap(index + 1).ends_with('#'))
        || is_ordinal(tokens, token) && next.cue == Cue::Unit
}

fn is_tail_gap(tokens: &Tokens, index: usize) -> bool {
    let gap = tokens.get_gap(index);
    // A quoted or bulleted message has a marker at the start of each line.
    let gap = gap.rfind('\n').map_or(gap, |line_end| {
        let is_marker = gap[line_end + 1..].bytes().all(|byte| b" \t>|*?".contains(&byte));
        if is_marker { &gap[..=line_end] } else { gap }
    });
    let is_separator = |byte: u8| b" ,\r\n#-/()".contains(&byte);
    let previous = tokens.get_before(index, 1);
    let may_end_with_stop = is_abbreviation(tokens, previous)
        || previous.shape == Shape::Number && (gap.starts_with(".,") || gap.starts_with(".\n"));
    let separators = gap.strip_prefix('.').filter(|_| may_end_with_stop).unwrap_or(gap);
    // A bare comma separates the cells of a table.
    gap.len() <= 12
        && gap != ","
        && separators.bytes().all(is_separator)
        && separators.matches('\n').count() <= 1 + usize::from(may_follow_blank_line(tokens, index))
}

/// Whether a country or a lone postcode is at `index`. A form leaves an empty field's line blank.
fn may_follow_blank_line(tokens: &Tokens, index: usize) -> bool {
    let (token, next) = (tokens.get_token(index), tokens.get_token(index + 1));
    let is_line_end = |index| index >= tokens.list.len() || tokens.get_gap(index).contains('\n');
    is_postcode(tokens, token) && is_line_end(index + 1)
        || token.has_any(LARGE_PLACE) && next.shape == Shape::Number
}

/// Reads the unit, town, region and postcode from `start` on. Returns their end and their score.
fn read_tail(tokens: &Tokens, start: usize, allows_lower_case: bool) -> (usize, i32) {
    let (mut end, mut index) = (start, start);
    let (mut has_unit, mut has_place, mut has_town, mut postcode_score) = (false, false, false, 0);
    while index < start + MAX_TAIL_WORD_COUNT
        && index - end <= MAX_PENDING_WORD_COUNT
        && is_tail_gap(tokens, index)
        && !tokens.get_gap(index + 1).starts_with(':')
    {
        let (token, next, gap) =
            (tokens.get_token(index), tokens.get_token(index + 1), tokens.get_gap(index));
        let is_next_joined = is_joined(tokens, index + 1);
        let is_next_word = is_next_joined && is_address_word(tokens, next, false);
        // As in `500 units` or `2 days ago`.
        let is_after_region =
            index > start && tokens.get_before(index, 1).shape == Shape::Upper && gap == " ";
        let is_quantity = is_next_joined
            && next.shape == Shape::Lower
            && !next.has_any(FUNCTION | PLACE)
            && !is_after_region
            && (!has_town || tokens.get_word(next).ends_with('s'));
        let mut length = 1;
        if is_numbered_unit(tokens, index) {
            (has_unit, length) = (true, 2);
        } else if is_british_postcode(tokens, index) || is_irish_postcode(tokens, index) {
            (postcode_score, length) = (3, 2);
        } else if is_postcode(tokens, token) && !is_quantity && !gap.contains(['#', '(']) {
            let is_beside_town = is_next_word || index > start;
            postcode_score = postcode_score.max(1 + i32::from(is_beside_town));
        } else if is_irregular_postcode(tokens, token)
            && (is_next_word
                || index > start
                || gap == ", "
                    && token.shape == Shape::Code
                    && tokens.get_word(token).contains('-'))
        {
            postcode_score = postcode_score.max(1);
        } else if token.shape == Shape::Number && token.get_length() <= 4 && !is_quantity {
            // `#4`, or a postcode such as `114 55`.
            let is_split_postcode = token.get_length() == 3
                && is_next_joined
                && next.shape == Shape::Number
                && next.get_length() <= 3;
            if is_split_postcode {
                (postcode_score, length) = (2, 2);
            } else if !is_house_number(tokens, index) || gap.contains('(') {
                break;
            } else if token.get_length() == 3 && !is_next_word && (has_town || is_after_region) {
                // Iceland's postcodes have three digits, and others lose a leading zero.
                postcode_score = postcode_score.max(1);
            } else if !(gap.contains('#') || is_next_word && !next.entry.is_ordinary()) {
                index += 1;
                continue;
            }
        } else if is_address_word(tokens, token, allows_lower_case)
            || matches!(token.cue, Cue::Particle | Cue::PlacePrefix)
            || token.shape == Shape::Lower && !token.entry.is_ordinary()
            || token.shape == Shape::Upper && token.get_length() == 2
            || token.shape == Shape::Title && gap == ", " && tokens.is_any_of(token, &["the"])
        {
            let phrase_length = (2..=3).rev().find(|length| {
                is_next_joined
                    && index + length <= tokens.list.len()
                    && tokens.look_up_phrase(index..index + length).has_any(PLACE)
            });
            length = phrase_length.unwrap_or(1);
            let entry = tokens.look_up_phrase(index..index + length);
            let is_place = entry.has_any(PLACE)
                && (!entry.is_ordinary() || token.is_capitalized() && entry.has_any(LARGE_PLACE));
            let is_region_code = token.shape == Shape::Upper && token.get_length() <= 3;
            let is_on_new_line = gap.contains('\n') || gap.contains('.');
            let is_after_postcode = postcode_score > 0 && !has_town && index == end;
            // After a postcode on its line, an ordinary word names a town too.
            let is_town = token.shape != Shape::Lower
                && (!token.entry.is_ordinary()
                    || is_after_postcode
                        && gap == " "
                        && !token.has_any(THING | NON_PERSON | FUNCTION))
                && (!is_on_new_line || is_after_postcode);
            has_town |= (is_town || is_place) && !is_region_code;
            let is_place =
                is_place || index > start && tokens.is_any_of(token, &["city", "town", "ville"]);
            has_place |= is_place;
            let is_other =
                entry.has_any(NON_PERSON | THING) || is_on_new_line && entry.is_ordinary();
            if is_other && !is_place && postcode_score > 0 {
                break;
            } else if !(is_place
                || is_town
                || is_region_code
                    && (!token.entry.is_ordinary() || postcode_score > 0 && !is_next_joined))
            {
                index += length;
                continue;
            }
        } else {
            break;
        }
        index += length;
        end = index;
    }
    (end, i32::from(has_unit) * 2 + i32::from(has_place) + postcode_score)
}
