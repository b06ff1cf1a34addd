//! The state of a check, and the checks that any key may need.

use std::{
    fmt::Display,
    io,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use rust_decimal::Decimal;

use crate::{
    config::{
        names::did_you_mean,
        problem::{At, Fault},
        secrets::Secrets,
    },
    model::Origin,
};

/// For every time-out: from a millisecond to a day.
pub(super) const SECONDS: RangeInclusive<f64> = 0.001..=86_400.0;

/// What a configuration takes from outside its own text.
pub(in crate::config) struct Surroundings<'a> {
    pub origin: Origin,
    pub folder: PathBuf,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    pub read_seed: &'a dyn Fn(&Path) -> io::Result<String>,
}

/// Notes each fault and goes on with a stand-in value, which is never part of a finished `Config`.
pub(in crate::config) struct Checker<'a> {
    pub(super) surroundings: Surroundings<'a>,
    pub(super) faults: Vec<Fault>,
    /// How many of `faults` are keys that could not be read.
    unread: usize,
    pub(super) secrets: Secrets,
}

impl<'a> Checker<'a> {
    pub fn new(surroundings: Surroundings<'a>, faults: Vec<Fault>) -> Self {
        Self { surroundings, unread: faults.len(), faults, secrets: Secrets::default() }
    }

    pub(super) fn report_fault(
        &mut self,
        at: &At,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        if !self.is_unread(at) {
            self.faults.push(Fault { at: at.clone(), message: message.into(), hint: hint.into() });
        }
    }

    /// A key that could not be read has been reported, and now only seems to be missing.
    pub(super) fn is_unread(&self, at: &At) -> bool {
        let same = |fault: &Fault| fault.at.0.starts_with(&at.0) && fault.at.name() == at.name();
        self.faults[..self.unread].iter().any(same)
    }

    /// Reports `name` unless it is among `known`, or is the stand-in for a missing name.
    pub(super) fn one_of<'k>(
        &mut self,
        at: &At,
        name: &str,
        known: impl Iterator<Item = &'k str> + Clone,
        what: &str,
    ) {
        if !name.is_empty() && !known.clone().any(|known| known == name) {
            self.report_fault(at, format!("`{name}` is not {what}"), did_you_mean(name, known));
        }
    }

    pub(super) fn require_value<T>(&mut self, at: &At, value: Option<T>) -> Option<T> {
        if value.is_none() {
            let key = at.name();
            let example = match key {
                "action" => "\"allow\", \"ask\" or \"deny\"",
                "per" => "\"day\" or \"conversation\"",
                "description" => "\"what it does, and when the model should use it\"",
                _ => "…",
            };
            self.report_fault(at, format!("`{key}` is missing"), format!("add {key} = {example}"));
        }
        value
    }

    /// A required string that says something.
    pub(super) fn require_text(&mut self, at: &At, text: Option<String>) -> String {
        let text = self.require_value(at, text);
        if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
            self.report_fault(at, format!("`{}` is empty", at.name()), "give it a value");
        }
        text.unwrap_or_default()
    }

    pub(super) fn check_range<T: PartialOrd + Display>(
        &mut self,
        at: &At,
        value: Option<T>,
        range: RangeInclusive<T>,
    ) -> Option<T> {
        if value.as_ref().is_some_and(|value| !range.contains(value)) {
            let (least, most) = range.into_inner();
            self.report_fault(
                at,
                format!("`{}` is out of range", at.name()),
                format!("give a number from {least} to {most}"),
            );
        }
        value
    }

    pub(super) fn check_amount(&mut self, at: &At, amount: Option<Decimal>) -> Option<Decimal> {
        self.check_range(at, amount, Decimal::ZERO..=Decimal::from(10_u64.pow(18)))
    }

    pub(super) fn required_amount(&mut self, at: &At, amount: Option<Decimal>) -> Decimal {
        let amount = self.require_value(at, amount);
        self.check_amount(at, amount).unwrap_or_default()
    }

    pub(super) fn check_table<T, U>(
        &mut self,
        at: &At,
        entries: IndexMap<String, T>,
        check: impl Fn(&mut Self, &At, T) -> U,
    ) -> IndexMap<String, U> {
        let checked = entries.into_iter().map(|(name, entry)| {
            let entry = check(self, &at.key(&name), entry);
            (name, entry)
        });
        checked.collect()
    }

    pub(super) fn check_list<T, U>(
        &mut self,
        at: &At,
        items: Vec<T>,
        check: impl Fn(&mut Self, &At, T) -> U,
    ) -> Vec<U> {
        items
            .into_iter()
            .enumerate()
            .map(|(index, item)| check(self, &at.key(index), item))
            .collect()
    }
}
