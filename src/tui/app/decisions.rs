//! Acting on the guard's effects: edits, notes and decisions, and tracking their outcomes.

use std::sync::Arc;

use serde_json::Value;

use super::state::{App, DirtyRegion};
use crate::{
    engine::{Command, Event, Status},
    model::InputResponse,
    model::{Call, CallId, CallState, ConversationId},
    text::first_chars,
    tui::input::strokes::Stroke,
    tui::{
        chat::Chat,
        deferred::run_if_large,
        inbox::Progress,
        input::{
            actions::{Action, Intent},
            guard::{Effect, Mode},
            keys::Context,
        },
        panel::{CallDraft, FormEffect, InputFormEffect, Prompt},
    },
};

pub(super) const CHOOSE_FIRST: &str = "Choose with a letter first, then press Enter.";
const MAX_REASON_CHARS: usize = 400;

impl App {
    /// Tells the guard what the screen shows now.
    pub(super) fn update_guard(&mut self) {
        let was_browsing = matches!(self.guard.get_mode(), Mode::Browsing);
        let effect = self.guard.set_prompt(self.prompt.as_ref().map(Prompt::describe_display));
        if effect != Effect::None {
            self.handle_guard_effect(effect);
        } else if !was_browsing && matches!(self.guard.get_mode(), Mode::Browsing) {
            self.show_warning(
                "Nothing was decided: what the panel shows has changed. Read it again.",
            );
        }
    }

    pub(super) fn handle_guard_effect(&mut self, effect: Effect) {
        match effect {
            // What is approved must be true now, however long the prompt has been on the screen.
            Effect::Armed if self.prompt.as_ref().is_some_and(Prompt::is_preview_stale) => self.request_preview(),
            Effect::Armed | Effect::None | Effect::ForwardToInput => {}
            Effect::InsertText(text) => {
                self.return_to_input(&text);
                if self.prompt.is_some() {
                    self.show_notice("Nothing was decided: what you typed is in the input.");
                }
            }
            Effect::DiscardText => {
                self.prompt.iter_mut().for_each(Prompt::close_form);
                self.show_warning("Nothing was decided: the inbox ignores typing. Press Esc or an arrow to go on.");
            }
            Effect::NotArmed => self.show_notice(CHOOSE_FIRST),
            Effect::Burst => self.show_warning(
                "Nothing was decided: keys that arrive together count as pasted text. Press them one at a time.",
            ),
            Effect::Navigate(key) if self.inbox.is_some() => self.handle_inbox_key(key),
            Effect::Navigate(key) => {
                if let Some(action) = Context::Panel.action(key).or(Context::Chat.action(key)) {
                    self.perform_action(action, "");
                }
            }
            Effect::OpenForm => {
                if let Some(prompt) = &mut self.prompt {
                    prompt.open_form();
                }
            }
            Effect::OpenNote => {
                if let (Some(editor), Some(prompt)) = (self.guard.get_editor(), &self.prompt) {
                    editor.set_text(&prompt.get_draft().note);
                }
            }
            Effect::SaveNote(note) => self.change_call_draft(|draft| draft.note = note),
            Effect::ConfirmSelection(intent) => self.open_bulk_dialog(intent),
            Effect::Unavailable(intent) => {
                let reason = self.prompt.as_ref().and_then(|prompt| prompt.find_blocking_reason(intent));
                let reason = reason.unwrap_or("That key came before the call was shown. Press it again.");
                self.show_warning(format!("Nothing was decided. {}", first_chars(reason, MAX_REASON_CHARS)));
            }
            Effect::Decide { intent: Intent::DiscardEdit, .. } => self.set_edit(None),
            Effect::Decide { call_id, intent, reason } => self.decide_call(&call_id, intent, reason),
        }
    }

    /// Returns `false` unless the form of a paused call is open.
    pub(super) fn handle_input_form_stroke(&mut self, stroke: &Stroke) -> bool {
        let Some(prompt) = &mut self.prompt else { return false };
        match prompt.handle_input_form_stroke(stroke) {
            None => return false,
            Some(InputFormEffect::None) => self.guard.reset(),
            Some(InputFormEffect::StrayText) => {
                let effect = self.guard.redirect_text(&stroke.typed().unwrap_or_default());
                self.handle_guard_effect(effect);
            }
            Some(InputFormEffect::Cancelled) => {
                let command = prompt.create_answer(InputResponse::Cancel);
                self.guard.reset();
                if let Some(command) = command {
                    self.submit_command(command, Intent::Deny);
                }
            }
        }
        true
    }

    pub(super) fn handle_form_effect(&mut self, effect: FormEffect) {
        let Some(prompt) = &mut self.prompt else { return };
        match effect {
            FormEffect::None | FormEffect::StrayText => {}
            FormEffect::Closed => prompt.form = None,
            FormEffect::Edited(edit) => {
                let Some(call) = prompt.get_review().map(|review| review.call.clone()) else {
                    return;
                };
                if !edit.is_large() {
                    return self.set_edit(edit.apply_edit(&call.args));
                }
                // Until the edit has been applied, there is no review that could be approved.
                prompt.discard_review();
                let id = call.id.clone();
                self.spawn_task(
                    run_if_large(true, move || edit.apply_edit(&call.args)),
                    move |app, args| {
                        if app.prompt.as_ref().is_some_and(|prompt| prompt.subject.call_id == id) {
                            app.set_edit(args);
                        } else {
                            app.call_drafts.entry(id).or_default().edit = args;
                        }
                    },
                );
            }
        }
        self.guard.reset();
    }

    fn set_edit(&mut self, edit: Option<Arc<Value>>) {
        self.guard.reset();
        self.change_call_draft(|draft| draft.edit = edit);
        if let Some(prompt) = &mut self.prompt {
            prompt.discard_review();
        }
        self.refresh_prompt();
        self.handle_call_changes();
    }

    fn change_call_draft(&mut self, change: impl FnOnce(&mut CallDraft)) {
        let Some(prompt) = &mut self.prompt else { return };
        let draft = self.call_drafts.entry(prompt.subject.call_id.clone()).or_default();
        change(draft);
        prompt.set_draft(draft.clone());
    }

    fn decide_call(&mut self, call_id: &str, intent: Intent, reason: String) {
        let Some(prompt) =
            self.prompt.as_ref().filter(|prompt| *prompt.subject.call_id == *call_id)
        else {
            return;
        };
        let Some(command) = prompt.create_command(intent, reason) else { return };
        self.submit_command(command, intent);
    }

    fn submit_command(&mut self, command: Command, intent: Intent) {
        let Some(prompt) = &self.prompt else { return };
        let (conversation, call_id) =
            (prompt.subject.conversation.clone(), prompt.subject.call_id.clone());
        let expected_state = match intent {
            Intent::Approve | Intent::Grant | Intent::Retry | Intent::Happened => {
                Some(CallState::Done)
            }
            Intent::Deny => Some(CallState::Denied),
            Intent::DidNotHappen => Some(CallState::Failed),
            Intent::DenyAll | Intent::DiscardEdit | Intent::GoOn => None,
        };
        if let Some(state) = expected_state {
            let (summary, money) = prompt.summarize_call();
            self.outcomes.add_decision(
                (conversation.clone(), call_id.clone()),
                (&summary, money),
                state,
            );
        }
        self.send_decision(conversation, expected_state.map(|_| call_id), command);
        self.handle_call_changes();
    }

    /// Opens the conversation in the background if necessary. `call_id` is the tracked call, if any.
    pub(super) fn send_decision(
        &mut self,
        conversation: ConversationId,
        call_id: Option<CallId>,
        command: Command,
    ) {
        if let Some(call_id) = &call_id {
            self.outcomes.set_progress(call_id, Progress::Sent);
        }
        if let Some(chat) = self.find_chat(&conversation) {
            return chat.send(command);
        }
        self.spawn_task(
            self.engine.open_conversation(Some(conversation.clone())),
            |app, result| match result {
                Ok(handle) => {
                    if app.find_chat(&conversation).is_none() {
                        app.background.push(Chat::new(handle, app.is_demo));
                    }
                    app.send_decision(conversation, call_id, command);
                }
                Err(error) => {
                    let progress = Progress::Ended(CallState::Waiting, error.to_string());
                    call_id.inspect(|call_id| app.outcomes.set_progress(call_id, progress));
                    app.show_warning(error);
                    app.handle_call_changes();
                }
            },
        );
    }

    /// Updates the outcomes of the decisions in the chat at `index`, which has just applied `event`.
    pub(super) fn track_outcomes(&mut self, index: Option<usize>, event: &Event) {
        let chat = index.map_or(&self.chat, |index| &self.background[index]);
        let conversation = chat.get_conversation();
        let rejection = match event {
            Event::Call(call_index) => {
                let call = &conversation.calls[*call_index];
                if call.attempts > 0 || call.get_state().is_final() {
                    self.call_drafts.remove(&call.id);
                }
                None
            }
            Event::Rejected(rejection) => Some(rejection.to_string()),
            Event::Ended(end) => match &end.status {
                Status::Failed { message, .. } => Some(message.clone()),
                _ => None,
            },
            _ => return,
        };
        for call_id in self.outcomes.list_unfinished_calls(&conversation.metadata.id) {
            if let Some(call) =
                conversation.find_call(&call_id).filter(|call| !chat.is_deciding(&call.id))
            {
                let reason = conversation.vault.reveal(first_chars(&call.reason, MAX_REASON_CHARS));
                let reason = rejection.as_deref().filter(|_| call.is_pending()).unwrap_or(&reason);
                self.outcomes.record_state(call, reason);
            }
        }
    }

    /// Reads the calls with an edit, a note or an open outcome, since another process may have decided them.
    pub(super) fn refresh_tracked_calls(&mut self) {
        for call_id in self.outcomes.list_pending_failures().chain(self.call_drafts.keys()) {
            self.spawn_task(self.engine.get_call(call_id.clone()), |app, call: Result<Call, _>| {
                if let Some(call) = call.ok().filter(|call| call.get_state().is_final()) {
                    app.call_drafts.remove(&call.id);
                    app.outcomes.record_state(&call, &call.reason);
                    app.mark_dirty(DirtyRegion::All);
                }
            });
        }
    }

    pub(super) fn acknowledge_failures(&mut self) {
        if !self.outcomes.acknowledge_banner() {
            self.show_notice(format!(
                "There is no failure for {} to acknowledge.",
                Action::Acknowledge.key().unwrap_or_default()
            ));
        }
    }

    pub(super) fn revoke_grants(&mut self, name: &str) {
        let granted = self.chat.get_conversation().list_granted_tools().into_iter();
        let tools: Vec<_> =
            granted.filter(|tool| name.is_empty() || *tool == name).map(String::from).collect();
        if tools.is_empty() {
            return self.show_notice("No such tool has been allowed for this conversation.");
        }
        self.show_notice(format!("You will be asked about {} again.", tools.join(", ")));
        for tool in tools {
            self.chat.send(Command::Revoke { tool });
        }
    }
}
