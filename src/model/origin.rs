//! The configuration that a conversation uses.

use std::{fmt, path::PathBuf};

/// Which configuration something belongs to. As text it is `sample`, `team` or the path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Sample,
    /// The latest version that the team has published.
    Team,
    /// An absolute path. A conversation's may contain links; a loaded configuration's is canonical.
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sample => f.write_str("sample"),
            Self::Team => f.write_str("team"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

impl From<&str> for Origin {
    fn from(text: &str) -> Self {
        match text {
            "sample" => Self::Sample,
            "team" => Self::Team,
            path => Self::File(path.into()),
        }
    }
}
