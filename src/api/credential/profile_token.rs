//! Loading and renewing a profile's access token.

use std::{path::Path, sync::Arc};

use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{
    context::create_context,
    environment::{MAX_FILE_BYTES, get_variable, read_json_file},
    profile::{Profile, remove_empty_fields},
    token::{REFRESH_MARGIN_SECONDS, Token},
};
use crate::{
    api::{
        error::{Error, ErrorKind},
        error_body::ErrorBody,
        headers::hide_secrets,
    },
    config::read_text,
    secret_file::{SecretFileLock, write_secret_file},
};

const FEDERATION_BETAS: &str = "oauth-2025-04-20,oidc-federation-2026-04-01";
const ACCESSIBLE_TO_OTHERS: u32 = 0o077;
/// A token that cannot be refreshed is still used if it is valid for this long.
const MIN_VALIDITY_SECONDS: i64 = 30;
const DEFAULT_LIFETIME_SECONDS: i64 = 3600;

impl Profile {
    /// Runs as a task: a cancelled request must not lose a refresh token that has been rotated.
    pub async fn fetch_token(self: &Arc<Self>, rejected: Option<Token>) -> Result<Token, Error> {
        let profile = self.clone();
        let task =
            tokio::spawn(async move { profile.load_or_renew_token(rejected.as_ref()).await });
        task.await.map_err(|error| self.create_error(&error.to_string()))?
    }

    async fn load_or_renew_token(&self, rejected: Option<&Token>) -> Result<Token, Error> {
        let is_usable = |token: &Token, margin_seconds| {
            let secret = token.secret.expose_secret();
            token.is_valid_for(margin_seconds)
                && rejected.is_none_or(|rejected| rejected.secret.expose_secret() != secret)
        };
        let (_, stored) = self.read_credentials()?;
        if let Some(token) = stored.clone().filter(|it| is_usable(it, REFRESH_MARGIN_SECONDS)) {
            return Ok(token);
        }
        let client_id = self.config["authentication"]["client_id"].as_str();
        let result = match (self.credentials_path.as_deref(), client_id) {
            (Some(path), Some(client_id)) if !self.is_federated() => {
                // Another process may have refreshed meanwhile, and a second refresh would revoke that.
                let _lock = SecretFileLock::acquire_lock(path).await.map_err(|error| {
                    self.create_error(&format!("cannot lock {}: {error}", path.display()))
                })?;
                match self.read_credentials()? {
                    (_, Some(token)) if is_usable(&token, REFRESH_MARGIN_SECONDS) => Ok(token),
                    (credentials, _) => self.refresh_token(path, credentials, client_id).await,
                }
            }
            _ if self.is_federated() => self.exchange_identity_token().await,
            // With no client id, another program rotates the file.
            _ => return stored.ok_or_else(|| self.create_error("it has no access_token")),
        };
        result.or_else(|error| stored.filter(|it| is_usable(it, MIN_VALIDITY_SECONDS)).ok_or(error))
    }

    fn read_credentials(&self) -> Result<(Value, Option<Token>), Error> {
        let path = self.credentials_path.as_deref();
        let file = path.map(|path| read_json_file(path, ACCESSIBLE_TO_OTHERS)).transpose()?;
        let credentials = file.flatten().unwrap_or_else(|| json!({}));
        let token = self.parse_token(&credentials).ok();
        Ok((credentials, token))
    }

    fn parse_token(&self, credentials: &Value) -> Result<Token, Error> {
        let token = Token::parse_token(
            credentials["access_token"].as_str().unwrap_or_default(),
            &self.label,
        )?;
        Ok(Token { expires_at: parse_seconds(&credentials["expires_at"]), ..token })
    }

    async fn refresh_token(
        &self,
        path: &Path,
        mut credentials: Value,
        client_id: &str,
    ) -> Result<Token, Error> {
        let refresh_token = credentials["refresh_token"].as_str().map(String::from);
        let refresh_token =
            refresh_token.ok_or_else(|| self.create_error("it has no refresh_token"))?;
        let grant = json!({
            "grant_type": "refresh_token", "refresh_token": refresh_token, "client_id": client_id,
        });
        let token =
            self.request_token(&grant, Self::OAUTH_BETA, &refresh_token, &mut credentials).await?;
        write_secret_file(path, &credentials).map_err(|error| {
            self.create_error(&format!("cannot write {}: {error}", path.display()))
        })?;
        Ok(token)
    }

    async fn exchange_identity_token(&self) -> Result<Token, Error> {
        let authentication = &self.config["authentication"];
        let path = authentication["identity_token"]["path"].as_str().map(String::from);
        // Read every time: Kubernetes rotates the file.
        let assertion = match path.or_else(|| get_variable("ANTHROPIC_IDENTITY_TOKEN_FILE")) {
            Some(path) => read_text(Path::new(&path), MAX_FILE_BYTES)
                .map_err(|error| self.create_error(&format!("cannot read {path}: {error}")))?,
            None => get_variable("ANTHROPIC_IDENTITY_TOKEN")
                .ok_or_else(|| self.create_error("ANTHROPIC_IDENTITY_TOKEN_FILE is not set"))?,
        };
        let mut grant = json!({
            "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
            "assertion": assertion.trim(),
            "federation_rule_id": authentication["federation_rule_id"],
            "organization_id": self.config["organization_id"],
            "service_account_id": authentication["service_account_id"],
            "workspace_id": self.config["workspace_id"],
        });
        remove_empty_fields(&mut grant);
        let mut credentials = json!({});
        let token = self
            .request_token(&grant, FEDERATION_BETAS, assertion.trim(), &mut credentials)
            .await?;
        if let Some(path) = &self.credentials_path {
            // Only a cache: without it, the next process makes its own exchange.
            let _ = write_secret_file(path, &credentials);
        }
        Ok(token)
    }

    /// Posts `grant`, which contains `secret`, and updates `credentials` from the response.
    async fn request_token(
        &self,
        grant: &Value,
        betas: &str,
        secret: &str,
        credentials: &mut Value,
    ) -> Result<Token, Error> {
        let request = http::Request::post(self.base.append_path("/v1/oauth/token").as_str())
            .header("content-type", "application/json")
            .header("anthropic-beta", betas)
            .body(grant.to_string().into())
            .map_err(|error| self.create_error(&error.to_string()))?;
        let create_transient =
            |reason: &str| Error { kind: ErrorKind::Other, ..self.create_error(reason) };
        let response = create_context(&self.net).http_send_as_string(request).await;
        let response = response.map_err(|error| create_transient(&error.to_string()))?;
        let status = response.status();
        if !status.is_success() {
            let message = ErrorBody::parse_body(&hide_secrets(response.body(), [secret])).message;
            let reason = format!("the token endpoint answered {status}: {message}");
            let is_transient = status.is_server_error() || status == 429;
            return Err(if is_transient {
                create_transient(&reason)
            } else {
                self.create_error(&reason)
            });
        }
        let body: Value = serde_json::from_str(response.body()).unwrap_or_default();
        let lifetime = parse_seconds(&body["expires_in"]).unwrap_or(DEFAULT_LIFETIME_SECONDS);
        (credentials["version"], credentials["type"]) = ("1.0".into(), "oauth_token".into());
        credentials["access_token"] = body["access_token"].clone();
        credentials["expires_at"] = Timestamp::now().as_second().saturating_add(lifetime).into();
        if body["refresh_token"].is_string() {
            credentials["refresh_token"] = body["refresh_token"].clone();
        }
        self.parse_token(credentials)
    }

    fn create_error(&self, reason: &str) -> Error {
        Error::setup(format!(
            "No token could be obtained from {}: {}. Log in again, or set ANTHROPIC_API_KEY.",
            self.label,
            reason.trim_end_matches('.')
        ))
    }
}

/// The whole part of a number, or of a string that holds one.
fn parse_seconds(value: &Value) -> Option<i64> {
    value.to_string().trim_matches('"').split('.').next()?.parse().ok()
}
