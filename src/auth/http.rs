//! Requests to authorization servers: they use the configured authorities and proxies, follow no
//! redirect, and have limits on time and size.

use std::time::Duration;

use hyper::Response;
use reqwest::Request;

use super::error::{Error, Result};
use crate::net::{self, Net};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 1 << 20;

pub async fn send_request(net: &Net, request: Request) -> Result<Response<Vec<u8>>> {
    let host = request.url().origin().ascii_serialization();
    let exchange = async {
        let client = net.create_http_builder()?.timeout(REQUEST_TIMEOUT).build()?;
        let response = client.execute(request).await?;
        let mut buffered = Response::new(Vec::new());
        *buffered.status_mut() = response.status();
        buffered.headers_mut().clone_from(response.headers());
        *buffered.body_mut() = net::read_body(response, MAX_RESPONSE_BYTES + 1).await?;
        anyhow::ensure!(
            buffered.body().len() <= MAX_RESPONSE_BYTES,
            "the response exceeds {MAX_RESPONSE_BYTES} bytes"
        );
        Ok(buffered)
    };
    exchange
        .await
        .map_err(|error| Error::Network { host, cause: net::describe_cause(error.as_ref()) })
}
