//! A batch's input, parsed and validated in full before any request is made.
//!
//! Each format yields `Record`s. `summary` separates totals and footers from data, `convention`
//! infers each column's number format, and `prompt` renders the rows.

mod amount;
mod binding;
mod cells;
mod collector;
mod columns;
mod convention;
mod corruption;
mod error;
mod header;
mod number_filter;
mod objects;
mod options;
mod prompt;
mod reader;
mod record;
mod remarks;
mod source;
mod split_amount;
mod summary;
mod table;
mod text;
mod usage;
mod workbook;

pub use self::{
    amount::DecimalSeparator,
    options::Reading,
    reader::Input,
    record::{Row, Values, format_value},
};
