//! The cells that the terminal shows, and the output that changes them. No I/O.

use std::io::{self, Write};

use crossterm::{
    cursor::MoveTo,
    queue,
    terminal::{Clear, ClearType},
};
use ratatui::{
    backend::{Backend, CrosstermBackend},
    buffer::{Buffer, Cell},
    layout::Rect,
    style::Style,
};

use super::chrome;

#[derive(Default)]
pub struct Grid {
    area: Rect,
    /// Each row has its own allocation, so that scrolling moves no cell.
    rows: Vec<Vec<Cell>>,
    /// Kept between frames for its allocation.
    scratch: Buffer,
    /// The bytes that bring the terminal up to `rows`.
    pub output: Vec<u8>,
}

impl Grid {
    pub fn get_area(&self) -> Rect {
        self.area
    }

    pub fn clear_screen(&mut self, width: u16, height: u16) -> io::Result<()> {
        self.area = Rect::new(0, 0, width, height);
        self.rows = vec![vec![Cell::EMPTY; width.into()]; height.into()];
        queue!(self.output, Clear(ClearType::All))
    }

    /// Draws `area` from scratch, on a background of `base`. The other cells cost nothing.
    pub fn paint_area<T>(
        &mut self,
        area: Rect,
        base: Style,
        draw: impl FnOnce(&mut Buffer) -> T,
    ) -> io::Result<T> {
        let (area, mut scratch) = (area.intersection(self.area), std::mem::take(&mut self.scratch));
        let mut blank = Cell::EMPTY;
        blank.set_style(base);
        scratch.area = area;
        scratch.content.clear();
        scratch.content.resize(area.area() as usize, blank);
        let result = draw(&mut scratch);
        self.write_cells(area, &scratch.content)?;
        self.scratch = scratch;
        Ok(result)
    }

    /// Moves the cells of `area` up by `row_count`, which is less than its height, and leaves its
    /// last rows empty.
    pub fn scroll_up(&mut self, area: Rect, row_count: u16) -> io::Result<()> {
        let area = area.intersection(self.area);
        if !(1..area.height).contains(&row_count) {
            return Ok(());
        }
        let rows = &mut self.rows[area.top().into()..area.bottom().into()];
        // Few terminals have left and right margins, so whole rows scroll and the sides are restored.
        let sides = [(0, area.left()), (area.right(), self.area.width)].map(|(left, right)| {
            let cells = rows.iter().flat_map(|row| &row[left.into()..right.into()]);
            (Rect { x: left, width: right - left, ..area }, cells.cloned().collect::<Vec<_>>())
        });
        rows[..row_count.into()].iter_mut().for_each(|row| row.fill(Cell::EMPTY));
        rows.rotate_left(row_count.into());
        // DECSTBM sets the scroll region, and DL deletes its first rows.
        write!(self.output, "\x1b[{};{}r", area.top() + 1, area.bottom())?;
        queue!(self.output, MoveTo(0, area.top()))?;
        write!(self.output, "\x1b[{row_count}M\x1b[r")?;
        sides.iter().try_for_each(|(area, cells)| self.write_cells(*area, cells))
    }

    /// Outputs the `cells` of `area` that differ from `rows`.
    fn write_cells(&mut self, area: Rect, cells: &[Cell]) -> io::Result<()> {
        for (cells, row) in cells.chunks(usize::from(area.width).max(1)).zip(area.rows()) {
            let shown = &mut self.rows[usize::from(row.y)][row.left().into()..row.right().into()];
            let differs = |index: &usize| shown[*index] != cells[*index];
            let Some(first) = (0..cells.len()).find(differs) else { continue };
            let last = (first..cells.len()).rfind(differs).unwrap_or(first);
            // One more cell at each end, for wide characters.
            let span = first.saturating_sub(1)..cells.len().min(last + 2);
            let x = row.x + chrome::cells(span.start);
            let area = Rect { x, width: chrome::cells(span.len()), ..row };
            let old = Buffer { area, content: shown[span.clone()].to_vec() };
            let new = Buffer { area, content: cells[span.clone()].to_vec() };
            CrosstermBackend::new(&mut self.output).draw(old.diff_iter(&new))?;
            shown[span].clone_from_slice(&new.content);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::wrap;

    const WIDTH: u16 = 24;
    const HEIGHT: u16 = 8;

    fn paint_lines(grid: &mut Grid, area: Rect, lines: &[String]) {
        let draw = |buffer: &mut Buffer| {
            for (line, row) in lines.iter().zip(area.rows()) {
                wrap::paint(buffer, row, line, Style::new());
            }
        };
        grid.paint_area(area, Style::new(), draw).unwrap();
    }

    fn emulate_output(grid: &Grid) -> Vec<String> {
        let size = [HEIGHT, WIDTH].map(|length| length.try_into().unwrap());
        let mut terminal = vt100::Parser::new(size[0], size[1], 0);
        terminal.process(b"\x1b[?7l");
        terminal.process(&grid.output);
        terminal.screen().rows(0, WIDTH).map(|row| row.trim_end().into()).collect()
    }

    #[test]
    fn scrolling_a_pane_gives_the_same_screen_as_painting_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut generate_lines = |line_count: u16| -> Vec<String> {
            let mut generate_line = |_| {
                (0..rng.usize(..14)).map(|_| rng.choice(["a", "b", " ", "退"]).unwrap()).collect()
            };
            (0..line_count).map(&mut generate_line).collect()
        };
        let pane = Rect::new(2, 1, 10, 5);
        let sides = [Rect::new(0, 0, 2, HEIGHT), Rect::new(12, 0, 11, HEIGHT)];
        for row_count in (0..pane.height).cycle().take(50) {
            let (side_lines, lines) = (generate_lines(HEIGHT), generate_lines(pane.height * 2));
            let [mut scrolled, mut painted] = [(); 2].map(|()| {
                let mut grid = Grid::default();
                grid.clear_screen(WIDTH, HEIGHT).unwrap();
                for side in sides {
                    paint_lines(&mut grid, side, &side_lines);
                }
                paint_lines(&mut grid, pane, &lines);
                grid
            });
            paint_lines(&mut painted, pane, &lines[row_count.into()..]);
            scrolled.scroll_up(pane, row_count).unwrap();
            let new_rows = chrome::split_bottom(pane, row_count).1;
            paint_lines(&mut scrolled, new_rows, &lines[pane.height.into()..]);
            assert_eq!(emulate_output(&scrolled), emulate_output(&painted));
            assert_eq!(scrolled.rows, painted.rows);
        }
    }
}
