//! Why a request failed, and what to do about it.

/// Says what happened and what to do, with the request id. Never holds a credential.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A malformed base URL or header, or a key command that fails.
    Setup,
    /// The credential was rejected, even after a refresh where one is possible.
    Unauthenticated,
    /// No permission, no credit, a spend limit, an account setting or an unknown model.
    Account,
    /// No connection could be made until the retries were exhausted.
    Unreachable,
    /// The prompt does not fit the context, or the request is too large.
    TooLong,
    /// A thinking block is bound to another prefix, or its signature is refused.
    ThinkingRefused,
    /// The model refuses a forced tool choice. `traits` says so from now on.
    ChoiceRefused,
    /// Any other 400: the same content would be refused again.
    Invalid,
    Other,
}

impl ErrorKind {
    /// Whether every request would fail alike, whatever its content, with a valid configuration.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::Unauthenticated | Self::Account | Self::Unreachable)
    }
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(super) fn setup(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Setup, message)
    }
}

/// The start of someone else's message, on one line.
pub(super) fn excerpt(text: &str) -> String {
    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let mut characters = words.skip(1);
    let mut start: String = characters.by_ref().take(500).collect();
    start.extend(characters.next().map(|_| '…'));
    start
}
