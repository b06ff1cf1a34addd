//! Which tool the model must call.

use std::{convert::Infallible, fmt, str::FromStr};

/// Parses from, and displays as, `auto`, `any`, `none` or a tool's name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ToolChoice {
    #[default]
    Auto,
    Any,
    None,
    Tool(String),
}

impl FromStr for ToolChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text {
            "auto" => Self::Auto,
            "any" => Self::Any,
            "none" => Self::None,
            name => Self::Tool(name.into()),
        })
    }
}

impl fmt::Display for ToolChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Any => "any",
            Self::None => "none",
            Self::Tool(name) => name,
        })
    }
}
