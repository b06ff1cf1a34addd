//! Which OAuth client serves a name in the configuration.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::join_all;

use super::client::OAuthClient;
use crate::{
    config::{Config, Grant, McpTransport},
    net::Net,
};

#[derive(Clone, Debug)]
pub struct OAuthProvider {
    config: Arc<Config>,
    net: Net,
    token_directory: PathBuf,
}

impl OAuthProvider {
    pub fn new(config: &Arc<Config>, net: &Net, data_directory: &Path) -> Self {
        let token_directory = data_directory.join("tokens");
        Self { config: config.clone(), net: net.clone(), token_directory }
    }

    /// The client of `[auth.NAME]`, or else of `[mcp.NAME]`.
    pub fn find_client(&self, name: &str) -> Option<OAuthClient> {
        let Some(auth) = self.config.auth.get(name) else { return self.find_server_client(name) };
        let server_url = self.config.find_auth_server_url(name);
        let (directory, secrets) = (&self.token_directory, &self.config.secrets);
        Some(OAuthClient::new(name, Some(auth), server_url, directory, &self.net, secrets))
    }

    /// `None` for a server that is a command, or whose `headers` authorize its requests.
    pub fn find_server_client(&self, name: &str) -> Option<OAuthClient> {
        let server = self.config.mcp.get(name)?;
        let McpTransport::Http { url, headers } = &server.transport else { return None };
        if let Some(auth) = &server.auth {
            return self.config.auth.contains_key(auth).then(|| self.find_client(auth))?;
        }
        let has_header = headers.keys().any(|header| header.eq_ignore_ascii_case("authorization"));
        let (directory, secrets) = (&self.token_directory, &self.config.secrets);
        (!has_header)
            .then(|| OAuthClient::new(name, None, Some(url), directory, &self.net, secrets))
    }

    /// The names that `find_client` accepts.
    pub fn list_names(&self) -> Vec<&str> {
        let servers = self.config.mcp.keys().filter(|name| !self.config.auth.contains_key(*name));
        let servers = servers.filter(|name| self.find_server_client(name).is_some());
        self.config.auth.keys().chain(servers).map(String::as_str).collect()
    }

    /// Obtains a token for each `[auth.NAME]`. Gives a label, and the result or the error with its remedy.
    pub async fn diagnose_clients(&self) -> Vec<(String, Result<String, String>)> {
        let clients = self.config.auth.keys().filter_map(|name| self.find_client(name));
        join_all(clients.map(async |client| {
            let finding = match (client.get_access_token().await, client.get_grant()) {
                (Ok(_), Grant::AuthorizationCode) => Ok("logged in".into()),
                (Ok(_), Grant::ClientCredentials) => Ok("client credentials accepted".into()),
                (Err(error), _) => Err(format!("{error}.")),
            };
            (format!("auth {}", client.get_name()), finding)
        }))
        .await
    }
}
