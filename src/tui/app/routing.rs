//! Routes a key or a click: to the top overlay, the inbox's dialogs, the edit form, the guard, then the input.

use std::{sync::mpsc, time::Instant};

use crossterm::event::{KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{
    state::{App, DirtyRegion, Exit, Request},
    timers::Timer,
};
use crate::tui::{
    input::{
        actions::Action,
        guard::{Effect, Mode},
        keys::Context,
        reader::Input,
        strokes::Stroke,
    },
    overlay::Overlay,
    page::Motion,
    panel::{Form, FormEffect},
    transcript::Hit,
};

const WHEEL_ROWS: isize = 3;

impl App {
    pub fn handle_input(&mut self, input: Input) {
        let is_confirmed = |app: &Self| matches!(app.guard.get_mode(), Mode::Confirmed(_));
        let was_confirmed = is_confirmed(self);
        match input {
            Input::Stroke(stroke, pressed_at) => self.handle_stroke(&stroke, pressed_at),
            Input::Handover(reader_pause) => self.start_external_editor(reader_pause),
            Input::Closed => self.exit = Some(Ok(Exit::Quit)),
            Input::Mouse(mouse) => self.handle_mouse(mouse),
            Input::Resize => self.refresh_screen(Request::Refresh),
            Input::Focus(has_focus) => self.has_terminal_focus = has_focus,
            Input::Background { light } => self.set_background(light),
        }
        if was_confirmed && !is_confirmed(self) {
            self.show_warning(
                "Nothing was decided: that called off the approval before it was made.",
            );
        }
    }

    /// Until the whole screen has been drawn again, the prompt does not count as displayed.
    pub(super) fn refresh_screen(&mut self, request: Request) {
        self.hide_prompt();
        self.push_request(request);
    }

    fn get_form(&mut self) -> Option<&mut Form> {
        self.prompt.as_mut()?.form.as_mut()
    }

    fn start_external_editor(&mut self, reader_pause: mpsc::Sender<()>) {
        if !self.overlays.is_empty() {
            return;
        }
        if let Some(form) = self.get_form() {
            let text = form.get_field_text();
            self.push_request(Request::Edit { text, reader_pause });
        } else if self.inbox.is_none() {
            self.focus_input();
            self.push_request(Request::Edit {
                text: self.composer.editor.expand_text().into(),
                reader_pause,
            });
        }
    }

    pub fn handle_edited_text(&mut self, result: anyhow::Result<String>) {
        if let Some(text) = self.report_error(result) {
            if let Some(form) = self.get_form() {
                let effect = form.submit_text(&text);
                self.handle_form_effect(effect);
            } else {
                self.composer.set_text(&text);
                self.timers.set(Timer::SaveDraft);
            }
        }
        self.mark_dirty(DirtyRegion::All);
    }

    fn handle_stroke(&mut self, stroke: &Stroke, pressed_at: Instant) {
        // The rest of a paste must not erase the notice about its start.
        let notice = self.notice.take_if(|_| !matches!(stroke, Stroke::Text(_)));
        if notice.is_some() || self.guard.has_focus() || !self.overlays.is_empty() {
            self.mark_dirty(DirtyRegion::All);
        }
        let has_advanced = std::mem::take(&mut self.has_advanced);
        if let Some(action) = stroke.key().and_then(|key| Context::Anywhere.action(key)) {
            self.guard.disarm();
            return self.perform_action(action, "");
        }
        if let Some(overlay) = self.overlays.last_mut() {
            let outcome = overlay.handle_stroke(stroke, &mut self.chat);
            return self.handle_overlay_outcome(outcome);
        }
        if self.handle_input_form_stroke(stroke)
            || self.handle_inbox_stroke(stroke)
            || self.handle_movement_burst(stroke, pressed_at)
        {
            return;
        }
        let effect = match self.get_form().map(|form| form.handle_stroke(stroke)) {
            Some(FormEffect::StrayText) => {
                self.guard.redirect_text(&stroke.typed().unwrap_or_default())
            }
            Some(effect) => return self.handle_form_effect(effect),
            None => self.guard.handle_stroke(stroke, pressed_at),
        };
        match effect {
            Effect::ForwardToInput => self.handle_input_stroke(stroke, pressed_at),
            // A user who presses Tab before each call must not end up in the input.
            Effect::Navigate(key)
                if has_advanced && Context::Input.action(key) == Some(Action::Review) => {}
            // The reason for a rejected letter must outlast the Enter that follows it.
            Effect::NotArmed if notice.is_some() => self.notice = notice,
            effect => self.handle_guard_effect(effect),
        }
    }

    /// Over a slow link a held `j` or `k` arrives in bursts, which still move the inbox's cursor.
    fn handle_movement_burst(&mut self, stroke: &Stroke, pressed_at: Instant) -> bool {
        let is_browsing = self.inbox.is_some() && matches!(self.guard.get_mode(), Mode::Browsing);
        let Stroke::Text(text) = stroke else { return false };
        let is_movement =
            is_browsing && self.get_form().is_none() && text.chars().all(|c| "jk".contains(c));
        for letter in text.chars().take_while(|_| is_movement) {
            self.handle_stroke(
                &Stroke::Key(KeyEvent::from(KeyCode::Char(letter)).into()),
                pressed_at,
            );
        }
        is_movement
    }

    fn handle_input_stroke(&mut self, stroke: &Stroke, pressed_at: Instant) {
        self.timers.set(Timer::SaveDraft);
        if let Stroke::Text(text) = stroke
            && self.attach_dropped_files(text)
        {
            return;
        }
        if self.composer.handle_stroke(stroke, pressed_at) {
            return self.mark_dirty(DirtyRegion::Input);
        }
        if let Some(action) =
            stroke.key().and_then(|key| Context::Input.action(key).or(Context::Chat.action(key)))
        {
            self.perform_action(action, "");
        }
    }

    /// A click may focus or select. It never decides.
    fn handle_mouse(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.handle_wheel(position, -1),
            MouseEventKind::ScrollDown => self.handle_wheel(position, 1),
            MouseEventKind::Down(MouseButton::Left) => match self.overlays.last_mut() {
                None => self.handle_click(position),
                Some(Overlay::Picker(picker)) => {
                    let outcome = picker.click(position);
                    self.handle_overlay_outcome(outcome);
                }
                Some(_) => return,
            },
            _ => return,
        }
        self.mark_dirty(DirtyRegion::All);
    }

    fn handle_wheel(&mut self, position: Position, direction: isize) {
        let motion = Motion::Lines(direction * WHEEL_ROWS);
        if let Some(overlay) = self.overlays.last_mut() {
            let outcome = overlay.scroll_view(motion, &mut self.chat);
            self.handle_overlay_outcome(outcome);
        } else if let Some(prompt) =
            self.prompt.as_mut().filter(|_| self.layout.detail.contains(position))
        {
            prompt.scroll(motion);
        } else if self.inbox.is_none() && !self.layout.panel.contains(position) {
            self.chat.transcript.scroll_view(motion);
        } else if self.get_form().is_some() {
            // Moving to another call would discard the field that is being edited.
        } else if self.inbox.is_some() {
            self.inbox_list.move_cursor(motion, 1);
            self.update_prompt();
        } else if self.guard.has_focus() {
            self.move_call_selection(direction);
        }
    }

    fn handle_click(&mut self, position: Position) {
        let layout = self.layout;
        if self.get_form().is_some() {
            return;
        }
        self.notice = None;
        self.guard.disarm();
        if let Some(inbox) = &self.inbox {
            if let Some(index) = inbox.view.find_row_at(position) {
                self.inbox_list.set_cursor(index);
                self.update_prompt();
            }
        } else if layout.list.contains(position) {
            if let Some(index) = self.chat.calls.call_at(position.y - layout.list.y) {
                self.select_call(index);
            }
        } else if layout.panel.contains(position) {
            if !self.guard.has_focus() {
                self.focus_panel();
            }
        } else {
            match self.chat.transcript.handle_click(position, self.chat.handle.get_conversation()) {
                Some(Hit::Call(index)) => self.select_call(index),
                _ => self.focus_input(),
            }
        }
    }
}
