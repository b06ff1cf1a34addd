//! Finds personal names in scripts that put spaces between words.
//!
//! A candidate is a run of capitalized words. Its score adds up what the lexicon says about those
//! words and what the words before and after them indicate.

use std::ops::Range;

use super::tokens::{Shape, Token, Tokens, is_han};
use crate::privacy::lexicon::{
    Cue, Entry, FREQUENT_GIVEN, FREQUENT_SURNAME, FUNCTION, GIVEN, LARGE_PLACE, NON_PERSON, PLACE,
    SURNAME, THING,
};

const MIN_SCORE: i32 = 2;
const MAX_WORD_COUNT: usize = 7;
/// The score of a context such as `customer` or `Dear`.
pub const ROLE_SCORE: i32 = 2;
/// The score of a context such as `in` or `flight to`.
const PLACE_SCORE: i32 = -4;
/// The score of a context such as `Mr` or `my name is`, after which any word is a name.
const INTRODUCTION_SCORE: i32 = 6;
const SURNAME_ENDINGS: &[&str] = &[
    "ić", "vich", "ov", "ev", "ova", "ová", "eva", "ski", "ska", "sky", "czyk", "wicz", "enko",
    "sen", "sson", "dóttir", "nen", "escu", "poulos", "shvili", "oğlu",
];
/// How the names of towns end. An unlisted word with such an ending is no evidence of a person.
const TOWN_ENDINGS: &[&str] = &[
    "ville", "town", "ton", "burg", "burgh", "bury", "borough", "berg", "mouth", "land", "side",
    "view", "chester", "port", "fort", "furt", "haven", "stad", "shire", "field", "wood", "dale",
    "ford", "dorf", "heim", "hausen", "bach", "pur", "abad", "polis",
];
const PRONOUNS: &[&str] = &["he", "she", "him", "her", "his", "he's", "she's"];
/// How many tokens away from a name a pronoun may refer to it.
const MAX_PRONOUN_DISTANCE: usize = 10;
const ANY_NAME: u16 = GIVEN | SURNAME;
const FREQUENT_NAME: u16 = FREQUENT_GIVEN | FREQUENT_SURNAME;

pub fn find_names(tokens: &Tokens, mut report: impl FnMut(Range<usize>)) {
    let (mut index, mut previous_end) = (0, None);
    while let Some(&token) = tokens.list.get(index) {
        let name = match token.shape {
            Shape::Title | Shape::Upper => read_capitalized_name(tokens, index, previous_end),
            Shape::Caseless => read_caseless_name(tokens, index),
            Shape::Lower if may_be_lower_case_name(token) => read_lower_case_name(tokens, index),
            _ => None,
        };
        index = match &name {
            Some(name) => name.end,
            None if token.shape == Shape::Title => find_other_name_end(tokens, index),
            None => index + 1,
        };
        if let Some(name) = name {
            previous_end = Some(name.end);
            report(tokens.get_range(name));
        }
    }
}

/// The end of the place, brand or colour at `start`, whose later words must not be read as a person,
/// as in `Glen Ellyn`. Otherwise the index of the next token.
fn find_other_name_end(tokens: &Tokens, start: usize) -> usize {
    let is_part = |token: Token| token.shape == Shape::Title || token.cue == Cue::Particle;
    let continues = |&index: &usize| {
        is_part(tokens.get_token(index)) && matches!(tokens.get_gap(index), " " | "'s ")
    };
    let Some(last) = (start + 1..start + MAX_WORD_COUNT).take_while(continues).last() else {
        return start + 1;
    };
    let first = tokens.get_token(start);
    let is_listed = |&end: &usize| tokens.look_up_phrase(start..end).has_any(PLACE | NON_PERSON);
    let is_place = !first.has_any(NON_PERSON | FUNCTION)
        && !matches!(first.cue, Cue::Title | Cue::Role)
        && score_preceding_context(tokens, start) == PLACE_SCORE;
    if is_place { last + 1 } else { (start + 2..=last + 1).rfind(is_listed).unwrap_or(start + 1) }
}

/// A listed name that has no other meaning.
pub fn is_distinct_name(token: Token) -> bool {
    token.has_any(ANY_NAME) && !token.entry.is_ordinary()
}

fn is_initial(tokens: &Tokens, token: Token) -> bool {
    token.shape == Shape::Upper && tokens.get_word(token).chars().nth(1).is_none()
}

/// Whether only a space, or the full stop of an initial, precedes the token at `index`.
fn is_joined(tokens: &Tokens, index: usize) -> bool {
    match tokens.get_gap(index) {
        " " | "  " => true,
        "." | ". " => is_initial(tokens, tokens.get_before(index, 1)),
        _ => false,
    }
}

/// What the words before `index` indicate: a person if positive, a product or a place if negative.
pub fn score_preceding_context(tokens: &Tokens, index: usize) -> i32 {
    let [previous, second, third] = [1, 2, 3].map(|distance| tokens.get_before(index, distance));
    let gap = tokens.get_gap(index);
    let score_name_label = |qualifier: Token| {
        let is_other = qualifier.has_any(THING)
            || tokens.is_any_of(qualifier, &["product", "item", "file", "brand", "tool", "field"]);
        if is_other { -3 } else { INTRODUCTION_SCORE }
    };
    let is_copula =
        gap == " " && tokens.is_any_of(previous, &["is", "was", "to", "as", "ist", "es"]);
    match previous.cue {
        Cue::Title if matches!(gap, " " | ". " | ".") => {
            let is_verb = previous.shape == Shape::Lower && tokens.is_any_of(previous, &["miss"]);
            if is_verb { 0 } else { INTRODUCTION_SCORE }
        }
        Cue::Name if matches!(gap.trim(), ":" | "'s" | "’s" | "：" | "?") => {
            score_name_label(second)
        }
        Cue::Name if !gap.contains('.') => score_name_label(second).min(ROLE_SCORE),
        _ if is_copula && second.cue == Cue::Name => score_name_label(third),
        _ if gap == " " && is_after_naming_verb(tokens, previous, second) => 2 * ROLE_SCORE,
        Cue::Role if !gap.contains(['.', '!', '?', '\'', '’']) => ROLE_SCORE,
        _ if is_copula && (second.cue == Cue::Role || tokens.is_any_of(second, &["this"])) => {
            ROLE_SCORE
        }
        _ if tokens.is_any_of(previous, &["am", "me", "you", "c/o", "named"]) => {
            let is_introduction = tokens.is_any_of(second, &["i", "call", "thank"]);
            if is_introduction || previous.get_length() > 2 && gap == " " { ROLE_SCORE } else { 0 }
        }
        _ if gap == ". " && tokens.is_any_of(previous, &["st", "mt"]) => -5,
        _ if gap == " " && tokens.is_any_of(previous, &["city", "town", "village"]) => PLACE_SCORE,
        _ if gap == " " && second.cue == Cue::Speech && tokens.is_any_of(previous, &["at"]) => {
            // As in `shouted at`, but not `lives at`.
            if tokens
                .is_any_of(second, &["lives", "lived", "here", "placed", "bought", "purchased"])
            {
                PLACE_SCORE
            } else {
                0
            }
        }
        _ if gap != " " => i32::from(matches!(gap.trim(), "-" | "--" | "—" | "~")),
        Cue::PersonVerb
            if tokens.is_any_of(previous, &["with"])
                && tokens.is_any_of(second, &["pay", "paid", "shipped"]) =>
        {
            0
        }
        Cue::PersonVerb => 1 + i32::from(tokens.is_any_of(second, &["spoke", "signed", "chat"])),
        Cue::Speech if tokens.is_any_of(previous, &["says", "said", "writes", "wrote"]) => {
            ROLE_SCORE
        }
        Cue::PlacePrefix if previous.is_capitalized() => -5,
        Cue::Determiner if tokens.get_word(previous) == "New" => -5,
        Cue::PlacePreposition
            if tokens
                .is_any_of(second, &["check", "checked", "log", "logged", "sign", "signed"]) =>
        {
            0
        }
        // `angry at` and `visiting` precede people too.
        Cue::PlacePreposition
            if tokens.is_any_of(previous, &["at", "via", "visit", "visited", "visiting"]) =>
        {
            PLACE_SCORE + 1
        }
        Cue::PlacePreposition => PLACE_SCORE,
        Cue::Determiner => -3,
        _ if tokens.is_any_of(previous, &["to", "from"])
            && is_after_movement(tokens, index - 1) =>
        {
            PLACE_SCORE
        }
        _ if tokens.is_any_of(previous, &["of"]) && tokens.is_any_of(second, &["city", "town"]) => {
            PLACE_SCORE
        }
        _ if tokens.is_any_of(previous, &["to", "from"]) && second.cue == Cue::Address => -1,
        _ if tokens.is_any_of(previous, &["to", "for", "of"]) => {
            let is_recipient = matches!(second.cue, Cue::Speech | Cue::PersonVerb)
                || third.cue == Cue::Speech && second.is_capitalized()
                || tokens.is_any_of(second, &["speak", "talk", "talked", "belongs", "behalf"]);
            i32::from(is_recipient)
        }
        _ if previous.is_capitalized() && previous.has_any(NON_PERSON) => -3,
        _ if previous.shape == Shape::Number => -1,
        // Part of a longer title, such as a product's.
        _ if previous.shape == Shape::Title && !tokens.is_sentence_start(index - 1) => -1,
        _ => 0,
    }
}

/// As after `calls me`, `named her` or `goes by`.
fn is_after_naming_verb(tokens: &Tokens, previous: Token, verb: Token) -> bool {
    previous.has_any(FUNCTION)
        && (tokens.is_any_of(previous, &["me", "him", "her"])
            && tokens.is_any_of(verb, &["call", "calls", "called", "name", "named"])
            || tokens.is_any_of(previous, &["by"]) && tokens.is_any_of(verb, &["go", "goes"]))
}

/// Whether the `to` or `from` at `preposition` introduces a place, as in `moved back to`.
fn is_after_movement(tokens: &Tokens, preposition: usize) -> bool {
    let has_adverb = tokens
        .is_any_of(tokens.get_before(preposition, 1), &["here", "there", "back", "home", "over"]);
    let verb = tokens.get_before(preposition, 1 + usize::from(has_adverb));
    let is_subject = |token| tokens.is_any_of(token, &["i", "we", "he", "she", "they"]);
    match verb.cue {
        // `the refund went to` a person, but `we went to` a place.
        _ if tokens
            .is_any_of(verb, &["went", "go", "goes", "going", "returned", "came", "come"]) =>
        {
            is_subject(tokens.get_before(preposition, 2 + usize::from(has_adverb)))
        }
        Cue::Movement => true,
        _ if tokens.is_any_of(
            verb,
            &["shipping", "ships", "moved", "moving", "relocated", "originally"],
        ) =>
        {
            true
        }
        // The second place of `the flight from Oslo to`.
        _ if verb.is_capitalized() => (2..=5).any(|distance| {
            tokens.is_any_of(tokens.get_before(preposition, distance), &["from"])
                && tokens.get_before(preposition, distance + 1).cue == Cue::Movement
        }),
        _ => false,
    }
}

/// Whether `he` or `she`, in any grammatical case, stands near the tokens at `indexes`.
fn has_pronoun_nearby(tokens: &Tokens, indexes: &Range<usize>) -> bool {
    let start = indexes.start.saturating_sub(MAX_PRONOUN_DISTANCE);
    let mut nearby = tokens.list[start..].iter().take(indexes.end + MAX_PRONOUN_DISTANCE - start);
    nearby.any(|&token| token.has_any(FUNCTION) && tokens.is_any_of(token, PRONOUNS))
}

/// What the words from `end` on indicate about the candidate before them.
pub fn score_following_context(tokens: &Tokens, end: usize) -> i32 {
    let (next, gap) = (tokens.get_token(end), tokens.get_gap(end));
    match gap {
        " " if next.has_any(THING) && next.is_capitalized() => -5,
        " " if tokens.is_any_of(next, &["depot", "warehouse", "branch", "area", "region"]) => -4,
        " " if next.cue == Cue::Speech => 2,
        " " if next.has_any(THING) => -2,
        " " | " <" | " (" | ", " if tokens.get_word(next).contains('@') => 2,
        " " if matches!(next.shape, Shape::Number | Shape::Code) && next.get_length() <= 4 => -1,
        " " if tokens.is_any_of(next, &["and", "or"]) => {
            i32::from(is_distinct_name(tokens.get_token(end + 1)))
        }
        " " if tokens.is_any_of(next, &["had", "has", "will", "been", "gave", "is", "was"]) => 1,
        // Most other verbs in the past tense.
        " " if next.shape == Shape::Lower && tokens.get_word(next).ends_with("ed") => 1,
        ", " if tokens.is_any_of(next, &["can", "could", "please", "would", "your"]) => 2,
        ", " if next.cue == Cue::Speech || next.cue == Cue::Birth => 2,
        ", " => i32::from(is_distinct_name(next) && next.has_any(GIVEN) && !next.has_any(PLACE)),
        // A speaker in a transcript.
        ": " | ": \"" | ":\"" => i32::from(next.is_capitalized() && next.has_any(FUNCTION)),
        _ => i32::from(gap.starts_with("'s") || gap.starts_with("’s")),
    }
}

fn can_begin_name(tokens: &Tokens, index: usize) -> bool {
    let token = tokens.get_token(index);
    if is_initial(tokens, token) {
        return tokens.get_gap(index + 1).starts_with('.');
    }
    if matches!(token.cue, Cue::Title | Cue::Role | Cue::PlacePrefix)
        && !token.has_any(FREQUENT_GIVEN)
        || token.has_any(FUNCTION)
            && tokens.get_token(index + 1).has_any(FUNCTION)
            && tokens.get_gap(index + 1) == " "
    {
        return false;
    }
    !token.entry.is_ordinary()
        || token.has_any(FREQUENT_GIVEN)
        || (token.has_any(GIVEN | FREQUENT_SURNAME)
            && !token.has_any(FUNCTION | THING | NON_PERSON)
            && !matches!(token.cue, Cue::Determiner | Cue::Address))
}

fn can_continue_name(tokens: &Tokens, token: Token) -> bool {
    let is_surname = token.has_any(FREQUENT_NAME)
        || (token.has_any(ANY_NAME) && !token.has_any(THING | FUNCTION | NON_PERSON));
    token.is_capitalized()
        && (is_surname || !token.entry.is_ordinary() || is_initial(tokens, token))
}

/// The end of the run of name words that begins at `start`.
fn find_run_end(tokens: &Tokens, start: usize) -> usize {
    let mut end = start + 1;
    for index in (start + 1..start + MAX_WORD_COUNT).take_while(|&index| is_joined(tokens, index)) {
        let token = tokens.get_token(index);
        if can_continue_name(tokens, token) && !tokens.get_gap(index + 1).starts_with(": ")
            || is_distinct_name(token) && token.is_capitalized()
        {
            end = if tokens.get_word(token) == "I" { end } else { index + 1 };
        } else if token.cue != Cue::Particle {
            break;
        }
    }
    end
}

fn score_single_word(tokens: &Tokens, token: Token) -> i32 {
    let score = match () {
        () if token.has_any(NON_PERSON | FUNCTION) => i32::from(token.has_any(FREQUENT_GIVEN)) - 1,
        () if token.entry.is_ordinary() => {
            if token.has_any(FREQUENT_GIVEN) {
                1
            } else {
                -i32::from(!token.has_any(FREQUENT_NAME))
            }
        }
        () if token.has_any(LARGE_PLACE) => return i32::from(token.has_any(FREQUENT_NAME)) - 1,
        () if token.has_any(PLACE) => {
            return i32::from(token.has_any(FREQUENT_NAME)) + i32::from(token.has_any(ANY_NAME));
        }
        () if token.has_any(FREQUENT_GIVEN) => 4,
        () if token.has_any(ANY_NAME) => 2,
        () => score_unlisted_word(tokens.get_word(token)),
    };
    // Abbreviations and state codes.
    if token.shape == Shape::Upper || token.get_length() <= 2 { score - 2 } else { score }
}

/// A capitalized word that is in no list is more often a person than a town or a brand.
fn score_unlisted_word(word: &str) -> i32 {
    let has_ending = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    // As in `PayFast`.
    let has_inner_capital = word.chars().skip(1).any(char::is_uppercase);
    match () {
        () if word.strip_suffix('s').is_some_and(|stem| Entry::look_up(stem).is_ordinary()) => 0,
        () if has_ending(SURNAME_ENDINGS) => 2,
        () => i32::from(word.len() > 3 && !has_inner_capital && !has_ending(TOWN_ENDINGS)),
    }
}

fn score_words(tokens: &Tokens, indexes: Range<usize>) -> i32 {
    let words = &tokens.list[indexes.clone()];
    let [first, .., last] = *words else { return score_single_word(tokens, words[0]) };
    let is_listed_phrase = [indexes.start + 2, indexes.end]
        .into_iter()
        .any(|end| tokens.look_up_phrase(indexes.start..end).has_any(PLACE | NON_PERSON));
    let is_city_and_region = last.has_any(LARGE_PLACE)
        && first.has_any(PLACE)
        && !first.has_any(FREQUENT_GIVEN)
        && (first.has_any(LARGE_PLACE) || !first.has_any(GIVEN));
    // As in `Sky Blue`. The lexicon lists colours as determiners.
    let is_colour =
        last.cue == Cue::Determiner && first.entry.is_ordinary() && !first.has_any(FREQUENT_GIVEN);
    if is_listed_phrase || is_city_and_region || is_colour {
        return -1;
    }
    let score_word = |(position, &token): (usize, &Token)| match () {
        () if token.shape == Shape::Lower => 0,
        () if is_initial(tokens, token) => {
            1 - i32::from(position > 0 && position + 1 < words.len())
        }
        () if token.entry.is_ordinary() && position == 0 => {
            i32::from(token.has_any(FREQUENT_GIVEN)) + i32::from(token.has_any(GIVEN))
        }
        () if token.entry.is_ordinary() => i32::from(token.has_any(FREQUENT_NAME)) * 2 - 1,
        () if token.shape == Shape::Upper && token.get_length() <= 3 => {
            i32::from(token.has_any(FREQUENT_NAME))
        }
        () if token.has_any(FREQUENT_NAME) => 3,
        () if token.has_any(ANY_NAME) => 2 + i32::from(position == 0 && token.has_any(GIVEN)),
        () => i32::from(token.shape == Shape::Title),
    };
    words.iter().enumerate().map(score_word).sum()
}

fn read_capitalized_name(
    tokens: &Tokens,
    start: usize,
    previous_end: Option<usize>,
) -> Option<Range<usize>> {
    let first = tokens.get_token(start);
    let can_begin = can_begin_name(tokens, start);
    let may_be_introduced = matches!(tokens.get_before(start, 1).cue, Cue::Title | Cue::Name)
        || tokens.get_before(start, 2).cue == Cue::Name;
    if !can_begin && !may_be_introduced {
        return None;
    }
    let mut context = score_preceding_context(tokens, start);
    let is_introduced = context == INTRODUCTION_SCORE
        && first.cue != Cue::Title
        && (!first.has_any(FUNCTION | THING) || first.has_any(FREQUENT_NAME));
    if !is_introduced && !can_begin {
        return None;
    }
    // The next item of a list of names.
    let is_listed = previous_end == Some(start) && matches!(tokens.get_gap(start), ", " | " & ")
        || previous_end == start.checked_sub(1)
            && start > 0
            && tokens.is_any_of(tokens.get_before(start, 1), &["and", "or"]);
    if is_listed && !first.has_any(PLACE) {
        context = context.max(ROLE_SCORE);
    }
    let mut end = find_run_end(tokens, start);
    let mut score = context + score_words(tokens, start..end);
    let next = tokens.get_token(end);
    // A surname that is an ordinary word and in no list of names, or the rest of a product's name.
    if next.shape == first.shape
        && tokens.get_gap(end) == " "
        && (!next.has_any(FUNCTION | THING) || next.has_any(SURNAME) && !next.has_any(THING))
        && !tokens.get_gap(end + 1).starts_with(':')
        && end == start + 1
    {
        let is_given_name = is_distinct_name(first)
            && (first.has_any(FREQUENT_GIVEN) || first.has_any(GIVEN) && next.has_any(SURNAME));
        if tokens.look_up_phrase(start..end + 1).has_any(NON_PERSON | PLACE) {
            return None;
        } else if is_given_name || context >= ROLE_SCORE {
            end += 1;
        } else {
            score -= 2;
        }
    }
    // A lone initial is a list marker or a size.
    if end - start == 1 && is_initial(tokens, first) && !is_introduced {
        return None;
    }
    let following_score = score_following_context(tokens, end);
    score += following_score;
    // Many towns are named after people, but few have just a given name and a surname.
    let last = tokens.get_token(end - 1);
    let is_full_name = first.has_any(FREQUENT_GIVEN)
        || end == start + 2
            && first.has_any(GIVEN)
            && !first.has_any(PLACE)
            && is_distinct_name(last);
    if context == PLACE_SCORE && following_score <= 0 && !is_full_name {
        return None;
    }
    if score < MIN_SCORE && is_attributive_name(tokens, start..end) {
        score += 3;
    }
    let is_supported = || {
        !first.has_any(LARGE_PLACE | NON_PERSON)
            && (has_pronoun_nearby(tokens, &(start..end)) || is_addressed(tokens, start..end))
    };
    (score >= MIN_SCORE || score == MIN_SCORE - 1 && is_supported())
        .then(|| find_name_start(tokens, start..end, previous_end)..end)
}

/// As in `the Kim Lee account`, where the determiner belongs to a noun that is no product.
fn is_attributive_name(tokens: &Tokens, name: Range<usize>) -> bool {
    let (first, noun) = (tokens.get_token(name.start), tokens.get_token(name.end));
    let is_full_name = name.len() > 1 && first.has_any(GIVEN) && !first.entry.is_ordinary();
    // As after `ordered`.
    let is_purchase = tokens.get_before(name.start, 2).cue == Cue::Determiner;
    tokens.is_any_of(tokens.get_before(name.start, 1), &["the", "a"])
        && !is_purchase
        && tokens.get_gap(name.end) == " "
        && noun.shape == Shape::Lower
        && (is_full_name && !noun.has_any(THING | FUNCTION)
            || tokens.is_any_of(noun, &["family", "household", "residence", "account", "party"]))
}

/// As in `Are you there, Kim?`.
fn is_addressed(tokens: &Tokens, name: Range<usize>) -> bool {
    tokens.get_gap(name.start) == ", " && tokens.get_gap(name.end).starts_with(['!', '?'])
}

/// Includes the surname of `Okonkwo, Marta`, and leading particles as in `de Vries`.
fn find_name_start(tokens: &Tokens, name: Range<usize>, previous_end: Option<usize>) -> usize {
    let mut start = name.start;
    let is_free = |start: usize| start > previous_end.unwrap_or(0);
    let previous = tokens.get_before(start, 1);
    if is_free(start)
        && name.len() == 1
        && tokens.get_gap(start) == ", "
        && previous.is_capitalized()
        && previous.cue == Cue::None
        && !previous.entry.is_ordinary()
        && !previous.has_any(PLACE)
    {
        start -= 1;
    }
    while is_free(start)
        && tokens.get_gap(start) == " "
        && tokens.is_any_of(tokens.get_before(start, 1), &["van", "von", "der", "den", "de", "al"])
    {
        start -= 1;
    }
    start
}

/// A name in a script without letter case, after a cue or amid Latin text.
fn read_caseless_name(tokens: &Tokens, start: usize) -> Option<Range<usize>> {
    // Within Chinese text, `chinese_names` decides.
    let is_spaced = |index| tokens.get_gap(index).ends_with([' ', '\n']);
    (is_spaced(start) || is_spaced(start + 1)).then_some(())?;
    let is_short = |token: Token| {
        let max_length = if tokens.get_word(token).starts_with(is_han) { 15 } else { 36 };
        token.shape == Shape::Caseless && token.get_length() <= max_length
    };
    let continues = |&index: &usize| {
        is_short(tokens.get_token(index)) && (index == start || tokens.get_gap(index) == " ")
    };
    let end = (start..start + 4).take_while(continues).last()? + 1;
    let words = &tokens.list[start..end];
    let is_listed = |token: &Token| {
        let word = tokens.get_word(*token);
        // A Korean name is a one-syllable surname and a given name, with no space.
        let is_korean = word.len() == 9
            && word.starts_with(|first| matches!(first, '\u{ac00}'..='\u{d7a3}'))
            && Entry::look_up(&word[..3]).has_any(SURNAME);
        is_korean || token.has_any(ANY_NAME) && word.chars().nth(1).is_some()
    };
    let listed_count = words.iter().filter(|token| is_listed(token)).count();
    let is_amid_latin = tokens.get_before(start, 1).shape != Shape::Caseless
        && tokens.get_token(end).shape != Shape::Caseless
        && [(start, tokens.get_before(start, 1)), (end, tokens.get_token(end))]
            .iter()
            .any(|(index, token)| token.shape == Shape::Lower && tokens.get_gap(*index) == " ");
    if !is_amid_latin && tokens.get_before(start, 1).cue == Cue::None {
        let is_full_name = end > start + 1 && words[..2].iter().all(|word| word.has_any(ANY_NAME));
        return is_full_name.then_some(start..start + 2);
    }
    let word_score =
        i32::from(listed_count > 0) * 2 + i32::from(words.len() == 2 || words.len() == 3) * 2;
    let context = score_preceding_context(tokens, start) + score_following_context(tokens, end);
    (word_score + context >= MIN_SCORE).then_some(start..end)
}

/// One branch for all the conditions, because most words fail a different one.
fn may_be_lower_case_name(token: Token) -> bool {
    (!token.entry.is_ordinary() | token.has_any(GIVEN)) & !token.has_any(FUNCTION | NON_PERSON)
}

/// A name as typed in a chat, which needs a cue or a listed given name.
fn read_lower_case_name(tokens: &Tokens, start: usize) -> Option<Range<usize>> {
    let first = tokens.get_token(start);
    let is_name_word = |index: usize| {
        let token = tokens.get_token(index);
        token.shape == Shape::Lower
            && tokens.get_gap(index) == " "
            && (!token.entry.is_ordinary()
                || token.has_any(SURNAME)
                    && !token.has_any(FUNCTION | THING)
                    && token.cue != Cue::Speech
                    && (token.has_any(FREQUENT_SURNAME) || tokens.get_gap(index + 1) != " "))
    };
    let second = is_name_word(start + 1).then(|| tokens.get_token(start + 1));
    if first.entry.is_ordinary() && second.is_none() && !first.has_any(FREQUENT_GIVEN) {
        return None;
    }
    let context = score_preceding_context(tokens, start);
    let is_name = match second {
        _ if tokens.get_gap(start).ends_with(['/', '.', '_', '-', '=', '<', '@', '`']) => false,
        _ if context == INTRODUCTION_SCORE => true,
        Some(_) if tokens.look_up_phrase(start..start + 2).has_any(PLACE | NON_PERSON) => false,
        Some(second) if first.entry.is_ordinary() => {
            is_distinct_name(second) && context >= 0
                || context >= ROLE_SCORE && first.has_any(FREQUENT_GIVEN)
        }
        Some(second) if first.has_any(GIVEN) => {
            first.has_any(FREQUENT_GIVEN) && context >= 0
                || is_distinct_name(second) && first.get_length() + second.get_length() > 7
                || context >= ROLE_SCORE
        }
        Some(second) => context >= ROLE_SCORE && !second.entry.is_ordinary(),
        None => {
            let context = context + score_following_context(tokens, start + 1);
            is_distinct_name(first)
                && first.has_any(GIVEN)
                && score_single_word(tokens, first) + context > 4
        }
    };
    let has_third = second.is_some()
        && is_name_word(start + 2)
        && is_distinct_name(tokens.get_token(start + 2));
    is_name.then(|| start..start + 1 + usize::from(second.is_some()) + usize::from(has_third))
}
