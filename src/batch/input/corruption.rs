//! Detects values that a spreadsheet has destroyed.

use std::sync::LazyLock;

use regex::Regex;

use super::error::Location;

/// The precision of a spreadsheet's numbers.
const SIGNIFICANT_DIGITS: usize = 15;

/// Spreadsheets switch to scientific notation at 11 or 12 digits.
static SCIENTIFIC_NOTATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[1-9]([.,][0-9]+)?[eE]\+0?[1-9][0-9]$").expect("the pattern is valid")
});
static ERROR_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^#(N/A|(REF|DIV/0|VALUE|NUM|NULL|SPILL|CALC)!|NAME\?|#{4,})$")
        .expect("the pattern is valid")
});

/// Why `text` cannot be the original value, as a predicate. `is_converted` is true if the prompt
/// converts it to a number, and `is_numeric_cell` if a workbook stores it as one.
pub fn find_corruption(
    text: &str,
    is_converted: bool,
    is_numeric_cell: bool,
) -> Option<&'static str> {
    if text.starts_with('#') && ERROR_VALUE.is_match(text) {
        return Some("is a spreadsheet error; correct the cell");
    }
    let is_rounded = if is_numeric_cell {
        get_excess_digits(text).is_some()
    } else {
        text.contains('+') && SCIENTIFIC_NOTATION.is_match(text)
    };
    (is_rounded && !is_converted).then_some(
        "is a long number that a spreadsheet has rounded; export it again from its source, with \
         the column formatted as text",
    )
}

/// The digits of an integer beyond `SIGNIFICANT_DIGITS`.
fn get_excess_digits(text: &str) -> Option<&str> {
    let is_long = text.len() > SIGNIFICANT_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit());
    is_long.then(|| &text[SIGNIFICANT_DIGITS..])
}

/// Detects a column of long integers whose excess digits were replaced by zeros. An intact id can
/// end in zeros too, so this produces a remark and fails no row.
#[derive(Default)]
pub struct ZeroedDigitsDetector {
    first_zeroed: Option<(Location, String)>,
    has_intact_value: bool,
}

impl ZeroedDigitsDetector {
    pub fn add_value(&mut self, location: Location, text: &str) {
        match get_excess_digits(text.trim_start_matches('0')) {
            Some(excess) if excess.bytes().all(|byte| byte == b'0') => {
                self.first_zeroed.get_or_insert_with(|| (location, text.into()));
            }
            Some(_) => self.has_intact_value = true,
            None => {}
        }
    }

    pub fn describe_rounding(&self, column: &str) -> Option<String> {
        let (location, text) = self.first_zeroed.as_ref().filter(|_| !self.has_intact_value)?;
        Some(format!(
            "In the column {column:?}, every long number has only zeros after its 15th digit, as \
             in `{text}` ({location}). A spreadsheet may have rounded them."
        ))
    }
}
