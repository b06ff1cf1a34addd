//! `.xlsx` workbooks.

mod archive;
mod cell;
mod limits;
mod sheet;

pub use sheet::read_workbook;
