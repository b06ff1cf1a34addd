//! `done_when` and `failed_when`: an API's own signs of success and of failure.

use serde_json::{Map, Value, json};

use super::response::Response;
use crate::{
    config::{Http, did_you_mean},
    model::Risk,
    policy::Condition,
    tools::report::Report,
};

const RESPONSE_FIELDS: [&str; 3] = ["status", "headers", "body"];

#[derive(Debug)]
pub struct Conditions {
    done_when: Option<Condition>,
    failed_when: Option<Condition>,
}

pub enum ConditionResult {
    Done,
    Failed,
    /// The reason, as a clause.
    Undecided(String),
}

impl Conditions {
    pub fn compile_conditions(http: &Http, report: &mut Report) -> Self {
        let mut compile_source = |key: &str, source: Option<&str>| {
            let condition = Condition::compile_condition(source?, &["response"]);
            let condition =
                condition.map_err(|error| report(key, error.message, &error.hint)).ok()?;
            for field in condition.list_fields("response") {
                if !RESPONSE_FIELDS.contains(&field) {
                    let message = format!("`response` has no field `{field}`");
                    report(key, message, &did_you_mean(field, RESPONSE_FIELDS));
                }
            }
            Some(condition)
        };
        Self {
            done_when: compile_source("done_when", http.done_when.as_deref()),
            failed_when: compile_source("failed_when", http.failed_when.as_deref()),
        }
    }

    /// `None` if the default rules decide. A condition that cannot be evaluated does not hold.
    pub fn evaluate_response(
        &self,
        response: &Response,
        body: &str,
        risk: Risk,
    ) -> Option<ConditionResult> {
        self.done_when.as_ref().or(self.failed_when.as_ref())?;
        let names = response.headers.keys().map(reqwest::header::HeaderName::as_str);
        let headers: Map<_, _> =
            names.map(|name| (name.into(), response.get_header(name).into())).collect();
        let mut value = json!({ "status": response.status.as_u16(), "headers": headers });
        value["body"] = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));

        // `!has(response.body.error)` also holds for a gateway's 502.
        let done_when = self.done_when.as_ref().filter(|condition| {
            !response.status.is_server_error()
                || condition.list_fields("response").any(|field| field == "status")
        });
        let [is_done, is_failed] = [done_when, self.failed_when.as_ref()]
            .map(|condition| condition.map_or(Ok(false), |it| it.evaluate_condition(&[&value])));
        let reason = match (is_done, is_failed) {
            (Ok(true), Ok(true)) => "both `done_when` and `failed_when` hold".into(),
            (Ok(true), _) => return Some(ConditionResult::Done),
            (_, Ok(true)) => return Some(ConditionResult::Failed),
            _ if self.done_when.is_none() && risk == Risk::Low => return None,
            _ if self.done_when.is_none() => {
                "`failed_when` does not hold, and the tool has no `done_when`".into()
            }
            (Err(error), _) => format!("`done_when` cannot be evaluated, because {error}"),
            (Ok(false), _) => "`done_when` does not hold".into(),
        };
        Some(ConditionResult::Undecided(reason))
    }
}
