//! The box for searching the conversation, which takes the place of the input.

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
};

use crate::tui::{
    chat::Chat,
    chrome,
    input::{
        actions::{Action, Toward},
        editor::{Editor, draw_box},
        strokes::Stroke,
    },
    theme::Theme,
};

pub struct Search {
    query: Editor,
    /// The position and number of the matches.
    status: String,
}

impl Search {
    pub fn new(text: &str, chat: &mut Chat) -> Self {
        let conversation = chat.handle.get_conversation();
        chat.transcript.search(text, conversation);
        Self {
            query: Editor::from_text(text),
            status: chat.transcript.describe_matches(conversation),
        }
    }

    pub fn stroke(&mut self, stroke: &Stroke, action: Option<Action>, chat: &mut Chat) {
        let (conversation, transcript) = (chat.handle.get_conversation(), &mut chat.transcript);
        match action {
            Some(Action::Down) => transcript.next_match(Toward::Newer, conversation),
            Some(_) => transcript.next_match(Toward::Older, conversation),
            None if self.query.handle_stroke(stroke) => {
                transcript.search(self.query.get_text(), conversation)
            }
            None => return,
        };
        self.status = transcript.describe_matches(conversation);
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, theme: &Theme) -> Option<Position> {
        let title = if self.query.is_empty() {
            "Search".into()
        } else {
            format!("Search · {}", self.status)
        };
        let inner = chrome::draw_window(buffer, area, &title, theme);
        draw_box(buffer, inner, &mut self.query, theme)
    }
}
