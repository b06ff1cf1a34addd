//! Waking the tasks that wait for another process to change a team's database.
//!
//! A notification is only a hint: a pooler or a lost connection drops it, so waiters also poll.

use std::{
    sync::{
        Arc, Mutex, PoisonError, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::sync::Notify;

#[derive(Default)]
pub struct Notifications {
    subscribers: Mutex<Vec<Weak<Subscriber>>>,
    is_listening: AtomicBool,
}

struct Subscriber {
    /// `None` for every topic.
    topic: Option<String>,
    signal: Notify,
}

/// Remembers a notification that arrives while nothing waits.
#[derive(Clone)]
pub struct Subscription {
    subscriber: Arc<Subscriber>,
    source: Arc<Notifications>,
}

impl Notifications {
    /// A topic is a conversation's id, or empty for what concerns no conversation. It includes
    /// `ID/response`, which reports a worker's response.
    pub fn subscribe_to_topic(self: &Arc<Self>, topic: Option<&str>) -> Subscription {
        let subscriber =
            Arc::new(Subscriber { topic: topic.map(String::from), signal: Notify::new() });
        let mut subscribers = self.subscribers.lock().unwrap_or_else(PoisonError::into_inner);
        subscribers.retain(|subscriber| subscriber.strong_count() > 0);
        subscribers.push(Arc::downgrade(&subscriber));
        Subscription { subscriber, source: self.clone() }
    }

    /// `None` wakes every subscriber.
    pub(super) fn wake_subscribers(&self, topic: Option<&str>) {
        let subscribers = self.subscribers.lock().unwrap_or_else(PoisonError::into_inner);
        for subscriber in subscribers.iter().filter_map(Weak::upgrade) {
            let includes_topic =
                |(sent, own): (&str, &str)| sent == own || sent.split('/').next() == Some(own);
            if topic.zip(subscriber.topic.as_deref()).is_none_or(includes_topic) {
                subscriber.signal.notify_one();
            }
        }
    }

    pub(super) fn set_listening(&self, is_listening: bool) {
        // Waiters must switch to the other interval, and may have missed a notification.
        if self.is_listening.swap(is_listening, Ordering::Relaxed) != is_listening {
            self.wake_subscribers(None);
        }
    }
}

impl Subscription {
    /// Returns after a notification or `max_delay`, or after `poll_interval` if none can arrive.
    pub async fn wait_for_change(&self, poll_interval: Duration, max_delay: Duration) {
        let is_listening = self.source.is_listening.load(Ordering::Relaxed);
        let delay = if is_listening { max_delay } else { poll_interval };
        let _ = tokio::time::timeout(delay, self.subscriber.signal.notified()).await;
    }
}
