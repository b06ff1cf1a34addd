//! The screen that takes a key or an endpoint: at the first start, and for `/login`.

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    text::Line,
};

use super::outcome::Outcome;
use crate::{
    engine::EndpointSettings,
    text::inert,
    tui::{
        chrome::{self, cells},
        input::{
            actions::Action,
            editor::{Editor, draw_box},
            strokes::Stroke,
        },
        theme::Theme,
        wrap,
    },
};

#[derive(Default)]
pub struct Welcome {
    has_endpoint: bool,
    step: Step,
    selected: usize,
    typed: Editor,
    error: String,
}

#[derive(Default)]
enum Step {
    #[default]
    Choose,
    Address,
    Key {
        address: Option<String>,
    },
    Save(Box<EndpointSettings>),
}

impl Step {
    fn get_question(&self, has_endpoint: bool) -> &'static str {
        match self {
            Self::Choose if has_endpoint => "Replace the API key or the endpoint that is in use:",
            Self::Choose => {
                "Chat with Claude, watch every tool call, and sign off the dangerous ones.\n\n\
                 There is no API key yet. Set ANTHROPIC_API_KEY, or api_key_command in the \
                 configuration, or choose:"
            }
            Self::Address => {
                "The base URL of a gateway or local server that speaks the Messages API:"
            }
            Self::Key { address: None } => "Paste your Anthropic API key. It is not shown.",
            Self::Key { .. } => "Paste its key, or just press Enter if it needs none.",
            Self::Save(_) => "Remember this for next time?",
        }
    }

    fn choices(&self) -> &'static [&'static str] {
        match self {
            Self::Choose => &[
                "Enter an API key",
                "Use another endpoint",
                "Try the demo: a scripted model, no key, no network",
            ],
            Self::Save(_) => {
                &["No, use it until I quit", "Yes, save it in a file that only I can read"]
            }
            Self::Address | Self::Key { .. } => &[],
        }
    }
}

impl Welcome {
    pub fn new(has_endpoint: bool) -> Self {
        Self { has_endpoint, ..Self::default() }
    }

    pub fn stroke(&mut self, stroke: &Stroke, action: Option<Action>) -> Outcome {
        let count = self.step.choices().len();
        match action {
            Some(Action::Back) if matches!(self.step, Step::Choose) => return Outcome::Close,
            Some(Action::Back) => *self = Self::new(self.has_endpoint),
            Some(Action::Accept) => return self.accept(),
            Some(Action::Up) if count > 0 => self.selected = (self.selected + count - 1) % count,
            Some(Action::Down) if count > 0 => self.selected = (self.selected + 1) % count,
            _ if count == 0 => _ = self.typed.handle_stroke(stroke),
            _ => {}
        }
        Outcome::Stay
    }

    fn accept(&mut self) -> Outcome {
        let typed = self.typed.get_text().trim();
        let next = match (&self.step, self.selected) {
            (Step::Choose, 0) => Ok(Step::Key { address: None }),
            (Step::Choose, 1) => Ok(Step::Address),
            (Step::Choose, _) => return Outcome::Demo,
            (Step::Address, _) => EndpointSettings::new(Some(typed), Some("any"))
                .map(|_| Step::Key { address: Some(typed.into()) }),
            (Step::Key { address }, _) => EndpointSettings::new(address.as_deref(), Some(typed))
                .map(|it| Step::Save(Box::new(it))),
            (Step::Save(endpoint), choice) => {
                return Outcome::Connect { endpoint: endpoint.clone(), save: choice == 1 };
            }
        };
        match next {
            Ok(step) => *self = Self { step, ..Self::new(self.has_endpoint) },
            Err(error) => self.error = error.to_string(),
        }
        Outcome::Stay
    }

    pub fn draw(&mut self, buffer: &mut Buffer, body: Rect, theme: &Theme) -> Option<Position> {
        chrome::clear(buffer, body, theme);
        let inner = chrome::draw_window(
            buffer,
            chrome::center_rect(body, 64, 11),
            "Welcome to Countersign",
            theme,
        );
        let width = usize::from(inner.width).max(1);
        let question =
            wrap::wrap_text(self.step.get_question(self.has_endpoint), theme.text, width);
        let choices = self.step.choices();
        let room = inner.height.saturating_sub(cells(choices.len().max(1)));
        let (top, rest) = chrome::split_top(inner, cells(question.len() + 1).min(room));
        chrome::draw_lines(buffer, top, &question);
        for ((index, choice), row) in choices.iter().enumerate().zip(rest.rows()) {
            let ends = (Line::styled(*choice, theme.text), Line::default());
            chrome::draw_choice(buffer, row, ends, index == self.selected, theme);
        }
        let (field, below) = chrome::split_top(rest, 2);
        chrome::draw_lines(
            buffer,
            below,
            &wrap::wrap_text(&inert(&self.error), theme.error, width),
        );
        match self.step {
            Step::Address => draw_box(buffer, field, &mut self.typed, theme),
            Step::Key { .. } => {
                let dots = "•".repeat(self.typed.get_text().chars().count());
                draw_box(buffer, field, &mut Editor::from_text(&dots), theme)
            }
            Step::Choose | Step::Save(_) => None,
        }
    }
}
