//! What can lie on top of the panes. The top one gets the keys.

mod confirm;
mod conversation;
mod dispatch;
mod outcome;
mod page;
mod picker;
mod search;
mod welcome;

pub use self::{
    confirm::{Confirm, ConfirmedAction},
    conversation::ConversationView,
    dispatch::{InspectedCall, Overlay},
    outcome::Outcome,
    page::{Page, Row, draw_rows},
    picker::{Item, Pick, Picker},
    search::Search,
    welcome::Welcome,
};
