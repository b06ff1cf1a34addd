//! Masked content, and the real values that its placeholders replace.

use serde::{Deserialize, Serialize};

/// Text or JSON that holds no personal data. Only this reaches the API or the event log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Masked<T = String>(T);

impl<T> Masked<T> {
    /// For what needs no masking: the model's own words, the program's fixed sentences,
    /// and images that a person has agreed to send.
    pub fn exempt_value(value: T) -> Self {
        Self(value)
    }

    /// Reshapes masked content. `shape` must bring in nothing that is not masked or fixed.
    pub fn map<U>(self, shape: impl FnOnce(T) -> U) -> Masked<U> {
        Masked(shape(self.0))
    }

    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> std::ops::Deref for Masked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// One real value and what stands for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RealValue {
    pub placeholder: String,
    /// A built-in kind, a user's pattern, or the name of a sensitive field.
    pub kind: String,
    pub value: String,
    /// It was a JSON number or boolean.
    pub numeric: bool,
}

impl Masked {
    /// For `skip_serializing_if`, which does not dereference.
    pub fn is_blank(&self) -> bool {
        self.0.is_empty()
    }
}

/// Stands for an encrypted value whose key is missing.
pub const UNREADABLE_VALUE: &str = "(encrypted, and its key is not in history.key)";
