//! Opening and closing overlays, and acting on their outcomes.

use super::state::{App, DirtyRegion, Exit};
use crate::{
    engine::Command,
    tui::overlay::{ConfirmedAction, Outcome, Overlay, Pick, Picker, Search, Welcome},
};

impl App {
    pub(super) fn open_overlay(&mut self, overlay: Overlay) {
        self.overlays.push(overlay);
        self.hide_prompt();
        self.mark_dirty(DirtyRegion::All);
    }

    /// Closes the top overlay, and undoes what it was only previewing.
    pub(super) fn close_overlay(&mut self) {
        match self.overlays.pop() {
            Some(Overlay::Picker(picker)) => {
                if let Pick::Theme { before } = picker.kind {
                    self.set_theme(&before);
                }
            }
            Some(Overlay::Search(_)) => {
                _ = self.chat.transcript.search("", self.chat.handle.get_conversation())
            }
            _ => {}
        }
    }

    pub(super) fn open_login(&mut self) {
        if self.is_demo {
            return self
                .show_notice("The demo needs no key. Quit and run `countersign` to use one.");
        }
        self.open_overlay(Overlay::Welcome(Box::new(Welcome::new(self.has_endpoint))));
    }

    pub(super) fn open_search(&mut self, text: &str) {
        self.focus_input();
        let search = Search::new(text, &mut self.chat);
        self.open_overlay(Overlay::Search(Box::new(search)));
    }

    pub(super) fn find_picker(&mut self) -> Option<&mut Picker> {
        self.overlays.iter_mut().rev().find_map(|overlay| match overlay {
            Overlay::Picker(picker) => Some(&mut **picker),
            _ => None,
        })
    }

    pub(super) fn handle_overlay_outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Stay => {}
            Outcome::Close => self.close_overlay(),
            Outcome::Queried => self.handle_picker_query(),
            Outcome::Moved => self.handle_picker_move(),
            Outcome::Chosen(key) => self.handle_picker_choice(&key),
            Outcome::Typed(text) => {
                self.close_overlay();
                if self.guard.has_focus() {
                    let effect = self.guard.redirect_text(&text);
                    self.handle_guard_effect(effect);
                } else {
                    self.return_to_input(&text);
                }
            }
            Outcome::Confirmed(action) => {
                self.close_overlay();
                match action {
                    ConfirmedAction::Quit => self.exit = Some(Ok(Exit::Quit)),
                    ConfirmedAction::Send => self.send_draft(),
                    ConfirmedAction::SetModel(id) => self.set_model(&id),
                    ConfirmedAction::Stop => self.chat.send(Command::Stop),
                    ConfirmedAction::StopBulkDecision => self.stop_bulk_decision(),
                }
            }
            Outcome::Demo => self.exit = Some(Ok(Exit::ToDemo)),
            Outcome::Connect { endpoint, save } => {
                self.close_overlay();
                self.connect_endpoint(*endpoint, save);
            }
        }
    }
}
