//! What an executor returns.

use serde_json::Value;

/// The most that an executor holds of one result.
pub const MAX_RAW_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done(Vec<Part>),
    /// There is proof that nothing happened.
    Failed(String),
    /// It may or may not have happened.
    Unknown(String),
}

/// A piece of a result. A last `Text` part reports any truncation.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Json(Value),
    Image { media_type: String, base64: String },
}

impl Part {
    /// Whether the API accepts images of this media type.
    pub(super) fn is_image_type(media_type: &str) -> bool {
        matches!(media_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
    }
}

/// Why a call did not start. Either variant proves that nothing happened.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// No file descriptor or process was available. The registry retries the call.
    #[error("{0}")]
    ResourcesExhausted(String),
    #[error("{0}")]
    Permanent(String),
}

impl StartError {
    pub fn new(message: String, are_resources_exhausted: bool) -> Self {
        if are_resources_exhausted {
            Self::ResourcesExhausted(message)
        } else {
            Self::Permanent(message)
        }
    }
}

impl From<StartError> for String {
    fn from(error: StartError) -> Self {
        error.to_string()
    }
}
