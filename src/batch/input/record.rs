//! A row of the input, before and after its prompt is rendered.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::{InputError, Location};

pub const MAX_COLUMN_COUNT: usize = 1000;
pub const MAX_ROW_BYTES: usize = 4_000_000;

/// A row's values by column. Each is JSON as it was typed, so that no number is rounded.
pub type Values = IndexMap<String, Box<RawValue>>;

/// Receives the records of a file, in order.
pub type RecordSink<'a> = dyn FnMut(Record) -> Result<(), InputError> + 'a;

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub location: Location,
    pub values: Values,
    /// Whether an empty row precedes it.
    pub follows_gap: bool,
    /// The columns whose workbook cell is numeric, with the displayed text if it is another number.
    pub numeric_cells: IndexMap<String, Option<String>>,
    /// Why the row must not run, whatever the prompt.
    pub defect: Option<String>,
}

impl Record {
    pub fn new(location: Location, values: Values) -> Self {
        Self { location, values, follows_gap: false, numeric_cells: IndexMap::new(), defect: None }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    /// 1-based, and part of the row's key in the history. Skipped rows are numbered too, so a change
    /// in what is skipped never assigns a row another row's conversation.
    pub number: u64,
    pub values: Values,
    /// `Err` holds the reason why the row is not sent.
    pub prompt: Result<String, String>,
    /// A totals row or a footer.
    pub is_skipped: bool,
}

pub fn encode_text(text: &str) -> Box<RawValue> {
    serde_json::value::to_raw_value(text).expect("a string is serializable")
}

/// A string's own text, nothing for null, and any other value as it was typed.
pub fn format_value(value: &RawValue) -> String {
    match value.get().as_bytes() {
        [b'"', ..] => serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().into()),
        b"null" => String::new(),
        _ => value.get().into(),
    }
}
