//! The state of a call that takes several rounds or waits for a person's input.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

use super::schema_repair::repair_schema;
use crate::{
    model::{InputKind, InputRequest, InputResponse},
    tools::InputAnswer,
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Continuation {
    /// The number of `input_required` results so far.
    pub round_count: usize,
    pub request_state: Option<String>,
    /// The parameters of each unanswered question, by the key of its response.
    pub questions: Map<String, Value>,
    pub responses: Map<String, Value>,
    /// Identifies the request that is still in flight, for a question of revision 2025-11-25.
    pub ticket: Option<String>,
    /// Some question was not accepted, so a result does not show that the action was done.
    pub has_refused_input: bool,
}

impl Continuation {
    pub fn from_answer(answer: &InputAnswer) -> Self {
        let mut this: Self =
            serde_json::from_value(answer.continuation.clone()).unwrap_or_default();
        // A retry never resends a round. It does reuse the answers to a lost request's questions.
        if answer.is_retry && this.ticket.is_none() {
            return Self::default();
        }
        this.answer_question(&answer.response);
        this
    }

    /// Reads an `input_required` result.
    pub fn start_round(&mut self, result: &Value) -> Result<(), String> {
        self.round_count += 1;
        self.request_state = result["requestState"].as_str().map(Into::into);
        self.responses.clear();
        for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
            if request["method"] != "elicitation/create" {
                let method = &request["method"];
                return Err(format!("The server requires {method}, which is not supported."));
            }
            self.questions.insert(key.clone(), request["params"].clone());
        }
        Ok(())
    }

    /// Answers the first unanswered question, and returns the response in the protocol's form.
    pub fn answer_question(&mut self, response: &InputResponse) -> Option<Value> {
        let key = self.questions.keys().next()?.clone();
        let is_url = self.questions.shift_remove(&key)?["mode"] == "url";
        let encoded = match response {
            InputResponse::Accept(_) if is_url => json!({ "action": "accept" }),
            response => json!(response),
        };
        self.has_refused_input |= !matches!(response, InputResponse::Accept(_));
        self.responses.insert(key, encoded.clone());
        Some(encoded)
    }

    /// The first unanswered question, or `None` if it cannot be displayed.
    pub fn make_request(&self, server: &str) -> Option<InputRequest> {
        let params = self.questions.values().next()?;
        let kind = match params["mode"].as_str().unwrap_or("form") {
            "form" => {
                let mut schema = Value::from(params["requestedSchema"].as_object()?.clone());
                repair_schema(&mut schema);
                InputKind::Form { schema }
            }
            // Parsing shows an internationalized host as Punycode, and escapes control characters.
            "url" => Url::parse(params["url"].as_str()?)
                .ok()
                .filter(|url| matches!(url.scheme(), "https" | "http"))
                .map(|url| InputKind::Url { url: url.into() })?,
            _ => return None,
        };
        let message = params["message"].as_str().unwrap_or_default().into();
        Some(InputRequest { server: server.into(), message, kind, continuation: json!(self) })
    }
}

/// The key under which the answer to a question of revision 2025-11-25 is kept.
pub fn derive_question_key(params: &Value) -> String {
    json!([params["message"], params["requestedSchema"], params["url"]]).to_string()
}
