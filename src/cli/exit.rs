//! How a command ends.

use std::{fmt::Display, io, process::ExitCode};

use super::output::note;
use crate::{config::Problems, engine, os};

pub type Result<T = Exit> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    /// Bad usage or configuration.
    Usage = 2,
    /// A call is waiting or unknown.
    Waiting = 3,
    /// The turn ended, but a high-risk call was denied, failed, invalid or cancelled.
    Incomplete = 4,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// For a command that changes nothing: a signal ends it, but its servers are still shut down.
pub async fn until_signal<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        () = os::stop_signal()? => Err(Error::failed("interrupted")),
        result = command => result,
    }
}

#[derive(Debug)]
pub enum Error {
    Config(Problems),
    Message(Exit, String),
    /// Whoever read the output has seen enough.
    ClosedPipe,
}

impl Error {
    pub fn failed(message: impl Display) -> Self {
        Self::Message(Exit::Failed, message.to_string())
    }

    pub fn usage(message: impl Display) -> Self {
        Self::Message(Exit::Usage, message.to_string())
    }

    /// Says what went wrong, on standard error.
    pub fn report(self) -> Exit {
        match self {
            Self::Config(problems) => {
                note(problems);
                Exit::Usage
            }
            Self::Message(exit, message) => {
                note(format_args!("error: {message}"));
                exit
            }
            Self::ClosedPipe => Exit::Done,
        }
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        Self::Config(problems)
    }
}

impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Config(problems) => problems.into(),
            error if error.is_blocked_by_open_call() => {
                Self::Message(Exit::Waiting, error.to_string())
            }
            error => Self::failed(error),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::failed(format_args!(
                    "cannot write the output: {error}. Free some disk space; what has run is in \
                     the history"
                ))
            }
            _ => Self::failed(error),
        }
    }
}
