//! What a team's database holds about a call that no worker has recorded yet.
//!
//! Only a worker writes a call's record. Without this, a denial would not show until one is alive.

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    decision::{Actor, Interface},
    quorum::Vote,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backlog {
    /// The record is the requester's, so only its tool and arguments are to be believed.
    pub is_unverified: bool,
    /// The call's state includes a `PendingEvent`.
    pub has_event: bool,
    /// The reason of a pending denial. It is not masked yet.
    pub note: String,
    /// Approvals that no worker has checked.
    pub votes: Vec<Vote>,
}

/// A transition that starts nothing, and so takes effect without a worker.
#[derive(Clone, Debug, Deserialize)]
pub struct PendingEvent {
    pub kind: PendingEventKind,
    pub by: String,
    pub is_from_terminal: bool,
    pub at: Timestamp,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PendingEventKind {
    Ask,
    Deny,
    Cancel,
    Expire,
    Interrupt,
}

impl PendingEvent {
    pub fn get_actor(&self) -> Actor {
        Actor::User {
            name: self.by.clone(),
            interface: Interface::from_flag(self.is_from_terminal),
        }
    }
}
