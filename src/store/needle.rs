//! The text that someone is looking for.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use crate::{
    privacy::fold,
    store::error::{Error, Result},
};

pub const MAX_CHARS: usize = 500;

pub struct Needle {
    text: String,
    whole: Regex,
    /// The longest part that JSON spells as it is.
    plain: Regex,
    /// For a number: its digits, however they are grouped.
    digits: Option<Regex>,
}

impl Needle {
    /// `None` if there is nothing to look for.
    pub fn new(text: &str) -> Result<Option<Self>> {
        let text = text.trim();
        if text.chars().count() > MAX_CHARS {
            return Err(Error::SearchTooLong(MAX_CHARS));
        }
        let build = |pattern: &str| {
            RegexBuilder::new(pattern)
                .case_insensitive(true)
                .build()
                .map_err(|_| Error::SearchTooLong(MAX_CHARS))
        };
        let whole = build(&regex::escape(text))?;
        let plain = match text
            .split(['"', '\\'])
            .flat_map(|part| part.split(char::is_control))
            .max_by_key(|part| part.len())
        {
            Some(part) if part != text => build(&regex::escape(part))?,
            _ => whole.clone(),
        };
        let digits: Vec<_> = text.matches(|c: char| c.is_ascii_digit()).collect();
        let is_number =
            digits.len() >= 7 && text.chars().all(|c| c.is_ascii_digit() || " -.()+".contains(c));
        let digits = is_number.then(|| build(&digits.join("[ .()-]*"))).transpose()?;
        Ok((!text.is_empty()).then(|| Self { text: text.into(), whole, plain, digits }))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        self.whole.find(text).map(|found| found.range())
    }

    /// A quick test of a stored row, to save parsing it.
    pub fn may_be_in(&self, json: &str) -> bool {
        self.plain.is_match(json)
    }

    pub fn is_in_value(&self, value: &str) -> bool {
        let pattern = self.digits.as_ref().unwrap_or(&self.whole);
        // It may have been written in full-width characters, or in a link.
        let is_plain = || value.is_ascii() && !value.contains(['%', '&']);
        pattern.is_match(value) || (!is_plain() && pattern.is_match(&fold(value)))
    }
}
