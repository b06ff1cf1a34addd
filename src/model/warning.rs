//! Conditions that an approval or a retry must confirm explicitly.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    Repeat,
    PreviewChanged,
    LookupChanged,
    CredentialChanged,
    IdempotencyKeyExpired,
    HistoryRestored,
}

impl WarningKind {
    /// Also the `source` of the corresponding `Ground`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Repeat => "repeat",
            Self::PreviewChanged => "preview changed",
            Self::LookupChanged => "lookup changed",
            Self::CredentialChanged => "credential changed",
            Self::IdempotencyKeyExpired => "idempotency key",
            Self::HistoryRestored => "history restored",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// Identifies the instance, such as the repeated call's id: a confirmation covers no other.
    pub subject: String,
    /// Holds no personal data.
    pub message: String,
}

impl Warning {
    /// The value that a confirmation of this warning stores.
    pub fn get_key(&self) -> String {
        format!("{}:{}", self.kind.as_str(), self.subject)
    }
}
