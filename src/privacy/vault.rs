//! A conversation's real values, and the way from a placeholder back to one.

use std::{borrow::Cow, cell::LazyCell, ops::Range, sync::Arc};

use foldhash::fast::RandomState;
use indexmap::{IndexMap, map::Entry};
use serde_json::Value;

use super::{
    Detector, json_text,
    known::{Known, is_telling},
    placeholder,
};
use crate::model::RealValue;

/// A conversation's real values. Placeholders carry a random part, so one from another
/// conversation means nothing here.
#[derive(Clone, Default)]
pub struct Vault {
    pub(super) detector: Arc<Detector>,
    pub(super) table: Table,
    pub(super) known: Known,
    /// How many values `known` has seen. It catches up when something is masked, so a vault that
    /// only reveals never pays for it.
    pub(super) learnt: usize,
}

/// Shows no real value, so that none can reach a log or a panic message.
impl std::fmt::Debug for Vault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Vault({} values)", self.values().len())
    }
}

#[derive(Clone, Default)]
pub(super) struct Table {
    pub values: Vec<RealValue>,
    // These keep their hashes, so growing does not compute them again.
    by_placeholder: IndexMap<String, usize, RandomState>,
    by_value: IndexMap<String, usize, RandomState>,
    /// Each kind in use, and its label.
    labels: Vec<(String, String)>,
}

impl Table {
    /// An age of 1 and a floor of 1 are different things, so a value that says little is known
    /// by its kind too.
    fn key<'a>(value: &'a str, kind: &str) -> Cow<'a, str> {
        if is_telling(value) { value.into() } else { format!("{kind}\0{value}").into() }
    }

    /// Where the kind stands in `labels`, added now if it is new.
    fn label(&mut self, kind: &str) -> usize {
        self.labels.iter().position(|(known, _)| known == kind).unwrap_or_else(|| {
            self.labels.push((kind.into(), placeholder::label(kind)));
            self.labels.len() - 1
        })
    }

    fn push(&mut self, real: RealValue) {
        let number = self.values.len();
        self.by_placeholder.insert(real.placeholder.clone(), number);
        self.by_value.entry(Self::key(&real.value, &real.kind).into()).or_insert(number);
        self.values.push(real);
    }

    pub fn holds(&self, value: &str) -> bool {
        self.by_value.contains_key(value)
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|(_, known)| known == label)
    }

    pub fn get(&self, placeholder: &str) -> Option<&RealValue> {
        self.by_placeholder.get(placeholder).map(|&number| &self.values[number])
    }

    /// The value's placeholder, made now if it has none.
    pub fn placeholder(&mut self, value: &str, kind: &str, numeric: bool) -> &str {
        let (key, next) = (Self::key(value, kind), self.values.len());
        let number = self.by_value.get(&*key).copied().unwrap_or(next);
        if number == next {
            self.by_value.insert(key.into(), number);
            let label = self.label(kind);
            let placeholder = loop {
                let candidate = placeholder::random(&self.labels[label].1, number);
                if let Entry::Vacant(free) = self.by_placeholder.entry(candidate) {
                    break free.insert_entry(number).key().clone();
                }
            };
            let (kind, value) = (kind.into(), value.into());
            self.values.push(RealValue { placeholder, kind, value, numeric });
        }
        &self.values[number].placeholder
    }

    /// Each known placeholder in `text`.
    pub fn find<'a>(&'a self, text: &str) -> impl Iterator<Item = (Range<usize>, &'a RealValue)> {
        let text = if self.values.is_empty() { "" } else { text };
        placeholder::candidates(text)
            .filter_map(|range| Some((range.clone(), self.get(&text[range])?)))
    }
}

impl Vault {
    pub fn new(detector: Arc<Detector>) -> Self {
        Self { detector, table: Table::default(), known: Known::default(), learnt: 0 }
    }

    /// Adds values that were stored earlier.
    pub fn extend(&mut self, values: impl IntoIterator<Item = RealValue>) {
        for real in values {
            self.table.label(&real.kind);
            self.table.push(real);
        }
    }

    /// Every value, oldest first. The list only grows, so a store can save its tail.
    pub fn values(&self) -> &[RealValue] {
        &self.table.values
    }

    /// The text with real values, for a person. Unknown placeholders stay, and JSON stays valid.
    pub fn reveal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_json = LazyCell::new(|| json_text::is_json(text));
        let (mut revealed, mut done) = (String::new(), 0);
        for (mut range, real) in self.table.find(text) {
            let mut value = Cow::from(&real.value);
            if real.numeric || json_text::needs_escapes(&value) {
                let before = &text[done..range.start];
                let quote = json_text::final_quote(before);
                let after = quote.and_then(|quote| text[range.end..].strip_prefix(quote));
                let lead = before[..before.len() - quote.map_or(0, str::len)].trim_end();
                // Also in JSON that is cut off or amid prose, a key shows where a value stands.
                let is_member = quote.is_some() && lead.ends_with("\":");
                if !real.numeric && (is_member || *is_json) {
                    value = json_text::escape(&real.value, quote.unwrap_or("\""));
                } else if let (true, Some(quote), Some(after)) = (real.numeric, quote, after)
                    && (is_member || (quote.len() == 1 && *is_json))
                    && !after.trim_start().starts_with(':')
                {
                    range = range.start - quote.len()..range.end + quote.len();
                }
            }
            revealed.reserve(text.len() - done + value.len());
            revealed.extend([&text[done..range.start], &value]);
            done = range.end;
        }
        if done == 0 { text.into() } else { (revealed + &text[done..]).into() }
    }

    pub fn reveal_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => (self.table.get(text).filter(|real| real.numeric))
                .and_then(|real| json_text::literal(&real.value))
                .unwrap_or_else(|| self.reveal(text).into()),
            Value::Array(items) => items.iter().map(|item| self.reveal_json(item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, item)| (self.reveal(key), self.reveal_json(item)))
                .collect(),
            other => other.clone(),
        }
    }

    /// Each known placeholder in `text`, with its real value, for a screen that marks them.
    pub fn placeholders<'a>(&'a self, text: &str) -> Vec<(Range<usize>, &'a str)> {
        self.table.find(text).map(|(range, real)| (range, real.value.as_str())).collect()
    }
}
