//! What a verdict depends on besides the call's arguments: lookups, argument sources, the requester.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Holds real values. It is stored, and erased, with the call's real arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The result of the `preview` lookup; `None` if there is none or it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Value>,
    /// An object with the result of each named lookup that succeeded; `None` if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lookups: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<LookupFailure>,
    /// At least one for each argument; `None` if the arguments were not traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sources: Option<Vec<ArgumentSource>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<String>,
}

impl Evidence {
    pub const EMPTY: Self =
        Self { preview: None, lookups: None, failures: vec![], sources: None, requester: None };
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LookupFailure {
    /// `preview` or `lookups.NAME`.
    pub lookup: String,
    pub error: String,
}

/// Where a value came from. Ordered from the most trusted to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A person typed it.
    User,
    /// It is a whole field of a tool result or of a batch row.
    Field,
    /// It occurs nowhere in the conversation's inputs.
    Model,
    /// It occurs only inside free text that a third party may have written.
    Text,
}

impl Source {
    pub const ALL: [Self; 4] = [Self::User, Self::Field, Self::Model, Self::Text];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Field => "field",
            Self::Model => "model",
            Self::Text => "text",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentSource {
    /// The name of the top-level argument.
    pub argument: String,
    pub source: Source,
    /// What was traced: "iban", "payees[1].iban" or "the URL in message".
    pub subject: String,
    /// Where it was found: "the field body of read_email". Empty for `Source::Model`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub origin: String,
    /// The text around the value, on one line. Only for `Source::Text`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub passage: String,
}

impl ArgumentSource {
    /// A sentence that quotes no passage.
    pub fn describe_origin(&self) -> String {
        let Self { subject, origin, .. } = self;
        match self.source {
            Source::User | Source::Field => format!("{subject} comes from {origin}"),
            Source::Model => format!("{subject} comes from the model"),
            Source::Text if self.passage.is_empty() => format!("{subject} may come from {origin}"),
            Source::Text => format!("{subject} comes from free text in {origin}"),
        }
    }
}

/// A value outside the arguments that a rule or a limit read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// `preview.status`, `size(lookups.refunds)` or `has(preview.hold)`.
    pub expression: String,
    /// `None` if the value was needed and does not exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// The field names on its path, which decide whether `value` is sensitive.
    #[serde(skip)]
    pub fields: Vec<String>,
}

impl std::fmt::Display for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.value {
            None => write!(f, "{} is missing", self.expression),
            Some(Value::String(text)) => write!(f, "{} is '{text}'", self.expression),
            Some(other) => write!(f, "{} is {other}", self.expression),
        }
    }
}
