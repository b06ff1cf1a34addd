//! Reporting the turn's activity, settings and end to the front end.

use super::Driver;
use crate::{
    engine::{
        completion::{determine_call_status, determine_status},
        journal::Update,
        protocol::{Activity, Event, Failure, Status, TurnEnd},
    },
    model::{Entry, Level},
    store::Durability,
    tools::ToolRegistry,
};

pub(super) const CONFIG_ERROR_WARNING: &str = "The configuration file has been changed and has errors. The last \
    valid one stays in use, and high-risk calls ask until it is fixed. `countersign check` lists the errors.";

impl Driver {
    pub(super) fn set_activity(&mut self, activity: Activity) {
        if activity != self.activity || activity == Activity::Requesting {
            self.activity = activity.clone();
            self.journal.emit_event(Event::Activity(activity));
        }
    }

    /// Resolves the model, as the user's choice or else the configuration's.
    pub(super) fn publish_settings(&self) {
        let config = self.loaded.workspace.config.clone();
        let mut conversation = self.journal.write();
        conversation.model =
            conversation.metadata.model.clone().unwrap_or_else(|| config.model.clone());
        let (model, tool_choice) = (conversation.model.clone(), conversation.tool_choice.clone());
        self.journal.send_update(Update::Settings { config, model, tool_choice });
    }

    /// Another process may have stored a newer choice of model.
    pub(super) fn publish_model_change(&self) {
        let has_changed = {
            let conversation = self.journal.read();
            conversation.metadata.model.as_ref().is_some_and(|model| *model != conversation.model)
        };
        if has_changed {
            self.publish_settings();
        }
    }

    pub(super) fn report_queue(&mut self) {
        // A message that is sent at once is never shown as queued.
        let is_sent_at_once = self.turn.is_starting()
            && self.activity == Activity::Idle
            && self.reported_queue_length == 0;
        let queue = if is_sent_at_once { &[] } else { self.turn.get_queued_messages() };
        if std::mem::replace(&mut self.reported_queue_length, queue.len()) != queue.len() {
            self.journal.emit_event(Event::Queue(queue.to_vec()));
        }
    }

    pub(super) fn report_end(&self, status: Status) {
        let conversation = self.journal.read();
        let decided_call = self.decided_call.as_ref().and_then(|id| conversation.find_call(id));
        let status = match status {
            // The owner's turn may have moved on, and is no concern of a reviewer's.
            Status::Done | Status::Waiting
                if self.turn.is_reviewer()
                    && let Some(call) = decided_call =>
            {
                determine_call_status(&conversation, call)
            }
            Status::Done if !conversation.calls.is_empty() => {
                let catalogue =
                    self.loaded.workspace.get_tool_registry().ok().map(ToolRegistry::get_catalogue);
                determine_status(&conversation, catalogue.as_deref())
            }
            status => status,
        };
        let text = match (conversation.find_answer_call(), conversation.find_last_reply()) {
            (Some(call), _) => call.args.to_string(),
            (None, Some((_, reply))) => conversation.vault.reveal(&reply.get_text()).into(),
            (None, None) => String::new(),
        };
        let totals = conversation.get_turn_totals(conversation.entries.len());
        self.journal.emit_event(Event::Ended(TurnEnd {
            status,
            text,
            usage: totals.usage,
            cost: totals.cost,
        }));
    }

    /// Appends `message` as a notice, unless the log already ends with it.
    pub(super) async fn log_failure(&mut self, kind: Failure, message: String) {
        let level = match kind {
            Failure::Stopped | Failure::RoundCap => Level::Info,
            _ => Level::Error,
        };
        let is_new = self.journal.read().entries.last().is_some_and(
            |last| !matches!(&last.entry, Entry::Notice { text, .. } if **text == message),
        );
        if is_new && self.journal.has_lease() && !self.journal.has_timed_out() {
            // The status carries the message too, and the failure may be the store's own.
            let _ = self
                .journal
                .commit_change(Durability::Buffered, move |change| {
                    change.append_notice(level, &message)
                })
                .await;
        }
    }
}
