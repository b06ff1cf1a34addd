//! How a call pauses for a person's input, and continues with it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::model::{InputRequest, InputResponse};

/// Clones share the request.
#[derive(Clone, Debug, Default)]
pub struct InputChannel {
    /// Continues a paused call.
    pub answer: Option<Box<InputAnswer>>,
    request: Arc<OnceLock<InputRequest>>,
}

#[derive(Clone, Debug)]
pub struct InputAnswer {
    /// From the `InputRequest` that `response` answers.
    pub continuation: Value,
    pub response: InputResponse,
    /// A person has approved sending the call again from its start.
    pub is_retry: bool,
}

impl InputChannel {
    pub fn new(answer: Option<InputAnswer>) -> Self {
        Self { answer: answer.map(Box::new), request: Arc::default() }
    }

    /// After the call has returned: the request at which it paused, in place of its outcome.
    pub fn get_request(&self) -> Option<&InputRequest> {
        self.request.get()
    }

    pub(super) fn set_request(&self, request: InputRequest) {
        let _ = self.request.set(request);
    }
}
