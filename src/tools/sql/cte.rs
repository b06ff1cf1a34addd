//! Counting the rows that a PostgreSQL statement writes in its `with` clause. The command tag
//! counts only the main statement.

use std::fmt::Write;

use super::token::{ROW_WRITES, is_any};

/// How many columns `add_row_counts` puts before the statement's own.
pub const COUNT_COLUMNS: usize = 2;

/// A rewritten statement. It returns at least one row, which starts with a `bigint[]` of the rows
/// that each write changed, and a flag that is null if the row is not one of the statement's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountingQuery {
    pub text: String,
    /// False for a main write with no `returning` clause.
    pub returns_rows: bool,
}

/// `tokens` are those of one statement; a comment or white space is `(false, _)`. `main_verb` is
/// the index of the main statement's keyword. `None` if the `with` clause writes nothing.
pub fn add_row_counts(tokens: &[(bool, String)], main_verb: usize) -> Option<CountingQuery> {
    let indexes: Vec<_> = (0..tokens.len()).filter(|index| tokens[*index].0).collect();
    let get_word = |position: usize| indexes.get(position).map_or("", |index| &tokens[*index].1);
    let (mut with_clause, mut written_names) = (String::new(), Vec::new());
    let (mut depth, mut name, mut is_write, mut has_returning) = (0, "", false, false);
    let mut position = 0_usize;
    for (is_significant, text) in &tokens[..main_verb] {
        if *is_significant {
            let previous = position.checked_sub(1).map_or("", get_word);
            match text.as_str() {
                "(" => depth += 1,
                ")" => depth -= 1,
                _ if depth == 0 && is_any(previous, &["with", "recursive", ","]) => name = text,
                // In a query, these keywords follow `for` or are names of functions and columns.
                _ if depth == 1 && is_any(previous, &["(", ")"]) && is_any(text, &ROW_WRITES) => {
                    is_write |= get_word(position + 1) != "("
                        && !is_any(get_word(position + 1), &[",", ")"]);
                }
                _ => has_returning |= depth == 1 && is_any(text, &["returning"]),
            }
            if depth == 0 && is_write {
                with_clause.push_str(if has_returning { "" } else { " returning 1" });
                written_names.push(name);
                (is_write, has_returning) = (false, false);
            }
            position += 1;
        }
        with_clause.push_str(text);
    }
    if written_names.is_empty() {
        return None;
    }

    let main = &tokens[main_verb..];
    let is_main_write = is_any(&main[0].1, &ROW_WRITES);
    let returns_rows = !is_main_write || main.iter().any(|(_, text)| is_any(text, &["returning"]));
    let main: String = main.iter().map(|(_, text)| text.as_str()).collect();
    let returning = if returns_rows { "" } else { "returning 1" };
    written_names.extend(is_main_write.then_some("_main"));
    let mut counts = String::new();
    for name in written_names {
        let _ = write!(counts, "(select count(*) from {name}),");
    }
    // The line break ends a trailing comment. A nested loop keeps the order of `_main`.
    let text = format!(
        "{with_clause}, _main as ({main}\n{returning}) \
         select * from (select array[{}]) as _counts \
         left join (select true, * from _main) as _rows on true",
        counts.trim_end_matches(',')
    );
    Some(CountingQuery { text, returns_rows })
}
