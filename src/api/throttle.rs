//! What the concurrent requests of one client wait for: a rate limit, and the first cache write.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use super::retry::MIN_ATTEMPTS;

/// For a batch's request that gets a 429 while other requests succeed.
const MIN_QUEUED_ATTEMPTS: u32 = 10;
/// After this long with only 429s, a batch's requests get no extra attempts.
const MAX_STALL_DURATION: Duration = Duration::from_secs(15);
/// After this, other requests are sent anyway: the limit may not apply to them.
const MAX_SHARED_PAUSE: Duration = Duration::from_mins(1);
/// How long a batch's requests wait for the first response to begin.
const CACHE_WRITE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Throttle {
    state: Mutex<State>,
    /// One permit, for the request that writes the prompt cache. Closed once that is written.
    cache_writer: Semaphore,
}

#[derive(Default)]
struct State {
    is_batch: bool,
    paused_until: Option<Instant>,
    /// The time of the first 429 since the last reply.
    stalled_since: Option<Instant>,
}

impl Throttle {
    pub fn new() -> Self {
        Self { state: Mutex::default(), cache_writer: Semaphore::new(1) }
    }

    pub fn enable_batch_mode(&self) {
        self.lock_state().is_batch = true;
    }

    /// A cache entry is readable only after the response that writes it has begun. Until then, a
    /// batch sends one request at a time. Hold the result for the duration of the attempt.
    pub async fn wait_for_cache_write(&self) -> Option<SemaphorePermit<'_>> {
        if !self.lock_state().is_batch {
            return None;
        }
        let result = tokio::time::timeout(CACHE_WRITE_TIMEOUT, self.cache_writer.acquire()).await;
        result.inspect_err(|_| self.cache_writer.close()).ok()?.ok()
    }

    pub fn record_response_start(&self) {
        self.cache_writer.close();
    }

    /// Pauses every request. Returns the minimum number of attempts for the one that got the 429.
    pub fn record_rate_limit(&self, delay: Duration) -> u32 {
        let (mut state, now) = (self.lock_state(), Instant::now());
        state.paused_until = state.paused_until.max(Some(now + delay.min(MAX_SHARED_PAUSE)));
        let stall_duration = now - *state.stalled_since.get_or_insert(now);
        let is_queued = state.is_batch && stall_duration < MAX_STALL_DURATION;
        if is_queued { MIN_QUEUED_ATTEMPTS } else { MIN_ATTEMPTS }
    }

    pub fn record_success(&self) {
        self.lock_state().stalled_since = None;
    }

    pub fn get_remaining_pause(&self) -> Option<Duration> {
        let until = self.lock_state().paused_until?;
        until.checked_duration_since(Instant::now()).filter(|pause| !pause.is_zero())
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
