//! Why a batch cannot start, or stops before its last row.

use std::io;

use rust_decimal::Decimal;

use crate::engine::{self, Failure, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in the input, the prompt or the options. Nothing was sent.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Output(String),
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(
        "cannot keep the batch's working files: {0}. Free some disk space or set TMPDIR, and run \
         the same command again"
    )]
    Scratch(#[from] io::Error),
}

/// Why a batch stopped before its last row.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("interrupted")]
    Signal,
    #[error("the batch has cost the ${0} that --max-cost allows; raise it to go on")]
    Cost(Decimal),
    #[error("a reply's price is unknown, so --max-cost cannot be kept; add it under [prices]")]
    Unpriced,
    #[error("{0}")]
    Setup(String),
    #[error("{0}")]
    Fatal(String),
}

impl Halt {
    /// For a row's failure that every other row would meet too.
    pub(super) fn from_status(status: &Status) -> Option<Self> {
        match status {
            Status::Failed { kind: Failure::Setup, message } => Some(Self::Setup(message.clone())),
            Status::Failed { kind: Failure::Fatal | Failure::Unauthenticated, message } => {
                Some(Self::Fatal(message.clone()))
            }
            _ => None,
        }
    }
}
