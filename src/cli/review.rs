//! The approval prompt as text or JSON, for `approvals show` and `tools call --explain`.

use std::io;

use serde_json::{Value, json};

use super::output;
use crate::{
    engine::{CallLine, Preview, Review},
    model::{Action, Call, CallState, ConversationMetadata, WarningKind},
    text::spelt_out,
    when,
};

/// `--json` lists all of them.
const MAX_READINGS: usize = 20;

/// Labels are the program's own and start a line; all else is spelt out on that one line,
/// so no argument can pass for a part of the prompt.
pub struct Prompt {
    lines: Vec<String>,
    json: Value,
}

impl Prompt {
    /// For a call that exists only as a question.
    pub fn of_trial(tool: &str, args: &Value) -> Self {
        let json = json!({"type": "explain", "tool": tool, "args": args});
        let mut prompt = Self { lines: vec![], json };
        prompt.line("Tool", tool);
        prompt.arguments(args);
        prompt
    }

    pub fn of_call(line: &CallLine, call: &Call, metadata: &ConversationMetadata) -> Self {
        let mut prompt = Self { lines: vec![], json: json!(line) };

        prompt.line("Call", &format!("{}, {}", line.id, line.state.as_str()));
        prompt.line("Tool", &format!("{}, {}", line.tool, call.risk.get_label()));
        prompt.line(
            "Proposed",
            &format!(
                "{} in conversation {}",
                when::show_to_the_minute(call.created),
                line.conversation
            ),
        );
        let profile = metadata.profile.as_ref().map(|name| format!(", profile {name}"));
        prompt
            .line("Configuration", &format!("{}{}", metadata.origin, profile.unwrap_or_default()));
        prompt.line("Expires", &line.expires_at.map_or_default(when::show_to_the_minute));
        prompt.arguments(&line.args);
        // Why a call waits is the review's to say, by today's rules.
        if call.get_state() != CallState::Waiting {
            prompt.line("Reason", &line.reason);
        }
        if let Some(decision) = &call.decision {
            prompt.line(
                "Decided",
                &format!(
                    "{} by {}",
                    when::show_to_the_minute(decision.at),
                    decision.actor.get_name()
                ),
            );
            prompt.line("Idempotency", &call.idempotency_key);
            prompt.json["idempotency_key"] = call.idempotency_key.as_str().into();
        }
        prompt.json["risk"] = json!(call.risk);
        prompt
    }

    pub fn add_review(&mut self, review: &Review) {
        self.line("Summary", review.summary.as_deref().unwrap_or_default());
        self.line("Approvals", review.quorum_status.as_deref().unwrap_or_default());
        if !review.rendered_request.is_empty() {
            self.lines.push("Becomes".into());
            self.fields(&review.rendered_request.as_str().into());
        }
        for warning in &review.warnings {
            self.line("Warning", &warning.message);
        }
        if let Some(verdict) = &review.verdict {
            let (action, label) = match verdict.action {
                Action::Allow => ("allow", "Why allow"),
                Action::Ask => ("ask", "Why ask"),
                Action::Deny => ("deny", "Why deny"),
            };
            self.line("Verdict", action);
            for ground in review.list_grounds() {
                self.line(label, &format!("{} ({})", ground.reason, ground.source));
            }
            for reading in verdict.readings.iter().take(MAX_READINGS) {
                self.line("Rules read", &reading.to_string());
            }
            for room in &verdict.rooms {
                self.line(&room.label, &room.text);
            }
        }
        for source in &review.sources {
            self.line("Source", &source.describe_origin());
            if !source.passage.is_empty() {
                self.fields(&source.passage.as_str().into());
            }
        }
        for earlier in &review.earlier_calls {
            self.line("Earlier", earlier);
        }
        self.line("Cannot run", review.blocking_reason.as_deref().unwrap_or_default());
        if review.is_process_alive {
            self.line(
                "Still alive",
                "its process may still be at work; settle it once that has ended",
            );
        }
        self.json["summary"] = json!(review.summary);
        self.json["becomes"] = json!(review.rendered_request);
        self.json["verdict"] = json!(review.verdict);
        self.json["readings"] = json!(review.verdict.as_ref().map(|verdict| &verdict.readings));
        self.json["sources"] = json!(review.sources);
        let repeat = review.warnings.iter().find(|warning| warning.kind == WarningKind::Repeat);
        self.json["repeat_of"] = json!(repeat.map(|warning| &warning.subject));
        self.json["warnings"] =
            review.warnings.iter().map(|warning| warning.message.as_str()).collect();
        self.json["earlier"] = json!(review.earlier_calls);
        self.json["obstacle"] = json!(review.blocking_reason);
        self.json["alive"] = json!(review.is_process_alive);
    }

    pub fn add_preview(&mut self, preview: Option<Preview>) {
        let Some(Preview { tool, result, .. }) = preview else { return };
        match result {
            Ok(result) => {
                self.line("Preview", &format!("{tool}, just now"));
                match &result {
                    Value::Array(rows) if rows.len() == 1 => self.fields(&rows[0]),
                    result => self.fields(result),
                }
                self.json["preview"] = json!({"tool": tool, "result": result});
            }
            Err(error) => {
                self.line("Preview", &format!("{tool} failed: {error}"));
                self.json["preview"] = json!({"tool": tool, "error": error});
            }
        }
    }

    pub fn print(&self, json: bool) -> io::Result<()> {
        if json { output::json(&self.json) } else { output::line(self.lines.join("\n")) }
    }

    fn arguments(&mut self, args: &Value) {
        self.lines.push("Arguments".into());
        self.fields(args);
    }

    /// Values are written as JSON, so that `"5"` and `5`, and the end of a text, can be told.
    fn fields(&mut self, value: &Value) {
        let texts = match value {
            Value::Object(fields) => {
                fields.iter().map(|(name, v)| format!("{name} = {v}")).collect()
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().map(Value::to_string).collect()
            }
            Value::String(text) => text.lines().map(String::from).collect(),
            other => vec![other.to_string()],
        };
        self.lines.extend(texts.iter().map(|text| format!("  | {}", spelt_out(text))));
    }

    fn line(&mut self, label: &str, text: &str) {
        if !text.is_empty() {
            self.lines.push(format!("{label:<13} {}", spelt_out(text)));
        }
    }
}
