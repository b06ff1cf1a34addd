//! The values that the model passed to earlier calls, which their results may only repeat.

use heck::ToSnakeCase;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    corpus::Corpus,
    needle::{Kind, Needle},
    normalise::fold_text,
};
use crate::policy::{input::Key, schema::visit_leaves};

/// The last words of the names of arguments that only select a page of a result.
const PAGING_WORDS: &[&str] =
    &["count", "cursor", "first", "limit", "max", "n", "offset", "page", "results", "size", "top"];
/// The last words of the names of arguments and fields that hold an id.
const IDENTIFIER_WORDS: &[&str] = &["id", "ids", "key", "no", "number", "ref", "reference"];
/// In bytes. A longer argument is content, such as a message's body.
const MAX_SELECTOR_LENGTH: usize = 500;

#[derive(Clone, Debug, Default)]
pub(super) struct PassedValues {
    corpus: Corpus,
    /// In the order of their documents.
    values: Vec<PassedValue>,
}

/// A scalar argument of at most `MAX_SELECTOR_LENGTH` bytes.
#[derive(Clone, Debug)]
pub(super) struct PassedValue {
    document: usize,
    pub name: String,
    /// Folded.
    pub text: String,
}

impl PassedValues {
    /// Records the `args` of the call that returned `document`.
    pub fn add_arguments(&mut self, document: usize, args: &Value) {
        visit_leaves(args, &Value::Null, &mut |leaf| {
            let name = leaf.path.0.iter().rev().find_map(|key| match key {
                Key::Field(name) => Some(*name),
                Key::Index(_) => None,
            });
            // The key of a free-form object is data too.
            if let Some(key) =
                name.filter(|name| name.contains(|c: char| !c.is_alphabetic() && c != '_'))
            {
                self.corpus.push_text(document, key);
            }
            let (Some(name), Some(text)) = (name, fold_scalar(leaf.value)) else { return };
            if text.parse::<u16>().is_ok() && ends_with_word(name, PAGING_WORDS) {
                return;
            }
            self.corpus.push_text(document, &percent_decode_str(&text).decode_utf8_lossy());
            if text.len() <= MAX_SELECTOR_LENGTH {
                self.values.push(PassedValue { document, name: name.into(), text });
            }
        });
    }

    /// The sorted indices of the documents whose call was passed `needle`, within an argument or,
    /// punctuation aside, as one.
    pub fn list_receivers(&self, needle: &Needle) -> Vec<usize> {
        let text = &self.corpus.lowercase;
        let hits = needle
            .find_all(text)
            .filter(|hit| needle.is_readable(&text[..hit.start], &text[hit.end..]));
        // Punctuation is significant in a number: 1.50 is not 150.
        let respelt = self.values.iter().filter(|value| {
            !matches!(needle.kind, Kind::Number(_))
                && list_alphanumerics(&value.text).eq(list_alphanumerics(&needle.text))
        });
        let mut documents: Vec<_> = (hits.map(|hit| self.corpus.find_document(hit.start)))
            .chain(respelt.map(|value| value.document))
            .collect();
        documents.sort_unstable();
        documents
    }

    pub fn list_values(&self, document: usize) -> impl Iterator<Item = &PassedValue> {
        let start = self.values.partition_point(|value| value.document < document);
        self.values[start..].iter().take_while(move |value| value.document == document)
    }
}

/// `None` for a boolean or null, which cannot be traced.
pub(super) fn fold_scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(fold_text(text)),
        // `f64` displays without an exponent, and without a fraction of zero.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Whether `needle`, as the value of `name`, selects a record or a recipient. A search term, a date
/// and a small quantity do not.
pub(super) fn is_identifier(name: &str, needle: &Needle) -> bool {
    let text = &needle.text;
    let digit_count = text.bytes().filter(u8::is_ascii_digit).count();
    let has_identifier_form = match needle.kind {
        Kind::Date => return false,
        Kind::Number(number) => {
            number.is_integer() && digit_count >= 4 && !matches!(text.parse(), Ok(1900..=2100))
        }
        Kind::Word | Kind::Phrase if text.contains(' ') => digit_count * 2 > text.len(),
        Kind::Word | Kind::Phrase => digit_count > 0 || text.contains(['@', '/']),
        Kind::Email | Kind::Url | Kind::Host | Kind::Account | Kind::Street => true,
    };
    has_identifier_form || ends_with_word(name, IDENTIFIER_WORDS)
}

fn ends_with_word(name: &str, words: &[&str]) -> bool {
    name.to_snake_case().rsplit('_').next().is_some_and(|word| words.contains(&word))
}

fn list_alphanumerics(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric())
}
