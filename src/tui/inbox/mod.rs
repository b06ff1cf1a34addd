//! The inbox: the pending calls of every conversation, decided singly or in bulk.

mod bulk;
mod context;
mod list;
mod outcomes;
mod view;

pub use self::{
    bulk::BulkDialog,
    context::format_context,
    list::{InboxList, SortOrder},
    outcomes::{Outcomes, Progress},
    view::InboxView,
};
