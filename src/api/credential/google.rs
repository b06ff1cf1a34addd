//! Google's Application Default Credentials.
//!
//! The source is chosen here, because reqsign's chain would fall back from a file that fails to
//! the instance's service account.

use std::path::PathBuf;

use reqsign_core::{Context, ProvideCredential};
use reqsign_google::{
    AuthorizedUserCredentialProvider, Credential, ServiceAccountTokenCredentialProvider,
    StaticCredentialProvider, VmMetadataCredentialProvider,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    context::convert_error,
    environment::{get_variable, read_json_file},
    token::Token,
};
use crate::api::error::Error;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const DEFAULT_TOKEN_URI: &str = "https://oauth2.googleapis.com/token";
const REMEDY: &str =
    "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS.";

pub struct GoogleCredentials {
    pub label: String,
    context: Context,
    /// `None` selects the metadata server.
    file: Option<Value>,
}

impl GoogleCredentials {
    pub fn find_credentials(context: Context) -> Result<Self, Error> {
        let explicit_path = get_variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
        if let Some(path) = explicit_path.clone().or_else(get_gcloud_file_path) {
            let (label, file) = (path.display().to_string(), read_json_file(&path, 0)?);
            if file.is_some() {
                return Ok(Self { label, context, file });
            }
            if explicit_path.is_some() {
                return Err(Error::setup(format!(
                    "GOOGLE_APPLICATION_CREDENTIALS names {label}, which does not exist."
                )));
            }
        }
        Ok(Self { label: "Google's metadata server".into(), context, file: None })
    }

    pub fn get_project_id(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        file["project_id"].as_str().or(file["quota_project_id"].as_str()).map(String::from)
    }

    pub async fn fetch_token(&self) -> Result<Token, Error> {
        let credential = self.load_credential().await.and_then(|credential| {
            let token = credential.as_ref().and_then(Credential::token).cloned();
            token.ok_or_else(|| reqsign_core::Error::credential_invalid("it gave no access token"))
        });
        let token = credential.map_err(|error| convert_error(&self.label, &error, REMEDY))?;
        let expires_at = token.expires_at().map(reqsign_core::time::Timestamp::as_second);
        Ok(Token { expires_at, ..Token::parse_token(token.access_token(), &self.label)? })
    }

    async fn load_credential(&self) -> reqsign_core::Result<Option<Credential>> {
        let context = &self.context;
        let Some(file) = &self.file else {
            let provider = VmMetadataCredentialProvider::new().with_scope(SCOPE);
            // Outside Google Cloud there is no such server, and a retry cannot help.
            let result = provider.provide_credential(context).await;
            return result.map_err(|error| error.set_retryable(false));
        };
        let token_uri = file["token_uri"].as_str().unwrap_or(DEFAULT_TOKEN_URI);
        match file["type"].as_str() {
            Some("service_account") => {
                let provider = ServiceAccountTokenCredentialProvider::new(parse_fields(file)?);
                provider
                    .with_scope(SCOPE)
                    .with_token_uri(token_uri)?
                    .provide_credential(context)
                    .await
            }
            Some("authorized_user") => {
                let provider = AuthorizedUserCredentialProvider::new(parse_fields(file)?);
                provider.with_token_uri(token_uri)?.provide_credential(context).await
            }
            // Workload identity federation and impersonation.
            _ => {
                let provider = StaticCredentialProvider::new(file.to_string());
                provider.with_scope(SCOPE).provide_credential(context).await
            }
        }
    }
}

fn get_gcloud_file_path() -> Option<PathBuf> {
    let directory = get_variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(|| {
        let app_data = get_variable("APPDATA").map(PathBuf::from);
        Some(app_data.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("gcloud"))
    });
    Some(directory?.join("application_default_credentials.json"))
}

/// The parser's own message could quote a secret.
fn parse_fields<'a, T: Deserialize<'a>>(file: &'a Value) -> reqsign_core::Result<T> {
    T::deserialize(file)
        .map_err(|_| reqsign_core::Error::config_invalid("a required field is missing or invalid"))
}
