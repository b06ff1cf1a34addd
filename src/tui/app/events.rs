//! Receiving the engine's events, the results of tasks, and timers.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Instant};

use super::{
    state::{App, DirtyRegion, Request, TaskResult},
    timers::Timer,
};
use crate::{
    engine::{self, Event, Failure, Status},
    model::Progress,
    tui::{chat::Chat, overlay::Overlay},
};

enum Message {
    /// From the displayed chat, or else from the background chat at this index.
    Event(Option<usize>, Event),
    TaskResult(TaskResult),
    EngineStopped,
}

/// A burst of events is drawn as one frame, but must not delay keys.
const MAX_EVENTS_PER_FRAME: usize = 2000;

impl App {
    /// Waits for an event or a task's result, and handles all events that have arrived. Cancel-safe.
    pub async fn receive_messages(&mut self) {
        let message = poll_fn(|context| {
            if let Poll::Ready(result) = self.task_results.1.poll_recv(context) {
                return Poll::Ready(result.map_or(Message::EngineStopped, Message::TaskResult));
            }
            let others =
                self.background.iter_mut().enumerate().map(|(index, chat)| (Some(index), chat));
            for (index, chat) in others.chain([(None, &mut self.chat)]) {
                if let Poll::Ready(event) = pin!(chat.handle.receive_event()).poll(context) {
                    return Poll::Ready(
                        event.map_or(Message::EngineStopped, |event| Message::Event(index, event)),
                    );
                }
            }
            Poll::Pending
        });
        match message.await {
            Message::Event(index, event) => self.handle_events(index, event),
            Message::TaskResult(apply) => apply(self),
            Message::EngineStopped => self.exit = Some(Err(engine::Error::Stopped.into())),
        }
    }

    pub fn find_next_deadline(&self) -> Option<Instant> {
        self.timers.find_next_deadline()
    }

    pub fn run_timers(&mut self) {
        for timer in self.timers.take_due() {
            match timer {
                Timer::WarmUp => self.warm_up(),
                Timer::SaveDraft => self.save_draft(),
                Timer::Animate => self.mark_dirty(DirtyRegion::Chat),
                Timer::Redraw => self.mark_dirty(DirtyRegion::All),
                Timer::BulkProgress => self.handle_call_changes(),
                Timer::ReviewAgain => self.request_review(),
            }
        }
    }

    pub(super) fn get_chat_mut(&mut self, index: Option<usize>) -> &mut Chat {
        index.map_or(&mut self.chat, |index| &mut self.background[index])
    }

    /// Sends a desktop notification, unless the user is known to be looking at the terminal.
    pub(super) fn notify_user(&mut self, text: &str, rings_bell: bool) {
        if self.chat.handle.get_config().ui.bell {
            self.requests.extend(rings_bell.then_some(Request::Ring));
            self.requests.extend((!self.has_terminal_focus).then(|| Request::Notify(text.into())));
            self.mark_dirty(DirtyRegion::All);
        }
    }

    fn handle_events(&mut self, index: Option<usize>, first_event: Event) {
        let (mut have_calls_changed, mut has_new_pending_call) = (false, false);
        let (mut next_event, mut event_count) = (Some(first_event), 0);
        while let Some(event) = next_event {
            have_calls_changed |=
                matches!(event, Event::Call(_) | Event::Rejected(_) | Event::Ended(_));
            has_new_pending_call |= self.get_chat_mut(index).apply(&event);
            self.track_outcomes(index, &event);
            self.handle_event(index, event);
            event_count += 1;
            // A frame must not show a replica that is ahead of its events.
            let handle = &mut self.get_chat_mut(index).handle;
            let continues = event_count < MAX_EVENTS_PER_FRAME || handle.has_pending_events();
            next_event = if continues { handle.try_receive_event() } else { None };
        }
        if has_new_pending_call {
            self.notify_user("A call needs your decision", true);
        }
        if have_calls_changed {
            let id = self.get_chat_mut(index).get_id();
            if self.prompt.as_ref().is_some_and(|prompt| prompt.subject.conversation == id) {
                self.refresh_prompt();
            }
            self.background.retain(Chat::is_unfinished);
            if index.is_some() && !self.bulk_queue.is_empty() {
                self.send_next_bulk_decision();
                self.timers.set(Timer::BulkProgress);
            } else {
                self.handle_call_changes();
                self.load_inbox();
            }
        }
    }

    fn handle_event(&mut self, index: Option<usize>, event: Event) {
        match event {
            Event::Stream(_) if index.is_some() => return,
            Event::Stream(Progress::Wire(_))
                if !matches!(self.overlays.last(), Some(Overlay::Wire)) =>
            {
                return;
            }
            Event::Stream(Progress::Text { .. } | Progress::Thinking { .. }) => {
                return self.mark_dirty(DirtyRegion::StreamedText);
            }
            Event::Entry(0) if index.is_none() => self.load_title(),
            Event::Settings
                if index.is_none() && !Arc::ptr_eq(&self.config, self.chat.handle.get_config()) =>
            {
                self.apply_ui_settings();
            }
            Event::Unsent(draft) => match index {
                None => self.restore_draft(draft),
                Some(index) => {
                    self.spawn_query(
                        self.engine.append_to_draft(self.background[index].get_id(), draft),
                        |_, ()| {},
                    );
                }
            },
            Event::Rejected(rejection) => self.show_warning(rejection),
            Event::Ended(end) => self.handle_turn_end(index, end.status),
            _ => {}
        }
        if index.is_none() {
            self.mark_dirty(DirtyRegion::All);
        }
    }

    fn handle_turn_end(&mut self, index: Option<usize>, status: Status) {
        match (status, index) {
            (Status::Failed { message, .. }, Some(index)) => {
                self.show_warning(format!(
                    "Conversation {}: {message}",
                    self.background[index].get_id()
                ));
            }
            (Status::Failed { kind, message }, None) => {
                if !self.chat.shows_notice(&message) {
                    self.report_error::<()>(Err(message));
                }
                if kind != Failure::Stopped {
                    self.notify_user("The reply has ended with an error", false);
                }
            }
            (Status::Done | Status::Incomplete { .. }, None) => {
                self.notify_user("The reply has ended", false)
            }
            _ => {}
        }
    }
}
