//! Why no access token is available.

use std::{io, path::PathBuf};

use crate::os;

pub type Result<T> = std::result::Result<T, Error>;

/// A message may quote a server, so callers redact it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name} requires a login. Run `countersign login {name}`")]
    LoginRequired { name: String },
    #[error(
        "the login for {name} has expired or was revoked ({reason}). Run `countersign login {name}`"
    )]
    LoginExpired { name: String, reason: String },
    #[error("the request to {host} failed: {cause}. Check the URL, the network and `ca_file`")]
    Network { host: String, cause: String },
    /// `code` is the OAuth error code, or empty.
    #[error(
        "the token endpoint answered HTTP {status}: {reason}. Check `token_url`, `client_id`, \
         `client_secret` and `scopes`"
    )]
    TokenRejected { status: u16, code: String, reason: String },
    #[error("OAuth discovery failed: {0}")]
    Discovery(String),
    #[error(
        "client registration failed: {0}. If the server uses OAuth, register a client with its \
         operator, declare it in [auth.NAME] and set `auth` for the server"
    )]
    Registration(String),
    #[error(
        "the authorization server of {name} changed from {old} to {new}, and the configured client \
         was not sent there. If that is expected, run `countersign logout {name}` first"
    )]
    IssuerChanged { name: String, old: String, new: String },
    #[error("authorization failed: {0}")]
    Authorization(String),
    #[error("cannot listen on {address} for the redirect: {source}. Check `redirect_url`")]
    Listen { address: String, source: io::Error },
    #[error("cannot access {path}: {source}", path = path.display())]
    Storage { path: PathBuf, source: io::Error },
}

impl Error {
    /// Whether the cause is that no file descriptor was available.
    pub fn is_resource_exhaustion(&self) -> bool {
        match self {
            Self::Storage { source, .. } => os::is_resource_exhaustion(source),
            Self::Network { .. } => os::is_near_descriptor_limit(),
            _ => false,
        }
    }
}
