//! Detects an unquoted amount that a comma has split in two, as in `A1,1,200`.
//!
//! If every row has all its cells, the split row has one too many. If rows omit trailing cells, the
//! count proves nothing, so the content of the adjacent column decides.

use heck::ToSnakeCase;

use super::{
    amount::Amount,
    cells::{Cell, CellKind, CellRow},
    error::{InputError, Location},
};

/// Words in the name of a column whose numbers are not amounts.
const IDENTIFIER_WORDS: [&str; 10] =
    ["id", "no", "nr", "number", "code", "sku", "ref", "order", "ticket", "invoice"];

pub struct SplitAmountDetector {
    column_count: usize,
    pairs: Vec<ColumnPair>,
    has_short_row: bool,
}

/// A column, and what the column to its right contains.
#[derive(Default)]
struct ColumnPair {
    index: usize,
    name: String,
    is_next_used: bool,
    /// The first row in which the two cells form one amount, and that amount.
    first_joined: Option<(Location, String)>,
    text_count: usize,
    empty_count: usize,
    /// Numbers that cannot be the second part of an amount.
    independent_count: usize,
    single_digit_count: usize,
}

impl SplitAmountDetector {
    pub fn new(column_names: &[&str], used_indexes: &[usize]) -> Self {
        // A split shifts every later cell, so each column up to the last used one matters.
        let relevant_count = used_indexes.iter().max().map_or(0, |index| index + 1);
        let pairs = (column_names.iter().enumerate())
            .take(relevant_count.min(column_names.len().saturating_sub(1)))
            .filter(|(_, name)| !is_identifier_column(name))
            .map(|(index, name)| ColumnPair {
                index,
                name: (*name).into(),
                is_next_used: used_indexes.contains(&(index + 1)),
                ..ColumnPair::default()
            });
        Self { column_count: column_names.len(), pairs: pairs.collect(), has_short_row: false }
    }

    pub fn add_row(&mut self, row: &CellRow) {
        // A row of one cell is a title or a footer.
        if row.count_filled() < 2 {
            return;
        }
        self.has_short_row |= row.cells.len() < self.column_count;
        for pair in &mut self.pairs {
            match row.cells.get(pair.index..=pair.index + 1) {
                Some([left, right]) if !right.text.is_empty() => {
                    pair.add_cells(row.location, left, right);
                }
                _ => pair.empty_count += 1,
            }
        }
    }

    pub fn check_candidates(self) -> Result<(), InputError> {
        let suspects = self.pairs.into_iter().filter(|pair| !pair.is_next_numeric());
        let mut splits = suspects.filter_map(|pair| Some((pair.name, pair.first_joined?)));
        let Some((name, (location, amount))) = splits.next().filter(|_| self.has_short_row) else {
            return Ok(());
        };
        let message = format!(
            "`{amount}` could be one amount in the column {name:?}, or two cells. Put quotes \
             around it, or give every row all {} cells",
            self.column_count
        );
        Err(InputError::At(location, message))
    }
}

impl ColumnPair {
    fn add_cells(&mut self, location: Location, left: &Cell, right: &Cell) {
        let joined = format!("{},{}", left.text, right.text);
        let is_joinable = [left, right].iter().all(|cell| cell.kind == CellKind::Unquoted)
            && right.text.starts_with(|c: char| c.is_ascii_digit())
            && right.text.bytes().take_while(u8::is_ascii_digit).count() <= 3
            && Amount::parse_amount(&joined).is_some();
        if is_joinable {
            self.single_digit_count += usize::from(right.text.len() == 1);
            self.first_joined.get_or_insert((location, joined));
        } else if Amount::parse_amount(&right.text).is_some() {
            self.independent_count += 1;
        } else {
            self.text_count += 1;
        }
    }

    /// Whether the column to the right evidently holds numbers of its own, such as quantities.
    fn is_next_numeric(&self) -> bool {
        self.text_count == 0
            && (self.is_next_used
                || self.independent_count > 0
                || self.empty_count == 0 && self.single_digit_count > 0)
    }
}

fn is_identifier_column(name: &str) -> bool {
    name.to_snake_case().rsplit('_').next().is_some_and(|word| IDENTIFIER_WORDS.contains(&word))
}
