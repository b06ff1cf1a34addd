//! Stopping and quitting. Whatever would cancel a call or make its outcome unknown asks first.

use super::state::{App, Exit};
use crate::{
    engine::Command,
    text::count,
    tui::{
        chat::Chat,
        overlay::{Confirm, ConfirmedAction, Overlay},
        page::Motion,
    },
};

impl App {
    pub(super) fn handle_escape(&mut self) {
        let cancellable_count = self.chat.count_cancellable_calls();
        if self.composer.has_menu() {
            self.composer.close_menu();
        } else if self.chat.transcript.has_selection() {
            self.chat.transcript.clear_selection();
        } else if self.chat.is_answering() {
            self.chat.send(Command::StopReply);
        } else if let Some(tool) = self.chat.risky_tool() {
            let question =
                format!("{tool} is running. If you stop it, its outcome may be unknown. Stop it?");
            self.ask_confirmation(question, ConfirmedAction::Stop);
        } else if cancellable_count > 0 {
            let calls = count(cancellable_count, "waiting call");
            self.ask_confirmation(
                format!("Cancel {calls}? The model would have to propose again."),
                ConfirmedAction::Stop,
            );
        } else if self.chat.is_unfinished() {
            self.chat.send(Command::StopReply);
        } else {
            self.chat.transcript.scroll_view(Motion::End);
        }
    }

    /// Ctrl+C does the first of these that applies.
    pub(super) fn handle_interrupt(&mut self) {
        let has_calls_at_stake =
            self.chat.count_cancellable_calls() > 0 || self.chat.risky_tool().is_some();
        let is_replying = self.chat.is_answering()
            || (self.chat.is_working() && !has_calls_at_stake && !self.chat.is_stopping());
        match (self.overlays.last(), &mut self.inbox) {
            (Some(Overlay::Welcome(_)), _) if !self.has_endpoint => {
                self.exit = Some(Ok(Exit::Quit))
            }
            (Some(Overlay::Confirm(_)), _) => self.close_overlay(),
            _ if !self.bulk_queue.is_empty() => {
                let question = format!(
                    "Leave the remaining {} waiting?",
                    count(self.bulk_queue.len(), "call")
                );
                self.ask_confirmation(question, ConfirmedAction::StopBulkDecision);
            }
            (Some(_), _) => self.close_overlay(),
            (None, Some(inbox)) if inbox.bulk_dialog.is_some() => inbox.bulk_dialog = None,
            (None, None) if is_replying => self.chat.send(Command::StopReply),
            (None, None) if !self.composer.is_blank() => {
                self.composer.take_draft();
                self.save_draft();
                self.show_notice("The draft is cleared. ↑ brings its text back, and Ctrl+C quits.");
            }
            (None, _) => self.request_quit(),
        }
    }

    pub(super) fn request_quit(&mut self) {
        let edit_count = self.call_drafts.values().filter(|draft| draft.edit.is_some()).count();
        let consequence = if let Some(tool) = self.list_chats().find_map(Chat::risky_tool) {
            format!(
                "{tool} is still running. If you quit now, its outcome may be unknown, and you will have to check it yourself."
            )
        } else if !self.bulk_queue.is_empty() {
            format!(
                "{} of your selection would go on waiting.",
                count(self.bulk_queue.len(), "call")
            )
        } else if edit_count > 0 {
            format!("Quitting discards {} that you have not approved.", count(edit_count, "edit"))
        } else {
            self.exit = Some(Ok(Exit::Quit));
            return;
        };
        self.ask_confirmation(format!("{consequence} Quit anyway?"), ConfirmedAction::Quit);
    }

    pub(super) fn ask_confirmation(&mut self, question: String, action: ConfirmedAction) {
        self.overlays.pop_if(|overlay| matches!(overlay, Overlay::Confirm(_)));
        self.open_overlay(Overlay::Confirm(Confirm::new(question, action)));
    }
}
