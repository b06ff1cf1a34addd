//! The source of the current time, which tests replace.

use jiff::{SignedDuration, Timestamp};

pub trait Clock: Send + Sync {
    fn get_time(&self) -> Timestamp;
}

/// `time` plus `hours`, which may be negative. Saturates at either end of the range.
pub fn add_hours(time: Timestamp, hours: f64) -> Timestamp {
    let duration = SignedDuration::try_from_secs_f64(hours * 3600.0).ok();
    let bound = if hours < 0.0 { Timestamp::MIN } else { Timestamp::MAX };
    duration.and_then(|duration| time.checked_add(duration).ok()).unwrap_or(bound)
}
