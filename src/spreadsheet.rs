//! CSV that is safe to open in a spreadsheet.

use std::{
    borrow::Cow,
    io::{self, Write},
};

/// Writes UTF-8 with the byte-order mark that Excel needs to read it as such. No cell is a formula.
pub struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    pub fn new(mut sink: W) -> io::Result<Self> {
        sink.write_all("\u{feff}".as_bytes())?;
        let mut builder = csv::WriterBuilder::new();
        builder.terminator(csv::Terminator::CRLF);
        Ok(Self(builder.from_writer(sink)))
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        for cell in cells {
            self.0.write_field(defused(cell.as_ref()).as_bytes()).map_err(io_error)?;
        }
        self.0.write_record(None::<&[u8]>).map_err(io_error)
    }

    /// Flushes, and hands the sink back.
    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

/// Puts an apostrophe before anything that would be read as a formula. That includes what follows a
/// semicolon or a tab, where a spreadsheet set up for another separator starts a new cell.
fn defused(cell: &str) -> Cow<'_, str> {
    let pieces = || cell.split_inclusive([';', '\t']);
    if !pieces().any(is_formula) {
        return cell.into();
    }
    pieces().flat_map(|piece| [if is_formula(piece) { "'" } else { "" }, piece]).collect()
}

fn is_formula(text: &str) -> bool {
    let is_negative_number = text.strip_prefix('-').is_some_and(|digits| {
        let digit = |c: char| c.is_ascii_digit();
        digits.starts_with(digit) && digits.chars().all(|c| digit(c) || c == '.')
    });
    let visible =
        text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '"');
    text.starts_with(['\t', '\r'])
        || visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_negative_number
}

/// Keeps the kind of an I/O error, so that a closed pipe can be told from a full disk.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}
