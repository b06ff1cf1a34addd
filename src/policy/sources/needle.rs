//! One value to search for, and what counts as an occurrence of it.

use std::ops::Range;

use memchr::memmem::{self, Finder};
use rust_decimal::Decimal;

use super::number::{get_anchor, match_number};
use crate::{policy::value::plain_number, text::first_chars};

/// What may precede the host of a URL.
const URL_PREFIXES: [&str; 6] = ["https://www.", "http://www.", "https://", "http://", "www.", ""];
/// A longer value is distinctive enough to be found in free text with no boundary around it.
const MAX_BOUNDED_BYTES: usize = 24;
/// What may stand beside an amount in a field, besides a symbol.
const CURRENCY_CODES: &str =
    "aud brl cad chf cny czk dkk eur gbp hkd inr jpy krw mxn nok nzd pln sek sgd usd zar";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// An id, a name or any other short string.
    Word,
    /// Three or more words. Punctuation is ignored.
    Phrase,
    /// Its absolute value.
    Number(Decimal),
    /// An ISO date, with or without a time.
    Date,
    Email,
    /// Without its scheme, `www.` and trailing slash.
    Url,
    Host,
    /// An account, card or telephone number. Separators are ignored.
    Account,
    Street,
}

/// `text` is folded and not empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Needle {
    pub kind: Kind,
    pub text: String,
}

impl Needle {
    /// Classifies a whole folded value. `None` if it has no letter or digit.
    pub fn from_value(text: &str) -> Option<Self> {
        text.contains(char::is_alphanumeric).then_some(())?;
        let is_code = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let kind = match plain_number(text) {
            Some(number) if !is_code => Kind::Number(number.abs()),
            _ if is_date(text) => Kind::Date,
            _ if text.split(' ').nth(2).is_some() => Kind::Phrase,
            _ => Kind::Word,
        };
        Some(Self { kind, text: text.into() })
    }

    /// A phrase that matches how prose may write it: `ord 17` or `ord17` for `ord-17`, and
    /// `kim [at] shop [dot] example` for an e-mail address.
    pub fn respell_as_phrase(&self) -> Option<Self> {
        let is_punctuated_id = self.kind == Kind::Word
            && self.text.contains(['-', '_', '#'])
            && self.text.contains(char::is_alphabetic)
            && self.text.contains(char::is_numeric);
        let text = match self.kind {
            Kind::Email | Kind::Host => self.text.replace('@', " at ").replace('.', " dot "),
            _ => is_punctuated_id.then(|| self.text.clone())?,
        };
        Self::from_value(&text).map(|_| Self { kind: Kind::Phrase, text })
    }

    /// Every occurrence in `haystack`, which starts and ends with a line feed.
    pub fn find_all<'a>(&'a self, haystack: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let significant = self.text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let anchor = match self.kind {
            Kind::Number(number) => get_anchor(number),
            // A separator may follow the first digit, but not the first letter of an IBAN.
            Kind::Account if significant.starts_with(char::is_numeric) => {
                first_chars(significant, 1).into()
            }
            Kind::Account => first_chars(significant, 2).into(),
            Kind::Phrase => significant.chars().take_while(|c| c.is_alphanumeric()).collect(),
            _ => self.text.clone(),
        };
        let finder = Finder::new(&anchor).into_owned();
        let step = if anchor.len() > MAX_BOUNDED_BYTES { anchor.len() } else { 1 };
        // The first word of a phrase is often a common one, and its longest is usually absent.
        let words = self.text.split(|c: char| !c.is_alphanumeric());
        let longest_word = words.max_by_key(|word| word.len()).unwrap_or_default();
        let is_absent = self.kind == Kind::Phrase
            && memmem::find(haystack.as_bytes(), longest_word.as_bytes()).is_none();
        let mut offset = if is_absent { haystack.len() } else { 0 };
        std::iter::from_fn(move || {
            loop {
                let start = offset + finder.find(&haystack.as_bytes()[offset..])?;
                offset = start + step;
                let hit = start..start + anchor.len();
                let hit = match self.kind {
                    Kind::Number(number) => match_number(haystack, &hit, number),
                    Kind::Account | Kind::Phrase => match_tolerantly(haystack, start, significant),
                    _ => Some(hit),
                };
                if let Some(hit) = &hit {
                    offset = offset.max(hit.end.saturating_sub(MAX_BOUNDED_BYTES));
                    return Some(hit.clone());
                }
            }
        })
    }

    /// Whether the occurrence between `before` and `after` is the value itself, and no part of a
    /// longer address, id or number.
    pub fn is_exact(&self, before: &str, after: &str) -> bool {
        let before = match self.kind {
            Kind::Url | Kind::Host => before.strip_suffix("www.").unwrap_or(before),
            _ => before,
        };
        let connectors = if matches!(self.kind, Kind::Number(_)) { "" } else { ".-_@+" };
        self.has_boundaries(before, after, connectors)
    }

    /// Whether a reader could take the value from this occurrence.
    pub fn is_readable(&self, before: &str, after: &str) -> bool {
        matches!(self.kind, Kind::Email | Kind::Url | Kind::Account)
            || self.text.len() > MAX_BOUNDED_BYTES
            || self.has_boundaries(before, after, "")
    }

    /// Whether the occurrence is its whole segment, notation aside.
    pub fn is_whole_segment(&self, before: &str, after: &str) -> bool {
        // The rest of the segment, if it has at most `length` bytes.
        let get_prefix = |length: usize| {
            let distance = before.bytes().rev().take(length + 1).position(|byte| byte == b'\n')?;
            Some(&before[before.len() - distance..])
        };
        let get_suffix = |length: usize| {
            Some(&after[..after.bytes().take(length + 1).position(|byte| byte == b'\n')?])
        };
        let is_punctuation = |text: &str| !text.contains(char::is_alphanumeric);
        let is_currency = |text: &str| {
            let code = text.trim_matches(|c: char| !c.is_alphanumeric());
            code.is_empty() || CURRENCY_CODES.split(' ').any(|known| known == code)
        };
        let Some(prefix) = get_prefix(URL_PREFIXES[0].len()) else { return false };
        let Some(suffix) = get_suffix(200) else { return false };
        match self.kind {
            Kind::Word | Kind::Email => prefix.is_empty() && suffix.is_empty(),
            Kind::Phrase | Kind::Account => is_punctuation(prefix) && is_punctuation(suffix),
            Kind::Number(_) => is_currency(prefix) && is_currency(suffix),
            Kind::Date => prefix.is_empty() && suffix.chars().all(is_time_character),
            Kind::Url => URL_PREFIXES.contains(&prefix) && matches!(suffix, "" | "/"),
            Kind::Host => {
                URL_PREFIXES.contains(&prefix)
                    && (suffix.is_empty() || suffix.starts_with('/') && !suffix.contains(' '))
            }
            Kind::Street => prefix.is_empty() && suffix.split(' ').count() <= 8,
        }
    }

    fn has_boundaries(&self, before: &str, after: &str, connectors: &str) -> bool {
        let mut edges = self.text.chars().filter(|c| c.is_alphanumeric());
        let first = edges.next().unwrap_or_default();
        let last = edges.next_back().unwrap_or(first);
        is_boundary(first, before.chars().rev(), connectors)
            && is_boundary(last, after.chars(), connectors)
    }
}

pub(super) fn strip_url_prefix(url: &str) -> &str {
    URL_PREFIXES.iter().find_map(|prefix| url.strip_prefix(prefix)).unwrap_or(url)
}

/// Whether a token that ends in `edge` does not continue into `outside`.
fn is_boundary(edge: char, mut outside: impl Iterator<Item = char>, connectors: &str) -> bool {
    let (Some(next), second) = (outside.next(), outside.next().unwrap_or(' ')) else { return true };
    let joins_digits = edge.is_ascii_digit() && second.is_ascii_digit() && ".-/:".contains(next);
    let joins_words = connectors.contains(next) && is_word_character(second);
    !(is_word_character(next) && is_word_character(edge) || joins_digits || joins_words)
}

/// Scripts that put no spaces between words have a boundary at every character.
pub(super) fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '\u{0E00}'..='\u{0EFF}' | '\u{2E80}'..='\u{D7AF}')
}

fn is_time_character(c: char) -> bool {
    c.is_ascii_digit() || " t:.+-z".contains(c)
}

fn is_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, rest @ ..]
        if matches!(rest.first(), None | Some(b' ' | b't')))
        && text.chars().all(is_time_character)
}

/// Matches the letters and digits of `needle` from `start`, within one segment.
fn match_tolerantly(haystack: &str, start: usize, needle: &str) -> Option<Range<usize>> {
    let mut found = haystack[start..].char_indices();
    let mut end = start;
    for expected in needle.chars().filter(|c| c.is_alphanumeric()) {
        let (index, _) = found
            .find(|(_, c)| c.is_alphanumeric() || *c == '\n')
            .filter(|(_, c)| *c == expected)?;
        end = start + index + expected.len_utf8();
    }
    Some(start..end)
}
