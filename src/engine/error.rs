//! The engine's errors.

use super::protocol::Failure;
use crate::{api, config::Problems, store};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] Problems),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Api(#[from] api::Error),
    #[error("the engine has stopped after an internal error")]
    Stopped,
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub fn get_failure_kind(&self) -> Failure {
        match self {
            Self::Config(_) => Failure::Setup,
            Self::Store(store::Error::ConversationErased(_)) => Failure::Request,
            Self::Store(_) | Self::Stopped => Failure::Fatal,
            Self::Api(error) if error.kind == api::ErrorKind::Setup => Failure::Setup,
            Self::Api(error) if error.kind == api::ErrorKind::Unauthenticated => {
                Failure::Unauthenticated
            }
            Self::Api(error) if error.kind.is_fatal() => Failure::Fatal,
            Self::Api(_) | Self::Other(_) => Failure::Request,
        }
    }

    /// Whether the operation was rejected because a call is waiting, running or unknown.
    pub fn is_blocked_by_open_call(&self) -> bool {
        matches!(self, Self::Store(store::Error::OpenCalls(_)))
    }

    /// Whether the store is locked or unreachable, so that the same job may succeed later.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_transient())
    }
}
