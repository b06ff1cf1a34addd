//! A workspace's past executions, as the current configuration must count them.

mod context;
mod day;
mod limits;
mod lineage;
mod repeats;
mod view;

pub(super) use self::{context::PolicyContext, view::Ledger};
