//! The result of a write job that decides or starts a call.

use std::time::Duration;

use super::{execution::StartedCall, protocol::Rejection};

pub(super) enum Step {
    Started(StartedCall),
    /// The call does not start now. Its state may have changed.
    NotStarted,
    /// The tool's rate delays the start.
    Delayed(Duration),
    /// The configuration file changed while the job was queued. Nothing was decided.
    Stale,
    Rejected(Rejection),
}
