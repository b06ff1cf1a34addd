//! Noticing calls that begin or cease to wait, in this process or another.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::mpsc;

use super::inbox::recover_active_conversations;
use crate::{
    engine::{error::Result, handle::EngineHandle, state::EngineState},
    model::ConversationId,
    os::watch::DirectoryWatcher,
    store::Snapshot,
};

/// The minimum time between two reads, however often the history is written.
const READ_INTERVAL: Duration = Duration::from_millis(250);
/// A commit becomes visible only after its disk sync, which the watcher does not report. So the read
/// that follows the last write is repeated after each of these delays.
const REREAD_DELAYS: [Duration; 2] = [Duration::from_millis(600), Duration::from_secs(2)];
/// Added to `READ_INTERVAL` while a team's database can send no notification.
const TEAM_POLL_INTERVAL: Duration = Duration::from_millis(450);
/// Finds a connection that has died silently.
const NOTIFIED_POLL_INTERVAL: Duration = Duration::from_secs(30);

impl EngineHandle {
    /// Sends the number of pending calls outside `excluded_id`, now and after each change to the
    /// history, until the receiver is dropped. The flag is true for the first number.
    pub fn watch_pending_count(
        &self,
        excluded_id: ConversationId,
    ) -> mpsc::UnboundedReceiver<(usize, bool)> {
        let (sender, receiver) = mpsc::unbounded_channel();
        drop(self.run_task(async move |state| {
            tokio::select! {
                () = sender.closed() => Ok(()),
                result = send_counts(&state, excluded_id, &sender) => result,
            }
        }));
        receiver
    }
}

async fn send_counts(
    state: &EngineState,
    excluded_id: ConversationId,
    sender: &mpsc::UnboundedSender<(usize, bool)>,
) -> Result<()> {
    // This also creates the data directory.
    recover_active_conversations(state).await?;
    let mut last_stamp = None;
    let mut send_if_changed = async || {
        let excluded_id = excluded_id.clone();
        let read_if_changed = move |snapshot: &Snapshot| -> Result<_> {
            let stamp = Some(snapshot.read_change_stamp()?);
            let count = (stamp != last_stamp).then(|| snapshot.count_pending_calls(&excluded_id));
            Ok((stamp, count.transpose()?))
        };
        // After an error, the next read tries again.
        if let Ok((stamp, Some(count))) = state.store.run_read(read_if_changed).await {
            let _ = state.refresh_publication().await;
            let _ = sender.send((count, last_stamp.is_none()));
            last_stamp = stamp;
        }
    };
    if let Some(team) = &state.team {
        let subscription = team.notifications.subscribe_to_topic(None);
        loop {
            send_if_changed().await;
            tokio::time::sleep(READ_INTERVAL).await;
            subscription.wait_for_change(TEAM_POLL_INTERVAL, NOTIFIED_POLL_INTERVAL).await;
        }
    }
    let watcher = DirectoryWatcher::new(&state.home.data_dir);
    let mut reread_delays = REREAD_DELAYS.iter();
    loop {
        send_if_changed().await;
        let delay = reread_delays.next().copied().unwrap_or(Duration::MAX);
        if tokio::time::timeout(delay, watcher.wait_for_write()).await.is_ok() {
            reread_delays = REREAD_DELAYS.iter();
            tokio::time::sleep(READ_INTERVAL).await;
            // The next reads also cover the writes made meanwhile.
            watcher.wait_for_write().now_or_never();
        }
    }
}
