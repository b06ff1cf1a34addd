//! A credential, with the token that it last produced.

use std::{path::PathBuf, sync::Arc};

use reqwest::{Request, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::{
    aws::AwsSigner,
    command::run_key_command,
    google::GoogleCredentials,
    profile::Profile,
    token::{REFRESH_MARGIN_SECONDS, Token},
};
use crate::api::{error::Error, headers::list_secrets};

#[derive(Clone)]
pub struct Credential {
    /// Where it came from, for messages.
    pub source: String,
    kind: CredentialKind,
}

#[derive(Clone)]
enum CredentialKind {
    Fixed(SecretString),
    /// The lock makes concurrent requests share one fetch.
    Renewable(Arc<Mutex<TokenCache>>),
    Aws(Arc<AwsSigner>),
}

pub enum TokenSource {
    Command { argv: Vec<String>, directory: PathBuf },
    Profile(Arc<Profile>),
    Google(GoogleCredentials),
}

struct TokenCache {
    source: TokenSource,
    token: Option<Token>,
    /// The last token that the API rejected. A profile's file may still hold it.
    rejected_token: Option<Token>,
}

impl Credential {
    pub fn from_key(text: &str, source: &str) -> Result<Self, Error> {
        let kind = CredentialKind::Fixed(Token::parse_token(text, source)?.secret);
        Ok(Self { source: source.into(), kind })
    }

    pub fn from_source(source: TokenSource) -> Self {
        let label = match &source {
            TokenSource::Command { .. } => "api_key_command".into(),
            TokenSource::Profile(profile) => profile.label.clone(),
            TokenSource::Google(credentials) => credentials.label.clone(),
        };
        let cache = TokenCache { source, token: None, rejected_token: None };
        Self { source: label, kind: CredentialKind::Renewable(Arc::new(Mutex::new(cache))) }
    }

    pub fn from_aws_signer(signer: AwsSigner) -> Self {
        Self { source: "the AWS credential chain".into(), kind: CredentialKind::Aws(signer.into()) }
    }

    pub fn get_fixed_key(&self) -> Option<&str> {
        match &self.kind {
            CredentialKind::Fixed(key) => Some(key.expose_secret()),
            _ => None,
        }
    }

    /// Signs `request`, or adds the headers that `create_headers` makes of the key.
    pub async fn authorize_request(
        &self,
        request: &mut Request,
        create_headers: impl FnOnce(&SecretString) -> Result<HeaderMap, Error>,
    ) -> Result<(), Error> {
        let headers = match &self.kind {
            CredentialKind::Fixed(key) => create_headers(key),
            CredentialKind::Renewable(cache) => {
                create_headers(&cache.lock().await.get_token().await?.secret)
            }
            CredentialKind::Aws(signer) => return signer.sign_request(request).await,
        };
        request.headers_mut().extend(headers?);
        Ok(())
    }

    /// Returns whether another token can be fetched. One that is newer than `rejected_headers` is kept.
    pub async fn invalidate_headers(&self, rejected_headers: &HeaderMap) -> bool {
        match &self.kind {
            CredentialKind::Fixed(_) => return false,
            CredentialKind::Renewable(cache) => {
                let mut cache = cache.lock().await;
                let was_sent = |token: &mut Token| {
                    list_secrets(rejected_headers).any(|text| text == token.secret.expose_secret())
                };
                if let Some(token) = cache.token.take_if(was_sent) {
                    cache.rejected_token = Some(token);
                }
            }
            CredentialKind::Aws(signer) => signer.clear_cache().await,
        }
        true
    }
}

impl TokenCache {
    async fn get_token(&mut self) -> Result<Token, Error> {
        if let Some(token) =
            self.token.as_ref().filter(|it| it.is_valid_for(REFRESH_MARGIN_SECONDS))
        {
            return Ok(token.clone());
        }
        let token = match &self.source {
            TokenSource::Command { argv, directory } => run_key_command(argv, directory).await?,
            TokenSource::Profile(profile) => {
                profile.fetch_token(self.rejected_token.clone()).await?
            }
            TokenSource::Google(credentials) => credentials.fetch_token().await?,
        };
        Ok(self.token.insert(token).clone())
    }
}
