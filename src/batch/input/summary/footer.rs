//! Detects a line of a report's footer, which does not have the shape of the data above it.

use super::{
    labels::is_footer_phrase,
    statistics::{CellFeatures, Evidence, Statistics},
};

/// `is_separated` is true after an empty row, a totals row or another footer line.
pub fn detect_footer(
    cells: &[CellFeatures],
    is_separated: bool,
    statistics: &Statistics,
) -> Option<Evidence> {
    let (first, rest) = cells.split_first()?;
    let is_sparse = rest.is_empty() && statistics.is_single_cell_unusual();
    let is_digit_column = statistics.is_digit_column(&first.column);
    // One word in a single column establishes no shape.
    let has_shape = statistics.row_count > 1
        || statistics.row_count == 1 && (is_digit_column || statistics.is_single_cell_unusual());
    if !has_shape || statistics.is_free_text_column(&first.column) {
        return (has_shape && is_sparse && is_separated).then_some(Evidence::Weak);
    }
    let is_prose = statistics.is_prose(first);
    let starts_with_id =
        first.text.split_whitespace().next().is_some_and(|word| word.contains(char::is_numeric));
    let lacks_id = is_digit_column && (!first.has_digit || is_prose && !starts_with_id);
    let is_unusual = lacks_id || is_sparse || is_separated || is_digit_column && is_prose;
    let is_rule = cells.iter().all(|cell| !cell.has_digit && !cell.has_letter);
    let is_caption = first.text.ends_with(':') && (lacks_id || is_separated);
    if is_unusual && (is_rule || is_caption || is_footer_phrase(&first.text)) {
        return Some(Evidence::Strong);
    }
    if rest.iter().any(|cell| cell.has_digit && statistics.is_digit_column(&cell.column)) {
        return (lacks_id && is_separated).then_some(Evidence::Weak);
    }
    let indication_count = [is_separated, is_sparse, is_prose].into_iter().filter(|it| *it).count();
    let is_out_of_place = is_separated
        && rest.is_empty()
        && (is_prose || statistics.has_other_shape(first) || is_sparse && !is_digit_column);
    match indication_count {
        2.. if lacks_id => Some(Evidence::Strong),
        1 if lacks_id && (statistics.row_count > 1 || is_separated || is_sparse) => {
            Some(Evidence::Weak)
        }
        _ => is_out_of_place.then_some(Evidence::Weak),
    }
}
