//! Gives keys to JSON values whose names stand elsewhere: in a list of columns, in a first row, or
//! in a sibling as in `{"name": "dob", "value": "…"}`.

use super::{
    keys::{KeyId, Keys},
    outline::{Form, Outline, ROOT},
    roles::Role,
};

const COLUMN_LISTS: &[&str] = &[
    "columns",
    "cols",
    "columnnames",
    "colnames",
    "fields",
    "fieldnames",
    "headers",
    "header",
    "headings",
    "keys",
    "schema",
    "meta",
    "rowtype",
    "description",
    "columnheaders",
    "columnmetadata",
];
const LABEL_KEYS: &[&str] =
    &["name", "key", "field", "label", "title", "fieldname", "question", "type"];
const VALUE_KEYS: &[&str] = &["value", "values"];

pub fn assign_column_keys(outline: &mut Outline, text: &str, keys: &mut Keys) {
    let nodes = &outline.nodes;
    let is_named = |index: usize, names: &[&str]| {
        names.contains(&keys.get_key(nodes[index].key).name.as_str())
    };
    // A cell is a leaf with no key in an array that has none either.
    let is_cell = |index: usize| {
        let (node, row) = (&nodes[index], &nodes[nodes[index].parent]);
        node.form != Form::Container
            && node.key == KeyId::NONE
            && row.key == KeyId::NONE
            && row.parent != ROOT
    };
    let is_labelled_value = |index: usize| {
        keys.get_key(nodes[index].key).role == Role::Transparent && is_named(index, VALUE_KEYS)
    };
    if !(1..nodes.len()).any(|index| is_cell(index) || is_labelled_value(index)) {
        return;
    }
    let mut children = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate().skip(1) {
        children[node.parent].push(index);
    }
    // The string that names a column: itself, its `name` member, or the first item of a tuple.
    let find_label = |index: usize| {
        let is_label = |child: &usize| {
            nodes[*child].form == Form::Quoted
                && (nodes[*child].key == KeyId::NONE || is_named(*child, LABEL_KEYS))
        };
        let label = [index].iter().chain(&children[index]).copied().find(is_label)?;
        Some(&text[nodes[label].range.clone()])
    };
    let read_labels = |list: usize| {
        children[list].iter().map(|&item| find_label(item)).collect::<Option<Vec<_>>>()
    };
    let column_lists: Vec<_> = (1..nodes.len())
        .filter(|&index| is_named(index, COLUMN_LISTS))
        .filter_map(|index| Some((index, read_labels(index)?)))
        .collect();

    let mut assignments = Vec::new();
    for (index, node) in nodes.iter().enumerate().skip(1) {
        if is_labelled_value(index) && node.form != Form::Container {
            assignments.extend(find_label(node.parent).map(|label| (index, label)));
        }
        let Some(&first_row) = children[index].first() else { continue };
        if !children[first_row].first().is_some_and(|&cell| is_cell(cell))
            || column_lists.binary_search_by_key(&index, |(list, _)| *list).is_ok()
        {
            continue;
        }
        // The nearest lists before and after the rows; a sibling is preferred.
        let position = column_lists.partition_point(|(list, _)| *list < index);
        let nearest =
            &column_lists[position.saturating_sub(1)..column_lists.len().min(position + 1)];
        let listed =
            (nearest.iter().filter(|(_, labels)| labels.len() == children[first_row].len()))
                .min_by_key(|(list, _)| nodes[*list].parent != node.parent);
        let (labels, skipped_row_count) = match listed {
            Some((_, labels)) => (labels.clone(), 0),
            None => (read_labels(first_row).unwrap_or_default(), 1),
        };
        for &row in &children[index][skipped_row_count..] {
            assignments.extend(children[row].iter().copied().zip(labels.iter().copied()));
        }
    }
    for (index, label) in assignments {
        let key = keys.intern_key(label);
        if keys.get_key(key).role != Role::Unknown
            || keys.get_key(key).may_match_rule
            || outline.nodes[index].key == KeyId::NONE
        {
            outline.nodes[index].key = key;
        }
    }
}
