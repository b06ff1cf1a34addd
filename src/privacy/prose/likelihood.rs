//! Judges a whole value, such as the content of a field.

use super::{
    chinese_names::score_whole_name,
    names::is_distinct_name,
    tokens::{Shape, Token, Tokens},
};
use crate::privacy::lexicon::{
    Cue, Entry, FREQUENT_GIVEN, FREQUENT_SURNAME, FUNCTION, GIVEN, LARGE_PLACE, NON_PERSON, PLACE,
    SURNAME, THING,
};

/// In bytes.
const MAX_NAME_LENGTH: usize = 120;
const MAX_NAME_WORD_COUNT: usize = 8;

/// How much a value resembles a person's name, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameLikelihood {
    /// An id, a number, a sentence or an e-mail address.
    Impossible,
    /// A product, an organization or a place.
    OtherEntity,
    OrdinaryWords,
    /// A name beside an ordinary word.
    Partial,
    UnknownWord,
    Likely,
    Certain,
}

pub fn estimate_name_likelihood(value: &str) -> NameLikelihood {
    if value.len() > MAX_NAME_LENGTH
        || value.contains(|c: char| c.is_ascii_digit() || "@_<[".contains(c))
    {
        return NameLikelihood::Impossible;
    }
    match score_whole_name(value) {
        Some(1..) => return NameLikelihood::Certain,
        Some(-6..) => return NameLikelihood::Likely,
        _ => {}
    }
    let tokens = Tokens::new(value);
    let is_content = |token: &&Token| !matches!(token.cue, Cue::Title | Cue::Particle);
    let words: Vec<_> = tokens.list.iter().filter(is_content).copied().collect();
    if tokens.list.is_empty() || words.len() > MAX_NAME_WORD_COUNT || has_sentence_words(&tokens) {
        return NameLikelihood::Impossible;
    }
    let count = |test: fn(Token) -> bool| words.iter().filter(|word| test(**word)).count();
    let is_place = |entry: Entry| {
        entry.has_any(LARGE_PLACE) || entry.has_any(PLACE) && !entry.has_any(FREQUENT_GIVEN)
    };
    let phrase = Entry::look_up(value);
    let frequent_count = count(|word| word.has_any(FREQUENT_GIVEN | FREQUENT_SURNAME));
    let distinct_count = count(is_distinct_name);
    let unknown_count = count(|word| !word.entry.is_ordinary() && word.get_length() > 1);
    let has_thing_word = count(|word| {
        word.has_any(THING | NON_PERSON) && !word.has_any(FREQUENT_GIVEN | FREQUENT_SURNAME)
    }) > 0;
    let has_plain_word = count(|word| {
        word.entry.is_ordinary() && !word.has_any(GIVEN | SURNAME) && word.get_length() > 1
    }) > 0;
    let is_description = value.starts_with(char::is_uppercase)
        && count(|word| word.shape == Shape::Lower && word.entry.is_ordinary()) > 0;
    match () {
        () if is_description
            || has_thing_word
            || phrase.has_any(NON_PERSON)
            || is_place(phrase) =>
        {
            NameLikelihood::OtherEntity
        }
        () if words.len() > 1
            && !has_plain_word
            && distinct_count > 0
            && distinct_count.max(frequent_count) > 1 =>
        {
            NameLikelihood::Certain
        }
        () if has_plain_word && distinct_count > 0 => NameLikelihood::Partial,
        () if has_plain_word => NameLikelihood::OrdinaryWords,
        () if distinct_count > 0 || frequent_count > 1 || unknown_count > 1 => {
            NameLikelihood::Likely
        }
        () if unknown_count > 0 => NameLikelihood::UnknownWord,
        () if frequent_count > 0 => NameLikelihood::Partial,
        () => NameLikelihood::OrdinaryWords,
    }
}

fn has_sentence_words(tokens: &Tokens) -> bool {
    let is_function_word = |token: &Token| {
        token.shape == Shape::Lower && token.has_any(FUNCTION) && token.cue != Cue::Particle
    };
    tokens.list.len() > 2 && tokens.list.iter().any(is_function_word)
        || tokens.has_han && tokens.text.contains(['，', '。', '！', '？'])
}

/// Whether `value` is running text, as opposed to the name of a product or a place.
pub fn is_sentence(value: &str) -> bool {
    let may_have_words = !value.is_ascii()
        || value.as_bytes().windows(2).any(|pair| matches!(pair, [b' ', b'a'..=b'z']));
    may_have_words && has_sentence_words(&Tokens::new(value))
}
