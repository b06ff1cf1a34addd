//! Whether and when to retry a request. The delays are those of Anthropic's SDKs.

use std::time::Duration;

use reqwest::header::HeaderMap;
use tokio::time::Instant;

use crate::net;

/// Every retryable failure gets this many attempts, however long they take.
pub(super) const MIN_ATTEMPTS: u32 = 3;
/// Any delay that the server requests is obeyed, up to the range of timers.
const MAX_DELAY: Duration = Duration::from_hours(25 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RetryPolicy {
    Never,
    /// `MIN_ATTEMPTS` only, for a failure that is billed and is likely to repeat.
    Limited,
    /// Until `retry_timeout_seconds` have passed since the first failure.
    UntilTimeout,
}

/// The failures of one request so far.
pub(super) struct RetrySchedule {
    timeout: Duration,
    first_failure: Option<Instant>,
    failure_count: u32,
    limited_failure_count: u32,
}

impl RetrySchedule {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, first_failure: None, failure_count: 0, limited_failure_count: 0 }
    }

    /// The delay that follows the next failure. A server that keeps requesting too short a delay
    /// gets the exponential backoff.
    pub fn get_next_delay(&self, requested_delay: Option<Duration>) -> Duration {
        let attempt = self.failure_count + 1;
        let backoff = Duration::from_millis(250 << attempt.min(5));
        let backoff = backoff.mul_f64(1.0 - fastrand::f64() / 4.0);
        match requested_delay {
            Some(delay) if attempt < MIN_ATTEMPTS => delay,
            _ => backoff.max(requested_delay.unwrap_or_default()),
        }
    }

    /// Returns whether to retry. `min_attempts` applies to `RetryPolicy::UntilTimeout`.
    pub fn record_failure(&mut self, policy: RetryPolicy, min_attempts: u32, now: Instant) -> bool {
        self.failure_count += 1;
        let elapsed = now - *self.first_failure.get_or_insert(now);
        match policy {
            RetryPolicy::Never => false,
            RetryPolicy::Limited => {
                self.limited_failure_count += 1;
                self.limited_failure_count < MIN_ATTEMPTS
            }
            RetryPolicy::UntilTimeout => {
                self.failure_count < min_attempts || elapsed < self.timeout
            }
        }
    }
}

/// `x-should-retry`, which overrides the status.
pub(super) fn get_advised_policy(headers: &HeaderMap) -> Option<RetryPolicy> {
    let should_retry: bool = headers.get("x-should-retry")?.to_str().ok()?.parse().ok()?;
    Some(if should_retry { RetryPolicy::UntilTimeout } else { RetryPolicy::Never })
}

pub(super) fn get_requested_delay(headers: &HeaderMap) -> Option<Duration> {
    let delay = net::retry_after(headers).filter(|delay| !delay.is_zero());
    delay.map(|delay| delay.min(MAX_DELAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The delays until the schedule is exhausted, on a simulated clock.
    fn simulate_failures(policy: RetryPolicy, requested_seconds: Option<f64>) -> Vec<f64> {
        let (mut schedule, mut now) = (RetrySchedule::new(Duration::from_mins(1)), Instant::now());
        std::iter::from_fn(|| {
            let delay = schedule.get_next_delay(requested_seconds.map(Duration::from_secs_f64));
            let should_retry = schedule.record_failure(policy, MIN_ATTEMPTS, now);
            now += delay;
            should_retry.then_some(delay.as_secs_f64())
        })
        .collect()
    }

    #[test]
    fn overload_is_retried_for_about_a_minute_with_few_attempts() {
        for requested_seconds in [None, Some(0.001), Some(1.0), Some(7.0)] {
            let delays = simulate_failures(RetryPolicy::UntilTimeout, requested_seconds);
            assert!((60.0..=68.0).contains(&delays.iter().sum::<f64>()), "{delays:?}");
            assert!(delays.len() <= 15, "{delays:?}");
        }
    }

    #[test]
    fn backoff_doubles_up_to_eight_seconds() {
        let delays = simulate_failures(RetryPolicy::UntilTimeout, None);
        for (delay, maximum) in delays.iter().zip([0.5, 1.0, 2.0, 4.0, 8.0, 8.0, 8.0]) {
            assert!((0.75 * maximum..=maximum).contains(delay), "{delays:?}");
        }
    }

    #[test]
    fn long_delays_and_limited_failures_get_three_attempts() {
        assert_eq!(simulate_failures(RetryPolicy::UntilTimeout, Some(600.0)).len(), 2);
        assert_eq!(simulate_failures(RetryPolicy::Limited, None).len(), 2);
        assert_eq!(simulate_failures(RetryPolicy::Never, None).len(), 0);
    }

    #[test]
    fn earlier_overloads_do_not_count_toward_the_limited_attempts() {
        let (mut schedule, now) = (RetrySchedule::new(Duration::from_mins(1)), Instant::now());
        for _ in 0..5 {
            assert!(schedule.record_failure(RetryPolicy::UntilTimeout, MIN_ATTEMPTS, now));
        }
        assert!(schedule.record_failure(RetryPolicy::Limited, MIN_ATTEMPTS, now));
    }
}
