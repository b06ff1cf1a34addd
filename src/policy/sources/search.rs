//! The search for the most trusted occurrence of one value.
//!
//! The model chooses a lookup's arguments, so free text can influence which fields come back. A
//! field is therefore not trusted if
//! - it repeats an argument of its own call,
//! - its value was in free text first, and the model has since passed that value to any call,
//! - it is an id, and its call was passed an id from free text, or
//! - it is an id that was in free text first, and its call was passed an id that occurs nowhere,
//!   which may be another spelling of it.

use std::{cell::LazyCell, collections::HashMap, ops::Range};

use super::{
    corpus::Corpus,
    index::SourceIndex,
    needle::{Kind, Needle, strip_url_prefix},
    passed::{PassedValue, is_identifier},
};
use crate::{model::Source, text::first_chars};

/// The longest field that counts as whole when an argument quotes all of it.
const MAX_QUOTED_FIELD_BYTES: usize = 200;
const MAX_KEY_CHARS: usize = 40;
/// How many lookups an id is followed back through, and how many ids of each are traced.
const MAX_CHAIN_LENGTH: usize = 4;
const MAX_SELECTOR_COUNT: usize = 8;
/// In bytes. A shorter word of a query or a URL, such as `v2`, is not taken for an id.
const MIN_EMBEDDED_ID_LENGTH: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Occurrence {
    pub source: Source,
    pub origin: String,
    pub passage: String,
}

impl Occurrence {
    pub fn new(source: Source, origin: String) -> Self {
        Self { source, origin, passage: String::new() }
    }
}

/// The part of the conversation that a search covers.
#[derive(Clone, Copy)]
struct Scope {
    document_count: usize,
    /// How many lookups lead from the searched value to the argument that is being traced.
    chain_length: usize,
}

pub(super) struct Search<'a> {
    pub index: &'a SourceIndex,
    /// The results of `trace_selectors`, by document and chain length.
    selectors: HashMap<(usize, usize), Option<Occurrence>>,
}

impl<'a> Search<'a> {
    pub fn new(index: &'a SourceIndex) -> Self {
        Self { index, selectors: HashMap::new() }
    }

    /// The most trusted occurrence of `needle`, which is part of the folded string `argument`.
    pub fn find_needle(&mut self, needle: &Needle, argument: &str) -> Option<Occurrence> {
        let scope = Scope { document_count: self.index.documents.len(), chain_length: 0 };
        self.find_any_spelling(needle, argument, scope)
    }

    /// A value that occurs nowhere is still `text` if free text has another spelling of it.
    fn find_any_spelling(
        &mut self,
        needle: &Needle,
        argument: &str,
        scope: Scope,
    ) -> Option<Occurrence> {
        self.find_in_scope(needle, argument, scope).or_else(|| {
            self.find_in_scope(&needle.respell_as_phrase()?, argument, scope)
                .filter(|it| it.source == Source::Text)
        })
    }

    fn find_in_scope(
        &mut self,
        needle: &Needle,
        argument: &str,
        scope: Scope,
    ) -> Option<Occurrence> {
        let SourceIndex { typed, supplied, passed, documents, .. } = self.index;
        let text = &typed.lowercase;
        let is_exact = |hit: &Range<usize>| needle.is_exact(&text[..hit.start], &text[hit.end..]);
        if let Some(hit) = needle.find_all(text).find(is_exact) {
            return Some(self.describe_hit(typed, &hit, Source::User));
        }
        let text = supplied.get_text_before(scope.document_count);
        let receivers = LazyCell::new(|| passed.list_receivers(needle));
        // The first occurrence whose source is `text`, with its document.
        let mut untrusted: Option<(usize, Occurrence)> = None;
        let mut rejected_document = None;
        for hit in needle.find_all(text) {
            let (before, after) = (&text[..hit.start], &text[hit.end..]);
            let is_whole = needle.is_whole_segment(before, after)
                || is_in_quoted_field(supplied, &hit, argument);
            if !is_whole && (untrusted.is_some() || !needle.is_readable(before, after)) {
                continue;
            }
            let document = supplied.find_document(hit.start);
            if rejected_document == Some(document) || receivers.binary_search(&document).is_ok() {
                continue;
            }
            if !(is_whole && documents[document].has_fields) {
                untrusted.get_or_insert_with(|| {
                    (document, self.describe_hit(supplied, &hit, Source::Text))
                });
                continue;
            }
            let text_document = untrusted.as_ref().map(|(it, _)| *it).filter(|it| *it < document);
            if text_document.is_some_and(|it| receivers.iter().any(|r| (it..document).contains(r)))
            {
                break;
            }
            let is_id = is_identifier(supplied.find_key(hit.start).unwrap_or_default(), needle);
            match is_id.then(|| self.trace_selectors(document, scope.chain_length + 1)).flatten() {
                Some(mut selector) if selector.source == Source::Text => {
                    if scope.chain_length == 0 {
                        selector.origin += ", by way of ";
                        selector.origin += &documents[document].origin;
                    }
                    untrusted.get_or_insert((document, selector));
                }
                Some(_) if text_document.is_some() => {}
                _ => return Some(self.describe_hit(supplied, &hit, Source::Field)),
            }
            rejected_document = Some(document);
        }
        untrusted.map(|(_, occurrence)| occurrence)
    }

    /// The least trusted id that was passed to the call that returned `document`, if its source is
    /// `text` or `model`.
    fn trace_selectors(&mut self, document: usize, chain_length: usize) -> Option<Occurrence> {
        if chain_length > MAX_CHAIN_LENGTH {
            return None;
        }
        if let Some(cached) = self.selectors.get(&(document, chain_length)) {
            return cached.clone();
        }
        let scope = Scope { document_count: document, chain_length };
        let selectors = self.index.passed.list_values(document).map(list_selectors);
        let least_trusted = (selectors.filter(|needles| !needles.is_empty()))
            .take(MAX_SELECTOR_COUNT)
            .map(|needles| {
                let found =
                    needles.iter().find_map(|it| self.find_any_spelling(it, &it.text, scope));
                found.unwrap_or(Occurrence::new(Source::Model, String::new()))
            })
            .filter(|occurrence| occurrence.source > Source::Field)
            .max_by_key(|occurrence| occurrence.source);
        self.selectors.insert((document, chain_length), least_trusted.clone());
        least_trusted
    }

    fn describe_hit(&self, corpus: &Corpus, hit: &Range<usize>, source: Source) -> Occurrence {
        let origin = &self.index.documents[corpus.find_document(hit.start)].origin;
        let origin = match corpus.find_key(hit.start) {
            Some(key) => format!("the field {} of {origin}", first_chars(key, MAX_KEY_CHARS)),
            None => origin.clone(),
        };
        let passage =
            if source == Source::Text { corpus.quote_passage(hit) } else { String::new() };
        Occurrence { source, origin, passage }
    }
}

/// As in "Re: Invoice 20260105", which quotes the whole field `subject`.
fn is_in_quoted_field(corpus: &Corpus, hit: &Range<usize>, argument: &str) -> bool {
    argument.len() > hit.len() && {
        let field = &corpus.lowercase[corpus.find_segment(hit.start, MAX_QUOTED_FIELD_BYTES + 1)];
        (hit.len() + 1..=MAX_QUOTED_FIELD_BYTES).contains(&field.len()) && argument.contains(field)
    }
}

/// `value` if it is an id, and then the ids within it, as in a query or a URL. The first that occurs
/// in the conversation decides.
fn list_selectors(value: &PassedValue) -> Vec<Needle> {
    let text = strip_url_prefix(&value.text).trim_end_matches('/');
    let whole = match Needle::from_value(text) {
        Some(needle) if needle.kind == Kind::Date => return vec![],
        Some(needle) if text.len() < value.text.len() => Some(Needle { kind: Kind::Url, ..needle }),
        needle => needle,
    };
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c));
    let embedded = words
        .filter(|word| (MIN_EMBEDDED_ID_LENGTH..text.len()).contains(&word.len()))
        .filter_map(Needle::from_value)
        .filter(|needle| is_identifier("", needle));
    let whole = whole.filter(|needle| is_identifier(&value.name, needle));
    whole.into_iter().chain(embedded).take(MAX_SELECTOR_COUNT).collect()
}
