//! Why a request got no result, and what that proves.

use rmcp::{
    ServiceError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

use super::wire::UNREADABLE_CODE;
use crate::{net, tools::outcome::StartError};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The request was not sent, or an HTTP status proves that it had no effect.
    Refused,
    /// Refused, because no file descriptor or process was available.
    ResourcesExhausted,
    /// Refused, because the server no longer knows the session.
    SessionExpired,
    /// Refused, because the access token was rejected. Another one is available.
    TokenExpired,
    /// Refused until the person logs in.
    Unauthorized,
    /// The server answered with this JSON-RPC error code.
    Error(i32),
    /// The request may have had an effect.
    Lost,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn with_context(self, context: &str) -> Self {
        Self::new(self.kind, format!("{context} {}", self.message))
    }
}

impl From<StartError> for Fault {
    fn from(error: StartError) -> Self {
        match error {
            StartError::ResourcesExhausted(text) => Self::new(FaultKind::ResourcesExhausted, text),
            StartError::Permanent(text) => Self::new(FaultKind::Refused, text),
        }
    }
}

impl From<&ServiceError> for Fault {
    fn from(error: &ServiceError) -> Self {
        let message = match error {
            // rmcp generates this error when a stream in progress cannot be resumed.
            ServiceError::McpError(error) if error.message == "Session expired (HTTP 404)" => {
                "The server's session ended before it answered.".into()
            }
            ServiceError::McpError(error) if error.code.0 == UNREADABLE_CODE => {
                error.message.to_string()
            }
            ServiceError::McpError(error) => {
                let data = error.data.as_ref().map_or_default(|data| format!(" {data}"));
                let message = format!("MCP error {}: {}{data}", error.code.0, error.message);
                return Self::new(FaultKind::Error(error.code.0), message);
            }
            ServiceError::TransportSend(error) => return error.into(),
            ServiceError::TransportClosed => {
                "The connection ended before the server answered.".into()
            }
            error => format!("The server's answer is not usable: {error}."),
        };
        Self::new(FaultKind::Lost, message)
    }
}

impl From<&DynamicTransportError> for Fault {
    fn from(error: &DynamicTransportError) -> Self {
        match error.error.downcast_ref::<StreamableHttpError<Self>>() {
            Some(StreamableHttpError::Client(fault)) => fault.clone(),
            Some(StreamableHttpError::SessionExpired) => Self::new(
                FaultKind::SessionExpired,
                "The server had ended the session and did nothing. It can be called again.",
            ),
            _ => {
                let cause = net::describe_cause(error.error.as_ref());
                Self::new(FaultKind::Lost, format!("The connection failed: {cause}."))
            }
        }
    }
}
