//! One attempt and, if it fails, its cause, its remedy and whether to retry it.

use std::time::Duration;

use reqwest::{Request, Response, header::HeaderMap};

use super::{
    classify::{CHECK_URL, TRY_AGAIN, classify_error, infer_status},
    endpoint::Endpoint,
    error::{Error, ErrorKind, excerpt},
    error_body::ErrorBody,
    headers::redact_secrets,
    retry::{self, RetryPolicy},
    sse::StreamError,
};
use crate::net;

const REQUEST_ID_HEADERS: [&str; 3] = ["request-id", "x-amzn-requestid", "x-request-id"];

pub(super) struct Failure {
    pub kind: ErrorKind,
    /// What happened, with no full stop.
    pub cause: String,
    remedy: String,
    request_id: Option<String>,
    pub status: Option<u16>,
    /// `ErrorBody::full_text`, or empty if the server sent no error.
    pub server_text: String,
    pub retry_policy: RetryPolicy,
    pub requested_delay: Option<Duration>,
}

/// One request and its response, with all that is needed to describe their failure.
pub(super) struct Exchange<'a> {
    pub http: &'a reqwest::Client,
    pub endpoint: &'a Endpoint,
    pub sent_headers: HeaderMap,
    pub request_id: Option<String>,
    pub idle_timeout: Duration,
}

impl Failure {
    pub fn into_error(self) -> Error {
        let id = self.request_id.map_or_default(|id| format!(" (request id {id})"));
        let message = format!("{}. {}{id}", self.cause, self.remedy);
        Error::new(self.kind, message.trim_end())
    }
}

impl Exchange<'_> {
    /// Adds the endpoint's headers and credential to `request`.
    pub async fn authorize_request(&mut self, request: &mut Request) -> Result<(), Failure> {
        // Boxed, because the credential chains make it large.
        let result = Box::pin(self.endpoint.authorize_request(request)).await;
        self.sent_headers.clone_from(request.headers());
        result.map_err(|error| {
            let is_transient = error.kind == ErrorKind::Other;
            Failure {
                retry_policy: if is_transient { RetryPolicy::Limited } else { RetryPolicy::Never },
                ..self.create_failure(error.kind, error.message.trim_end_matches('.'), "")
            }
        })
    }

    pub async fn send_request(&mut self, request: Request) -> Result<Response, Failure> {
        let result = self.http.execute(request).await;
        let response = result.map_err(|error| self.describe_network_error(error))?;
        let id = REQUEST_ID_HEADERS.iter().find_map(|name| response.headers().get(*name));
        self.request_id = id.and_then(|id| id.to_str().ok()).map(excerpt);
        Ok(response)
    }

    pub fn redact_secrets(&self, text: &str) -> String {
        redact_secrets(text, &self.sent_headers, &self.endpoint.base)
    }

    pub fn describe_network_error(&self, error: reqwest::Error) -> Failure {
        let (error, label) = (error.without_url(), self.endpoint.label());
        let reason = net::describe_cause(&error);
        let create_retryable = |kind, cause: String, remedy| Failure {
            retry_policy: RetryPolicy::UntilTimeout,
            ..self.create_failure(kind, &cause, remedy)
        };
        if error.is_connect() && reason.contains("certificate") {
            let cause = format!("No trusted connection to {label} could be made: {reason}");
            let remedy =
                "If it uses a private authority, name that authority's PEM file in ca_file.";
            self.create_failure(ErrorKind::Setup, &cause, remedy)
        } else if error.is_connect() && reason.contains("InvalidContentType") {
            let remedy = "If it is a plain HTTP server, start the base URL with http://.";
            self.create_failure(ErrorKind::Setup, &format!("{label} does not speak TLS"), remedy)
        } else if error.is_connect() {
            let cause = format!("Could not connect to {label}: {reason}");
            let remedy = "Check the network, the base URL and the proxy variables.";
            create_retryable(ErrorKind::Unreachable, cause, remedy)
        } else if error.is_timeout() {
            self.describe_timeout()
        } else {
            let cause = format!("The connection to {label} broke: {reason}");
            create_retryable(ErrorKind::Other, cause, TRY_AGAIN)
        }
    }

    pub fn describe_timeout(&self) -> Failure {
        let (label, seconds) = (self.endpoint.label(), self.idle_timeout.as_secs_f64());
        let cause = format!("The request timed out: {label} sent nothing for {seconds} s");
        let remedy = "Try again, or raise stream_timeout_seconds.";
        Failure {
            retry_policy: RetryPolicy::Limited,
            ..self.create_failure(ErrorKind::Other, &cause, remedy)
        }
    }

    pub fn describe_stream_error(&self, error: &StreamError) -> Failure {
        let (retry_policy, remedy) = match error {
            StreamError::Reported(event) => {
                let body = ErrorBody::parse_body(&self.redact_secrets(&event.to_string()));
                return self.describe_error_body(infer_status(&body), "during the reply", body);
            }
            StreamError::Truncated | StreamError::Restarted | StreamError::MissingToolUse => {
                (RetryPolicy::Limited, TRY_AGAIN)
            }
            _ => (RetryPolicy::Never, CHECK_URL),
        };
        let cause = format!("The reply from {} cannot be read: {error}", self.endpoint.label());
        Failure { retry_policy, ..self.create_failure(ErrorKind::Other, &cause, remedy) }
    }

    /// For a 2xx response that holds no message.
    pub fn describe_unexpected_body(&self, text: &str) -> Failure {
        if !text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '[', '<']) {
            let cause = format!("The answer from {} held no reply", self.endpoint.label());
            let failure = self.create_failure(ErrorKind::Other, &cause, CHECK_URL);
            return Failure { retry_policy: RetryPolicy::Limited, ..failure };
        }
        let body = ErrorBody::parse_body(&self.redact_secrets(text));
        let is_error = body.status.is_some() || body.codes.iter().any(|it| it.ends_with("error"));
        self.describe_error_body(if is_error { infer_status(&body) } else { 200 }, "HTTP 200", body)
    }

    pub fn describe_response(&self, status: u16, headers: &HeaderMap, text: &str) -> Failure {
        let mut body = ErrorBody::parse_body(&self.redact_secrets(text));
        let aws_code = headers.get("x-amzn-errortype").and_then(|code| code.to_str().ok());
        body.codes.extend(aws_code.and_then(|code| code.split(':').next()).map(String::from));
        let failure = self.describe_error_body(status, &format!("HTTP {status}"), body);
        Failure {
            retry_policy: retry::get_advised_policy(headers).unwrap_or(failure.retry_policy),
            requested_delay: retry::get_requested_delay(headers),
            ..failure
        }
    }

    fn describe_error_body(&self, status: u16, context: &str, body: ErrorBody) -> Failure {
        let class = classify_error(status, &body);
        let remedy = match (class.kind, self.endpoint.key_source()) {
            (ErrorKind::Unauthenticated, Some(source)) => format!("Check the key from {source}."),
            _ => class.remedy.into(),
        };
        let separator = if body.message.is_empty() { "" } else { ": " };
        let message = body.message.trim_end_matches('.');
        let cause = format!("{} ({context}){separator}{message}", class.summary);
        Failure {
            request_id: self.request_id.clone().or(body.request_id),
            status: Some(status),
            server_text: body.full_text,
            retry_policy: if class.is_retryable() {
                RetryPolicy::UntilTimeout
            } else {
                RetryPolicy::Never
            },
            ..self.create_failure(class.kind, &cause, &remedy)
        }
    }

    fn create_failure(&self, kind: ErrorKind, cause: &str, remedy: &str) -> Failure {
        Failure {
            kind,
            cause: self.redact_secrets(cause),
            remedy: remedy.into(),
            request_id: self.request_id.clone(),
            status: None,
            server_text: String::new(),
            retry_policy: RetryPolicy::Never,
            requested_delay: None,
        }
    }
}
