//! Matches the prompt's variables to column names.

use crate::text::first_chars;

/// Removes letter case, spaces and punctuation.
pub fn normalize_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The index of the column that equals `variable` exactly, or else after `normalize_name`.
/// Several matches are an error.
pub fn find_column<'a>(
    variable: &str,
    columns: impl Iterator<Item = &'a str> + Clone,
) -> Result<Option<usize>, String> {
    let columns = columns.enumerate();
    let mut matches: Vec<_> = columns.clone().filter(|(_, column)| *column == variable).collect();
    if matches.is_empty() {
        let expected = normalize_name(variable);
        matches.extend(columns.filter(|(_, column)| normalize_name(column) == expected));
    }
    match matches[..] {
        [] => Ok(None),
        [(index, _)] => Ok(Some(index)),
        [(_, first), (_, second), ..] => {
            Err(format!("`{variable}` could mean the column {first:?} or {second:?}; rename one"))
        }
    }
}

/// The index of each variable's column.
pub fn find_columns<'a>(
    variables: &[String],
    columns: impl Iterator<Item = &'a str> + Clone,
) -> Result<Vec<usize>, String> {
    let find_index = move |variable: &String| {
        find_column(variable, columns.clone())?
            .ok_or_else(|| describe_missing_column(variable, columns.clone()))
    };
    variables.iter().map(find_index).collect()
}

pub fn describe_missing_column<'a>(
    variable: &str,
    columns: impl Iterator<Item = &'a str>,
) -> String {
    let named = columns.filter(|column| !column.is_empty()).take(20);
    let columns: Vec<_> = named.map(|column| first_chars(column, 40)).collect();
    format!(
        "--prompt names `{variable}`, but there is no such column; the columns are: {}. \
         Correct the prompt (write _ for a space or a hyphen) or the header, or give --delimiter",
        columns.join(", ")
    )
}
