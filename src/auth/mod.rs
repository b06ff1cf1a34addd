//! OAuth 2 for HTTP tools and MCP servers.
//!
//! The session file is the only state, so every process sees a login, a refresh or a logout at its
//! next request. Nothing is read or created before a token is needed.

mod client;
mod discovery;
mod error;
mod http;
mod login;
mod provider;
mod redirect;
mod session;
mod token_endpoint;

pub use self::{
    client::OAuthClient, error::Error, login::PendingLogin, provider::OAuthProvider,
    token_endpoint::parse_token_response,
};
