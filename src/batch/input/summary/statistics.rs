//! What the data rows seen so far have in common.

use indexmap::IndexMap;

use crate::batch::input::{
    amount::{Amount, DecimalSeparator},
    record::{Record, format_value},
};

/// A column with a longer value holds free text, so its wording indicates nothing.
const MAX_NAME_WORD_COUNT: usize = 3;

/// How certain it is that a row is not data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Weak,
    /// Strong if no data follows the row, and otherwise weak.
    Positional,
    Strong,
}

/// A non-empty cell.
pub struct CellFeatures {
    pub column: String,
    pub text: String,
    pub has_digit: bool,
    pub has_letter: bool,
    pub word_count: usize,
    /// The amount with a decimal point and with a decimal comma. Only compared with sums.
    pub numbers: Option<[f64; 2]>,
}

pub fn extract_features(record: &Record) -> Vec<CellFeatures> {
    let cells = record.values.iter().map(|(column, value)| (column, format_value(value)));
    let features = cells.filter(|(_, text)| !text.trim().is_empty()).map(|(column, text)| {
        let numbers = Amount::parse_amount(&text).map(|amount| {
            [DecimalSeparator::Point, DecimalSeparator::Comma].map(|separator| {
                let literal =
                    amount.get_literal(amount.get_implied_separator().unwrap_or(separator));
                literal.and_then(|literal| literal.parse().ok()).unwrap_or_default()
            })
        });
        CellFeatures {
            column: column.clone(),
            has_digit: text.contains(char::is_numeric),
            has_letter: text.contains(char::is_alphabetic),
            word_count: text.split_whitespace().count(),
            numbers,
            text,
        }
    });
    features.collect()
}

#[derive(Default)]
struct ColumnStatistics {
    digit_row_count: u64,
    letter_row_count: u64,
    max_word_count: usize,
    grand_total: Sum,
    /// Since the last totals row.
    subtotal: Sum,
}

#[derive(Default)]
struct Sum {
    /// As in `CellFeatures::numbers`.
    totals: [f64; 2],
    term_count: u32,
}

impl Sum {
    fn add_term(&mut self, numbers: [f64; 2]) {
        self.totals = [self.totals[0] + numbers[0], self.totals[1] + numbers[1]];
        self.term_count = self.term_count.saturating_add(1);
    }

    fn is_equal(&self, numbers: [f64; 2]) -> bool {
        // A report may sum exact terms and print them rounded to cents.
        let tolerance = 0.006 * f64::from(self.term_count).sqrt() + 0.005;
        (self.totals.iter().zip(numbers))
            .any(|(total, number)| number != 0.0 && (total - number).abs() < tolerance)
    }
}

#[derive(Default)]
pub struct Statistics {
    pub row_count: u64,
    gap_count: u64,
    single_cell_row_count: u64,
    columns: IndexMap<String, ColumnStatistics>,
}

impl Statistics {
    pub fn add_row(&mut self, cells: Vec<CellFeatures>, follows_gap: bool) {
        self.gap_count += u64::from(follows_gap && self.row_count > 0);
        self.row_count += 1;
        self.single_cell_row_count += u64::from(cells.len() < 2);
        for cell in cells {
            let column = self.columns.entry(cell.column).or_default();
            column.digit_row_count += u64::from(cell.has_digit);
            column.letter_row_count += u64::from(cell.has_letter);
            column.max_word_count = column.max_word_count.max(cell.word_count);
            if let Some(numbers) = cell.numbers {
                column.grand_total.add_term(numbers);
                column.subtotal.add_term(numbers);
            }
        }
    }

    pub fn reset_subtotals(&mut self) {
        self.columns.values_mut().for_each(|column| column.subtotal = Sum::default());
    }

    /// Whether every data row has a digit in `column`, as ids, dates and amounts have.
    pub fn is_digit_column(&self, column: &str) -> bool {
        self.columns.get(column).is_some_and(|it| it.digit_row_count == self.row_count)
            && !self.is_free_text_column(column)
    }

    pub fn is_free_text_column(&self, column: &str) -> bool {
        self.get_max_word_count(column) > MAX_NAME_WORD_COUNT
    }

    /// Whether `cell` has more words than any value in its column.
    pub fn is_prose(&self, cell: &CellFeatures) -> bool {
        cell.word_count > self.get_max_word_count(&cell.column)
    }

    /// Whether `cell` lacks the letters, or is not the number, that every value in its column is.
    pub fn has_other_shape(&self, cell: &CellFeatures) -> bool {
        self.columns.get(&cell.column).is_some_and(|column| {
            column.letter_row_count == self.row_count && !cell.has_letter
                || u64::from(column.grand_total.term_count) == self.row_count
                    && cell.numbers.is_none()
        })
    }

    /// Whether `cells` has nothing like an id in the first digit column, which usually identifies a row.
    pub fn lacks_id(&self, cells: &[CellFeatures]) -> bool {
        let id_column = self.columns.keys().find(|column| self.is_digit_column(column));
        id_column.is_some_and(|column| {
            !cells.iter().any(|it| it.column == *column && it.has_digit && !self.is_prose(it))
        })
    }

    fn get_max_word_count(&self, column: &str) -> usize {
        self.columns.get(column).map_or(0, |it| it.max_word_count)
    }

    /// The number of terms in the longest sum that one of `cells` equals, or 0.
    pub fn count_summed_rows(&self, cells: &[CellFeatures]) -> u32 {
        let counts = cells.iter().filter_map(|cell| {
            let (column, numbers) = (self.columns.get(&cell.column)?, cell.numbers?);
            let sums = [&column.grand_total, &column.subtotal];
            sums.into_iter().find(|sum| sum.is_equal(numbers)).map(|sum| sum.term_count)
        });
        counts.max().unwrap_or(0)
    }

    /// False in a double-spaced file, where an empty row separates nothing.
    pub fn is_gap_unusual(&self) -> bool {
        self.gap_count * 3 < self.row_count
    }

    pub fn is_single_cell_unusual(&self) -> bool {
        self.single_cell_row_count == 0
    }
}
