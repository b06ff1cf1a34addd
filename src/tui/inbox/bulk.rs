//! The confirmation of one decision for many calls.

use std::sync::Arc;

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    text::Line,
};

use crate::{
    engine::DecisionRequest,
    model::{InboxItem, MoneyTotals},
    text::count,
    tui::{
        chrome::{self, cells},
        input::{
            actions::Intent,
            confirmation::{Answer, CountConfirmation},
            editor::{Editor, draw_box},
            strokes::Stroke,
        },
        theme::Theme,
        words, wrap,
    },
};

const WIDTH: u16 = 72;
const MAX_LISTED_EXCLUSIONS: usize = 4;

pub struct BulkDialog {
    /// `Intent::Approve` or `Intent::Deny`.
    pub intent: Intent,
    /// The number of selected calls whose review has not returned.
    pub unchecked_count: usize,
    /// The calls that passed their review, in display order, each with its decision.
    pub decisions: Vec<(Arc<InboxItem>, DecisionRequest)>,
    /// The calls that were left out, each with the reason.
    pub exclusions: Vec<(Arc<InboxItem>, String)>,
    confirmation: CountConfirmation,
    /// The dialog has been drawn in full with its final count and total.
    is_displayed: bool,
    was_rejected: bool,
}

impl BulkDialog {
    pub fn new(intent: Intent, unchecked_count: usize) -> Self {
        Self {
            intent,
            unchecked_count,
            decisions: vec![],
            exclusions: vec![],
            confirmation: CountConfirmation::default(),
            is_displayed: false,
            was_rejected: false,
        }
    }

    pub fn get_note(&self) -> &str {
        self.confirmation.note.as_ref().map_or("", |editor| editor.get_text().trim())
    }

    pub fn handle_stroke(&mut self, stroke: &Stroke) -> Answer {
        let expected_count = Some(self.decisions.len()).filter(|&it| it > 0 && self.is_displayed);
        let answer = self.confirmation.handle_stroke(stroke, expected_count);
        self.was_rejected = !matches!(stroke, Stroke::Key(_)) || stroke.is_enter();
        answer
    }

    pub fn draw_dialog(
        &mut self,
        buffer: &mut Buffer,
        body: Rect,
        theme: &Theme,
    ) -> Option<Position> {
        let width = usize::from(WIDTH.min(body.width).saturating_sub(4)).max(1);
        let lines = self.format_lines(width, theme);
        let height = cells(lines.len() + 3 + usize::from(self.confirmation.note.is_some()));
        let area = chrome::center_rect(body, WIDTH, height);
        self.is_displayed = self.unchecked_count == 0 && area.height == height;
        let inner = chrome::draw_window(buffer, area, "Decide the selection", theme);
        let (text_area, inputs) = chrome::split_top(inner, cells(lines.len()));
        chrome::draw_lines(buffer, text_area, &lines);
        let (count_area, note_area) = chrome::split_top(inputs, 1);
        let caret =
            draw_box(buffer, count_area, &mut Editor::from_text(&self.confirmation.digits), theme);
        let Some(note) = &mut self.confirmation.note else { return caret };
        let note_area = wrap::paint(buffer, note_area, "Note ", theme.accent);
        draw_box(buffer, note_area, note, theme)
    }

    fn format_lines(&self, width: usize, theme: &Theme) -> Vec<Line<'static>> {
        let (call_count, mut lines) = (self.decisions.len(), vec![]);
        let mut add = |text: &str, style| lines.extend(wrap::wrap_text(text, style, width));
        if self.unchecked_count > 0 {
            add(&format!("Checking each call: {} to go…", self.unchecked_count), theme.text);
            return lines;
        }
        let verb = if self.intent == Intent::Approve { "Approve" } else { "Deny" };
        let amounts: Vec<_> =
            self.decisions.iter().filter_map(|(item, _)| item.money.as_ref()).collect();
        let total = match amounts.len() {
            0 => String::new(),
            _ => format!(", {} in total", amounts.iter().copied().collect::<MoneyTotals>()),
        };
        add(&words::gist(&format!("{verb} {}{total}?", count(call_count, "call"))), theme.title);
        let mut tools = indexmap::IndexMap::<_, usize>::new();
        for (item, _) in &self.decisions {
            *tools.entry(&item.tool).or_default() += 1;
        }
        let tools: Vec<_> = tools.iter().map(|(tool, count)| format!("{count} × {tool}")).collect();
        add(&words::gist(&tools.join(", ")), theme.text);
        if (1..call_count).contains(&amounts.len()) {
            add(
                &format!(
                    "The total omits {} with no amount.",
                    count(call_count - amounts.len(), "call")
                ),
                theme.text,
            );
        }
        if !self.exclusions.is_empty() {
            add(
                &format!("\n{} left out, to be decided singly:", self.exclusions.len()),
                theme.warning,
            );
        }
        for (item, reason) in self.exclusions.iter().take(MAX_LISTED_EXCLUSIONS) {
            add(
                &wrap::truncate(&words::gist(&format!("{}: {reason}", item.summary)), width),
                theme.text,
            );
        }
        let instruction = match (call_count, self.was_rejected) {
            (0, _) => "Esc goes back.".into(),
            (_, true) => format!("Nothing was decided. Type {call_count} key by key, then Enter."),
            _ => format!("Type {call_count}, then Enter. # after it adds a note."),
        };
        add(&format!("\n{instruction}"), theme.waiting);
        lines
    }
}
