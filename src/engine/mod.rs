//! The only path from a request to an execution.
//!
//! The engine runs on its own thread. Front ends reach it through `EngineHandle`, and each open
//! conversation through a `ConversationHandle`.

mod assessed_call;
mod assessment;
mod attach;
mod authorization;
mod change;
mod compact;
mod completion;
mod config_watch;
mod conversation;
mod conversation_handle;
mod countersignature;
mod decision;
mod driver;
mod error;
mod evidence;
mod execution;
mod handle;
mod input;
mod input_index;
mod intake;
mod journal;
mod ledger;
mod lines;
mod lookups;
mod messages;
mod outcome;
mod protocol;
mod queries;
mod quorum;
mod refusal;
mod request;
mod results;
mod server_rules;
mod sources;
mod state;
mod step;
mod team;
mod totals;
mod turn;
mod user_decision;
mod validation;
mod verification;
mod warnings;
mod worker;
mod workspace;

pub use self::{
    attach::{Attached, AttachedContent},
    conversation::Conversation,
    conversation_handle::ConversationHandle,
    error::{Error, Result},
    handle::{EngineHandle, Reply},
    lines::{CallLine, EndLine},
    protocol::{
        Activity, Approval, Command, Confirmation, DecisionRequest, Draft, Event, Failure,
        Rejection, Status, TurnEnd,
    },
    queries::*,
    state::{Options, open_store},
    totals::Totals,
    worker::WorkerSettings,
};
pub use crate::store::postgres::ConnectionPurpose;
