//! What every pane is made of: a frame, lines, labelled values and key hints.

use ratatui::{
    buffer::{Buffer, CellDiffOption, CellWidth},
    layout::{Constraint, Margin, Rect},
    style::Style,
    text::{Line, Span},
    widgets::{Block, BorderType, Clear, Widget},
};

use super::{theme::Theme, wrap};

/// The columns that `quote_text` puts before each row.
pub const QUOTE_COLUMNS: usize = 4;

/// Draws a border, and returns the area inside it and its padding. Focus shows in the border's weight.
pub fn frame(buffer: &mut Buffer, area: Rect, title: &str, focused: bool, theme: &Theme) -> Rect {
    let (kind, style) = border(focused, theme);
    let mut block = Block::bordered().border_type(kind).border_style(style);
    if !title.is_empty() {
        // Or else it would take the border's colour, which is too faint for text.
        let plain = Style::new().fg(theme.screen.fg.unwrap_or_default()).not_dim();
        block = block.title(Span::styled(format!(" {title} "), plain.patch(theme.title)));
    }
    block.render(area, buffer);
    inside(area)
}

/// Clears `area` and frames it. Returns the inside.
pub fn draw_window(buffer: &mut Buffer, area: Rect, title: &str, theme: &Theme) -> Rect {
    clear(buffer, area, theme);
    frame(buffer, area, title, true, theme)
}

pub fn center_rect(area: Rect, width: u16, height: u16) -> Rect {
    area.centered(Constraint::Length(width), Constraint::Length(height))
}

pub fn inside(frame: Rect) -> Rect {
    frame.inner(Margin::new(2, 1))
}

/// A line across a frame, on row `y`.
pub fn divider(buffer: &mut Buffer, frame: Rect, y: u16, focused: bool, theme: &Theme) {
    let (left, right) = if focused { ('┠', '┨') } else { ('├', '┤') };
    let text = format!("{left}{}{right}", "─".repeat(frame.width.saturating_sub(2).into()));
    wrap::paint(buffer, Rect { y, height: 1, ..frame }, &text, border(focused, theme).1);
}

fn border(focused: bool, theme: &Theme) -> (BorderType, Style) {
    if focused {
        (BorderType::Thick, theme.border_focused)
    } else {
        (BorderType::Rounded, theme.border)
    }
}

/// Empties an area for something that goes on top.
pub fn clear(buffer: &mut Buffer, area: Rect, theme: &Theme) {
    // A wide character just to the left would reach into the area.
    for y in (area.top()..area.bottom()).filter(|_| area.x > 0) {
        if let Some(cell) = buffer.cell_mut((area.x - 1, y)).filter(|cell| cell.cell_width() > 1) {
            cell.set_char(' ').set_diff_option(CellDiffOption::None);
        }
    }
    Clear.render(area, buffer);
    buffer.set_style(area, theme.screen);
}

pub fn draw_lines(buffer: &mut Buffer, area: Rect, lines: &[Line]) {
    for (line, mut row) in lines.iter().zip(area.rows()) {
        for span in &line.spans {
            row = wrap::paint(buffer, row, &span.content, line.style.patch(span.style));
        }
    }
}

/// As `draw_lines`. If they do not fit, the last row shows `hint`.
pub fn draw_clipped_lines(
    buffer: &mut Buffer,
    area: Rect,
    lines: &[Line],
    hint: &str,
    theme: &Theme,
) {
    let (shown, last_row) = split_bottom(area, (lines.len() > area.height.into()).into());
    draw_lines(buffer, shown, lines);
    wrap::paint(buffer, last_row, &format!("… {hint}"), theme.muted);
}

/// Text at both ends of one row. The left gives way.
pub fn draw_ends(buffer: &mut Buffer, row: Rect, left: Line, right: Line) {
    let (row, end) = split_right(row, cells(right.width()));
    let room = usize::from(row.width).saturating_sub(usize::from(end.width > 0));
    draw_lines(buffer, row, &[wrap::truncate_line(left, room)]);
    draw_lines(buffer, end, &[right]);
}

/// A row of a list. The selection shows without colour too.
pub fn draw_choice(
    buffer: &mut Buffer,
    row: Rect,
    (mut left, right): (Line, Line),
    selected: bool,
    theme: &Theme,
) {
    left.spans.insert(0, if selected { "› " } else { "  " }.into());
    draw_ends(buffer, row, left, right);
    if selected {
        buffer.set_style(row, theme.selection);
    }
}

/// A label, and a value that wraps in its own column. A long label gets rows to itself.
pub fn field(label: &Span, value: &[Span], column: usize, width: usize) -> Vec<Line<'static>> {
    let column = column.min(width / 2);
    let indent = label.content.len() - label.content.trim_start_matches(' ').len();
    let indented = |by: usize| {
        move |mut line: Line<'static>| {
            line.spans.insert(0, " ".repeat(by).into());
            line
        }
    };
    let rows = wrap::wrap(value, width.saturating_sub(column).max(1));
    let mut rows: Vec<_> = rows.into_iter().map(indented(column)).collect();
    let used = wrap::width(&label.content);
    match rows.first_mut() {
        Some(first) if used < column => {
            let padded = format!("{}{}", label.content, " ".repeat(column - used));
            first.spans[0] = Span::styled(padded, label.style);
        }
        _ => {
            let room = width.saturating_sub(indent).max(1);
            let heading = wrap::wrap_text(&label.content[indent..], label.style, room);
            rows.splice(0..0, heading.into_iter().map(indented(indent)));
        }
    }
    rows
}

/// Untrusted text at full width, with its line breaks. A bar starts each row, so that none can
/// pass for a row of the program's own.
pub fn quote_text(spans: &[Span], width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let mut lines = wrap::wrap(spans, width.saturating_sub(QUOTE_COLUMNS).max(1));
    for line in &mut lines {
        line.spans.insert(0, Span::styled("  │ ", theme.border));
    }
    lines
}

/// As many hints as fit. The last is kept longest, as it leads to all the others.
pub fn hints(pairs: &[(String, &str)], between: &str, width: u16, theme: &Theme) -> Line<'static> {
    let size = |(key, what): &(String, &str)| wrap::width(&format!("{key} {what}{between}"));
    let mut pairs = pairs.to_vec();
    let room = usize::from(width) + wrap::width(between);
    while pairs.len() > 1 && pairs.iter().map(size).sum::<usize>() > room {
        pairs.remove(pairs.len() - 2);
    }
    let spans = pairs.into_iter().flat_map(|(key, what)| {
        let between = Span::styled(between.to_owned(), theme.muted);
        [between, Span::styled(key, theme.key), Span::styled(format!(" {what}"), theme.hint)]
    });
    spans.skip(1).collect()
}

/// The first row to show, so that `selected` is in view and the view moves no more than it must.
pub fn follow(top: usize, selected: usize, count: usize, height: u16) -> usize {
    let height = usize::from(height).max(1);
    top.clamp((selected + 1).saturating_sub(height), selected).min(count.saturating_sub(height))
}

/// The first `rows` rows, and the rest.
pub fn split_top(area: Rect, rows: u16) -> (Rect, Rect) {
    let rows = rows.min(area.height);
    (Rect { height: rows, ..area }, Rect { y: area.y + rows, height: area.height - rows, ..area })
}

/// The rest, and the last `rows` rows.
pub fn split_bottom(area: Rect, rows: u16) -> (Rect, Rect) {
    split_top(area, area.height.saturating_sub(rows))
}

/// The rest, and the last `columns` columns.
pub fn split_right(area: Rect, columns: u16) -> (Rect, Rect) {
    let left = area.width.saturating_sub(columns);
    (Rect { width: left, ..area }, Rect { x: area.x + left, width: area.width - left, ..area })
}

/// A count of rows or columns, as the screen takes it.
pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}
