//! Opening, loading and navigating the inbox.

use super::state::{App, DirtyRegion, InboxScreen};
use crate::tui::{
    inbox::SortOrder,
    input::{
        actions::{Action, Toward},
        editor::Editor,
        guard::Focus,
        key::Key,
        keys::Context,
        strokes::Stroke,
    },
    overlay::{ConversationView, Item, Overlay, Pick, Picker},
    page::Motion,
};

impl App {
    pub(super) fn toggle_inbox(&mut self) {
        if matches!(self.overlays.last(), Some(Overlay::Welcome(_))) {
            return;
        }
        let was_reading = matches!(self.overlays.last(), Some(Overlay::Conversation(_)));
        while !self.overlays.is_empty() {
            self.close_overlay();
        }
        if self.inbox.is_none() {
            self.focus_input();
            self.inbox = Some(InboxScreen::default());
            self.update_inbox_rows();
            self.start_inbox_load(false);
        } else if !was_reading {
            self.focus_input();
        }
    }

    /// Keeps the header's count, and the inbox while it is open, current.
    pub(super) fn watch_history(&mut self) {
        let counts = self.engine.watch_pending_count(self.chat.get_id());
        self.history_watch =
            Some(self.spawn_subscription(counts, |app, (count, is_first_count)| {
                if count > 0
                    && app.other_pending_count == 0
                    && !is_first_count
                    && app.inbox.is_none()
                {
                    app.notify_user("A call waits in the inbox", true);
                }
                if std::mem::replace(&mut app.other_pending_count, count) != count {
                    app.mark_dirty(DirtyRegion::All);
                }
                app.refresh_tracked_calls();
                app.load_inbox();
            }));
    }

    pub(super) fn load_inbox(&mut self) {
        match &mut self.inbox {
            Some(inbox) if inbox.load_task.is_some() => inbox.needs_reload = true,
            Some(_) => self.start_inbox_load(true),
            None => {}
        }
    }

    fn start_inbox_load(&mut self, reuses_items: bool) {
        let previous = self.inbox_list.get_inbox().filter(|_| reuses_items).cloned();
        let task = self.spawn_cancellable(self.engine.load_inbox(previous), |app, result| {
            let is_partial = result.as_ref().is_ok_and(|inbox| inbox.is_partial);
            if let Some(inbox) = app.report_error(result) {
                app.inbox_list.set_inbox(inbox);
                // Other calls change the displayed call's limits, warnings and related calls.
                if let Some(prompt) = app.prompt.as_mut().filter(|it| it.get_review().is_some()) {
                    prompt.context_task = None;
                    app.request_review();
                }
                app.update_inbox_rows();
            }
            let Some(inbox) = &mut app.inbox else { return };
            inbox.load_task = None;
            if std::mem::take(&mut inbox.needs_reload) || is_partial {
                app.load_inbox();
            }
        });
        if let Some(inbox) = &mut self.inbox {
            inbox.load_task = Some(task);
        }
    }

    /// Applies the filter and the order, and hides the calls that have been decided since the last load.
    pub(super) fn update_inbox_rows(&mut self) {
        self.inbox_list.update_rows(|item| self.outcomes.has_decided(item));
        self.update_inbox_focus();
    }

    pub(super) fn update_inbox_focus(&mut self) {
        if self.inbox.is_some() {
            self.guard.set_focus(Focus::Inbox { has_selection: self.inbox_list.has_selection() });
        }
        self.update_prompt();
    }

    /// Returns false if neither the bulk dialog nor the filter is open.
    pub(super) fn handle_inbox_stroke(&mut self, stroke: &Stroke) -> bool {
        let Some(inbox) = &mut self.inbox else { return false };
        if inbox.bulk_dialog.is_some() {
            self.handle_bulk_stroke(stroke);
            return true;
        }
        let Some(editor) = &mut inbox.view.filter_editor else { return false };
        match stroke.key().and_then(|key| Context::List.action(key)) {
            Some(Action::Back) => {
                self.inbox_list.set_filter("");
                inbox.view.filter_editor = None;
            }
            Some(_) => inbox.view.filter_editor = None,
            None => {
                editor.handle_stroke(stroke);
                self.inbox_list.set_filter(editor.get_text());
            }
        }
        self.update_inbox_rows();
        true
    }

    /// No action here sends anything to a conversation.
    pub(super) fn handle_inbox_key(&mut self, key: Key) {
        let Some(inbox) = &mut self.inbox else { return };
        let (list, page_rows) = (&mut self.inbox_list, inbox.view.get_page_rows());
        let is_edited = |id: &_| self.call_drafts.get(id).is_some_and(|draft| draft.edit.is_some());
        let action = Context::Inbox
            .action(key)
            .or(Context::Chat.action(key).filter(|it| *it == Action::History));
        match action {
            Some(Action::Up) => list.move_cursor(Motion::Lines(-1), page_rows),
            Some(Action::Down) => list.move_cursor(Motion::Lines(1), page_rows),
            Some(Action::PageUp) => list.move_cursor(Motion::Pages(-1), page_rows),
            Some(Action::PageDown) => list.move_cursor(Motion::Pages(1), page_rows),
            Some(Action::Top) => list.move_cursor(Motion::Top, page_rows),
            Some(Action::Bottom) => list.move_cursor(Motion::End, page_rows),
            Some(Action::ToggleSelection) => {
                if !list.toggle_selection(is_edited) {
                    self.reject_selection("A call with a mark is decided singly.");
                }
            }
            Some(Action::SelectAll) => match (list.select_all(is_edited), list.has_selection()) {
                (_, false) => self.reject_selection("No call here can be decided in bulk."),
                (0, true) => {}
                (count, true) => {
                    self.show_notice(format!("{count} with a mark left out, to be decided singly."))
                }
            },
            Some(Action::Filter) => {
                (inbox.view.filter_editor, inbox.view.is_zoomed) =
                    (Some(Editor::from_text(list.get_filter())), false);
            }
            Some(Action::Sort) => {
                let items = SortOrder::ALL.iter().map(|(_, label)| Item::new(label, "")).collect();
                let picker =
                    Picker::new(Pick::SortOrder, items).starting_at(list.get_order().get_label());
                self.open_overlay(Overlay::Picker(Box::new(picker)));
            }
            Some(Action::ScrollDetail(toward)) => {
                let motion = Motion::Pages(if toward == Toward::Older { -1 } else { 1 });
                self.prompt.iter_mut().for_each(|prompt| prompt.scroll(motion));
            }
            Some(Action::ToggleDetail) => inbox.view.is_zoomed = !inbox.view.is_zoomed,
            Some(Action::OpenConversation) => self.open_conversation_view(),
            Some(Action::Results) => self.open_results(),
            Some(Action::Back) if inbox.view.is_zoomed => inbox.view.is_zoomed = false,
            Some(Action::Back) if list.has_selection() => list.clear_selection(),
            Some(Action::Back) if !list.get_filter().is_empty() => {
                list.set_filter("");
                self.update_inbox_rows();
            }
            Some(action @ (Action::Back | Action::Inspect | Action::History)) => {
                self.perform_action(action, "")
            }
            None if key == Key::ENTER && self.prompt.is_some() => {
                self.perform_action(Action::Accept, "")
            }
            _ => {}
        }
        self.update_inbox_focus();
    }

    /// A `y` that follows was meant for the selection, so it must not arm the call at the cursor.
    fn reject_selection(&mut self, reason: &str) {
        self.guard.redirect_text("");
        self.show_warning(format!("{reason} Press Esc or an arrow to go on."));
    }

    pub(super) fn set_sort_order(&mut self, label: &str) {
        if let Some((order, _)) = SortOrder::ALL.into_iter().find(|(_, known)| *known == label) {
            self.inbox_list.set_order(order);
            self.update_inbox_rows();
            self.inbox_list.set_cursor(0);
            self.update_prompt();
        }
    }

    /// The view opens at once and takes the keys, and the conversation appears when it has loaded.
    fn open_conversation_view(&mut self) {
        let Some(item) = self.inbox_list.get_current_item().cloned() else { return };
        let task = self.spawn_cancellable(
            self.engine.open_conversation(Some(item.conversation.clone())),
            move |app, result| {
                if let (Some(handle), Some(Overlay::Conversation(view))) =
                    (app.report_error(result), app.overlays.last_mut())
                {
                    view.set_conversation(handle, &item.id, app.is_demo);
                    app.mark_dirty(DirtyRegion::All);
                }
            },
        );
        self.open_overlay(Overlay::Conversation(Box::new(ConversationView::new(task))));
    }
}
