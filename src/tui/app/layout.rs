//! The areas of one frame. A part that is not shown has an empty area.

use ratatui::layout::{Margin, Rect};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Layout {
    pub header: Rect,
    /// The failures that have not been acknowledged.
    pub banner: Rect,
    /// All that lies between the banner and the footer.
    pub body: Rect,
    /// The frames of the chat (or the inbox's list), the input and the panel.
    pub chat: Rect,
    pub input: Rect,
    pub panel: Rect,
    /// The frame of the inbox's context, on a wide screen.
    pub context: Rect,
    /// Between the chat and the input: what is queued or attached.
    pub strip: Rect,
    /// Inside the panel: the list of calls, and one call below it.
    pub list: Rect,
    pub detail: Rect,
    pub footer: Rect,
    /// An overlay or a menu lies on top of the panes.
    pub is_covered: bool,
}

impl Layout {
    pub fn get_transcript_area(&self) -> Rect {
        self.chat.inner(Margin::new(1, 1))
    }
}
