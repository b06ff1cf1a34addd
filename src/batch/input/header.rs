//! Finds a table's header row and, in text, its delimiter.

use std::cmp::Reverse;

use indexmap::IndexSet;

use super::{
    cells::{self, CellRow, DELIMITERS},
    columns::find_columns,
    error::InputError,
    text::Text,
};

/// The header is among this many leading non-empty rows.
pub const SEARCHED_ROW_COUNT: usize = 30;

/// Whether a first line is a row of cells. Prose has a space after each comma or semicolon.
pub fn looks_like_header(line: &str) -> bool {
    let starts_cell = |after: &str| after.starts_with(|c: char| c.is_alphabetic() || c == '"');
    line.contains('\t') || line.split(DELIMITERS).skip(1).any(starts_cell)
}

pub struct Header {
    /// `None` in a workbook.
    pub delimiter: Option<char>,
    pub row: CellRow,
    /// The number of non-empty rows above it.
    pub index: usize,
    /// No empty row separates it from the row above.
    is_adjacent: bool,
}

/// Collects header candidates, from one sheet or from each way of splitting a text.
pub struct HeaderSearch<'a> {
    variables: &'a [String],
    candidates: Vec<Header>,
    ambiguity_error: Option<InputError>,
    parse_error: Option<InputError>,
}

impl<'a> HeaderSearch<'a> {
    pub fn new(variables: &'a [String]) -> Self {
        Self { variables, candidates: vec![], ambiguity_error: None, parse_error: None }
    }

    pub fn add_rows(
        &mut self,
        delimiter: Option<char>,
        rows: impl Iterator<Item = Result<CellRow, InputError>>,
    ) {
        let mut previous: Option<(u64, usize)> = None;
        for (index, row) in rows.take(SEARCHED_ROW_COUNT).enumerate() {
            let row = match row {
                Ok(row) => row,
                Err(error) => {
                    self.parse_error.get_or_insert(error);
                    return;
                }
            };
            let (number, width) = (row.location.get_number(), row.count_filled());
            let is_adjacent = previous.is_some_and(|(previous, _)| previous + 1 == number);
            let follows_full_row =
                is_adjacent && previous.is_some_and(|(_, previous)| previous >= width.max(2));
            previous = Some((number, if row.is_prose { 1 } else { width }));
            let header = Header { delimiter, row, index, is_adjacent };
            // Directly below a row as full as itself, it may be data that holds one column's name.
            if !follows_full_row || self.variables.len() > 1 {
                self.candidates.push(header);
            } else if self.ambiguity_error.is_none() && header.has_columns(self.variables) {
                self.ambiguity_error = Some(header.build_ambiguity_error());
            }
        }
    }

    /// The widest candidate that has a column for every variable.
    pub fn select_header(self) -> Result<Header, InputError> {
        let Self { variables, mut candidates, ambiguity_error, parse_error } = self;
        candidates.sort_by_key(|header| Reverse(header.get_width()));
        let Some(index) = candidates.iter().position(|header| header.has_columns(variables)) else {
            // Split at its decimal commas, a row of data can be as wide as the header above it.
            let likeliest = candidates.iter().min_by_key(|it| (Reverse(it.get_width()), it.index));
            let missing_error = likeliest.and_then(|Header { row, .. }| {
                Some(InputError::At(row.location, find_columns(variables, row.iter_texts()).err()?))
            });
            let error = ambiguity_error.or(missing_error).or(parse_error);
            return Err(error.unwrap_or(InputError::File("it is empty".into())));
        };
        let header = candidates.remove(index);
        let is_alternative = |other: &&Header| {
            other.delimiter != header.delimiter
                && other.get_width() > 1
                && other.has_columns(variables)
        };
        let alternative = candidates.iter().find(is_alternative).and_then(|other| other.delimiter);
        if let Some((first, second)) = header.delimiter.zip(alternative) {
            let message = format!(
                "the columns could be split at {first:?} or at {second:?}; choose with --delimiter"
            );
            return Err(InputError::At(header.row.location, message));
        }
        Ok(header)
    }
}

impl Header {
    /// Returns the header and its delimiter, and leaves `text` just after the header.
    pub fn find_in_text(
        text: &mut Text,
        variables: &[String],
        delimiters: &[char],
    ) -> Result<(Self, char), InputError> {
        let mut search = HeaderSearch::new(variables);
        for &delimiter in delimiters {
            text.rewind()?;
            let rows = std::iter::from_fn(|| cells::read_row(text, delimiter).transpose());
            search.add_rows(Some(delimiter), rows);
        }
        let header = search.select_header()?;
        let delimiter = header.delimiter.expect("each candidate in a text has a delimiter");
        text.rewind()?;
        for _ in 0..=header.index {
            cells::read_row(text, delimiter)?;
        }
        Ok((header, delimiter))
    }

    pub fn get_width(&self) -> usize {
        self.row.count_filled()
    }

    /// In a plain list, a value that equals the variable's name must not discard the values above it.
    pub fn validate_for_list(&self) -> Result<(), InputError> {
        if self.is_adjacent && self.index > 1 { Err(self.build_ambiguity_error()) } else { Ok(()) }
    }

    pub fn describe_skipped_rows(&self) -> Option<String> {
        let location = self.row.location;
        (self.index > 0)
            .then(|| format!("The header is on {location}; what is above it is skipped."))
    }

    /// A unique name for each column.
    pub fn build_column_names(&self) -> Vec<String> {
        let mut names = IndexSet::new();
        for (number, given) in (1..).zip(self.row.iter_texts()) {
            let mut name = if given.is_empty() { format!("column_{number}") } else { given.into() };
            while names.contains(&name) {
                name = format!("{name}_{number}");
            }
            names.insert(name);
        }
        names.into_iter().collect()
    }

    fn has_columns(&self, variables: &[String]) -> bool {
        find_columns(variables, self.row.iter_texts()).is_ok()
    }

    fn build_ambiguity_error(&self) -> InputError {
        let message = "this could be the header, or data. If it is the header, put an empty line \
                       above it; if not, correct the name in --prompt";
        InputError::At(self.row.location, message.into())
    }
}
