//! References into the JSON inputs of an expression, and the record of what an evaluation read.

use std::fmt;

use serde_json::Value;

/// One step of an `InputPath`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key<'a> {
    Field(&'a str),
    Index(usize),
}

/// The location of one value. The first key is the variable's name. Displays as CEL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct InputPath<'a>(pub Vec<Key<'a>>);

impl<'a> InputPath<'a> {
    pub fn new(variable: &'a str) -> Self {
        Self(vec![Key::Field(variable)])
    }

    pub fn append_key(&self, key: Key<'a>) -> Self {
        Self([&self.0[..], &[key]].concat())
    }

    /// The field names after the variable's.
    pub fn list_fields(&self) -> Vec<String> {
        let to_name =
            |key: &Key| if let Key::Field(name) = key { Some((*name).into()) } else { None };
        self.0[1..].iter().filter_map(to_name).collect()
    }
}

impl fmt::Display for InputPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_identifier = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        self.0.iter().enumerate().try_for_each(|(depth, key)| match key {
            Key::Field(name) if depth == 0 => f.write_str(name),
            Key::Field(name) if is_identifier(name) => write!(f, ".{name}"),
            Key::Field(name) => write!(f, "['{name}']"),
            Key::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// One access of an evaluation to its inputs.
#[derive(Clone, Debug)]
pub(super) struct Read<'a> {
    pub path: InputPath<'a>,
    pub observation: Observation<'a>,
    /// The expression passed the value to `abs`, or compared it with a bound that admits negatives.
    pub admits_negative: bool,
}

/// What a `Read` learned about its path.
#[derive(Clone, Copy, Debug)]
pub(super) enum Observation<'a> {
    Value(&'a Value),
    /// The expression needed a value that does not exist.
    Missing,
    /// The result of `has`.
    Presence(bool),
    /// The number of elements of a list or an object.
    Size(usize),
}
