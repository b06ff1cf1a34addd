//! What a response proves, and what the model is told of it.

use super::{
    body::{Body, MAX_BODY_MIB},
    conditions::{ConditionResult, Conditions},
    html::Page,
    pagination::describe_more_pages,
    pick::Pick,
    response::Response,
    transport::is_refusal,
};
use crate::{
    model::Risk,
    tools::{
        binary::create_binary_part,
        document::parse_document,
        evidence::{Intent, find_reported_error},
        outcome::{Outcome, Part},
    },
};

#[derive(Debug)]
pub struct Interpreter {
    pub pick: Option<Pick>,
    pub conditions: Conditions,
    pub risk: Risk,
}

struct DecodedResponse {
    /// Its `bytes` have moved to `body`.
    head: Response,
    /// In lower case.
    content_type: String,
    body: Body,
}

impl Interpreter {
    pub fn interpret_response(
        &self,
        response: Response,
        intent: &Intent,
        needs_whole_result: bool,
    ) -> Outcome {
        let response = DecodedResponse::new(response);
        let status = response.head.status;
        match self.conditions.evaluate_response(&response.head, response.body.get_text(), self.risk)
        {
            Some(ConditionResult::Done) => self.build_result(&response, needs_whole_result),
            Some(ConditionResult::Failed) => Outcome::Failed(response.describe_error("")),
            Some(ConditionResult::Undecided(reason)) => {
                Outcome::Unknown(response.describe_error(&format!(", and {reason}")))
            }
            None if status.is_success() => match self.find_objection(&response, intent) {
                Some(reason) => {
                    Outcome::Unknown(response.describe_error(&format!(", but {reason}")))
                }
                None => self.build_result(&response, needs_whole_result),
            },
            None if status.is_redirection() => Outcome::Unknown(format!(
                "HTTP {status} to `{}`. A high-risk call follows no redirect, and a server may \
                 redirect after it has acted. If the address has moved, correct `url`.",
                response.head.get_header("location")
            )),
            None if is_refusal(status.as_u16()) => Outcome::Failed(response.describe_error("")),
            None => Outcome::Unknown(response.describe_error("")),
        }
    }

    /// Why a 2xx response does not show that a high-risk call was done, as a clause.
    fn find_objection(&self, response: &DecodedResponse, intent: &Intent) -> Option<String> {
        if self.risk == Risk::Low {
            return None;
        }
        // gRPC-Web and AWS Lambda report errors in a header of a 200 response.
        let has_error_in = |name: &&str| !matches!(&*response.head.get_header(name), "" | "0");
        if let Some(name) = ["grpc-status", "x-amz-function-error"].into_iter().find(has_error_in) {
            return Some(format!("the header `{name}` reports an error"));
        }
        match &response.body {
            Body::Undecodable(reason) => return Some(reason.clone()),
            Body::TooLarge { is_document: true } => return Some(describe_size_limit()),
            _ => {}
        }
        let text = response.body.get_text();
        if let Some(page) = Page::parse_page(text, &response.content_type) {
            let unexpected = self.pick.as_ref().map(|_| "the response is a web page, not JSON");
            // XML that is labelled as HTML has its errors in its fields.
            let find_in_fields =
                || parse_document(text).and_then(|_| find_reported_error(text, intent));
            return page
                .find_objection(intent)
                .or(unexpected)
                .map(String::from)
                .or_else(find_in_fields);
        }
        let is_malformed_json = || {
            response.content_type.contains("json")
                && text.trim_start().starts_with(['{', '['])
                && parse_document(text).is_none()
        };
        find_reported_error(text, intent)
            .or_else(|| is_malformed_json().then(|| "the response is malformed JSON".into()))
    }

    fn build_result(&self, response: &DecodedResponse, needs_whole_result: bool) -> Outcome {
        let status = response.head.status;
        let part = match (&response.body, &self.pick) {
            (Body::Empty, _) => Ok(Part::Text(format!("HTTP {status}, no content."))),
            (Body::TooLarge { .. }, _) => Err(describe_size_limit()),
            (Body::Undecodable(reason), _) => Err(reason.clone()),
            (body, Some(pick)) => pick.apply(body.get_text()).map(Part::Text),
            (Body::Text(text), None) => Ok(Part::Text(text.clone())),
            (Body::Binary(bytes), None) => Ok(response.create_binary_part(bytes)),
        };
        match part {
            Ok(part) => match describe_more_pages(&response.head, response.body.get_text()) {
                None => Outcome::Done(vec![part]),
                Some(note) if needs_whole_result && self.risk == Risk::Low => Outcome::Failed(note),
                Some(note) => Outcome::Done(vec![part, Part::Text(format!("[{note}]"))]),
            },
            Err(why) if self.risk == Risk::Low => {
                Outcome::Failed(format!("HTTP {status}, but {why}."))
            }
            Err(why) => {
                Outcome::Done(vec![Part::Text(format!("Done (HTTP {status}), but {why}."))])
            }
        }
    }
}

fn describe_size_limit() -> String {
    format!("the response is larger than {MAX_BODY_MIB} MiB and was not read")
}

impl DecodedResponse {
    fn new(mut head: Response) -> Self {
        let content_type = head.get_header("content-type").to_ascii_lowercase();
        let content_encoding = head.get_header("content-encoding").to_ascii_lowercase();
        let body =
            Body::decode_body(std::mem::take(&mut head.bytes), &content_encoding, &content_type);
        Self { head, content_type, body }
    }

    fn create_binary_part(&self, bytes: &[u8]) -> Part {
        create_binary_part(bytes, self.content_type.split(';').next().unwrap_or_default())
    }

    /// The status, `remark` and the body. Of a web page, only the first words are kept.
    fn describe_error(&self, remark: &str) -> String {
        let text = self.body.get_text();
        let summary = Page::parse_page(text, &self.content_type).map(|page| page.summarize_page());
        match summary.as_deref().unwrap_or(text).trim() {
            "" => format!("HTTP {}{remark}.", self.head.status),
            text => format!("HTTP {}{remark}: {text}", self.head.status),
        }
    }
}
