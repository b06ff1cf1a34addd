//! OAuth 2 clients (`[auth.NAME]`), as written and as checked.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// An OAuth 2 client, for `http.auth` in a tool or `auth` in an MCP server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Auth", extend("required" = ["client_id"]))]
pub struct AuthTable {
    /// The token endpoint. Only a client of an MCP server may omit it, and then discovers it.
    pub token_url: Option<String>,
    /// The authorization endpoint. Selects the authorization-code flow: `countersign login NAME`.
    pub authorization_url: Option<String>,
    pub client_id: Option<String>,
    /// Omitted for a public client.
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    /// Default: "client_credentials" with `token_url` alone, otherwise "authorization_code".
    pub grant: Option<Grant>,
    /// Where `client_secret` is sent. Default: "basic", then "body" if the server rejects that.
    pub client_auth: Option<ClientAuth>,
    /// The registered loopback redirect URL. Default: http://127.0.0.1:PORT/callback, any port.
    pub redirect_url: Option<String>,
    /// Extra parameters of the authorization or client-credentials request, such as `audience`.
    #[schemars(with = "BTreeMap<String, String>")]
    pub params: IndexMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    AuthorizationCode,
    ClientCredentials,
}

/// How a client authenticates at the token endpoint (RFC 6749, section 2.3.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    Basic,
    Body,
}

#[derive(Clone, Debug)]
pub struct Auth {
    pub grant: Grant,
    /// `None` if the endpoints are discovered from the MCP server that uses this client.
    pub token_url: Option<String>,
    /// `Some` exactly if `token_url` is and `grant` is `AuthorizationCode`.
    pub authorization_url: Option<String>,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub client_auth: Option<ClientAuth>,
    pub scopes: Vec<String>,
    /// An `http` URL on a loopback host.
    pub redirect_url: Option<String>,
    pub params: IndexMap<String, String>,
}

impl Auth {
    /// What a token is issued for. It holds no secret and no token, so a refresh does not change it.
    pub fn describe_client(&self) -> Value {
        let mut scopes = self.scopes.clone();
        scopes.sort();
        let params: BTreeMap<_, _> = self.params.iter().collect();
        json!([self.grant, self.token_url, self.authorization_url, self.client_id, scopes, params])
    }

    /// `params` without `resource`, which every request of a flow carries.
    pub fn list_extra_params(&self) -> impl Iterator<Item = (&str, &str)> {
        let params = self.params.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        params.filter(|(name, _)| *name != "resource")
    }
}
