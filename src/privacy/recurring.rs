//! Finds the recurrences of values that were masked before.

use std::{cell::LazyCell, ops::Range};

use super::{
    json_text::is_json,
    known::Known,
    prose::is_name_in_context,
    scanner::{Find, overlaps_any},
    view::Views,
};

fn has_bare_quote(text: &str) -> bool {
    text.match_indices(['"']).any(|(offset, _)| !text[..offset].ends_with('\\'))
}

/// `entity_ranges` are the fields that name a product or a place, sorted by their start.
/// Recurrences within `found`, which is sorted likewise, are left out.
pub fn find_recurring<'a>(
    text: &str,
    known: &'a Known,
    entity_ranges: &[Range<usize>],
    found: &[Find],
) -> Vec<Find<'a>> {
    let mut finds = Vec::new();
    if known.is_empty() {
        return finds;
    }
    let (original, views) = (text, Views::new(text));
    let is_json = LazyCell::new(|| is_json(original));
    let first_view = if known.has_backslash && !*is_json { 0 } else { views.deepest };
    for view in (first_view..=views.last()).rev() {
        let (text, mut matches) = (views.text(view), Vec::new());
        known.find_values(text, |range, kind| matches.push((range, kind)));
        // Two known words side by side are the name, whatever else each may mean.
        let are_adjacent = |index: usize| {
            matches.get(index..index.saturating_add(2)).is_some_and(|pair| {
                pair.iter().all(|(_, kind)| kind.is_name)
                    && text.get(pair[0].0.end..pair[1].0.start) == Some(" ")
            })
        };
        let mut preceding_count = 0;
        for (index, (range, kind)) in matches.iter().enumerate() {
            let original_range = views.original_range(view, range.clone());
            let precedes = |find: &&Find| find.range.start <= original_range.start;
            preceding_count += found[preceding_count..].iter().take_while(precedes).count();
            if found[..preceding_count]
                .last()
                .is_some_and(|find| find.range.end >= original_range.end)
            {
                continue;
            }
            // A value with a quote in it may match across the tokens of a JSON document.
            if has_bare_quote(&original[original_range.clone()]) && *is_json {
                continue;
            }
            let is_certain = !kind.is_name
                || text[range.clone()].contains(' ')
                || are_adjacent(index)
                || are_adjacent(index.wrapping_sub(1));
            if is_certain
                || !overlaps_any(entity_ranges, &original_range)
                    && is_name_in_context(text, range.clone())
            {
                finds.push(Find {
                    range: original_range,
                    kind: &kind.name,
                    depth: view.min(views.deepest),
                });
            }
        }
    }
    finds
}
