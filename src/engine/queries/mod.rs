//! The methods of `EngineHandle` that need no open conversation.

mod audit;
mod backtest;
mod batch;
mod context;
mod diagnostics;
mod drafts;
mod endpoint;
mod fork;
mod history;
mod inbox;
mod pending;
mod preview;
mod restore;
mod review;
mod team;
mod tools;
mod transcript;
mod watch;

pub use self::{
    audit::RevealedLinks,
    batch::BatchSettings,
    diagnostics::{Finding, Severity},
    drafts::DraftLease,
    endpoint::EndpointSettings,
    history::{Deletion, ListedConversation},
    pending::PendingCalls,
    preview::Preview,
    review::{CallReview, Review},
    team::{ImportReport, PublishedChange, TeamStatus},
    tools::{ToolInfo, ToolList},
    transcript::Transcript,
};
pub(super) use self::{
    backtest::replay_calls, history::erase_conversations, preview::refresh_lookups,
    review::fetch_explained_lookups,
};
pub use crate::{
    api::Model,
    store::WritePause,
    tools::{ServerState, ServerStatus},
};
