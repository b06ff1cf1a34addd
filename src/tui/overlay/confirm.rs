//! A yes-or-no question. It is never about approving a call.

use ratatui::{buffer::Buffer, layout::Rect, text::Line};

use crate::{
    text::spelt_out,
    tui::{
        chrome::{self, cells},
        input::{
            confirmation::{Answer, KeyConfirmation},
            key::Key,
            strokes::Stroke,
        },
        theme::Theme,
        wrap,
    },
};

const WIDTH: u16 = 60;

pub struct Confirm {
    question: String,
    pub action: ConfirmedAction,
    confirmation: KeyConfirmation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfirmedAction {
    Quit,
    Send,
    SetModel(String),
    Stop,
    StopBulkDecision,
}

impl Confirm {
    pub fn new(question: String, action: ConfirmedAction) -> Self {
        Self { question, action, confirmation: KeyConfirmation::default() }
    }

    /// A stray Esc opens these questions, so a sentence that starts with `y` must not answer them.
    fn requires_enter(&self) -> bool {
        matches!(self.action, ConfirmedAction::Stop | ConfirmedAction::StopBulkDecision)
    }

    pub fn list_hints(&self) -> Vec<(String, &'static str)> {
        let yes = match self.confirmation.is_armed() {
            true => "Enter",
            false if self.requires_enter() => "y, Enter",
            false => "y",
        };
        vec![
            (yes.into(), "yes"),
            (if self.confirmation.is_armed() { "Esc" } else { "n" }.into(), "no"),
        ]
    }

    pub fn handle_stroke(&mut self, stroke: &Stroke) -> Answer {
        match self.confirmation.handle_stroke(stroke) {
            answer if self.requires_enter() => answer,
            _ if self.confirmation.is_armed() => Answer::Confirmed,
            _ if *stroke == Stroke::Key(Key::ENTER) && self.action == ConfirmedAction::Send => {
                Answer::Confirmed
            }
            answer => answer,
        }
    }

    pub fn draw(&self, buffer: &mut Buffer, body: Rect, theme: &Theme) {
        let width = WIDTH.min(body.width).saturating_sub(4).max(1);
        let mut lines = wrap::wrap_text(&spelt_out(&self.question), theme.text, width.into());
        lines.extend([Line::default(), chrome::hints(&self.list_hints(), "   ", width, theme)]);
        let area = chrome::center_rect(body, WIDTH, cells(lines.len() + 2));
        let inner = chrome::draw_window(buffer, area, "Are you sure?", theme);
        chrome::draw_lines(buffer, inner, &lines);
    }
}
