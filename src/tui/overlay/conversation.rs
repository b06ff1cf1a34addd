//! A read-only view of the conversation of a call in the inbox.

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Rect},
};
use tokio_util::sync::DropGuard;

use crate::{
    engine::ConversationHandle,
    model::CallId,
    tui::{chrome, theme::Theme, transcript::Transcript},
};

pub struct ConversationView {
    pub transcript: Transcript,
    handle: Option<ConversationHandle>,
    _load_task: DropGuard,
}

impl ConversationView {
    pub fn new(load_task: DropGuard) -> Self {
        Self { transcript: Transcript::default(), handle: None, _load_task: load_task }
    }

    pub fn set_conversation(
        &mut self,
        mut handle: ConversationHandle,
        call_id: &CallId,
        is_demo: bool,
    ) {
        handle.close_conversation();
        if is_demo {
            self.transcript.set_label(crate::demo::LABEL);
        }
        let conversation = handle.get_conversation();
        self.transcript.mark_call(
            conversation.calls.iter().position(|call| call.id == *call_id),
            conversation,
        );
        self.handle = Some(handle);
    }

    pub fn draw_conversation(&mut self, buffer: &mut Buffer, body: Rect, theme: &Theme) {
        let conversation = self.handle.as_ref().map(ConversationHandle::get_conversation);
        let title = conversation
            .map_or("Loading…".into(), |it| format!("Conversation {}", it.metadata.id));
        chrome::draw_window(buffer, body, &title, theme);
        if let Some(conversation) = conversation {
            self.transcript.lay_out(body.inner(Margin::new(1, 1)), conversation);
            self.transcript.paint_transcript(buffer, theme);
        }
    }
}
