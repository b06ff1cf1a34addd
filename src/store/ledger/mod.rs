//! What has run: the facts behind limits, rates and repeats.

mod executions;
mod recovery;
mod rows;
mod totals;
mod workspaces;

pub use self::{
    rows::ExecutionRow,
    workspaces::{DailyPeriod, StoredVersion, VersionId},
};
