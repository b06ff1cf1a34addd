//! Deciding the inbox's selection: each call is reviewed, confirmed with the rest, and sent alone.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{
    state::{App, DirtyRegion},
    timers::Timer,
};
use crate::{
    engine::{Approval, Command, DecisionRequest, EngineHandle},
    model::{CallState, InboxItem},
    tui::{
        deferred::drop_in_background,
        inbox::{BulkDialog, Progress},
        input::{actions::Intent, confirmation::Answer, strokes::Stroke},
        overlay::{Overlay, Page},
    },
};

const CONCURRENT_REVIEWS: usize = 4;
const RESULTS_TITLE: &str = "Results";

impl App {
    pub(super) fn open_bulk_dialog(&mut self, intent: Intent) {
        let items: Vec<_> = self.inbox_list.list_selected_items().cloned().collect();
        let dialog = BulkDialog::new(intent, items.len());
        let (engine, (sender, receiver)) = (self.engine.clone(), mpsc::unbounded_channel());
        tokio::task::spawn_local(async move {
            let review =
                async |item: Arc<InboxItem>| (prepare_decision(&engine, &item, intent).await, item);
            let mut results = stream::iter(items).map(review).buffered(CONCURRENT_REVIEWS);
            while results.next().await.is_some_and(|result| sender.send(result).is_ok()) {}
        });
        let task = self.spawn_subscription(receiver, |app, (result, item)| {
            if let Some((dialog, _)) =
                app.inbox.as_mut().and_then(|inbox| inbox.bulk_dialog.as_mut())
            {
                dialog.unchecked_count -= 1;
                match result {
                    Ok(request) => dialog.decisions.push((item, request)),
                    Err(reason) => dialog.exclusions.push((item, reason)),
                }
                match dialog.unchecked_count {
                    0 => app.mark_dirty(DirtyRegion::All),
                    _ => app.timers.set(Timer::BulkProgress),
                }
            }
        });
        if let Some(inbox) = &mut self.inbox {
            inbox.bulk_dialog = Some((dialog, task));
        }
        self.hide_prompt();
    }

    pub(super) fn handle_bulk_stroke(&mut self, stroke: &Stroke) {
        let Some(inbox) = &mut self.inbox else { return };
        let Some((mut dialog, task)) = inbox.bulk_dialog.take() else { return };
        match dialog.handle_stroke(stroke) {
            Answer::Pending => inbox.bulk_dialog = Some((dialog, task)),
            Answer::Declined => {}
            Answer::Typing(text) => {
                let effect = self.guard.redirect_text(&text);
                self.handle_guard_effect(effect);
            }
            Answer::Confirmed => self.enqueue_decisions(dialog),
        }
    }

    fn enqueue_decisions(&mut self, dialog: BulkDialog) {
        let shared_note = dialog.get_note().to_owned();
        let expected_state =
            if dialog.intent == Intent::Approve { CallState::Done } else { CallState::Denied };
        for (item, mut request) in dialog.decisions {
            if let DecisionRequest::Approve(Approval { note, .. })
            | DecisionRequest::Deny { reason: note } = &mut request
            {
                let own_note = self.call_drafts.get(&item.id).map_or("", |draft| &draft.note);
                *note = format!("{own_note} {shared_note}").trim().into();
            }
            let ids = (item.conversation.clone(), item.id.clone());
            self.outcomes.add_decision(ids, (&item.summary, item.money.clone()), expected_state);
            self.bulk_queue.push_back((item, request));
        }
        self.inbox_list.clear_selection();
        self.open_results();
        self.handle_call_changes();
    }

    /// Sends the next decision once the last has an outcome, so that limits fill in the listed order.
    pub(super) fn send_next_bulk_decision(&mut self) {
        if self.last_bulk_call.as_ref().is_none_or(|call_id| !self.outcomes.is_in_progress(call_id))
            && let Some((item, request)) = self.bulk_queue.pop_front()
        {
            self.last_bulk_call = Some(item.id.clone());
            let command = Command::Decide { call: item.id.clone(), request };
            self.send_decision(item.conversation.clone(), Some(item.id.clone()), command);
        }
    }

    pub(super) fn update_results(&mut self) {
        if let Some(Overlay::Page(page)) = self.overlays.last_mut()
            && page.title == RESULTS_TITLE
        {
            page.rows = self.outcomes.list_rows();
        }
    }

    /// The call that is running goes on.
    pub(super) fn stop_bulk_decision(&mut self) {
        for (item, _) in self.bulk_queue.drain(..) {
            self.outcomes.set_progress(
                &item.id,
                Progress::Ended(CallState::Waiting, "you stopped first".into()),
            );
            self.outcomes.acknowledge_call(&item.id);
        }
        self.handle_call_changes();
    }

    pub(super) fn open_results(&mut self) {
        self.open_overlay(Overlay::Page(Page::new(RESULTS_TITLE, self.outcomes.list_rows())));
    }
}

/// Reviews the call as its prompt would. The error says why it must be decided singly.
async fn prepare_decision(
    engine: &EngineHandle,
    item: &InboxItem,
    intent: Intent,
) -> Result<DecisionRequest, String> {
    if intent == Intent::Deny {
        return Ok(DecisionRequest::Deny { reason: String::new() });
    }
    let preview =
        engine.fetch_preview(item.id.clone(), None).await.map_err(|error| error.to_string())?;
    let reviewed =
        engine.review_call(item.id.clone(), None).await.map_err(|error| error.to_string())?;
    let review = &reviewed.review;
    let free_text = review.list_grounds().into_iter().find(|ground| ground.is_from_free_text());
    let reasons = [
        (reviewed.call.get_state() != CallState::Waiting).then(|| "it no longer waits".into()),
        (review.revision != item.revision).then(|| "its arguments have changed".into()),
        review.blocking_reason.clone(),
        review.warnings.first().map(|warning| warning.message.clone()),
        free_text.map(|ground| ground.reason.clone()),
        preview
            .and_then(|preview| preview.result.err())
            .map(|error| format!("its preview failed: {error}")),
    ];
    let approval =
        Approval { confirmation: review.create_confirmation(false), ..Approval::default() };
    drop_in_background(reviewed);
    reasons.into_iter().flatten().next().map_or(Ok(DecisionRequest::Approve(approval)), Err)
}
