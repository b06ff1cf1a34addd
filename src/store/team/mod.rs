//! The SQL that only a team's database has. Statements that name their schema run in any job;
//! the others need a transaction.

mod calls;
mod members;
mod publications;
mod requests;
mod workers;

pub(super) use self::{calls::TEAM_COLUMNS, members::MEMBER_JSON};
pub use self::{
    publications::{Publication, PublicationStamp},
    requests::{ClaimedRequest, Submission},
};
