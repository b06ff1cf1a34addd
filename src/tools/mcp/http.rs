//! The HTTP requests of the streamable HTTP transport: authorization, statuses and bodies.

use std::{collections::HashMap, sync::Arc};

use futures_util::{StreamExt, stream, stream::BoxStream};
use reqwest::{
    Client, Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest},
    transport::streamable_http_client::{
        AuthRequiredError, SseError, StreamableHttpClient, StreamableHttpError,
        StreamableHttpPostResponse,
    },
};
use serde_json::Value;
use sse_stream::Sse;

use super::{
    fault::{Fault, FaultKind},
    sse::{EventParser, RawEvent},
    wire::{self, Decoder, MAX_MESSAGE_BYTES},
};
use crate::{
    auth::{self, OAuthClient},
    config::Grant,
    net::{self, read_body},
    os,
    tools::{http, outcome::StartError},
};

const SESSION_HEADER: &str = "mcp-session-id";
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;

type Headers = HashMap<HeaderName, HeaderValue>;
type EventStream = BoxStream<'static, Result<Sse, SseError>>;
type HttpResult<T> = Result<T, StreamableHttpError<Fault>>;

#[derive(Clone)]
pub struct HttpClient {
    pub client: Client,
    pub oauth: Option<OAuthClient>,
    pub decoder: Decoder,
}

impl StreamableHttpClient for HttpClient {
    type Error = Fault;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session_id: Option<Arc<str>>,
        _auth_header: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        let request_id = self.decoder.register_request(&message);
        // Only the caller knows whether a tool call may be sent twice.
        let is_call = matches!(&message, ClientJsonRpcMessage::Request(request)
            if matches!(request.request, ClientRequest::CallToolRequest(_)));
        let request = self.build_request(Method::POST, &uri, session_id.as_deref(), headers);
        let response = self.send_request(&request.json(&message), !is_call).await?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND && session_id.is_some() {
            return Err(StreamableHttpError::SessionExpired);
        }
        let has_no_body = matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT);
        if has_no_body || (status.is_success() && request_id.is_none()) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let session_id = get_header(&response, SESSION_HEADER).map(Into::into);
        if status.is_success() && is_event_stream(&response) {
            let events = self.decode_events(response, request_id);
            return Ok(StreamableHttpPostResponse::Sse(events, session_id));
        }
        let message = self.read_message(response, request_id).await?;
        Ok(StreamableHttpPostResponse::Json(serde_json::from_value(message)?, session_id))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session_id: Option<Arc<str>>,
        last_event_id: Option<String>,
        _auth_header: Option<String>,
        headers: Headers,
    ) -> HttpResult<EventStream> {
        let mut request = self.build_request(Method::GET, &uri, session_id.as_deref(), headers);
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id);
        }
        // No error here is a `Refused` fault: the request that the stream answers has been sent.
        let make_error = |message: String| Fault::new(FaultKind::Lost, message).into();
        let response =
            self.send_request(&request, true).await.map_err(|fault| match fault.kind {
                FaultKind::Unauthorized | FaultKind::TokenExpired => {
                    StreamableHttpError::AuthRequired(AuthRequiredError::new(String::new()))
                }
                _ => make_error(fault.message),
            })?;
        match response.status() {
            StatusCode::NOT_FOUND if session_id.is_some() => {
                Err(StreamableHttpError::SessionExpired)
            }
            status if status.is_success() && is_event_stream(&response) => {
                Ok(self.decode_events(response, None))
            }
            status if status.is_success() || status == StatusCode::METHOD_NOT_ALLOWED => {
                Err(StreamableHttpError::ServerDoesNotSupportSse)
            }
            status => Err(make_error(format!("The server answered HTTP {status}."))),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session_id: Arc<str>,
        _auth_header: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        let request = self.build_request(Method::DELETE, &uri, Some(&session_id), headers);
        self.send_request(&request, false).await?;
        Ok(())
    }
}

impl HttpClient {
    fn build_request(
        &self,
        method: Method,
        uri: &str,
        session_id: Option<&str>,
        mut headers: Headers,
    ) -> RequestBuilder {
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream, application/json"));
        let request = self.client.request(method, uri).headers(headers.into_iter().collect());
        match session_id {
            Some(id) => request.header(SESSION_HEADER, id),
            None => request,
        }
    }

    /// Adds the access token. Status 401 or 403 is an error, unless a resend with a new token succeeds.
    async fn send_request(
        &self,
        request: &RequestBuilder,
        may_resend: bool,
    ) -> Result<Response, Fault> {
        let mut is_first_attempt = true;
        loop {
            let token = get_access_token(self.oauth.as_ref()).await?;
            let request = request.try_clone().ok_or_else(|| {
                Fault::new(FaultKind::Refused, "The request is not valid. Check `url`.")
            })?;
            let response = token.iter().fold(request, RequestBuilder::bearer_auth).send().await?;
            let status = response.status();
            if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                return Ok(response);
            }
            let is_renewable = match (&self.oauth, &token) {
                (Some(oauth), Some(token))
                    if status == StatusCode::UNAUTHORIZED && is_first_attempt =>
                {
                    oauth.invalidate_access_token(token).await?
                }
                _ => false,
            };
            if !(is_renewable && may_resend) {
                let kind =
                    if is_renewable { FaultKind::TokenExpired } else { FaultKind::Unauthorized };
                return Err(Fault::new(kind, self.explain_rejection(response).await));
            }
            is_first_attempt = false;
        }
    }

    async fn explain_rejection(&self, response: Response) -> String {
        let status = response.status();
        let challenge = get_header(&response, WWW_AUTHENTICATE.as_str());
        if let (Some(oauth), Some(challenge)) = (&self.oauth, challenge) {
            // Without the record, `login` probes the server for its challenge.
            let _ = oauth.record_challenge(challenge).await;
        }
        let remedy = match &self.oauth {
            None => "Put a valid token in `headers`".into(),
            Some(oauth) if oauth.get_grant() == Grant::ClientCredentials => {
                format!("Check `scopes` in [auth.{}]", oauth.get_name())
            }
            Some(oauth) => format!("Run `countersign login {}`", oauth.get_name()),
        };
        let body = read_body(response, MAX_ERROR_BODY_BYTES).await.unwrap_or_default();
        format!(
            "The server refused the credentials ({}). {remedy}.",
            describe_status(status, &body)
        )
    }

    /// Reads a body that is one message, whatever its declared type.
    async fn read_message(
        &self,
        response: Response,
        request_id: Option<i64>,
    ) -> Result<Value, Fault> {
        let status = response.status();
        if status.is_success() {
            let body = read_body(response, MAX_MESSAGE_BYTES + 1).await?;
            if body.len() > MAX_MESSAGE_BYTES {
                return Err(Fault::new(FaultKind::Lost, wire::describe_size_limit()));
            }
            let message = self.decoder.decode_message(&body, request_id);
            return message.filter(|message| message.get("method").is_none()).ok_or_else(|| {
                let message = "The answer is no JSON-RPC response. Check the server's `url`.";
                Fault::new(FaultKind::Lost, message)
            });
        }
        let body = read_body(response, MAX_ERROR_BODY_BYTES).await.unwrap_or_default();
        // A gateway's JSON error is not the server's, and a rate limit is a refusal in any form.
        let is_message = memchr::memmem::find(&body, br#""jsonrpc""#).is_some()
            && status != StatusCode::TOO_MANY_REQUESTS;
        let message = is_message.then(|| self.decoder.decode_message(&body, request_id)).flatten();
        message.filter(|message| message.get("error").is_some()).ok_or_else(|| {
            let is_refusal = http::is_refusal(status.as_u16());
            let message = format!(
                "The server answered {}. Check that it is up, and its `url` and `headers`.",
                describe_status(status, &body)
            );
            Fault::new(if is_refusal { FaultKind::Refused } else { FaultKind::Lost }, message)
        })
    }

    fn decode_events(&self, response: Response, request_id: Option<i64>) -> EventStream {
        let decoder = self.decoder.clone();
        let decode_event = move |RawEvent { fields, data }| {
            let message = decoder.decode_message(&data, request_id);
            Ok(Sse { data: message.map(|message| message.to_string()), ..fields })
        };
        let initial_state = Some((response, EventParser::default(), decode_event));
        let batches = stream::unfold(initial_state, move |state| async move {
            let (mut response, mut parser, decode_event) = state?;
            let last_item = match response.chunk().await {
                Ok(Some(chunk)) => {
                    if let Some(events) = parser.parse_chunk(&chunk) {
                        let events: Vec<_> = events.into_iter().map(&decode_event).collect();
                        return Some((events, Some((response, parser, decode_event))));
                    }
                    let message = wire::describe_size_limit();
                    match request_id.map(|id| wire::make_unreadable_response(id, &message)) {
                        Some(response) => Ok(Sse::default().data(response.to_string())),
                        None => Err(SseError::Body(message.into())),
                    }
                }
                Ok(None) => decode_event(parser.finish_stream()?),
                Err(error) => Err(SseError::Body(error.without_url().into())),
            };
            Some((vec![last_item], None))
        });
        batches.flat_map(stream::iter).boxed()
    }
}

pub async fn get_access_token(oauth: Option<&OAuthClient>) -> Result<Option<String>, Fault> {
    let Some(oauth) = oauth else { return Ok(None) };
    oauth.get_access_token().await.map_err(|error| {
        if error.is_resource_exhaustion() {
            Fault { kind: FaultKind::ResourcesExhausted, ..error.into() }
        } else {
            error.into()
        }
    })
}

fn get_header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_event_stream(response: &Response) -> bool {
    get_header(response, CONTENT_TYPE.as_str())
        .is_some_and(|value| value.to_ascii_lowercase().starts_with("text/event-stream"))
}

fn describe_status(status: StatusCode, body: &[u8]) -> String {
    let text = format!("HTTP {status}: {}", String::from_utf8_lossy(body));
    text.trim_end().trim_end_matches([':', '.']).into()
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let describe_loss = || format!("The connection failed: {}.", net::describe_cause(&error));
        match http::never_sent(&error) {
            Some(message) => StartError::new(message, os::is_caused_by_exhaustion(&error)).into(),
            None => Self::new(FaultKind::Lost, describe_loss()),
        }
    }
}

impl From<auth::Error> for Fault {
    fn from(error: auth::Error) -> Self {
        Self::new(FaultKind::Unauthorized, format!("No access token is available: {error}."))
    }
}

impl From<Fault> for StreamableHttpError<Fault> {
    fn from(fault: Fault) -> Self {
        Self::Client(fault)
    }
}
