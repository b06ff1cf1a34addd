//! The HTTP client of tools and MCP servers, and what its failures prove.

use std::time::Duration;

use reqwest::Client;

use crate::{
    model::Risk,
    net::{self, Net},
};

/// A client that gives up connecting before `timeout`, while it can still prove that nothing left.
pub fn create_client(net: &Net, risk: Risk, timeout: Duration) -> Result<Client, String> {
    let mut builder =
        net.create_http_builder().map_err(|error| format!("Nothing was sent: {error}."))?;
    builder = builder.connect_timeout(net::CONNECT_TIMEOUT.min(timeout.mul_f64(0.8)));
    if risk == Risk::High {
        // A kept connection that the server has just closed looks the same as a lost answer.
        builder = builder.pool_max_idle_per_host(0);
    }
    builder.build().map_err(|error| format!("Nothing was sent: {}.", net::describe_cause(&error)))
}

/// A sentence on the cause, if `error` proves that the request never left.
pub fn never_sent(error: &reqwest::Error) -> Option<String> {
    (error.is_connect() || error.is_builder()).then(|| {
        format!(
            "Could not connect, so nothing was sent: {}. Check `url` and the network, and \
             `ca_file` for a private certificate.",
            net::describe_cause(error)
        )
    })
}

/// Whether a status proves that the server did nothing. Gateways use 408 and 499 for a request that
/// they passed on and then stopped waiting for. 409 can mean that a request with the same
/// idempotency key is in progress or done, and 424 that another system did not confirm.
pub fn is_refusal(status: u16) -> bool {
    (400..500).contains(&status) && !matches!(status, 408 | 409 | 424 | 499)
}
