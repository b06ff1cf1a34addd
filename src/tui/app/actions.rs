//! What each key and command does.

use super::{
    decisions::CHOOSE_FIRST,
    pages,
    state::{App, DirtyRegion, Request},
};
use crate::{
    engine::Command,
    tui::{
        deferred::{is_large_call, run_if_large},
        input::actions::{Action, Edit},
        inspect::Inspector,
        overlay::{InspectedCall, Overlay},
        page::{Motion, figures},
    },
};

impl App {
    /// `argument` is what followed a command's name.
    pub(super) fn perform_action(&mut self, action: Action, argument: &str) {
        self.mark_dirty(DirtyRegion::All);
        let is_in_panel = self.guard.has_focus();
        match action {
            Action::Send => self.submit_input(),
            Action::NewLine => self.composer.insert_text("\n"),
            Action::Ask => self.ask_question(argument),
            Action::Attach => self.attach_typed_path(argument),
            Action::Detach => self.composer.attachments.clear(),
            Action::Stop => self.handle_escape(),
            Action::GoOn => self.continue_turn(),
            Action::Compact => self.chat.send(Command::Compact),

            Action::Review if self.composer.has_menu() => self.complete_input(),
            Action::Review => self.focus_panel(),
            Action::Back => self.focus_input(),
            Action::Up if is_in_panel => self.move_call_selection(-1),
            Action::Down if is_in_panel => self.move_call_selection(1),
            Action::Up => self.move_in_input(-1),
            Action::Down => self.move_in_input(1),
            Action::Accept if self.prompt.is_some() => self.show_notice(CHOOSE_FIRST),
            Action::Accept | Action::Inspect => {
                if let Some(call) = self.find_inspected_call() {
                    self.open_overlay(Overlay::Call(call, Box::default()));
                }
            }
            Action::Inbox => self.toggle_inbox(),
            Action::Acknowledge => self.acknowledge_failures(),
            Action::Revoke => self.revoke_grants(argument),

            Action::PageUp => self.scroll(Motion::Pages(-1)),
            Action::PageDown => self.scroll(Motion::Pages(1)),
            Action::Top => self.scroll(Motion::Top),
            Action::Bottom => self.scroll(Motion::End),
            Action::Select(toward) => {
                self.chat.transcript.select(toward, self.chat.handle.get_conversation())
            }
            Action::Search => self.open_search(argument),
            Action::Thinking => self.chat.transcript.toggle_thinking(),
            Action::Copy if argument.is_empty() => self.copy_selection(false),
            Action::Copy | Action::CopyPlainText => self.copy_selection(true),

            Action::New => self.start_conversation(),
            Action::History => self.pick_conversation(argument),
            Action::Resume => self.resume_or_pick(argument),
            Action::Retry => self.retry_reply(),
            Action::Fork => self.pick_message(),
            Action::Rename => self.rename_conversation(argument),
            Action::Export => self.export_conversation(argument),

            Action::Help if matches!(self.overlays.last(), Some(Overlay::Page(_))) => {
                self.close_overlay()
            }
            Action::Help => self.open_overlay(Overlay::Page(pages::create_help_page())),
            Action::Cost => self.show_cost(),
            Action::Wire => self.open_overlay(Overlay::Wire),
            Action::Tools => self.pick_tool(),
            Action::Login => self.open_login(),
            Action::Model if argument.is_empty() => self.pick_model(),
            Action::Model => self.check_model(argument),
            Action::Choice if argument.is_empty() => self.pick_choice(),
            Action::Choice => self.set_choice(argument),
            Action::Theme if argument.is_empty() => self.pick_theme(),
            Action::Theme => self.choose_theme(argument),
            Action::Panel => self.set_panel_mode(argument),
            Action::Mouse => self.toggle_mouse(),
            Action::Reload => self.reload_config(),

            Action::Redraw => self.refresh_screen(Request::Refresh),
            Action::Suspend => self.refresh_screen(Request::Suspend),
            Action::Interrupt => self.handle_interrupt(),
            Action::EndOfInput if !self.composer.is_blank() => {
                self.composer.editor.apply_edit(Edit::Delete)
            }
            Action::EndOfInput | Action::Quit => self.request_quit(),

            // The editor, the guard, the reader, the inbox or an overlay handles these.
            Action::Commands
            | Action::ConfirmWarning
            | Action::Decide(_)
            | Action::Edit(_)
            | Action::EditArguments
            | Action::ExternalEditor
            | Action::Filter
            | Action::Note
            | Action::OpenConversation
            | Action::Results
            | Action::Round(_)
            | Action::ScrollDetail(_)
            | Action::SelectAll
            | Action::Sort
            | Action::ToggleDetail
            | Action::ToggleSelection => {}
        }
    }

    fn scroll(&mut self, motion: Motion) {
        match &mut self.prompt {
            Some(prompt) if self.guard.has_focus() => prompt.scroll(motion),
            _ => self.chat.transcript.scroll_view(motion),
        }
    }

    fn continue_turn(&mut self) {
        if !self.chat.queue.is_empty() {
            self.chat.send(Command::SkipPendingCalls);
        } else if self.chat.get_conversation().is_stored() {
            self.chat.send(Command::Continue);
        } else {
            self.show_notice("There is nothing to go on with yet.");
        }
    }

    fn find_inspected_call(&self) -> Option<InspectedCall> {
        match self.inbox {
            Some(_) => self.prompt.as_ref()?.get_review().cloned().map(InspectedCall::Reviewed),
            None => self.selected_call.map(InspectedCall::InChat),
        }
    }

    fn copy_selection(&mut self, is_plain_text: bool) {
        let inspected = self.find_inspected_call();
        let conversation = self.chat.handle.get_conversation();
        let text = match (
            self.overlays.last(),
            inspected.as_ref().and_then(|it| it.resolve_call(conversation)),
        ) {
            (Some(Overlay::Wire), _) => Some(self.chat.wire.text()),
            (_, Some((call, vault))) => {
                let (call, vault) = (call.clone(), vault.clone());
                let format = run_if_large(is_large_call(&call), move || {
                    Inspector::format_json(&call, &vault)
                });
                return self.spawn_task(format, Self::copy_text);
            }
            _ if self.inbox.is_some() => None,
            _ if is_plain_text => self.chat.transcript.copy_plain_text(conversation),
            _ => self.chat.transcript.copy(conversation),
        };
        match text {
            Some(text) => self.copy_text(text),
            None => self.show_notice("There is nothing to copy yet."),
        }
    }

    fn copy_text(&mut self, text: String) {
        let size = figures::abridged(text.chars().count() as u64);
        self.show_notice(format!(
            "Copied {size} characters. If nothing pastes, try /mouse and select."
        ));
        self.push_request(Request::Copy(text));
    }
}
