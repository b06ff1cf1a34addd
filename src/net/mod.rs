//! TLS and HTTP clients, so that the API, HTTP tools, MCP and PostgreSQL trust the same
//! authorities and use the same proxies.

mod certificate;
mod client;
mod encode;
mod error;
pub mod postgres;
mod roots;
mod tls;

pub use client::{CONNECT_TIMEOUT, KEEP_ALIVE, Net, read_body, retry_after};
pub use encode::{encode_component, encode_path};
pub use error::{Error, describe_cause};
