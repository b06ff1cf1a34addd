//! Tables that fit: wide columns wrap, and with too many columns each row becomes a record.

use pulldown_cmark::Alignment;
use ratatui::style::Modifier;

use super::rich::{Ink, Layout, Rich, Tone};

const BETWEEN: &str = " │ ";
const BETWEEN_WIDTH: usize = 3;
/// Wrapping a column any narrower would cut ids and dates apart.
const NARROWEST: usize = 12;

#[derive(Clone, Debug)]
pub struct Table {
    pub heads: Vec<Rich>,
    alignments: Vec<Alignment>,
    /// Of the widest cell in each column.
    pub widths: Vec<usize>,
}

impl Table {
    pub fn new(heads: &[Rich], alignments: Vec<Alignment>) -> Self {
        let bold = |head: &Rich| head.reinked([(head.all(), Modifier::BOLD)], Ink::with);
        let widths = heads.iter().map(|head| head.width().max(1)).collect();
        Self { heads: heads.iter().map(bold).collect(), alignments, widths }
    }

    pub fn make_room_for(&mut self, cells: &[Rich]) {
        for (width, cell) in self.widths.iter_mut().zip(cells) {
            *width = cell.width().max(*width);
        }
    }

    pub fn head(&self, layout: Layout) -> Vec<Rich> {
        let Some(widths) = self.fitted(layout.width) else {
            let names: Vec<_> = self.heads.iter().map(Rich::text).collect();
            return vec![Rich::new(&names.join(" · "), Tone::Muted).truncated(layout.width)];
        };
        let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
        let mut rows = self.grid(&self.heads, &widths, layout);
        rows.push(Rich::new(&rules.join("─┼─"), Tone::Border));
        rows
    }

    pub fn row(&self, cells: &[Rich], layout: Layout) -> Vec<Rich> {
        match self.fitted(layout.width) {
            Some(widths) => self.grid(cells, &widths, layout),
            None => self.record(cells, layout),
        }
    }

    /// Caps the widest columns alike, so that narrow ones stay whole.
    fn fitted(&self, width: usize) -> Option<Vec<usize>> {
        let room = width.checked_sub(BETWEEN_WIDTH * self.widths.len().saturating_sub(1))?;
        let capped = |cap: usize| self.widths.iter().map(move |&width| width.min(cap));
        let cap =
            (NARROWEST..=room.max(NARROWEST)).rfind(|&cap| capped(cap).sum::<usize>() <= room)?;
        Some(capped(cap).collect())
    }

    fn grid(&self, cells: &[Rich], widths: &[usize], layout: Layout) -> Vec<Rich> {
        let columns: Vec<_> = cells
            .iter()
            .zip(widths)
            .map(|(cell, &width)| layout.at_most(width).rows(cell))
            .collect();
        let mut rows = vec![Rich::default(); columns.iter().map(Vec::len).max().unwrap_or(0)];
        let blank = Rich::default();
        for (index, row) in rows.iter_mut().enumerate() {
            for (column, (lines, width)) in columns.iter().zip(widths).enumerate() {
                let line = lines.get(index).unwrap_or(&blank);
                let spare = width.saturating_sub(line.width());
                let before = match self.alignments.get(column) {
                    Some(Alignment::Right) => spare,
                    Some(Alignment::Center) => spare / 2,
                    _ => 0,
                };
                row.push(if column > 0 { BETWEEN } else { "" }, Tone::Border);
                row.pad(before);
                row.append(line, line.all());
                row.pad(spare - before);
            }
        }
        rows
    }

    fn record(&self, cells: &[Rich], layout: Layout) -> Vec<Rich> {
        let widest = self.heads.iter().map(Rich::width).max().unwrap_or(0);
        let label_width = widest.min((layout.width / 2).saturating_sub(2));
        let mut rows = vec![Rich::new(&"─".repeat(layout.width.min(24)), Tone::Border)];
        for (head, cell) in self.heads.iter().zip(cells) {
            let mut label = head.clone().truncated(label_width);
            label.pad((label_width + 2).saturating_sub(label.width()));
            rows.extend(layout.indented(&label, |layout| layout.rows(cell)));
        }
        rows
    }
}
