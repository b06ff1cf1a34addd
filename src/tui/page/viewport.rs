//! Scrolling through lines whose number and heights are never added up.

use super::{motion::Motion, rich::Rich};

/// Lines that can be walked in both directions, and laid out one at a time.
pub trait Lines {
    type At: Copy + Ord;

    fn last(&mut self) -> Option<Self::At>;
    /// The line at `at`, or the next one if that is gone.
    fn at_or_after(&mut self, at: Self::At) -> Option<Self::At>;
    fn after(&mut self, at: Self::At) -> Option<Self::At>;
    fn before(&mut self, at: Self::At) -> Option<Self::At>;
    /// At least one row.
    fn rows(&mut self, at: Self::At) -> Vec<Rich>;
}

/// One row of one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot<At> {
    pub line: At,
    pub row: usize,
}

#[derive(Default)]
pub struct Viewport<At> {
    /// `None` follows the end.
    top: Option<Spot<At>>,
    /// Rows still to scroll by. Only the next frame knows how tall the lines are.
    pending: isize,
    height: isize,
    shown: Vec<Spot<At>>,
}

impl<At: Copy + Ord + Default> Viewport<At> {
    pub fn scroll(&mut self, motion: Motion) {
        match motion {
            Motion::Top => self.start_at(Spot::default(), 0),
            Motion::End => (self.top, self.pending) = (None, 0),
            _ => self.pending = self.pending.saturating_add(self.rows_of(motion)),
        }
    }

    /// How far a relative motion goes. Pages overlap, so that the reader keeps their place.
    pub fn rows_of(&self, motion: Motion) -> isize {
        match motion {
            Motion::Lines(lines) => lines,
            Motion::Pages(pages) => pages.saturating_mul((self.height - 2).max(1)),
            Motion::Top | Motion::End => 0,
        }
    }

    /// Puts `spot` this many rows down from the top.
    pub fn start_at(&mut self, spot: Spot<At>, rows_above: isize) {
        (self.top, self.pending) = (Some(spot), -rows_above);
    }

    /// Scrolls only if `spot` is out of view. The last row may be covered, unless it ends the text.
    pub fn reveal(&mut self, spot: Spot<At>) {
        let covered = usize::from(!self.is_at_end());
        if !self.shown.iter().rev().skip(covered).any(|shown| *shown == spot) {
            self.start_at(spot, self.height / 3);
        }
    }

    pub fn top_mut(&mut self) -> Option<&mut Spot<At>> {
        self.top.as_mut()
    }

    pub fn is_at_end(&self) -> bool {
        self.top.is_none()
    }

    /// What the last frame showed, from the top.
    pub fn shown(&self) -> &[Spot<At>] {
        &self.shown
    }

    pub fn frame(&mut self, lines: &mut impl Lines<At = At>, height: u16) -> Vec<(Spot<At>, Rich)> {
        self.height = height.try_into().unwrap_or(isize::MAX);
        let height = usize::from(height);
        let pending = std::mem::take(&mut self.pending);
        if self.top.is_none() && pending < 0 {
            self.top = last_rows(lines, height, At::default()).first().map(|(spot, _)| *spot);
        }
        self.top = self.top.and_then(|top| step(lines, top, pending));
        let mut rows = self.top.map_or_default(|top| rows_from(lines, top, height + 1));
        if rows.len() > height {
            rows.pop();
        } else {
            self.top = None;
            rows = last_rows(lines, height, At::default());
        }
        self.shown.clear();
        self.shown.extend(rows.iter().map(|(spot, _)| *spot));
        rows
    }

    /// Updates the last frame, given that no line before `first_changed` has changed. Returns the
    /// rows from that line on, or `None` if the view has scrolled or the text has become shorter.
    pub fn update_last_rows(
        &mut self,
        lines: &mut impl Lines<At = At>,
        first_changed: At,
    ) -> Option<Vec<(Spot<At>, Rich)>> {
        if self.top.is_some() || self.pending != 0 {
            return None;
        }
        let height = self.height.unsigned_abs();
        let rows = last_rows(lines, height, first_changed);
        let unchanged_count = self.shown.partition_point(|spot| spot.line < first_changed);
        if unchanged_count + rows.len() < self.shown.len() {
            return None;
        }
        self.shown.truncate(unchanged_count);
        self.shown.extend(rows.iter().map(|(spot, _)| *spot));
        self.shown.drain(..self.shown.len().saturating_sub(height));
        Some(rows)
    }
}

/// The spot `by` rows from `from`, stopping at either end.
pub fn step<L: Lines>(lines: &mut L, from: Spot<L::At>, by: isize) -> Option<Spot<L::At>> {
    let mut line = lines.at_or_after(from.line).or_else(|| lines.last())?;
    let mut height = lines.rows(line).len();
    let mut row = if line == from.line { from.row.min(height - 1) } else { 0 };
    let mut left = by.unsigned_abs();
    if by < 0 {
        while left > row
            && let Some(before) = lines.before(line)
        {
            left -= row + 1;
            (line, row) = (before, lines.rows(before).len() - 1);
        }
        return Some(Spot { line, row: row.saturating_sub(left) });
    }
    while row + left >= height
        && let Some(after) = lines.after(line)
    {
        left -= height - row;
        (line, row, height) = (after, 0, lines.rows(after).len());
    }
    Some(Spot { line, row: (row + left).min(height - 1) })
}

fn spotted<L: Lines>(
    lines: &mut L,
    line: L::At,
) -> impl DoubleEndedIterator<Item = (Spot<L::At>, Rich)> {
    lines.rows(line).into_iter().enumerate().map(move |(row, rich)| (Spot { line, row }, rich))
}

fn rows_from<L: Lines>(lines: &mut L, top: Spot<L::At>, count: usize) -> Vec<(Spot<L::At>, Rich)> {
    let mut rows: Vec<_> = spotted(lines, top.line).skip(top.row).collect();
    let mut line = top.line;
    while rows.len() < count
        && let Some(after) = lines.after(line)
    {
        line = after;
        rows.extend(spotted(lines, line));
    }
    rows.truncate(count);
    rows
}

/// At most `count` rows, from the lines that start at `first_line`.
fn last_rows<L: Lines>(lines: &mut L, count: usize, first_line: L::At) -> Vec<(Spot<L::At>, Rich)> {
    let mut rows = vec![];
    let mut next = lines.last();
    while let Some(line) = next.filter(|line| *line >= first_line) {
        rows.extend(spotted(lines, line).rev());
        next = if rows.len() < count { lines.before(line) } else { None };
    }
    rows.truncate(count);
    rows.reverse();
    rows
}
