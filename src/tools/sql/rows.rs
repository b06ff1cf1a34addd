//! Gathering what statements return into a result. Rows are written straight to JSON text, which
//! keeps every digit of an exact number.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::plan::{Call, Step};
use crate::tools::outcome::{MAX_RAW_BYTES, Part};

/// The rows of one statement, up to the cap.
pub struct Rows {
    /// Quoted, and different from each other.
    names: Vec<String>,
    kept: Vec<String>,
    bytes: usize,
    cap: usize,
    pub seen: u64,
}

impl Rows {
    pub fn new<'a>(columns: impl Iterator<Item = &'a str>, call: &Call) -> Self {
        let columns: Vec<_> = columns.collect();
        let mut taken = HashSet::new();
        let names = columns.iter().map(|column| {
            let mut name = (*column).to_owned();
            let mut number = 1;
            while taken.contains(&name) || (number > 1 && columns.contains(&name.as_str())) {
                number += 1;
                name = format!("{column}_{number}");
            }
            taken.insert(name.clone());
            Value::from(name).to_string()
        });
        Self { names: names.collect(), kept: vec![], bytes: 0, cap: call.max_rows, seen: 0 }
    }

    /// Counts a row of about `bytes`, and says whether there is room to `push` it.
    pub fn admit(&mut self, bytes: usize) -> bool {
        self.seen += 1;
        let has_room = self.seen <= self.cap as u64 && self.bytes <= MAX_RAW_BYTES;
        self.bytes = self.bytes.saturating_add(bytes);
        has_room
    }

    /// Adds a row, given each cell as JSON text.
    pub fn push(&mut self, cells: impl Iterator<Item = String>) {
        let fields = self.names.iter().zip(cells).map(|(name, cell)| format!("{name}:{cell}"));
        self.kept.push(format!("{{{}}}", fields.collect::<Vec<_>>().join(",")));
    }
}

/// The result of a call: the last rows that a statement returned, and the count of any later writes.
#[derive(Default)]
pub struct Report {
    rows: Option<Rows>,
    changed: Option<u64>,
    has_changed_rows: bool,
}

impl Report {
    /// Adds a finished step, with the number of rows that each of its writes changed. The error, for
    /// an unexpected count, calls for a rollback.
    pub fn add_step(
        &mut self,
        call: &Call,
        step: &Step,
        rows: Rows,
        write_counts: &[u64],
    ) -> Result<(), String> {
        let (verb, counts) = if step.writes_rows() {
            ("matched", write_counts)
        } else {
            ("returned", &[rows.seen][..])
        };
        if let Some(expected) = step.expect_rows
            && let Some(&count) = counts.iter().find(|count| **count != expected)
        {
            let more = if call.get_fetch_limit(step) == Some(count) { " or more" } else { "" };
            let message =
                format!("A statement {verb} {count}{more} rows where {expected} was expected");
            return Err(step.otherwise.clone().unwrap_or(message));
        }
        if call.needs_whole_result && rows.seen > rows.kept.len() as u64 {
            return Err(format!("The result is larger than {} MiB", MAX_RAW_BYTES >> 20));
        }
        let changed = step.writes_rows().then(|| write_counts.iter().sum::<u64>());
        self.has_changed_rows |= changed.is_some_and(|count| count > 0);
        if !rows.names.is_empty() {
            (self.rows, self.changed) = (Some(rows), None);
        } else if let Some(changed) = changed {
            *self.changed.get_or_insert(0) += changed;
        }
        Ok(())
    }

    /// The error calls for a rollback. `has_uncounted_changes` is for triggers and procedures.
    pub fn check_rows_changed(
        &self,
        call: &Call,
        has_uncounted_changes: bool,
    ) -> Result<(), String> {
        if call.plan.must_change_rows() && !self.has_changed_rows && !has_uncounted_changes {
            return Err("The SQL matched no row. Check the arguments".into());
        }
        Ok(())
    }

    pub fn into_parts(self) -> Vec<Part> {
        let count = |changed: u64| json!({ "rows_changed": changed }).to_string();
        let Some(rows) = self.rows else {
            return vec![Part::Text(count(self.changed.unwrap_or(0)))];
        };
        let mut parts = vec![format!("[{}]", rows.kept.join(","))];
        parts.extend(self.changed.map(count));
        if rows.seen > rows.kept.len() as u64 {
            parts.push(format!(
                "[The result was cut: there are more rows than the first {} that were kept (the \
                 tool's max_rows is {}). Ask more narrowly to see others.]",
                rows.kept.len(),
                rows.cap
            ));
        }
        parts.into_iter().map(Part::Text).collect()
    }
}
