//! Tools that an MCP server offers.
//!
//! Each server is supervised on its own thread, so that neither its output nor the size of its tool
//! list blocks a caller. rmcp runs the protocol; `wire` decodes every message before rmcp sees it.

mod call;
mod connect;
mod connection;
mod elicitation;
mod fault;
mod http;
mod json_repair;
mod lease;
mod listing;
mod log;
mod names;
mod pagination;
mod result;
mod router;
mod schema;
mod schema_repair;
mod scrub;
mod server;
mod sse;
mod state;
mod stdio;
mod supervisor;
mod wire;

pub use self::{listing::Listing, server::Server};
