//! The Messages API: providers and credentials, requests, streams, retries, models and prices.
//!
//! Nothing here knows of tools or storage.

mod accumulate;
mod aws_event_stream;
mod base_url;
mod blocks;
mod body;
mod catalogue;
mod classify;
mod client;
mod credential;
mod discovery;
mod endpoint;
mod error;
mod error_body;
mod exchange;
mod headers;
mod model_list;
mod optional_field;
mod pending_request;
mod reply;
mod request;
mod retry;
mod route;
mod sse;
mod throttle;

pub use self::{
    accumulate::{Accumulated, Accumulator},
    aws_event_stream::Transcoder,
    catalogue::{Model, Traits},
    classify::{classify_error, infer_status},
    client::Client,
    endpoint::Endpoint,
    error::{Error, ErrorKind},
    error_body::ErrorBody,
    reply::{Reply, Stop},
    request::{Message, Request, Role},
    sse::StreamError,
};
