//! Rows of cells, and the parser for delimited text.
//!
//! The `csv` crate accepts anything: after a quote that is never closed, it takes the rest of the
//! file for one cell. Here that must be an error with a line number, or rows would go missing.

use super::{
    error::{InputError, Location},
    record::MAX_ROW_BYTES,
    text::Text,
};

pub const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    /// Trimmed.
    pub text: String,
    pub kind: CellKind,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum CellKind {
    /// Quoted text, or a workbook's text.
    #[default]
    Text,
    /// Text that any delimiter ends, including a comma within an amount.
    Unquoted,
    /// A workbook's number, with the displayed text if that is another number.
    Number { display: Option<String> },
}

/// A row with at least one non-empty cell.
#[derive(Clone, Debug)]
pub struct CellRow {
    pub location: Location,
    pub cells: Vec<Cell>,
    pub follows_gap: bool,
    /// A space follows a delimiter, as in a sentence.
    pub is_prose: bool,
    /// The file ends in this row, with no line feed.
    pub is_unterminated: bool,
    pub defect: Option<String>,
}

impl CellRow {
    pub fn new(location: Location, follows_gap: bool) -> Self {
        Self {
            location,
            cells: vec![],
            follows_gap,
            is_prose: false,
            is_unterminated: false,
            defect: None,
        }
    }

    pub fn iter_texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.iter().map(|cell| cell.text.as_str())
    }

    pub fn count_filled(&self) -> usize {
        self.iter_texts().filter(|text| !text.is_empty()).count()
    }
}

pub fn read_row(text: &mut Text, delimiter: char) -> Result<Option<CellRow>, InputError> {
    let previous_line = text.get_line_number();
    while let Some(mut source) = text.read_nonblank_line()? {
        let line = text.get_line_number();
        let mut row = CellRow::new(Location::Line(line), line > previous_line + 1);
        let mut offset = 0;
        while offset <= source.len() {
            let (content, end, kind) = if let Some((content, end)) =
                read_quoted(text, &mut source, offset, delimiter, row.location)?
            {
                (content, end, CellKind::Text)
            } else {
                let end = source[offset..].find(delimiter).map_or(source.len(), |end| offset + end);
                (source[offset..end].into(), end, CellKind::Unquoted)
            };
            row.is_prose |= offset > 0 && content.starts_with(' ');
            row.cells.push(Cell { text: content.trim().to_owned(), kind });
            offset = end + delimiter.len_utf8();
        }
        if row.count_filled() > 0 {
            row.is_unterminated = !text.is_line_terminated();
            return Ok(Some(row));
        }
    }
    Ok(None)
}

/// The content and end offset of the cell at `offset`, if it is quoted. Appends the further lines
/// that the cell spans to `source`.
fn read_quoted(
    text: &mut Text,
    source: &mut String,
    offset: usize,
    delimiter: char,
    location: Location,
) -> Result<Option<(String, usize)>, InputError> {
    let skip_whitespace = |source: &str, from: usize| {
        let rest = source[from..].trim_start_matches(|c: char| c.is_whitespace() && c != delimiter);
        source.len() - rest.len()
    };
    let start = skip_whitespace(source, offset) + 1;
    if !source[start - 1..].starts_with('"') {
        return Ok(None);
    }
    let unclosed_error = || {
        let remedy = "close it, and write a quote within the value as \"\"";
        InputError::At(location, format!("a quote opens a value here and is not closed; {remedy}"))
    };
    let mut from = start;
    let close = loop {
        match source[from..].find('"').map(|index| from + index) {
            Some(quote) if source[quote + 1..].starts_with('"') => from = quote + 2,
            Some(quote) => break quote,
            None => {
                let line = text.read_line()?.filter(|_| source.len() <= MAX_ROW_BYTES);
                from = source.len();
                source.extend(["\n", &line.ok_or_else(unclosed_error)?]);
            }
        }
    };
    let (content, end) = (&source[start..close], skip_whitespace(source, close + 1));
    if end == source.len() || source[end..].starts_with(delimiter) {
        Ok(Some((content.replace("\"\"", "\""), end)))
    } else if content.contains([delimiter, '\n']) {
        Err(unclosed_error())
    } else {
        // As in `"Great" kettle`: the quotes are part of the text.
        Ok(None)
    }
}
