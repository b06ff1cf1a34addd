//! Draws the inbox's totals and rows.

use jiff::Timestamp;
use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    text::{Line, Span},
};

use super::list::{InboxList, SortOrder, Totals};
use crate::{
    model::{CallId, CallState, InboxItem, Mark},
    text::count,
    tui::{
        chrome::{self, cells},
        input::editor::{Editor, draw_box},
        page::figures,
        theme::Theme,
        words, wrap,
    },
};

const MAX_LIMIT_ROWS: usize = 3;
/// The row widths from which the age, and then the requester and approvals, are shown.
const MIN_WIDTH_FOR_AGE: u16 = 48;
const MIN_WIDTH_FOR_USERS: u16 = 72;
const MAX_ROW_WIDTH: u16 = 140;

/// The state of the inbox's screen while it is open.
#[derive(Default)]
pub struct InboxView {
    /// Takes the keys while the filter is being typed.
    pub filter_editor: Option<Editor>,
    /// The details take the place of the rows.
    pub is_zoomed: bool,
    top: usize,
    rows_area: Rect,
}

impl InboxView {
    pub fn get_page_rows(&self) -> usize {
        self.rows_area.height.into()
    }

    pub fn find_row_at(&self, position: Position) -> Option<usize> {
        let is_inside = self.rows_area.contains(position);
        is_inside.then(|| self.top + usize::from(position.y - self.rows_area.y))
    }

    /// The height of a frame that shows every row.
    pub fn measure_height(&self, list: &InboxList) -> u16 {
        let limit_count = list.get_inbox().map_or(0, |it| it.limits.len().min(MAX_LIMIT_ROWS));
        cells(list.get_rows().len().max(1) + limit_count + usize::from(self.shows_filter(list)) + 4)
    }

    fn shows_filter(&self, list: &InboxList) -> bool {
        self.filter_editor.is_some() || !list.get_filter().is_empty()
    }

    /// Returns the caret's cell while the filter is being typed.
    pub fn draw_inbox(
        &mut self,
        buffer: &mut Buffer,
        frame: Rect,
        list: &InboxList,
        is_edited: impl Fn(&CallId) -> bool,
        theme: &Theme,
    ) -> Option<Position> {
        let inner = chrome::frame(buffer, frame, &format_title(list), true, theme);
        let inner = Rect { width: inner.width.min(MAX_ROW_WIDTH), ..inner };
        let (filter_area, rest) = chrome::split_top(inner, self.shows_filter(list).into());
        let (totals_area, rest) = chrome::split_top(rest, 1);
        draw_totals(buffer, totals_area, list, theme);
        let limits = list.get_inbox().map_or(&[][..], |inbox| &inbox.limits);
        let spare_rows = rest.height.saturating_sub(cells(list.get_rows().len().clamp(1, 2) + 1));
        let limit_rows = cells(limits.len().min(MAX_LIMIT_ROWS)).min(spare_rows);
        let (limits_area, rest) = chrome::split_top(rest, limit_rows);
        for (index, ((tool, room), row)) in limits.iter().zip(limits_area.rows()).enumerate() {
            let text = words::gist(&format!("{tool} · {}: {}", room.label, room.text));
            let hidden_count = limits.len() - usize::from(limit_rows);
            let is_last = index + 1 == usize::from(limit_rows) && hidden_count > 0;
            let more = if is_last { format!("+{hidden_count} more") } else { String::new() };
            chrome::draw_ends(
                buffer,
                row,
                Line::styled(text, theme.muted),
                Line::styled(more, theme.muted),
            );
        }
        self.draw_rows(buffer, rest, list, is_edited, theme);
        if let Some(editor) = &mut self.filter_editor {
            let area = wrap::paint(buffer, filter_area, "Filter ", theme.accent);
            return draw_box(buffer, area, editor, theme);
        }
        let filter = format!("Filter: {}", words::gist(list.get_filter()));
        wrap::paint(buffer, filter_area, &filter, theme.accent);
        None
    }

    fn draw_rows(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        list: &InboxList,
        is_edited: impl Fn(&CallId) -> bool,
        theme: &Theme,
    ) {
        let items = list.get_rows();
        let (heading_area, area) =
            chrome::split_top(area, (area.height > 2 && !items.is_empty()).into());
        self.rows_area = area;
        self.top = chrome::follow(self.top, list.get_cursor(), items.len(), area.height);
        let now = Timestamp::now();
        let visible = || items.iter().skip(self.top).take(area.height.into());
        let table: Vec<_> = visible().map(|item| format_cells(item, now)).collect();
        let headings = ["Amount", "Age", "Requester", "Approvals"].map(String::from);
        let column_count = match area.width {
            MIN_WIDTH_FOR_USERS.. => 4,
            MIN_WIDTH_FOR_AGE.. => 2,
            _ => 1,
        };
        let widths: Vec<_> = (0..column_count)
            .map(|column| {
                table.iter().chain([&headings]).map(|row| wrap::width(&row[column])).max()
            })
            .collect();
        let align = |row: &[String; 4], column: usize| {
            let padding = widths[column].unwrap_or(0) + 2 - wrap::width(&row[column]);
            " ".repeat(padding) + &row[column]
        };
        let heading: String = (0..column_count).map(|column| align(&headings, column)).collect();
        let [left, right] =
            ["      Call".into(), heading].map(|it: String| Line::styled(it, theme.muted));
        chrome::draw_ends(buffer, heading_area, left, right);
        for (index, ((item, row), row_area)) in visible().zip(&table).zip(area.rows()).enumerate() {
            let look = theme.call_state(item.state);
            let left = Line::from(vec![
                Span::styled(if list.is_selected(&item.id) { "■ " } else { "  " }, theme.accent),
                Span::styled(format!("{} ", look.symbol), look.style),
                Span::styled(words::gist(&item.summary), theme.text),
            ]);
            let mut marks: Vec<_> = item.list_marks().map(Mark::get_label).collect();
            marks.extend((item.state != CallState::Waiting).then_some(look.word));
            marks.extend(is_edited(&item.id).then_some("edited"));
            let mut right =
                Line::from(Span::styled(marks.join(", ").to_uppercase(), theme.warning));
            right.extend((0..column_count).map(|column| {
                Span::styled(align(row, column), if column == 0 { theme.text } else { theme.muted })
            }));
            chrome::draw_choice(
                buffer,
                row_area,
                (left, right),
                self.top + index == list.get_cursor(),
                theme,
            );
        }
        let placeholder = match list.get_inbox() {
            _ if !items.is_empty() => "",
            None => "Loading…",
            Some(_) if list.get_filter().is_empty() => "The inbox is empty.",
            Some(_) => "No call matches the filter.",
        };
        wrap::paint(buffer, area, placeholder, theme.text);
    }
}

fn format_title(list: &InboxList) -> String {
    let mut title = String::from("Inbox");
    if !list.get_rows().is_empty() {
        title = format!("{title} · {} of {}", list.get_cursor() + 1, list.get_rows().len());
    }
    match list.get_order() {
        SortOrder::Oldest => title,
        order => format!("{title} · {}", order.get_label()),
    }
}

fn draw_totals(buffer: &mut Buffer, area: Rect, list: &InboxList, theme: &Theme) {
    let format = |totals: &Totals, noun: &str| {
        let money = (!totals.money.is_empty()).then(|| format!(" · {}", totals.money));
        words::gist(&format!("{} {noun}{}", totals.waiting_count, money.unwrap_or_default()))
    };
    let (all, selected) = list.get_totals();
    let mut left = Line::from(Span::styled(format(all, "waiting"), theme.title));
    if all.unknown_count > 0 {
        left.push_span(Span::styled(format!(" · {} unknown", all.unknown_count), theme.unknown));
    }
    if list.get_inbox().is_some_and(|inbox| inbox.is_partial) {
        left.push_span(Span::styled(" · loading the rest", theme.muted));
    }
    if let Some(corrupt_count @ 1..) = list.get_inbox().map(|inbox| inbox.corrupt_count) {
        let text = format!(" · {} cannot be read", count(corrupt_count, "corrupt call"));
        left.push_span(Span::styled(text, theme.error));
    }
    let right = if list.has_selection() { format(selected, "selected") } else { String::new() };
    chrome::draw_ends(buffer, area, left, Line::styled(right, theme.key));
}

/// The amount, the age, the requester and the approvals.
fn format_cells(item: &InboxItem, now: Timestamp) -> [String; 4] {
    let money = item.money.as_ref().map(ToString::to_string);
    let approvers = Some(item.approvers.join(", ")).filter(|names| !names.is_empty());
    let format = |text: Option<String>, width| {
        wrap::truncate(&words::gist(text.as_deref().unwrap_or("–")), width).into_owned()
    };
    [
        format(money, usize::MAX),
        figures::format_age(now.as_second() - item.created.as_second()),
        format(item.requester.clone(), 14),
        format(approvers.or(Some("0".into())), 18),
    ]
}
