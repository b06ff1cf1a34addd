//! Where requests go, how they are authorized, and what the provider lacks.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use reqwest::{
    Request,
    header::{AUTHORIZATION, HeaderMap},
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::{
    base_url::{ANTHROPIC, BaseUrl},
    credential::Credential,
    error::Error,
    headers::{create_sensitive_value, list_secrets},
    optional_field::{FieldSet, OptionalField},
    route::Route,
};
use crate::{
    config::{Config, Home, Provider},
    secret_file::write_secret_file,
};

const SAVED_FILE_NAME: &str = "endpoint.json";
const X_API_KEY: &str = "x-api-key";

#[derive(Clone)]
pub struct Endpoint {
    pub(super) provider: Provider,
    pub(super) route: Route,
    pub(super) base: BaseUrl,
    pub(super) credential: Option<Credential>,
    /// They replace the request's own headers.
    pub(super) custom_headers: HeaderMap,
    pub(super) label: String,
}

/// The key belongs to the address that it was saved with.
#[derive(Serialize, Deserialize)]
struct SavedEndpoint {
    base_url: String,
    key: Option<String>,
}

impl Endpoint {
    pub(super) fn new(provider: Provider, base: BaseUrl, credential: Option<Credential>) -> Self {
        let (label, custom_headers) = (base.label(), HeaderMap::new());
        Self { provider, route: Route::Messages, base, credential, custom_headers, label }
    }

    /// From what a person typed: a key, a base URL, or both. Reads no credential from anywhere else.
    pub fn typed(base_url: Option<&str>, key: Option<&str>) -> Result<Self, Error> {
        Self::from_parts(base_url, key, "what was typed")
    }

    /// Saves it for `find`, in a file that only its owner can read. Returns the file.
    pub fn save(&self, home: &Home) -> io::Result<PathBuf> {
        let key = self.credential.as_ref().and_then(Credential::get_fixed_key).map(String::from);
        let path = home.config_dir.join(SAVED_FILE_NAME);
        write_secret_file(&path, &SavedEndpoint { base_url: self.base.as_str().into(), key })?;
        Ok(path)
    }

    /// The base URL, without credentials.
    pub fn label(&self) -> String {
        self.label.clone()
    }

    /// Where the key comes from, if there is one.
    pub fn key_source(&self) -> Option<&str> {
        self.credential.as_ref().map(|credential| credential.source.as_str())
    }

    /// No cloud provider has the Models API.
    pub fn has_model_list(&self) -> bool {
        self.provider == Provider::Anthropic
    }

    pub(super) fn list_unsupported_fields(&self) -> FieldSet {
        match self.provider {
            Provider::Anthropic | Provider::Foundry => [].into(),
            Provider::Vertex => [OptionalField::TopLevelCacheControl].into(),
            Provider::Bedrock => {
                [OptionalField::TopLevelCacheControl, OptionalField::WebSearch].into()
            }
        }
    }

    pub(super) fn list_warnings(
        &self,
        config: &Config,
        model: &str,
        is_known: bool,
    ) -> Vec<String> {
        let mut warnings = vec![];
        if config.web_search && self.list_unsupported_fields().contains(&OptionalField::WebSearch) {
            warnings.push(format!("{} has no web search, so web_search is ignored", self.provider));
        }
        if self.provider == Provider::Bedrock && model.starts_with("claude-") {
            warnings.push(format!(
                "{model} is not a Bedrock model id. Set `model` to one such as \
                 global.anthropic.{model}"
            ));
        }
        if !is_known && !self.has_model_list() {
            warnings.push(format!(
                "{model} is not a known model, so it is sent no thinking or effort. Name the \
                 model that it runs under [deployments]"
            ));
        }
        warnings
    }

    /// Whether requests for `model` stay in one region or geography, which costs more.
    pub(super) fn is_regional(&self, model: &str) -> bool {
        match &self.route {
            Route::Vertex { region, .. } => region != "global",
            _ => self.provider == Provider::Bedrock && !model.contains("global."),
        }
    }

    pub(super) async fn authorize_request(&self, request: &mut Request) -> Result<(), Error> {
        let headers = request.headers_mut();
        headers.extend(self.custom_headers.clone());
        if let Some(basic_auth) = self.base.basic_auth() {
            headers.entry(AUTHORIZATION).or_insert(create_sensitive_value(&basic_auth)?);
        }
        if let Some(credential) = &self.credential {
            credential
                .authorize_request(request, |key| self.create_key_headers(key.expose_secret()))
                .await?;
        }
        if self.provider != Provider::Anthropic
            && list_secrets(request.headers()).any(|secret| secret.starts_with("sk-ant-"))
        {
            return Err(Error::setup(format!(
                "An Anthropic key (sk-ant-…) is never sent to {}. Remove it from {}.",
                self.provider,
                self.key_source().unwrap_or("ANTHROPIC_CUSTOM_HEADERS"),
            )));
        }
        Ok(())
    }

    /// Discards the credential in `rejected_headers`. Returns whether another can be obtained.
    pub(super) async fn invalidate_credential(&self, rejected_headers: &HeaderMap) -> bool {
        let Some(credential) = &self.credential else { return false };
        credential.invalidate_headers(rejected_headers).await
    }

    pub(super) fn load_saved(home: &Home) -> Result<Option<Self>, Error> {
        Self::load_file(&home.config_dir.join(SAVED_FILE_NAME))
    }

    fn create_key_headers(&self, key: &str) -> Result<HeaderMap, Error> {
        // Foundry takes an Entra token, which is a JWT, as a bearer token, and a key otherwise.
        let is_jwt = key.starts_with("eyJ") && key.contains('.');
        let (names, value): (&[&'static str], _) = match self.provider {
            Provider::Foundry if !is_jwt => (&[X_API_KEY, "api-key"], key.into()),
            _ if self.base.basic_auth().is_some() => (&[X_API_KEY], key.into()),
            _ => (&["authorization"], format!("Bearer {key}")),
        };
        let mut headers = HeaderMap::new();
        for name in names {
            headers.insert(*name, create_sensitive_value(&value)?);
        }
        Ok(headers)
    }

    fn from_parts(base_url: Option<&str>, key: Option<&str>, source: &str) -> Result<Self, Error> {
        let is_given = |text: &&str| !text.trim().is_empty();
        let base = BaseUrl::parse(base_url.filter(is_given).unwrap_or(ANTHROPIC))?;
        let key = key.filter(is_given).map(|key| Credential::from_key(key, source)).transpose()?;
        if key.is_none() && base.label() == ANTHROPIC {
            return Err(Error::setup(
                "Anthropic's API needs a key. Give one, or another base URL.",
            ));
        }
        Ok(Self::new(Provider::Anthropic, base, key))
    }

    fn load_file(path: &Path) -> Result<Option<Self>, Error> {
        let name = path.display().to_string();
        let create_error = |reason: String| {
            Error::setup(format!(
                "{name} cannot be read: {reason}. Delete it and enter the key again."
            ))
        };
        let text = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|error| create_error(error.to_string()))?,
        };
        // The parser's own message could quote the key.
        let saved: SavedEndpoint = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| create_error(format!("line {} is damaged", error.line())))?;
        Self::from_parts(Some(&saved.base_url), saved.key.as_deref(), &name).map(Some)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Endpoint").field(&self.label).finish()
    }
}
