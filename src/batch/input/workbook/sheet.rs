//! Selects a worksheet and streams its rows.

use std::{
    collections::HashMap,
    fs::File,
    io::{Cursor, Read},
};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxCellReader};

use super::{
    archive::{Archive, MAX_EXPANDED_BYTES, build_format_error, build_limit_error},
    cell::{CellFormat, convert_cell},
    limits::validate_parts,
};
use crate::batch::input::{
    cells::{Cell, CellRow},
    error::{InputError, Location},
    header::{Header, HeaderSearch},
    options::Reading,
    record::{MAX_COLUMN_COUNT, MAX_ROW_BYTES, RecordSink},
    table::{build_column_limit_error, read_table},
};

const MAX_ARCHIVE_BYTES: u64 = 100_000_000;
/// Rows times the header's columns.
const MAX_CELL_COUNT: u64 = 20_000_000;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// Returns remarks about the selected sheet and its header.
pub fn read_workbook(
    mut file: File,
    variables: &[String],
    options: &Reading,
    sink: &mut RecordSink,
) -> Result<Vec<String>, InputError> {
    if file.metadata()?.len() > MAX_ARCHIVE_BYTES {
        return Err(build_limit_error("is over 100 MB"));
    }
    let mut bytes = vec![];
    file.read_to_end(&mut bytes).map_err(InputError::from_read_error)?;
    let mut archive = Archive::open_archive(&bytes)?;
    validate_parts(&mut archive)?;
    let mut workbook = Xlsx::new(Cursor::new(&bytes[..])).map_err(build_format_error)?;
    let (name, header) = select_sheet(&mut workbook, variables, options.sheet.as_deref())?;
    let layout = archive.read_layout(&name)?;
    if layout.row_count.saturating_mul(header.row.cells.len() as u64) > MAX_CELL_COUNT {
        return Err(build_limit_error("has a sheet with over 20 million cells"));
    }
    // Converting cells is much faster than rendering rows, so the limits are checked in a first pass.
    SheetRows::open_sheet(&mut workbook, &name)?.try_for_each(|row| row.map(drop))?;
    let is_one_of_several = workbook.sheets_metadata().len() > 1 && options.sheet.is_none();
    let rows = SheetRows::open_sheet(&mut workbook, &name)?.skip(header.index + 1).map(|row| {
        let mut row = row?;
        if !options.all_rows && layout.hidden_rows.contains(&row.location.get_number()) {
            row.defect = Some(format!(
                "{} is hidden or filtered out; delete it, or add --all-rows to run it",
                row.location
            ));
        }
        Ok(row)
    });
    read_table(&header, variables, rows, sink)?;
    let sheet_remark = is_one_of_several.then(|| format!("Only the sheet {name:?} is read."));
    Ok(sheet_remark.into_iter().chain(header.describe_skipped_rows()).collect())
}

/// The sheet named `requested`, or else the only visible sheet that has the prompt's columns.
fn select_sheet(
    workbook: &mut Workbook,
    variables: &[String],
    requested: Option<&str>,
) -> Result<(String, Header), InputError> {
    let sheets = workbook.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
    let all_names: Vec<_> = sheets.clone().map(|sheet| sheet.name.clone()).collect();
    let candidates = sheets.filter(|sheet| match requested {
        Some(name) => sheet.name.trim().to_lowercase() == name.trim().to_lowercase(),
        None => sheet.visible == SheetVisible::Visible,
    });
    let candidates: Vec<_> = candidates.map(|sheet| sheet.name.clone()).collect();
    let (mut matches, mut first_error) = (vec![], None);
    for name in candidates {
        let mut rows = SheetRows::open_sheet(workbook, &name)?.peekable();
        if rows.peek().is_none() && requested.is_none() {
            continue;
        }
        let mut search = HeaderSearch::new(variables);
        search.add_rows(None, rows);
        match search.select_header() {
            Ok(header) => matches.push((name, header)),
            Err(InputError::At(location, message)) => {
                let message = format!("{message} (the sheet is {name:?}, of {all_names:?})");
                first_error.get_or_insert(InputError::At(location, message));
            }
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    if matches.len() > 1 {
        let names: Vec<_> = matches.iter().map(|(name, _)| name).collect();
        let message =
            format!("the sheets {names:?} have the prompt's columns; choose with --sheet");
        return Err(InputError::File(message));
    }
    matches.pop().ok_or_else(|| {
        first_error.unwrap_or(InputError::File(match requested {
            Some(name) => format!("it has no sheet {name:?}; the sheets are {all_names:?}"),
            None => format!("no visible sheet has any rows; the sheets are {all_names:?}"),
        }))
    })
}

/// A sheet's non-empty rows. Unlike calamine's `Range`, it allocates nothing for empty regions.
struct SheetRows<'a, 'file> {
    reader: XlsxCellReader<'a, Cursor<&'file [u8]>>,
    /// By style id.
    formats: HashMap<usize, Option<CellFormat>>,
    /// The row that the next cells are added to.
    current_row: Option<CellRow>,
    row_bytes: usize,
    /// Many cells can refer to one shared string, so the archive's size does not bound this.
    total_bytes: u64,
    /// calamine reports an error if it is called after the last cell.
    is_finished: bool,
}

impl<'a, 'file> SheetRows<'a, 'file> {
    fn open_sheet(workbook: &'a mut Workbook<'file>, name: &str) -> Result<Self, InputError> {
        let reader = workbook.worksheet_cells_reader(name).map_err(build_format_error)?;
        Ok(Self {
            reader,
            formats: HashMap::new(),
            current_row: None,
            row_bytes: 0,
            total_bytes: 0,
            is_finished: false,
        })
    }

    fn read_row(&mut self) -> Result<Option<CellRow>, InputError> {
        while let Some((cell, style_id)) =
            self.reader.next_cell_with_style_id().map_err(build_format_error)?
        {
            let (row_index, column_index) = cell.get_position();
            let cell = self.convert_value(cell.get_value(), style_id);
            if cell.text.is_empty() {
                continue;
            }
            let (row_number, column_index) = (u64::from(row_index) + 1, column_index as usize);
            let location = Location::SheetRow(row_number);
            let previous_number =
                self.current_row.as_ref().map_or(0, |it| it.location.get_number());
            let finished_row = self.current_row.take_if(|_| row_number != previous_number);
            let row = self.current_row.get_or_insert_with(|| {
                self.row_bytes = 0;
                CellRow::new(location, row_number > previous_number + 1)
            });
            self.row_bytes += cell.text.len();
            self.total_bytes += cell.text.len() as u64;
            if row_number < previous_number {
                return Err(build_format_error(format_args!("{location} is out of order")));
            }
            if column_index >= MAX_COLUMN_COUNT {
                return Err(build_column_limit_error(location));
            }
            if self.row_bytes > MAX_ROW_BYTES {
                return Err(InputError::At(location, "this row is over 4 MB; shorten it".into()));
            }
            if self.total_bytes > MAX_EXPANDED_BYTES {
                return Err(build_limit_error("has a sheet with over 500 MB of text"));
            }
            row.cells.resize(row.cells.len().max(column_index + 1), Cell::default());
            row.cells[column_index] = cell;
            if finished_row.is_some() {
                return Ok(finished_row);
            }
        }
        self.is_finished = true;
        Ok(self.current_row.take())
    }

    fn convert_value(&mut self, value: &DataRef, style_id: usize) -> Cell {
        let styles = self.reader.styles();
        let format = styles.get(style_id).and_then(|style| {
            let code = &style.number_format.as_ref()?.format_code;
            self.formats.entry(style_id).or_insert_with(|| CellFormat::parse_format(code)).as_ref()
        });
        convert_cell(value, format)
    }
}

impl Iterator for SheetRows<'_, '_> {
    type Item = Result<CellRow, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished { None } else { self.read_row().transpose() }
    }
}
