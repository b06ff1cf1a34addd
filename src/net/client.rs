//! TLS and HTTP clients that share authorities and proxies.

use std::{path::PathBuf, sync::Arc, time::Duration};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::header::HeaderMap;

use super::{
    error::Error,
    roots::LazyRoots,
    tls::{self, ServerCheck},
};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// Cheap to make and to clone: certificates are read on the first TLS handshake.
#[derive(Clone, Debug, Default)]
pub struct Net {
    roots: Arc<LazyRoots>,
}

impl Net {
    pub fn new(ca_file: Option<PathBuf>) -> Self {
        Self { roots: Arc::new(LazyRoots::new(ca_file)) }
    }

    /// Reads the certificates now, so that a fault in them is reported before any handshake.
    pub fn check_roots(&self) -> Result<(), Error> {
        self.roots.load_roots().map(drop)
    }

    /// The system's roots plus the private authority, if there is one.
    pub fn create_tls_config(&self) -> Result<rustls::ClientConfig, Error> {
        tls::build_client_config(self.get_server_check(), rustls::DEFAULT_VERSIONS)
    }

    pub(super) fn get_server_check(&self) -> Arc<dyn ServerCheck> {
        self.roots.clone()
    }

    /// A builder with TLS, proxies and a connect time-out. It follows no redirect and resends nothing.
    pub fn create_http_builder(&self) -> Result<reqwest::ClientBuilder, Error> {
        let mut tls = self.create_tls_config()?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("countersign/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_keepalive(KEEP_ALIVE))
    }
}

/// How long an answer asks its client to wait: in milliseconds, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let number = |name| text(name)?.parse::<f64>().ok();
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(text("retry-after")?).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64())
    };
    let seconds = number("retry-after-ms").map(|millis| millis / 1000.0);
    let seconds = seconds.or_else(|| number("retry-after")).or_else(until_date)?;
    (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Reads the body until it ends or has at least `limit` bytes.
pub async fn read_body(mut response: reqwest::Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < limit
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
