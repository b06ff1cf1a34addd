//! Errors of network clients.

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(super) String);

impl From<Error> for rustls::Error {
    fn from(error: Error) -> Self {
        Self::General(error.0)
    }
}

/// The innermost cause of a network error. The outer ones say little, and may quote a URL.
pub fn describe_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last();
    innermost.unwrap_or(error).to_string()
}
