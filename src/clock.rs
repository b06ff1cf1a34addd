//! The system's wall clock.

use jiff::Timestamp;

use crate::model::Clock;

pub struct SystemClock;

impl Clock for SystemClock {
    fn get_time(&self) -> Timestamp {
        Timestamp::now()
    }
}
