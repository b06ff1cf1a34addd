//! Plain data that every layer shares. No I/O, and no import of another module of this crate.

mod arguments;
pub mod audit;
mod authorship;
mod backlog;
mod backtest;
pub mod block;
mod call;
mod call_state;
mod clock;
mod conversation;
mod decision;
mod entry;
mod evidence;
mod execution;
mod id;
mod inbox;
mod input_request;
mod lookup_state;
mod masked;
mod member;
mod origin;
mod partial_json;
mod progress;
mod quorum;
mod shared_block;
mod tool_choice;
mod usage;
mod verdict;
mod warning;

pub use self::{
    arguments::{measure_json_depth, parse_arguments, validate_arguments},
    authorship::Authorship,
    backlog::{Backlog, PendingEvent, PendingEventKind},
    backtest::{
        BacktestReport, Circumstances, RecordedCall, RecordedOutcome, Tally, VerdictChange,
        VerdictTallies,
    },
    call::{ArgumentEdit, Call, CallEvent, InvalidTransition},
    call_state::CallState,
    clock::{Clock, add_hours},
    conversation::{
        ConversationMetadata, ConversationSummary, ListOptions, Mode, SearchHit, create_json_line,
    },
    decision::{Actor, Decision, Interface},
    entry::{Attachment, Entry, Level, LogRecord, ModelReply},
    evidence::{ArgumentSource, Evidence, LookupFailure, Reading, Source},
    execution::{
        ArgumentDigest, Execution, Fingerprint, LostCall, Restore, StoredCharge, ToolVersion,
    },
    id::{CallId, ConversationId, TargetDigest, WorkspaceId},
    inbox::{CallContext, Inbox, InboxItem, Mark, Money, MoneyTotals, RelatedCall},
    input_request::{FieldKind, InputExchange, InputField, InputKind, InputRequest, InputResponse},
    lookup_state::LookupState,
    masked::{Masked, RealValue, UNREADABLE_VALUE},
    member::{Member, NO_WORKER, Role, WorkerStatus, is_group_name},
    origin::Origin,
    partial_json::partial_json,
    progress::{Progress, Wire},
    quorum::{Quorum, Requirement, Vote, VoteKind, Voter},
    shared_block::SharedBlock,
    tool_choice::ToolChoice,
    usage::{Charge, Usage},
    verdict::{Action, Ground, Risk, Room, Verdict},
    warning::{Warning, WarningKind},
};
