//! Detects a totals row from its label, its sums and what it lacks.

use super::{
    labels::{Label, parse_totals_label},
    statistics::{CellFeatures, Evidence, Statistics},
};
use crate::batch::input::amount::find_currency;

pub fn detect_totals(cells: &[CellFeatures], statistics: &Statistics) -> Option<Evidence> {
    let is_text = |cell: &CellFeatures| {
        cell.numbers.is_none()
            && cell.text.contains(char::is_alphanumeric)
            && !cell.text.ends_with('%')
            && find_currency(&cell.text).is_none()
    };
    let texts: Vec<_> = cells.iter().enumerate().filter(|(_, cell)| is_text(cell)).collect();
    let labels = texts.iter().rev().filter_map(|(index, cell)| {
        let label = parse_totals_label(&cell.text)?;
        let is_sentence = label == Label::Partial && statistics.is_free_text_column(&cell.column);
        (!is_sentence).then_some((label, *index == 0, *cell))
    });
    let summed_count = statistics.count_summed_rows(cells);
    let lacks_id = statistics.lacks_id(cells);
    let Some((label, is_first, cell)) = labels.max_by_key(|(label, ..)| *label) else {
        // With no known label, only a sum in a row that lacks its id indicates a total.
        let is_sum = summed_count >= 2 && lacks_id;
        return match texts.len() {
            0 if is_sum => Some(Evidence::Positional),
            1 if is_sum => Some(Evidence::Weak),
            _ => None,
        };
    };
    let has_other_text = texts.len() > 1;
    let replaces_id = statistics.is_digit_column(&cell.column);
    let has_number = cells.iter().any(|cell| cell.numbers.is_some());
    let is_confirmed = summed_count >= 2 || summed_count == 1 && lacks_id;
    match label {
        Label::Exact if replaces_id => Some(Evidence::Strong),
        _ if !has_other_text && is_confirmed && (is_first || lacks_id) => Some(Evidence::Strong),
        Label::Exact if !has_other_text && is_first && has_number => Some(Evidence::Positional),
        Label::Exact if lacks_id && (is_confirmed || is_first) => Some(Evidence::Positional),
        Label::Partial if replaces_id && !has_other_text => Some(Evidence::Positional),
        _ if is_first && (summed_count >= 2 || summed_count == 1 && !has_other_text) => {
            Some(Evidence::Weak)
        }
        Label::Exact if !has_other_text && (lacks_id || is_confirmed) => Some(Evidence::Weak),
        _ => None,
    }
}
