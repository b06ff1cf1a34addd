//! Access tokens for one OAuth client: read from its session, and renewed under the session's lock.

use std::{fmt, path::Path, sync::Arc};

use jiff::Timestamp;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    discovery::Discovery,
    error::{Error, Result},
    session::{Registration, Session, SessionFile, Tokens},
    token_endpoint::TokenRequest,
};
use crate::{
    config::{Auth, Grant, Secrets},
    net::Net,
};

/// Cheap to clone.
#[derive(Clone)]
pub struct OAuthClient {
    /// The argument of `countersign login`.
    pub(super) name: Arc<str>,
    /// `None` for an MCP server with no `auth`, which may need no token at all.
    pub(super) settings: Option<Arc<Auth>>,
    /// The URL of the MCP server, if that is the client's only user.
    pub(super) server_url: Option<Arc<str>>,
    pub(super) file: Arc<SessionFile>,
    pub(super) net: Net,
    secrets: Arc<Secrets>,
}

impl OAuthClient {
    pub(super) fn new(
        name: &str,
        settings: Option<&Auth>,
        server_url: Option<&str>,
        directory: &Path,
        net: &Net,
        secrets: &Secrets,
    ) -> Self {
        // The file's name covers whatever a token is issued for, so no token reaches another
        // service. Rotating a client secret keeps a login, but not a client-credentials token.
        let identity = settings.map(|auth| {
            let secret = auth.client_secret.as_ref();
            (auth.describe_client(), secret.filter(|_| auth.grant == Grant::ClientCredentials))
        });
        let digest = Sha256::digest(json!([identity, server_url]).to_string());
        let stem = format!("{name}-{}", hex::encode(&digest[..12]));
        Self {
            name: name.into(),
            settings: settings.cloned().map(Arc::new),
            server_url: server_url.map(Into::into),
            file: Arc::new(SessionFile::new(directory, &stem)),
            net: net.clone(),
            secrets: Arc::new(secrets.clone()),
        }
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    pub fn get_grant(&self) -> Grant {
        self.settings.as_ref().map_or(Grant::AuthorizationCode, |auth| auth.grant)
    }

    pub fn has_tokens(&self) -> bool {
        self.read_session().is_ok_and(|session| session.tokens.is_some())
    }

    /// Whether `get_access_token` would contact the authorization server.
    pub fn needs_token_request(&self) -> bool {
        match self.read_session().ok().and_then(|session| session.tokens) {
            Some(tokens) => tokens.needs_renewal(Timestamp::now()),
            None => self.get_grant() == Grant::ClientCredentials,
        }
    }

    /// An unexpired token, renewed if necessary. `None` only for an MCP server with no `auth` and no login.
    pub async fn get_access_token(&self) -> Result<Option<String>> {
        match self.read_session()?.tokens {
            Some(tokens) if !tokens.needs_renewal(Timestamp::now()) => {
                return Ok(Some(tokens.access_token));
            }
            None if self.settings.is_none() => return Ok(None),
            None if self.get_grant() == Grant::AuthorizationCode => {
                return Err(self.make_login_error());
            }
            _ => {}
        }
        // A task of its own: if the caller is cancelled, a rotated refresh token is still stored.
        let client = self.clone();
        let renewal = tokio::spawn(async move { client.renew_access_token().await });
        renewal.await.map_err(|error| Error::Authorization(error.to_string()))?.map(Some)
    }

    /// Records that a server answered 401 to `access_token`. Returns whether the next
    /// `get_access_token` can give another one. A token that cannot be renewed is kept, since some
    /// servers answer 401 for a single forbidden operation.
    pub async fn invalidate_access_token(&self, access_token: &str) -> Result<bool> {
        let lock = self.file.acquire_lock().await?;
        let mut session = self.read_session()?;
        let Some(tokens) = &mut session.tokens else { return Ok(false) };
        if tokens.access_token != access_token {
            return Ok(true);
        }
        if tokens.refresh_token.is_none() && self.get_grant() == Grant::AuthorizationCode {
            return Ok(false);
        }
        tokens.mark_expired();
        lock.write_session(&session).map(|()| true)
    }

    /// Keeps an MCP server's `WWW-Authenticate` header, so that the next login requests its scopes.
    pub async fn record_challenge(&self, challenge: &str) -> Result<()> {
        let lock = self.file.acquire_lock().await?;
        let session = self.read_session()?;
        if session.challenge.as_deref() == Some(challenge) {
            return Ok(());
        }
        lock.write_session(&Session { challenge: Some(challenge.into()), ..session })
    }

    /// Returns whether there were tokens to delete.
    pub async fn delete_tokens(&self) -> Result<bool> {
        let lock = self.file.acquire_lock().await?;
        let had_tokens = self.has_tokens();
        lock.delete_session().map(|()| had_tokens)
    }

    async fn renew_access_token(&self) -> Result<String> {
        let lock = self.file.acquire_lock().await?;
        // Another process may have renewed the token while this one waited for the lock.
        let mut session = self.read_session()?;
        let old_tokens = session.tokens.clone();
        if let Some(tokens) = old_tokens.as_ref().filter(|it| !it.needs_renewal(Timestamp::now())) {
            return Ok(tokens.access_token.clone());
        }
        let result = match self.get_grant() {
            Grant::ClientCredentials => self.request_client_tokens(&mut session).await,
            Grant::AuthorizationCode => self.refresh_tokens(&mut session).await,
        };
        match result {
            Ok(tokens) => {
                let access_token = tokens.access_token.clone();
                lock.write_session(&Session { tokens: Some(tokens), ..session })?;
                Ok(access_token)
            }
            Err(error) => {
                if matches!(error, Error::LoginExpired { .. }) {
                    session.tokens.iter_mut().for_each(|tokens| tokens.refresh_token = None);
                    lock.write_session(&session)?;
                }
                // Renewal starts early, so the old token may still be valid.
                let valid_tokens = old_tokens.filter(|it| !it.is_expired(Timestamp::now()));
                valid_tokens.map(|tokens| tokens.access_token).ok_or(error)
            }
        }
    }

    async fn refresh_tokens(&self, session: &mut Session) -> Result<Tokens> {
        let refresh_token = session.tokens.as_ref().and_then(|it| it.refresh_token.as_deref());
        let (Some(refresh_token), Some(registration)) = (refresh_token, &mut session.registration)
        else {
            return Err(self.make_login_error());
        };
        let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        match self.fetch_tokens(registration, &grant).await {
            Ok(mut tokens) => {
                tokens.refresh_token.get_or_insert_with(|| refresh_token.into());
                Ok(tokens)
            }
            // A server may also have deleted a dynamically registered client.
            Err(Error::TokenRejected { code, reason, .. })
                if code == "invalid_grant"
                    || (code == "invalid_client" && self.settings.is_none()) =>
            {
                Err(Error::LoginExpired { name: self.name.to_string(), reason })
            }
            Err(error) => Err(error),
        }
    }

    async fn request_client_tokens(&self, session: &mut Session) -> Result<Tokens> {
        let auth = self.settings.as_deref().ok_or_else(|| self.make_login_error())?;
        let mut scopes = auth.scopes.clone();
        let discovery = self.discover_endpoints(session).await?;
        if let Some(discovery) = discovery.as_ref().filter(|_| scopes.is_empty()) {
            scopes = discovery.select_default_scopes().await;
            scopes.retain(|scope| scope != "offline_access");
        }
        let registration = self.make_registration(auth, discovery.as_ref(), session)?;
        let scope = scopes.join(" ");
        let mut grant = vec![("grant_type", "client_credentials")];
        grant.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        grant.extend(auth.list_extra_params());
        self.fetch_tokens(session.registration.insert(registration), &grant).await
    }

    /// `None` if the endpoints are configured.
    pub(super) async fn discover_endpoints(&self, session: &Session) -> Result<Option<Discovery>> {
        let is_configured = self.settings.as_ref().is_some_and(|auth| auth.token_url.is_some());
        let Some(url) = self.server_url.as_ref().filter(|_| !is_configured) else {
            return Ok(None);
        };
        Discovery::fetch_metadata(&self.net, url, session.challenge.as_deref()).await.map(Some)
    }

    /// The registration of a configured client, which stays bound to the first issuer that accepted it.
    pub(super) fn make_registration(
        &self,
        auth: &Auth,
        discovery: Option<&Discovery>,
        session: &Session,
    ) -> Result<Registration> {
        let mut registration = match discovery {
            Some(discovery) => discovery.make_registration(&auth.client_id),
            None => Registration {
                issuer: None,
                token_url: auth.token_url.clone().unwrap_or_default(),
                client_id: auth.client_id.clone(),
                issued_secret: None,
                client_auth: None,
                resource: self.server_url.as_deref().map(Into::into),
            },
        };
        if let Some(old) = &session.registration {
            if old.issuer != registration.issuer {
                let describe = |it: &Registration| it.issuer.clone().unwrap_or("none".into());
                let (old, new) = (describe(old), describe(&registration));
                return Err(Error::IssuerChanged { name: self.name.to_string(), old, new });
            }
            registration.client_auth = registration.client_auth.or(old.client_auth);
        }
        if let Some(resource) = auth.params.get("resource") {
            registration.resource = Some(resource.clone()).filter(|it| !it.is_empty());
        }
        Ok(registration)
    }

    pub(super) async fn fetch_tokens(
        &self,
        registration: &mut Registration,
        grant: &[(&str, &str)],
    ) -> Result<Tokens> {
        let auth = self.settings.as_deref();
        registration.client_auth = auth.and_then(|it| it.client_auth).or(registration.client_auth);
        let issued_secret = registration.issued_secret.clone();
        if let Some(secret) = &issued_secret {
            self.secrets.add_token(secret);
        }
        let client_secret = auth.and_then(|it| it.client_secret.as_ref());
        let client_secret = client_secret.or(issued_secret.as_ref()).map(String::as_str);
        let request = TokenRequest { net: &self.net, secrets: &self.secrets, client_secret, grant };
        request.fetch_tokens(registration).await
    }

    /// Every token that this process reads becomes a secret to redact.
    pub(super) fn read_session(&self) -> Result<Session> {
        let session = self.file.read_session()?;
        if let Some(Tokens { access_token, refresh_token, .. }) = &session.tokens {
            refresh_token.iter().chain([access_token]).for_each(|it| self.secrets.add_token(it));
        }
        Ok(session)
    }

    fn make_login_error(&self) -> Error {
        Error::LoginRequired { name: self.name.to_string() }
    }
}

impl fmt::Debug for OAuthClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthClient").field("name", &self.name).finish_non_exhaustive()
    }
}
