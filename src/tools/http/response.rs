//! A response as it was received.

use std::time::Duration;

use reqwest::{StatusCode, header::HeaderMap};

use super::body::MAX_BODY_BYTES;
use crate::net;

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Longer than `MAX_BODY_BYTES` if the rest was left unread.
    pub bytes: Vec<u8>,
}

impl Response {
    pub async fn read(mut response: reqwest::Response) -> reqwest::Result<Self> {
        let status = response.status();
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_BODY_BYTES {
            match response.chunk().await {
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                Err(error) if status.is_success() => return Err(error),
                // Any other status decides the outcome, even if its explanation is truncated.
                Ok(None) | Err(_) => break,
            }
        }
        Ok(Self { status, headers: std::mem::take(response.headers_mut()), bytes })
    }

    /// The values of a header, joined with commas. Empty if there is no such header.
    pub fn get_header(&self, name: &str) -> String {
        let values = self.headers.get_all(name).iter();
        values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect::<Vec<_>>().join(", ")
    }

    pub fn retry_after(&self) -> Option<Duration> {
        net::retry_after(&self.headers)
    }
}
