//! Finding an MCP server's authorization server, and registering a client there, with rmcp.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest, WWWAuthenticateParams,
};
use serde_json::Value;
use url::Url;

use super::{
    error::{Error, Result},
    http::send_request,
    session::Registration,
};
use crate::{
    config::ClientAuth,
    net::{self, Net},
};

pub struct Discovery {
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    /// The server's canonical URL, from its protected-resource metadata.
    resource: String,
    challenged_scopes: Vec<String>,
}

impl Discovery {
    /// `challenge` is the server's `WWW-Authenticate` header. Without one, rmcp probes the server.
    pub async fn fetch_metadata(net: &Net, url: &str, challenge: Option<&str>) -> Result<Self> {
        let url = Url::parse(url).map_err(|error| Error::Discovery(error.to_string()))?;
        let client = Arc::new(DiscoveryClient { net: net.clone(), server_url: url.clone() });
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(url.clone(), client).await?;
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
            check_scheme(endpoint, &url)?;
        }
        manager.set_metadata(metadata.clone());

        // rmcp exposes the resource indicator only in an authorization URL.
        manager.configure_client_id("countersign")?;
        let resource = match manager.get_authorization_url(&[]).await {
            Ok(sample_url) => find_resource_parameter(&sample_url),
            Err(error @ AuthError::PkceUnsupported) => return Err(error.into()),
            // The server offers only the client-credentials grant.
            Err(_) => None,
        };
        let scopes = challenge.and_then(|header| WWWAuthenticateParams::parse(header, &url).scope);
        let challenged_scopes =
            scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(Into::into).collect();
        let resource = resource.unwrap_or_else(|| url.into());
        Ok(Self { manager, metadata, resource, challenged_scopes })
    }

    pub fn get_authorization_url(&self) -> &str {
        &self.metadata.authorization_endpoint
    }

    /// Whether the redirect must name the issuer (RFC 9207).
    pub fn requires_issuer_parameter(&self) -> bool {
        *self.get_field("authorization_response_iss_parameter_supported") == true
    }

    /// The scopes that the server's last challenge named.
    pub fn get_challenged_scopes(&self) -> &[String] {
        &self.challenged_scopes
    }

    /// The scopes of the challenge or else of the resource's metadata, with `offline_access` if offered.
    pub async fn select_default_scopes(&self) -> Vec<String> {
        self.manager.select_initial_scopes(&[]).await
    }

    pub fn supports_scope(&self, scope: &str) -> bool {
        self.metadata.scopes_supported.iter().flatten().any(|supported| supported == scope)
    }

    pub fn make_registration(&self, client_id: &str) -> Registration {
        let methods = self.get_field("token_endpoint_auth_methods_supported").as_array();
        let has_method = |name: &str| methods.is_some_and(|all| all.iter().any(|it| it == name));
        let is_body_only = has_method("client_secret_post") && !has_method("client_secret_basic");
        Registration {
            issuer: self.metadata.issuer.clone(),
            token_url: self.metadata.token_endpoint.clone(),
            client_id: client_id.into(),
            issued_secret: None,
            client_auth: is_body_only.then_some(ClientAuth::Body),
            resource: Some(self.resource.clone()),
        }
    }

    /// Dynamic client registration (RFC 7591).
    pub async fn register_client(
        &mut self,
        redirect_url: &str,
        scopes: &[String],
    ) -> Result<Registration> {
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = self.manager.register_client("Countersign", redirect_url, &scopes).await?;
        let issued_secret = client.client_secret;
        Ok(Registration { issued_secret, ..self.make_registration(&client.client_id) })
    }

    fn get_field(&self, name: &str) -> &Value {
        self.metadata.additional_fields.get(name).unwrap_or(&Value::Null)
    }
}

fn find_resource_parameter(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    url.query_pairs().filter(|(name, _)| name == "resource").last().map(|(_, value)| value.into())
}

/// A server that is reached over HTTPS must not downgrade its authorization to HTTP.
fn check_scheme(url: &str, server_url: &Url) -> Result<()> {
    if Url::parse(url).is_ok_and(|url| ["https", server_url.scheme()].contains(&url.scheme())) {
        return Ok(());
    }
    Err(Error::Discovery(format!("the endpoint {url} is not an HTTPS URL")))
}

struct DiscoveryClient {
    net: Net,
    server_url: Url,
}

impl OAuthHttpClient for DiscoveryClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = reqwest::Request::try_from(request.request)?;
            check_scheme(request.url().as_str(), &self.server_url)?;
            Ok(send_request(&self.net, request).await?)
        })
    }
}

impl From<AuthError> for Error {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::RegistrationFailed(reason) => {
                Self::Registration(crate::text::first_chars(&reason, 300).into())
            }
            error => Self::Discovery(net::describe_cause(&error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_https_unless_the_server_itself_is_http() {
        for (server, endpoint, is_allowed) in [
            ("https://a.example/mcp", "https://b.example/token", true),
            ("https://a.example/mcp", "http://b.example/token", false),
            ("http://a.example/mcp", "http://b.example/token", true),
            ("http://a.example/mcp", "file:///token", false),
        ] {
            assert_eq!(check_scheme(endpoint, &server.parse().unwrap()).is_ok(), is_allowed);
        }
    }
}
