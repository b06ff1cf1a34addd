//! Which call is put to the user, and loading its review, preview and context.

use std::{cmp::Reverse, sync::Arc};

use serde_json::Value;

use super::{
    state::{App, DirtyRegion},
    timers::Timer,
};
use crate::{
    engine::CallReview,
    model::Call,
    tui::{
        deferred::{is_large, run_if_large},
        input::{actions::Action, guard::Focus},
        panel::{Prompt, PromptSubject, is_same_decision},
    },
};

impl App {
    /// Selects the first pending call, or else the newest.
    pub(super) fn focus_panel(&mut self) {
        let newest = self.chat.get_conversation().calls.len().checked_sub(1);
        match self.find_first_pending_index().or(newest) {
            Some(index) => self.select_call(index),
            None if self.other_pending_count > 0 => {
                let key = Action::Inbox.key().unwrap_or_default();
                self.show_notice(format!("Nothing waits here. {key} shows what waits elsewhere."));
            }
            None => self.show_notice("None of your tools has been called yet."),
        }
    }

    pub(super) fn select_call(&mut self, index: usize) {
        self.guard.set_focus(Focus::Panel);
        self.selected_call = Some(index);
        self.update_prompt();
        self.request_preview();
    }

    /// Leaves the panel or the inbox. Text that was typed in the panel and not used moves to the input.
    pub(super) fn focus_input(&mut self) {
        let typed = self.guard.release_focus();
        self.return_to_input(&typed);
    }

    pub(super) fn return_to_input(&mut self, typed: &str) {
        if !typed.is_empty() {
            self.composer.insert_text(typed);
            self.timers.set(Timer::SaveDraft);
        }
        (self.selected_call, self.inbox) = (None, None);
        self.inbox_list.clear_selection();
        if let Some(prompt) = &mut self.prompt {
            prompt.close_form();
        }
        self.update_prompt();
    }

    pub(super) fn move_call_selection(&mut self, offset: isize) {
        let last = self.chat.get_conversation().calls.len().saturating_sub(1);
        self.selected_call =
            self.selected_call.map(|index| index.saturating_add_signed(offset).min(last));
        self.update_prompt();
    }

    /// Advances from a call that has been decided, in the panel, the inbox and a bulk decision.
    pub(super) fn handle_call_changes(&mut self) {
        self.send_next_bulk_decision();
        self.update_results();
        if self.inbox.is_some() {
            return self.update_inbox_rows();
        }
        if self.guard.has_focus() && self.prompt.is_some() && self.find_subject().is_none() {
            self.selected_call = self.find_first_pending_index();
            self.has_advanced = self.selected_call.is_some();
            if self.selected_call.is_none() {
                self.focus_input();
            }
        }
        self.update_prompt();
    }

    fn needs_decision(&self, call: &Call) -> bool {
        call.is_pending()
            && !self.chat.is_deciding(&call.id)
            && !self.outcomes.is_in_progress(&call.id)
    }

    /// An unknown call that the conversation has gone past comes after those that block it.
    fn find_first_pending_index(&self) -> Option<usize> {
        let calls = &self.chat.get_conversation().calls;
        let indices = self.chat.calls.open().filter(|&index| self.needs_decision(&calls[index]));
        indices.min_by_key(|&index| Reverse(calls[index].reply))
    }

    /// The call whose row in the panel's list is kept in view.
    pub(super) fn find_subject_index(&self) -> Option<usize> {
        self.selected_call.or_else(|| self.find_first_pending_index())
    }

    fn find_subject(&self) -> Option<PromptSubject> {
        let (call_id, conversation, state) = if self.inbox.is_some() {
            let item = self.inbox_list.get_current_item()?;
            (&item.id, &item.conversation, item.state)
        } else {
            let calls = &self.chat.get_conversation().calls;
            let call =
                calls.get(self.find_subject_index()?).filter(|call| self.needs_decision(call))?;
            (&call.id, &call.conversation, call.get_state())
        };
        Some(PromptSubject { call_id: call_id.clone(), conversation: conversation.clone(), state })
    }

    /// Replaces the prompt if its call has changed.
    pub(super) fn update_prompt(&mut self) {
        self.mark_dirty(DirtyRegion::All);
        self.chat.transcript.mark_call(self.selected_call, self.chat.handle.get_conversation());
        let subject = self.find_subject();
        if self.prompt.as_ref().map(|prompt| &prompt.subject) != subject.as_ref() {
            self.prompt = subject.map(|subject| {
                let draft = self.call_drafts.get(&subject.call_id).cloned();
                Prompt::new(subject, draft.unwrap_or_default())
            });
            self.refresh_prompt();
        }
        self.request_context();
        self.update_guard();
    }

    pub(super) fn refresh_prompt(&mut self) {
        self.request_review();
        self.request_preview();
    }

    pub(super) fn request_review(&mut self) {
        let Some(prompt) = &self.prompt else { return };
        let (engine, id) = (self.engine.clone(), prompt.subject.call_id.clone());
        let (edit, previous) = (prompt.get_draft().edit.clone(), prompt.get_review().cloned());
        let query = async move {
            let review = engine.review_call(id, copy_edit(edit).await).await;
            compare_reviews(previous, review.map(Arc::new).map_err(|error| error.to_string())).await
        };
        let task = self.spawn_cancellable(query, |app, (review, is_same_decision)| {
            if review.as_ref().is_ok_and(|it| it.review.is_process_alive) {
                app.timers.set(Timer::ReviewAgain);
            }
            if let Some(prompt) = &mut app.prompt {
                prompt.set_review(review, is_same_decision);
            }
            app.mark_dirty(DirtyRegion::All);
            app.update_guard();
        });
        if let Some(prompt) = &mut self.prompt {
            prompt.review_task = Some(task);
        }
    }

    /// Does nothing while a fetch is running. A review follows, since a changed preview is a warning.
    pub(super) fn request_preview(&mut self) {
        let Some(prompt) = self.prompt.as_ref().filter(|it| it.preview_task.is_none()) else {
            return;
        };
        let (engine, id, edit) =
            (self.engine.clone(), prompt.subject.call_id.clone(), prompt.get_draft().edit.clone());
        // If this fails so does the review, which then shows the error.
        let query =
            async move { engine.fetch_preview(id, copy_edit(edit).await).await.ok().flatten() };
        let task = self.spawn_cancellable(query, |app, preview| {
            let mut needs_review = preview.is_some();
            if let Some(prompt) = &mut app.prompt {
                needs_review |= prompt.get_review().is_none_or(|it| it.review.has_lookups);
                prompt.set_preview(preview);
            }
            if needs_review {
                app.request_review();
            }
            app.mark_dirty(DirtyRegion::All);
            app.update_guard();
        });
        if let Some(prompt) = &mut self.prompt {
            prompt.preview_task = Some(task);
        }
        self.update_guard();
    }

    fn request_context(&mut self) {
        let Some(prompt) =
            self.prompt.as_ref().filter(|it| it.context_task.is_none() && self.inbox.is_some())
        else {
            return;
        };
        let task = self.spawn_cancellable(
            self.engine.load_call_context(prompt.subject.call_id.clone()),
            |app, context| {
                if let Some(prompt) = &mut app.prompt {
                    prompt.context = context.ok();
                }
                app.mark_dirty(DirtyRegion::All);
            },
        );
        if let Some(prompt) = &mut self.prompt {
            prompt.context_task = Some(task);
        }
    }

    pub(super) fn hide_prompt(&mut self) {
        if let Some(prompt) = &mut self.prompt {
            prompt.mark_hidden();
        }
        self.update_guard();
    }
}

async fn copy_edit(edit: Option<Arc<Value>>) -> Option<Value> {
    let edit = edit?;
    Some(run_if_large(is_large(&edit), move || Value::clone(&edit)).await)
}

/// Returns `new`, and whether it asks for the same decision as `old`.
async fn compare_reviews(
    old: Option<Arc<CallReview>>,
    new: Result<Arc<CallReview>, String>,
) -> (Result<Arc<CallReview>, String>, bool) {
    let (Some(old), Ok(review)) = (old, new.clone()) else { return (new, false) };
    let is_same = run_if_large(is_large(&review.review.args), move || {
        is_same_decision(&old.review, &review.review)
    });
    (new, is_same.await)
}
