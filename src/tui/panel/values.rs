//! Arguments and results as a list of names and values.

use std::collections::HashMap;

use indexmap::IndexMap;
use ratatui::text::{Line, Span};
use serde_json::Value;

use crate::{
    privacy::Vault,
    text::spelt_out,
    tui::{chrome, theme::Theme, words, wrap},
};

/// Where values start, unless a long name pushes them on.
pub const COLUMN: usize = 12;

/// Values to list, each on a row of its own.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub real: &'a Value,
    /// The same as the model has them, so that what it cannot see is marked.
    pub masked: &'a Value,
    pub vault: &'a Vault,
    /// What they were before an edit.
    pub before: Option<&'a Value>,
    /// Text that could pass for a number is quoted. It matters in what is about to run.
    pub exact: bool,
}

impl Values<'_> {
    /// Every value in full. Those that an edit has changed say what they were.
    pub fn lines(self, width: usize, theme: &Theme) -> Vec<Line<'static>> {
        let leaves = words::leaves(self.real);
        let masked: HashMap<_, _> = words::leaves(self.masked).into_iter().collect();
        let mut old: IndexMap<_, _> = self.before.into_iter().flat_map(words::leaves).collect();
        let longest = leaves.iter().map(|(path, _)| wrap::width(path) + 4).max();
        let column = longest.unwrap_or(0).clamp(COLUMN, 20);
        let row = |path: &str, value: &[Span]| {
            chrome::field(&Span::styled(format!("  {path}"), theme.muted), value, column, width)
        };
        let mut lines = vec![];
        for (path, value) in &leaves {
            let note = match old.swap_remove(path) {
                Some(was) if was != *value => format!("  (was {})", words::value(was)),
                None if self.before.is_some() => "  (added)".into(),
                _ => String::new(),
            };
            let masked = masked.get(path).and_then(|masked| masked.as_str());
            let long_text = value.as_str().filter(|text| is_long_text(text, width));
            let escape = if long_text.is_some() { escape_lines } else { escape_text };
            let spans =
                masked.and_then(|masked| self.mark_masked_values(value, masked, escape, theme));
            let mut spans = spans.unwrap_or_else(|| {
                vec![Span::styled(long_text.map_or_else(|| self.plain(value), escape), theme.text)]
            });
            spans.push(Span::styled(note, theme.warning));
            if long_text.is_some() {
                lines.extend(row(path, &[]));
                lines.extend(chrome::quote_text(&spans, width, theme));
            } else {
                lines.extend(row(path, &spans));
            }
        }
        for path in old.keys() {
            lines.extend(row(path, &[Span::styled("(removed)", theme.warning)]));
        }
        lines
    }

    fn plain(self, value: &Value) -> String {
        match value {
            Value::String(text) if !self.exact && !text.trim().is_empty() => spelt_out(text).into(),
            Value::Null if !self.exact => "–".into(),
            _ => words::value(value),
        }
    }

    /// The value with its masked parts in ‹ ›, if it has any and is still what `masked` stands for.
    fn mark_masked_values(
        self,
        value: &Value,
        masked: &str,
        escape: fn(&str) -> String,
        theme: &Theme,
    ) -> Option<Vec<Span<'static>>> {
        let (mut spans, mut real, mut done) = (vec![], String::new(), 0);
        let span = |text: &str, style| Span::styled(escape(text), style);
        for (range, hidden) in self.vault.placeholders(masked) {
            let before = &masked[done..range.start];
            real.extend([before, hidden]);
            spans.extend([span(before, theme.text), span("‹", theme.muted)]);
            spans.extend([span(hidden, theme.text.patch(theme.masked)), span("›", theme.muted)]);
            done = range.end;
        }
        real += &masked[done..];
        spans.push(span(&masked[done..], theme.text));
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        // Spaces at either end show only between quotes.
        (done > 0 && real == text && real.trim() == real).then_some(spans)
    }
}

/// Whether `text` is shown under its name at full width, and not in the column of values.
fn is_long_text(text: &str, width: usize) -> bool {
    text.trim().contains('\n') || text.len() > 2 * width
}

fn escape_text(text: &str) -> String {
    spelt_out(text).into()
}

/// Spells out every invisible character but the line breaks.
fn escape_lines(text: &str) -> String {
    let lines: Vec<_> =
        text.split('\n').map(|line| spelt_out(line.strip_suffix('\r').unwrap_or(line))).collect();
    lines.join("\n")
}

/// Values as the model has them, shown with the real ones.
pub fn revealed(
    masked: &Value,
    vault: &Vault,
    exact: bool,
    width: usize,
    theme: &Theme,
) -> Vec<Line<'static>> {
    let real = &vault.reveal_json(masked);
    Values { real, masked, vault, before: None, exact }.lines(width, theme)
}
