//! Command-line options that resolve an ambiguous input file.

use super::amount::DecimalSeparator;

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub delimiter: Option<char>,
    pub sheet: Option<String>,
    pub decimal_separator: Option<DecimalSeparator>,
    /// Disables the detection of totals, footers and hidden rows.
    pub all_rows: bool,
}
