//! Measuring, wrapping, cutting and painting text by grapheme.
//!
//! Widths are ratatui's own, so what is measured here is what gets drawn.

use std::{borrow::Cow, ops::Range};

use ratatui::{
    buffer::{Buffer, CellWidth},
    layout::Rect,
    style::Style,
    text::{Line, Span},
};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::{inert, is_plain_ascii};

/// What a tab is shown as.
pub const TAB: &str = "    ";

/// The columns that one line of text takes.
pub fn width(text: &str) -> usize {
    if is_plain_ascii(text) { text.len() } else { graphemes(text).map(|(_, width)| width).sum() }
}

/// Wraps styled text into rows of at most `width` columns. A line break starts a new row,
/// tabs become spaces, and control characters become marks.
pub fn wrap(spans: &[Span], width: usize) -> Vec<Line<'static>> {
    let mut text = String::new();
    let mut ends = Vec::with_capacity(spans.len());
    for span in spans {
        text.push_str(&inert(&span.content).replace('\t', TAB));
        ends.push((text.len(), span.style));
    }
    let mut lines = vec![];
    let mut start = 0;
    for line in text.split('\n') {
        lines.extend(rows(line, width).map(|row| {
            let runs = runs_within(&ends, start + row.start..start + row.end);
            runs.map(|(run, style)| Span::styled(text[run].to_owned(), style)).collect::<Line>()
        }));
        start += line.len() + 1;
    }
    lines
}

/// `wrap`, for text of one style.
pub fn wrap_text(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    wrap(&[Span::styled(text, style)], width)
}

/// The bytes of each row of one line, and always at least one row. Rows break after spaces and
/// between wide characters; a word that fits on no row is cut. Spaces at a break are left out.
pub fn rows(line: &str, width: usize) -> impl Iterator<Item = Range<usize>> {
    let width = width.max(1);
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next?;
        let rest = &line[start..];
        // The character after the one that does not fit could still join it.
        let plain = rest.get(..rest.len().min(width.saturating_add(2))).is_some_and(is_plain_ascii);
        let end = if plain { ascii_row_end(rest, width) } else { row_end(rest, width) };
        let after = rest[end..].trim_start_matches(' ');
        next = (!after.is_empty()).then(|| line.len() - after.len());
        let row = if next.is_some() { rest[..end].trim_end_matches(' ') } else { &rest[..end] };
        Some(start..start + row.len())
    })
}

fn ascii_row_end(text: &str, width: usize) -> usize {
    if text.len() <= width {
        return text.len();
    }
    let indent = text[..width].bytes().take_while(|&byte| byte == b' ').count();
    text[indent..=width].rfind(' ').map_or(width, |space| indent + space)
}

fn row_end(text: &str, width: usize) -> usize {
    // Chinese and Japanese typography keeps these off the start and the end of a row.
    const CLOSING: &str = "，。、；：！？）】》」』〕〉”’…ー々,.;:!?)]%";
    const OPENING: &str = "（【《「『〔〈“‘([";
    let (mut at, mut used, mut last_break) = (0, 0, None);
    let (mut before, mut before_width, mut in_indent) = ("", 0, true);
    for (grapheme, columns) in graphemes(text) {
        let beside_wide = columns > 1 || before_width > 1;
        // Only a break near the end of the row can be the last, so the lists are seldom searched.
        let is_kept_together =
            || used + 12 > width && (CLOSING.contains(grapheme) || OPENING.contains(before));
        if !in_indent && (grapheme == " " || (beside_wide && !is_kept_together())) {
            last_break = Some(at);
        }
        used += columns;
        if used > width && at > 0 {
            return last_break.unwrap_or(at);
        }
        in_indent &= grapheme == " ";
        (before, before_width) = (grapheme, columns);
        at += grapheme.len();
    }
    at
}

/// The parts of `range`, given where each run of a text ends.
pub(super) fn runs_within<T: Copy>(
    ends: &[(usize, T)],
    range: Range<usize>,
) -> impl Iterator<Item = (Range<usize>, T)> {
    let first = ends.partition_point(|(end, _)| *end <= range.start);
    let mut at = range.start;
    ends[first..].iter().map_while(move |&(end, look)| {
        let run = at..end.min(range.end);
        at = run.end;
        (run.start < range.end).then_some((run, look))
    })
}

/// The text, ending in `…` if it had to be cut to fit.
pub fn truncate(text: &str, width: usize) -> Cow<'_, str> {
    match width {
        _ if fitting(text, width).len() == text.len() => text.into(),
        0 => "".into(),
        _ => format!("{}…", fitting(text, width - 1)).into(),
    }
}

/// The line, ending in `…` if it had to be cut to fit.
pub fn truncate_line(mut line: Line<'_>, width: usize) -> Line<'_> {
    let mut room = width;
    for index in 0..line.spans.len() {
        let has_more = line.spans[index + 1..].iter().any(|span| !span.content.is_empty());
        let span = &mut line.spans[index];
        let kept = fitting(&span.content, room.saturating_sub(usize::from(has_more)));
        if kept.len() < span.content.len() {
            let mark = if room > 0 { "…" } else { "" };
            let kept = fitting(&span.content, room.saturating_sub(1));
            span.content = format!("{kept}{mark}").into();
            line.spans.truncate(index + 1);
            break;
        }
        room -= self::width(kept);
    }
    line
}

/// The longest start of `text` that fits.
pub fn fitting(text: &str, width: usize) -> &str {
    let (mut end, mut used) = (0, 0);
    for (grapheme, columns) in graphemes(text) {
        used += columns;
        if used > width {
            break;
        }
        end += grapheme.len();
    }
    &text[..end]
}

/// Draws on the first row of `area`, and returns the part of the area to the right of the text.
/// It does what `Buffer::set_stringn` does, several times faster on common text.
pub fn paint(buffer: &mut Buffer, area: Rect, text: &str, style: Style) -> Rect {
    let area = area.intersection(buffer.area);
    if area.is_empty() {
        return area;
    }
    let start = buffer.index_of(area.x, area.y);
    let cells = &mut buffer.content[start..start + usize::from(area.width)];
    let mut used = 0;
    for (grapheme, columns) in graphemes(text).filter(|(_, columns)| *columns > 0) {
        let Some([cell, hidden @ ..]) = cells.get_mut(used..used + columns) else { break };
        cell.set_symbol(grapheme).set_style(style);
        for cell in hidden {
            cell.set_symbol(" ").set_style(style);
        }
        used += columns;
    }
    let used = u16::try_from(used).unwrap_or(area.width);
    Rect { x: area.x + used, width: area.width - used, ..area }
}

/// Each grapheme and its width. Control characters have none.
pub fn graphemes(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        if let [b' '..=b'~', b' '..=b'~', ..] = rest.as_bytes() {
            let (grapheme, after) = rest.split_at(1);
            rest = after;
            return Some((grapheme, 1));
        }
        let mut chars = rest.chars();
        let first = chars.next()?;
        let stands_alone = chars.next().is_none_or(|next| common_width(next).is_some());
        let (length, columns) = if let Some(columns) = common_width(first).filter(|_| stands_alone)
        {
            (first.len_utf8(), columns)
        } else {
            let grapheme = rest.graphemes(true).next()?;
            (grapheme.len(), if first.is_control() { 0 } else { grapheme.cell_width().into() })
        };
        let (grapheme, after) = rest.split_at(length);
        rest = after;
        Some((grapheme, columns))
    })
}

/// The width of characters that never join each other, which spares most text the segmenter.
fn common_width(c: char) -> Option<usize> {
    match c {
        ' '..='~' | '─'..='╿' => Some(1),
        '\u{4E00}'..='\u{9FFF}' => Some(2),
        _ => None,
    }
}
