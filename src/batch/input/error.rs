//! Errors that reject a whole input file.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// A 1-based position in the input file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    Line(u64),
    SheetRow(u64),
    ArrayItem(u64),
}

impl Location {
    pub fn get_number(self) -> u64 {
        let (Self::Line(number) | Self::SheetRow(number) | Self::ArrayItem(number)) = self;
        number
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(formatter, "line {number}"),
            Self::SheetRow(number) => write!(formatter, "sheet row {number}"),
            Self::ArrayItem(number) => write!(formatter, "item {number}"),
        }
    }
}

#[derive(Debug)]
pub enum InputError {
    At(Location, String),
    File(String),
    /// An I/O error on a temporary file.
    Scratch(io::Error),
}

impl InputError {
    pub fn from_read_error(error: impl fmt::Display) -> Self {
        Self::File(format!("cannot read it: {error}"))
    }
}

impl From<io::Error> for InputError {
    fn from(error: io::Error) -> Self {
        Self::Scratch(error)
    }
}
