//! Splits a text into words and numbers, each with its lexicon entry.

use std::{hint::select_unpredictable, ops::Range};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::privacy::{
    lexicon::{Cue, Entry, HAN_CHARACTERS, WORD_SEED, extend_hash},
    scan::{read_block, take_run},
};

/// In bytes. No longer token is in the lexicon.
const MAX_WORD_LENGTH: usize = 48;
const MAX_UNSPACED_WORD_LENGTH: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Lower,
    Title,
    Upper,
    /// In a script without letter case.
    Caseless,
    /// Begins with a digit.
    Number,
    /// Begins with a letter and holds a digit or `_@./`, as an id or a domain does.
    Code,
    /// Outside the text, or already part of another value.
    Excluded,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub start: usize,
    pub end: usize,
    pub shape: Shape,
    pub entry: Entry,
    pub cue: Cue,
}

impl Token {
    pub fn is_capitalized(self) -> bool {
        matches!(self.shape, Shape::Title | Shape::Upper)
    }

    pub fn has_any(self, classes: u16) -> bool {
        self.entry.has_any(classes)
    }

    pub fn get_length(self) -> usize {
        self.end - self.start
    }
}

pub struct Tokens<'a> {
    pub text: &'a str,
    pub list: Vec<Token>,
    pub has_han: bool,
}

pub fn is_han(character: char) -> bool {
    HAN_CHARACTERS.contains(&character)
}

/// A letter of a script that puts no spaces between words.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{3005}' | '\u{3041}'..='\u{30fa}' | '\u{30fc}') || is_han(character)
}

fn is_word_character(character: char) -> bool {
    match character {
        '\0'..='\x7f' => character.is_ascii_alphanumeric(),
        // Combining marks, including those of the Indic and Thai scripts.
        '\u{300}'..='\u{36f}' | '\u{900}'..='\u{963}' | '\u{966}'..='\u{e7f}' => true,
        '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ff20}' => false,
        _ => character.is_alphanumeric(),
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens =
            Self { text, list: Vec::with_capacity(text.len() / 5 + 4), has_han: false };
        let (bytes, mut offset) = (text.as_bytes(), 0);
        while let Some(&byte) = bytes.get(offset) {
            if byte.is_ascii() && !byte.is_ascii_alphanumeric() {
                offset += 1;
            } else if let Some(token) = read_ascii_word(bytes, offset) {
                tokens.list.push(token);
                offset = token.end + 1;
            } else if let Some(token) = tokens.read_token(offset) {
                tokens.list.push(token);
                offset = token.end + get_possessive_length(&bytes[token.end..]);
            } else {
                offset = text.ceil_char_boundary(offset + 1);
            }
        }
        tokens
    }

    #[inline(never)]
    fn read_token(&mut self, start: usize) -> Option<Token> {
        let rest = &self.text[start..];
        let first = rest.chars().next()?;
        let (length, shape) = if is_unspaced(first) {
            self.has_han = true;
            (rest.find(|next| !is_unspaced(next)).unwrap_or(rest.len()), Shape::Caseless)
        } else if is_word_character(first) {
            let word = &rest[..measure_word(rest)];
            (word.len(), classify_shape(word, first))
        } else {
            return None;
        };
        let word = &rest[..length];
        let mut entry = Entry::default();
        let max_length =
            if is_unspaced(first) { MAX_UNSPACED_WORD_LENGTH } else { MAX_WORD_LENGTH };
        if shape != Shape::Number && length <= max_length {
            entry = Entry::look_up(word);
            if entry.is_unknown() && shape == Shape::Title && !word.is_ascii() {
                // Many names are listed only without their accents.
                entry = Entry::look_up(
                    &word.nfd().filter(|c| !is_combining_mark(*c)).collect::<String>(),
                );
            }
            if entry.is_unknown() && shape != Shape::Code && word.contains('-') {
                entry = Entry::combine_parts(word);
            }
        }
        Some(Token { start, end: start + length, shape, entry, cue: entry.get_cue() })
    }

    /// An index outside the list, such as one that wrapped below 0, gives an excluded token.
    pub fn get_token(&self, index: usize) -> Token {
        self.list.get(index).copied().unwrap_or_else(|| {
            let offset = if index > usize::MAX / 2 { 0 } else { self.text.len() };
            let (shape, entry) = (Shape::Excluded, Entry::default());
            Token { start: offset, end: offset, shape, entry, cue: Cue::None }
        })
    }

    /// The token `distance` positions before `index`.
    pub fn get_before(&self, index: usize, distance: usize) -> Token {
        self.get_token(index.wrapping_sub(distance))
    }

    pub fn get_word(&self, token: Token) -> &'a str {
        &self.text[token.start..token.end]
    }

    /// Whether `token` is one of the lower-case `words`, ignoring ASCII case.
    #[expect(clippy::inline_always, reason = "`words` is constant, so this compiles to a switch")]
    #[inline(always)]
    pub fn is_any_of(&self, token: Token, words: &[&str]) -> bool {
        let word = &self.text.as_bytes()[token.start..token.end];
        let first = word.first().map(u8::to_ascii_lowercase);
        words.iter().any(|candidate| {
            candidate.len() == word.len()
                && candidate.bytes().next() == first
                && candidate.as_bytes().eq_ignore_ascii_case(word)
        })
    }

    /// The text between the token at `index` and the one before it.
    pub fn get_gap(&self, index: usize) -> &'a str {
        &self.text[self.get_before(index, 1).end..self.get_token(index).start]
    }

    pub fn get_range(&self, indexes: Range<usize>) -> Range<usize> {
        self.get_token(indexes.start).start..self.get_token(indexes.end - 1).end
    }

    /// The entry of several tokens as one phrase.
    pub fn look_up_phrase(&self, indexes: Range<usize>) -> Entry {
        Entry::look_up(&self.text[self.get_range(indexes)])
    }

    pub fn is_sentence_start(&self, index: usize) -> bool {
        index == 0 || self.get_gap(index).contains(['.', '!', '?', '\n', ':', '"', '>'])
    }

    pub fn exclude_tokens(&mut self, indexes: Range<usize>) {
        for token in &mut self.list[indexes] {
            (token.shape, token.entry, token.cue) = (Shape::Excluded, Entry::default(), Cue::None);
        }
    }
}

/// The fast path: up to 16 ASCII letters, lower-case after the first, that no joiner continues.
#[inline]
fn read_ascii_word(bytes: &[u8], start: usize) -> Option<Token> {
    let rest = &bytes[start..];
    let (letters, mut length) = take_run(read_block(rest) | 0x20, b'a'..=b'z');
    let mut hash = extend_hash(WORD_SEED, letters);
    if rest.get(length).is_some_and(u8::is_ascii_lowercase) {
        let (letters, added_length) = take_run(read_block(&rest[length..]), b'a'..=b'z');
        (hash, length) = (extend_hash(hash, letters), length + added_length);
    }
    let is_whole = rest.get(length) == Some(&b' ')
        || matches!(
            rest[length..],
            [] | [b',' | b'\n' | b':' | b';' | b'!' | b'?' | b')' | b'"', ..]
                | [b'.', b' ' | b'\n', ..]
        );
    if !is_whole || length == 0 {
        return None;
    }
    let capitalized = if length == 1 { Shape::Upper } else { Shape::Title };
    let shape = select_unpredictable(rest[0] >= b'a', Shape::Lower, capitalized);
    let entry = Entry::from_hash(hash);
    Some(Token { start, end: start + length, shape, entry, cue: entry.get_cue() })
}

/// The length of a leading `'s`, which belongs to no token.
fn get_possessive_length(bytes: &[u8]) -> usize {
    let ([b'\'', b's' | b'S', rest @ ..] | [0xE2, 0x80, 0x99, b's' | b'S', rest @ ..]) = bytes
    else {
        return 0;
    };
    let continues = |next: &u8| next.is_ascii_alphanumeric() || (0xC3..0xE0).contains(next);
    if rest.first().is_some_and(continues) { 0 } else { bytes.len() - rest.len() }
}

fn measure_word(text: &str) -> usize {
    let mut previous = ' ';
    for (offset, character) in text.char_indices() {
        if !is_word_character(character) {
            let next = text[offset + character.len_utf8()..].chars().next().unwrap_or(' ');
            let is_between_digits = previous.is_ascii_digit() && next.is_ascii_digit();
            let joins = match character {
                '-' | '_' | '@' => is_word_character(next),
                '\'' | '’' => {
                    is_word_character(next)
                        && get_possessive_length(&text.as_bytes()[offset..]) == 0
                }
                '.' | '/' => is_between_digits || next.is_ascii_lowercase(),
                ':' => is_between_digits,
                _ => false,
            };
            if !joins {
                return offset;
            }
        }
        previous = character;
    }
    text.len()
}

fn classify_shape(word: &str, first: char) -> Shape {
    if first.is_ascii_digit() {
        Shape::Number
    } else if word.bytes().any(|byte| matches!(byte, b'0'..=b'9' | b'_' | b'@' | b'.' | b'/')) {
        Shape::Code
    } else if first.is_uppercase() {
        if word.chars().any(char::is_lowercase) { Shape::Title } else { Shape::Upper }
    } else if !first.is_lowercase() || matches!(first, '\u{10d0}'..='\u{10ff}') {
        // Georgian letters are lower-case in Unicode, but names are not capitalized.
        Shape::Caseless
    } else if word.split_once(['-', '\'', '’']).is_some_and(|(prefix, rest)| {
        // As in al-Farsi and d'Angelo.
        matches!(prefix, "al" | "el" | "d" | "l") && rest.starts_with(char::is_uppercase)
    }) {
        Shape::Title
    } else {
        Shape::Lower
    }
}
