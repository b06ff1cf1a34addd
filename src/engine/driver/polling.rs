//! Polling, between turns, for what other processes do in the conversation.

use std::time::Duration;

use super::Driver;
use crate::{
    engine::{error::Result, outcome::needs_recovery, protocol::Activity, turn::Input},
    store::Subscription,
};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// While notifications arrive, polls only find expired calls and dead workers.
const NOTIFIED_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn wait_for_poll(subscription: Option<Subscription>) {
    match subscription {
        Some(subscription) => {
            subscription.wait_for_change(POLL_INTERVAL, NOTIFIED_POLL_INTERVAL).await
        }
        None => tokio::time::sleep(POLL_INTERVAL).await,
    }
}

impl Driver {
    /// A chat polls only while it expects another process to decide a call or to end a turn.
    pub(super) fn should_poll(&self) -> bool {
        self.state.options.is_interactive
            && self.turn.is_idle()
            && (self.activity == Activity::BusyElsewhere || self.expects_call_changes())
    }

    fn expects_call_changes(&self) -> bool {
        let conversation = self.journal.read();
        let mut open_calls = conversation.get_open_calls().iter();
        conversation.has_pending_calls()
            || (self.turn.is_member() && open_calls.any(|call| !call.get_state().is_final()))
    }

    pub(super) async fn poll_changes(&mut self) -> Result<()> {
        let now = self.state.clock.get_time();
        let may_need_recovery =
            self.journal.read().get_open_calls().iter().any(|call| needs_recovery(call, now));
        if !(self.journal.reload_if_stale().await?
            || may_need_recovery
            || self.activity == Activity::BusyElsewhere)
        {
            return Ok(());
        }
        let is_available = self.journal.synchronize_conversation().await?;
        self.set_activity(if is_available { Activity::Idle } else { Activity::BusyElsewhere });
        self.publish_model_change();
        // The calls that a queued message or a team member's turn was waiting for may have been decided elsewhere.
        let has_results = self.turn.is_member()
            && self.turn.can_append_entries()
            && self.resumes_by_itself
            && !self.journal.read().get_open_calls().is_empty();
        if (has_results || !self.turn.get_queued_messages().is_empty())
            && !self.should_poll()
            && self.journal.try_acquire_lease().await?
        {
            self.handle_input(Input::Continue);
        }
        Ok(())
    }
}
