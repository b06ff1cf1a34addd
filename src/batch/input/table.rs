//! Converts the rows below a header to records, and rejects rows that do not match the header.

use super::{
    cells::{Cell, CellKind, CellRow, DELIMITERS},
    columns::{find_columns, normalize_name},
    error::{InputError, Location},
    header::Header,
    record::{MAX_COLUMN_COUNT, Record, RecordSink, Values, encode_text},
    split_amount::SplitAmountDetector,
};
use crate::text::count;

/// Bounds the work that a small file with a wide header and short rows can cause.
const MAX_OMITTED_CELL_COUNT: usize = 20_000_000;

pub fn read_table(
    header: &Header,
    variables: &[String],
    rows: impl Iterator<Item = Result<CellRow, InputError>>,
    sink: &mut RecordSink,
) -> Result<(), InputError> {
    let mut table = Table::new(header, variables)?;
    let column_names: Vec<_> = header.row.iter_texts().take(table.column_count).collect();
    let mut detector = (header.delimiter == Some(','))
        .then(|| SplitAmountDetector::new(&column_names, &table.used_indexes));
    for row in rows {
        let mut row = row?;
        if table.is_repeated_header(&row)? {
            continue;
        }
        table.validate_row(&mut row)?;
        if let Some(detector) = &mut detector {
            detector.add_row(&row);
        }
        sink(table.build_record(row))?;
    }
    detector.map_or(Ok(()), SplitAmountDetector::check_candidates)
}

struct Table<'a> {
    header: &'a Header,
    names: Vec<String>,
    /// The header's non-empty cells after `normalize_name`.
    normalized_names: Vec<String>,
    /// Up to the header's last non-empty cell.
    column_count: usize,
    /// The columns that the prompt uses.
    used_indexes: Vec<usize>,
    /// The location and the cell count of the first row.
    first_row: Option<(Location, usize)>,
    omitted_cell_count: usize,
}

impl<'a> Table<'a> {
    fn new(header: &'a Header, variables: &[String]) -> Result<Self, InputError> {
        let row = &header.row;
        let last_index = row.cells.iter().rposition(|cell| !cell.text.is_empty());
        let used_indexes = find_columns(variables, row.iter_texts())
            .map_err(|message| InputError::At(row.location, message))?;
        if header.get_width() > MAX_COLUMN_COUNT {
            return Err(build_column_limit_error(row.location));
        }
        Ok(Self {
            header,
            names: header.build_column_names(),
            normalized_names: normalize_filled_cells(row).collect(),
            column_count: last_index.map_or(0, |index| index + 1),
            used_indexes,
            first_row: None,
            omitted_cell_count: 0,
        })
    }

    /// Concatenated files repeat their header.
    fn is_repeated_header(&self, row: &CellRow) -> Result<bool, InputError> {
        if row.iter_texts().eq(self.header.row.iter_texts()) {
            return Ok(true);
        }
        let is_name = |cell: String| !cell.is_empty() && self.normalized_names.contains(&cell);
        if row.count_filled() != self.normalized_names.len()
            || !normalize_filled_cells(row).all(is_name)
        {
            return Ok(false);
        }
        if normalize_filled_cells(row).eq(self.normalized_names.iter().cloned()) {
            return Ok(true);
        }
        let message = "this is a second header, with the columns in another order; put the rows \
                       under it in a file of their own";
        Err(InputError::At(row.location, message.into()))
    }

    fn validate_row(&mut self, row: &mut CellRow) -> Result<(), InputError> {
        let (location, cell_count) = (row.location, row.cells.len());
        if self.first_row.is_none() && self.column_count > 1 && row.iter_texts().all(is_unit) {
            let message =
                "this looks like a row of units; delete it, or move it down if it is data";
            return Err(InputError::At(location, message.into()));
        }
        let (first_location, first_count) = *self.first_row.get_or_insert((location, cell_count));
        if let Some(delimiter) = self.header.delimiter {
            let header_count = self.names.len();
            let build_error = |location, cell_count| {
                let message = format!(
                    "this row has {} where the header has {}. Separate its values with \
                     {delimiter:?}, and put quotes around any value that holds one",
                    count(cell_count, "cell"),
                    self.column_count
                );
                Err(InputError::At(location, message))
            };
            // Every row may end in a delimiter, but one longer row has a value split in two.
            if cell_count > header_count.max(first_count)
                || row.iter_texts().skip(header_count).any(|text| !text.is_empty())
                || self.uses_other_delimiter(row)
            {
                return build_error(location, cell_count);
            }
            if cell_count >= self.column_count && first_count > header_count.max(cell_count) {
                return build_error(first_location, first_count);
            }
        }
        let omitted_count = self.column_count.saturating_sub(cell_count);
        if row.is_unterminated
            && omitted_count > 0
            && self.omitted_cell_count == 0
            && self.used_indexes.contains(&(cell_count - 1))
        {
            row.defect = Some(format!(
                "{location} has fewer cells than the rows above and no line end, so the file may \
                 be truncated; if it is complete, end the line"
            ));
        }
        self.omitted_cell_count += omitted_count;
        if self.omitted_cell_count > MAX_OMITTED_CELL_COUNT {
            let message = "the rows omit over 20 million cells; delete the unused columns";
            return Err(InputError::At(location, message.into()));
        }
        Ok(())
    }

    /// Whether `row` is one cell that another delimiter would split into the header's columns.
    fn uses_other_delimiter(&self, row: &CellRow) -> bool {
        let [Cell { text, kind: CellKind::Unquoted }] = &row.cells[..] else { return false };
        self.column_count > 1
            && DELIMITERS
                .iter()
                .any(|delimiter| text.split(*delimiter).count() == self.column_count)
    }

    fn build_record(&self, mut row: CellRow) -> Record {
        row.cells.resize(row.cells.len().max(self.column_count), Cell::default());
        let mut record = Record::new(row.location, Values::with_capacity(row.cells.len()));
        (record.follows_gap, record.defect) = (row.follows_gap, row.defect);
        for (index, cell) in row.cells.into_iter().enumerate() {
            let is_named = self.header.row.cells.get(index).is_some_and(|it| !it.text.is_empty());
            if !is_named && cell.text.is_empty() {
                continue;
            }
            // Only a sheet has values to the right of its header.
            let name = self.names.get(index).cloned();
            let name = name.unwrap_or_else(|| format!("column_{}", index + 1));
            if let CellKind::Number { display } = cell.kind {
                record.numeric_cells.insert(name.clone(), display);
            }
            record.values.entry(name).or_insert_with(|| encode_text(&cell.text));
        }
        record
    }
}

pub fn build_column_limit_error(location: Location) -> InputError {
    let message = format!("there are over {MAX_COLUMN_COUNT} columns; keep those that matter");
    InputError::At(location, message)
}

fn normalize_filled_cells(row: &CellRow) -> impl Iterator<Item = String> {
    row.iter_texts().filter(|text| !text.is_empty()).map(normalize_name)
}

/// A blank, a sign such as `$` or `%`, a currency's code, or a word in brackets.
fn is_unit(cell: &str) -> bool {
    !cell.contains(char::is_alphanumeric)
        || ["USD", "EUR", "GBP", "CNY", "JPY"].contains(&cell)
        || cell.starts_with(['(', '['])
            && cell.ends_with([')', ']'])
            && !cell.contains(char::is_numeric)
}
