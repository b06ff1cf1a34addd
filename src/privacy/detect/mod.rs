//! Finds personal data by its form. The built-in kinds are scanners rather than regular
//! expressions: they need checksums and context, and cost nothing to build.

mod api_key;
mod digits;
mod email;
mod iban;
mod ip;
mod label;
mod numbers;

use std::ops::Range;

pub use label::{Label, classify_label};
use regex::Regex;

use super::{kind, placeholder};
use crate::config::{Config, Privacy, Problems};

/// In bytes: the length of `a@b.cd`.
const MIN_VALUE_LENGTH: usize = 6;

/// Finds personal data. Built once for a configuration, and cheap to build.
#[derive(Debug, Default)]
pub struct Detector {
    off: Vec<String>,
    patterns: Vec<(String, Regex)>,
    /// The labels of the configuration's own kinds.
    labels: Vec<String>,
}

impl Detector {
    pub fn new(config: &Config) -> Result<Self, Problems> {
        let (mut patterns, mut problems) = (Vec::new(), Vec::new());
        for (kind, source) in &config.privacy.patterns {
            match Regex::new(source) {
                Ok(pattern) => patterns.push((kind.clone(), pattern)),
                Err(error) => problems.push(config.create_problem(
                    &["privacy", "patterns", kind],
                    format!("this is not a regular expression: {error}"),
                    "write it in single quotes, such as 'EMP-\\d{6}'; look-around is not supported",
                )),
            }
        }
        if !problems.is_empty() {
            return Err(Problems(problems));
        }
        let kinds =
            config.sensitive_fields().chain(config.privacy.patterns.keys().map(String::as_str));
        let labels =
            kinds.filter_map(|kind| kind.rsplit('.').next()).map(placeholder::label).collect();
        Ok(Self { off: config.privacy.off.clone(), patterns, labels })
    }

    pub(super) fn has_label(&self, label: &str) -> bool {
        Privacy::KINDS.iter().any(|kind| kind.eq_ignore_ascii_case(label))
            || self.labels.iter().any(|own| own == label)
    }

    /// Whether the built-in `kind` is switched on.
    pub(super) fn is_enabled(&self, kind: &str) -> bool {
        !self.off.iter().any(|off| off == kind)
    }

    /// Reports each value and its kind; they may overlap. `label` is that of the enclosing field.
    pub(super) fn find<'a>(
        &'a self,
        text: &str,
        label: Label,
        mut found: impl FnMut(Range<usize>, &'a str),
    ) {
        for (kind, pattern) in &self.patterns {
            for hit in pattern.find_iter(text).filter(|hit| !hit.is_empty()) {
                found(hit.range(), kind);
            }
        }
        let mut built_in = |range, kind: &'static str| {
            if self.is_enabled(kind) {
                found(range, kind);
            }
        };
        if text.len() < MIN_VALUE_LENGTH || is_inert(text) {
            return;
        }
        ip::find_ip_addresses(text, &mut built_in);
        email::find(text).for_each(|range| built_in(range, kind::EMAIL));
        api_key::find_api_keys(text, |range| built_in(range, kind::API_KEY));
        numbers::find_numbers(text, label, built_in);
    }
}

/// Whether all of `text` is a timestamp, a UUID or a decimal, as many JSON values are.
pub fn is_inert(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_time_byte = |byte: &u8| matches!(byte, b'0'..=b':' | b'+' | b'-' | b'.' | b'Z');
    match bytes {
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _] => bytes.iter().all(is_time_byte),
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', time @ ..] => {
            time.len() <= 22 && time.iter().all(is_time_byte)
        }
        _ if bytes.len() == 36 && [8, 13, 18, 23].iter().all(|&index| bytes[index] == b'-') => {
            bytes.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
        }
        _ => {
            let integer_length =
                bytes.iter().take(7).take_while(|byte| byte.is_ascii_digit()).count();
            matches!(&bytes[integer_length..], [b'.', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit))
        }
    }
}

/// Whether the whole of `text` is one e-mail address.
pub fn is_email(text: &str) -> bool {
    email::find(text).next() == Some(0..text.len())
}
