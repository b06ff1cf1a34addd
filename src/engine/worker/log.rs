//! The worker's log: one JSON object for each event. It holds no argument, result or reason.

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::model::{Call, create_json_line};

#[derive(Clone)]
pub(super) struct Log {
    pub worker_id: String,
    pub lines: mpsc::UnboundedSender<Value>,
}

impl Log {
    pub fn write_event(&self, event: &str, fields: Value) {
        let common = json!({"at": Timestamp::now(), "worker": self.worker_id});
        // The receiver lives as long as the worker.
        let _ = self.lines.send(create_json_line(event, [common, fields]));
    }

    /// `tool` is `None` if the configuration lacks it, since then its name is a member's text.
    pub fn write_call(&self, call: &Call, tool: Option<&str>) {
        let decision = call.resolution.as_ref().or(call.decision.as_ref());
        let fields = json!({
            "call": call.id,
            "conversation": call.conversation,
            "tool": tool,
            "state": call.get_state().as_str(),
            "requester": call.requester,
            "decided_by": decision.map(|decision| decision.actor.get_name()),
            "attempts": call.attempts,
            "millis": call.duration_millis,
        });
        self.write_event("call", fields);
    }
}
