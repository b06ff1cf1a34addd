//! Submitting the input: messages, commands, questions and attachments.

use std::path::Path;

use super::{
    state::{App, DirtyRegion},
    timers::Timer,
};
use crate::{
    engine::{Attached, Command, Draft, Failure},
    tui::{
        composer::{Completion, SlashInput, paths},
        overlay::ConfirmedAction,
        page::Motion,
    },
};

/// The number of conversations whose messages can be recalled.
const RECALLED_CHAT_COUNT: usize = 10;

impl App {
    pub(super) fn submit_input(&mut self) {
        if self.composer.has_incomplete_path() {
            return self.complete_input();
        }
        match self.composer.parse_command() {
            Some(SlashInput::Known(command, argument))
                if command.needs_argument() && argument.is_empty() =>
            {
                self.complete_input();
                self.show_notice(format!("{}: {}", command.format_label(), command.help));
            }
            Some(SlashInput::Known(command, argument)) => {
                self.composer.take_text();
                self.perform_action(command.action, &argument);
            }
            Some(SlashInput::Unknown(name)) => self.show_warning(format!(
                "There is no command /{name}. To send this as a message, put a space before it."
            )),
            None if self.composer.is_blank()
                && self.chat.failure == Some(Failure::Unauthenticated) =>
            {
                self.open_login()
            }
            None if self.composer.is_blank() => {}
            None if !self.has_endpoint => self.open_login(),
            None => self.submit_message(),
        }
    }

    /// A file that the text names is attached first, so that the user sees it before it is sent.
    fn submit_message(&mut self) {
        // A terminal without bracketed paste types a dropped file's path.
        if let Some(files) = paths::parse_dropped_files(self.composer.editor.get_text()) {
            self.composer.set_text("");
            return files.iter().for_each(|path| self.attach_file(path));
        }
        let files = self.composer.take_new_mentions();
        if !files.is_empty() {
            return files.iter().for_each(|path| self.attach_file(path));
        }
        let unmasked = self.composer.attachments.iter().filter(|file| !file.can_be_masked());
        let names: Vec<_> = unmasked.map(|file| file.name.as_str()).collect();
        if names.is_empty() {
            return self.send_draft();
        }
        let question = format!(
            "Images and scans cannot be masked, so the model will see any personal data in {}. Send anyway?",
            names.join(", ")
        );
        self.ask_confirmation(question, ConfirmedAction::Send);
    }

    pub(super) fn send_draft(&mut self) {
        self.chat.send(Command::Send(self.composer.take_draft()));
        self.chat.transcript.clear_selection();
        self.chat.transcript.scroll_view(Motion::End);
        if self.saved_draft.as_ref().is_some_and(|draft| *draft != Draft::default()) {
            self.save_draft();
        }
    }

    pub(super) fn ask_question(&mut self, text: &str) {
        if !self.chat.get_conversation().is_stored() {
            self.composer.set_text(text);
            return self
                .show_notice("There is nothing to ask about yet. Enter sends it as a message.");
        }
        self.chat.send(Command::Ask(text.into()));
        self.chat.transcript.scroll_view(Motion::End);
    }

    pub(super) fn complete_input(&mut self) {
        if let Completion::Mentioned(path) = self.composer.complete_selection() {
            self.attach_file(&path);
        }
    }

    pub(super) fn attach_typed_path(&mut self, text: &str) {
        self.attach_file(&paths::parse_path(text));
    }

    /// Returns false unless `pasted` consists of the paths of files, outside a command.
    pub(super) fn attach_dropped_files(&mut self, pasted: &str) -> bool {
        let files = paths::parse_dropped_files(pasted)
            .filter(|_| !self.composer.editor.get_text().starts_with('/'));
        files.inspect(|files| files.iter().for_each(|path| self.attach_file(path))).is_some()
    }

    fn attach_file(&mut self, path: &Path) {
        if let Some(file) = self.report_error(Attached::read(path)) {
            self.show_notice(format!(
                "{} goes with the next message. /detach removes it.",
                file.name
            ));
            if !self.composer.attachments.contains(&file) {
                self.composer.attachments.push(file);
            }
            self.timers.set(Timer::SaveDraft);
        }
    }

    /// The first use reads the earlier messages from the history.
    pub(super) fn move_in_input(&mut self, offset: isize) {
        if self.has_loaded_messages || self.composer.has_menu() {
            return self.composer.move_vertically(offset);
        }
        self.spawn_task(
            self.engine.list_recent_messages(RECALLED_CHAT_COUNT),
            move |app, messages| {
                app.has_loaded_messages = true;
                app.composer.prepend_history(messages.unwrap_or_default());
                app.composer.move_vertically(offset);
                app.mark_dirty(DirtyRegion::All);
            },
        );
    }
}
