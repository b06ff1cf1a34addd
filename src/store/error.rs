//! The store's errors. Each message ends with the remedy.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::model::{CallId, ConversationId, InvalidTransition};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `Clone`, because one failed commit fails every job that shared it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot use {}: {cause}. Make it writable, or point COUNTERSIGN_HOME at a directory that is",
        path.display()
    )]
    Io { path: PathBuf, cause: String },
    #[error(
        "history.db has format {found}, from a newer Countersign; this one reads up to format \
         {supported}. The file was not changed: upgrade Countersign to open it"
    )]
    UnsupportedSchemaVersion { found: i64, supported: i64 },
    #[error(
        "history.db is damaged ({0}). It was left as it is: restore it from a backup, \
         or move it away to start a new history. `countersign check` shows where it is"
    )]
    Corrupt(String),
    #[error(
        "history.db is damaged in conversation {0}, which cannot go on as it is. `countersign \
         history fork {0}` goes on from before the damage; `history show` prints what can be \
         read, and `history delete` removes it"
    )]
    CorruptConversation(ConversationId),
    #[error(
        "history.db cannot be written ({0}). Free some disk space, check that its directory is \
         writable, and try again"
    )]
    Unwritable(String),
    #[error(
        "timed out after {} s waiting for the write lock: another process is keeping history.db \
         locked. Close that process and try again",
        .0.as_secs()
    )]
    WriteLockTimeout(Duration),
    #[error("there is no conversation {0}; `countersign history list` shows the ids")]
    ConversationNotFound(ConversationId),
    #[error("conversation {0} was deleted; only its decisions remain, in the audit")]
    ConversationErased(ConversationId),
    #[error("there is no call {0} that you can see; `countersign approvals list` shows the ids")]
    CallNotFound(CallId),
    #[error("conversation {0} is in use by another Countersign. Let its turn end, and try again")]
    ConversationInUse(ConversationId),
    #[error("another process changed conversation {0} during this turn. Open it again")]
    VersionConflict(ConversationId),
    #[error(
        "conversation {0} has a call that is waiting, running or unknown. Settle it first: see \
         `countersign approvals list`"
    )]
    OpenCalls(ConversationId),
    #[error(
        "the deletion is recorded, but traces of the text remain in the file until you run the \
         same command again: {0}"
    )]
    IncompleteErasure(Box<Error>),
    #[error("a search can be at most {0} characters long")]
    SearchTooLong(usize),
    #[error("the team's database cannot be reached, so nothing runs until it is back. {0}")]
    TeamUnreachable(String),
    #[error("another session is keeping the team's database locked ({0}). Try again")]
    TeamBusy(String),
    /// The team's database does not let this member do it.
    #[error("{0}")]
    Refused(String),
    #[error("the team's database: {0}")]
    Team(String),
    #[error(transparent)]
    Transition(#[from] InvalidTransition),
    #[error("history.db: {0}")]
    Database(String),
}

impl Error {
    /// Whether the same job may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::WriteLockTimeout(_) | Self::TeamUnreachable(_) | Self::TeamBusy(_))
    }

    pub(super) fn from_io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause: cause.to_string() }
    }

    /// Narrows `Corrupt` to the one conversation whose rows were being read.
    pub(super) fn in_conversation(self, id: &str) -> Self {
        match self {
            Self::Corrupt(_) => Self::CorruptConversation(id.into()),
            other => other,
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Corrupt(format!("a record does not parse: {error}"))
    }
}
