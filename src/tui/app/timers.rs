//! The chat's timers. Each is set only while it is needed.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// Opens the history and compiles the tools, after the first frame and keys.
    WarmUp,
    SaveDraft,
    /// Advances the transcript's spinner.
    Animate,
    /// Redraws everything, for a countdown, an age or a pending layout.
    Redraw,
    /// Checks whether an unknown call's process has ended.
    ReviewAgain,
    /// Shows the progress of a bulk decision, at a cost that grows with its number of calls.
    BulkProgress,
}

#[derive(Default)]
pub struct Timers(BTreeMap<Timer, Instant>);

impl Timers {
    /// A timer that is already set keeps its deadline.
    pub fn set(&mut self, timer: Timer) {
        let millis = match timer {
            Timer::WarmUp => 30,
            Timer::BulkProgress => 200,
            _ => 1000,
        };
        self.0.entry(timer).or_insert_with(|| Instant::now() + Duration::from_millis(millis));
    }

    pub fn reset_timer(&mut self, timer: Timer, delay: Option<Duration>) {
        match delay {
            Some(delay) => self.0.insert(timer, Instant::now() + delay),
            None => self.0.remove(&timer),
        };
    }

    pub fn find_next_deadline(&self) -> Option<Instant> {
        self.0.values().min().copied()
    }

    pub fn take_due(&mut self) -> Vec<Timer> {
        let now = Instant::now();
        self.0.extract_if(.., |_, deadline| *deadline <= now).map(|(timer, _)| timer).collect()
    }
}
