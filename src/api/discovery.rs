//! Finding the endpoint from the configuration and the official SDK's environment variables.
//!
//! Each provider reads only its own variables, so one provider's key never reaches another.

use reqwest::header::{HeaderMap, HeaderName};

use super::{
    base_url::{ANTHROPIC, BaseUrl},
    credential::{
        AwsSigner, Credential, GoogleCredentials, Profile, TokenSource, create_context,
        find_aws_region, get_variable,
    },
    endpoint::Endpoint,
    error::Error,
    headers::{create_sensitive_value, parse_custom_headers},
    route::Route,
};
use crate::{
    config::{Config, Home, Provider},
    net::Net,
};

const BETA_HEADER: HeaderName = HeaderName::from_static("anthropic-beta");

struct Discovery<'a> {
    config: &'a Config,
    net: Net,
    custom_headers: HeaderMap,
}

impl Endpoint {
    /// Reads only variables and files: commands run, and tokens are fetched, on first use.
    /// `None` when there is neither a credential nor another endpoint.
    pub fn find_endpoint(config: &Config, home: &Home) -> Result<Option<Self>, Error> {
        let custom_headers = get_variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
        let custom_headers = parse_custom_headers(&custom_headers)?;
        let mut discovery =
            Discovery { config, net: Net::new(config.ca_file.clone()), custom_headers };
        let mut endpoint = match config.provider {
            Provider::Anthropic => discovery.find_anthropic(home)?,
            Provider::Bedrock => discovery.find_bedrock()?,
            Provider::Vertex => discovery.find_vertex()?,
            Provider::Foundry => discovery.find_foundry()?,
        };
        let is_usable = endpoint.credential.is_some()
            || discovery.has_custom_credential()
            || endpoint.label != ANTHROPIC;
        endpoint.label = config.secrets.redact(&endpoint.label).into_owned();
        endpoint.custom_headers = discovery.custom_headers;
        Ok(is_usable.then_some(endpoint))
    }
}

impl Discovery<'_> {
    fn find_anthropic(&mut self, home: &Home) -> Result<Endpoint, Error> {
        let base = self.get_base_url("ANTHROPIC_BASE_URL");
        let base = base.as_deref().map(BaseUrl::parse).transpose()?;
        let create_endpoint = |base: Option<BaseUrl>, credential| {
            let base = base.map_or_else(|| BaseUrl::parse(ANTHROPIC), Ok)?;
            Ok(Endpoint::new(Provider::Anthropic, base, credential))
        };
        let key = self.find_key(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])?;
        if key.is_some() || self.has_custom_credential() {
            return create_endpoint(base, key);
        }
        // A credential that no variable selects goes only to the address that it belongs to.
        let is_same_base = |other: &BaseUrl| base.as_ref().is_none_or(|base| base == other);
        let mut profile = Profile::find_selected(&self.net)?;
        if profile.is_none() {
            if let Some(saved) = Endpoint::load_saved(home)?.filter(|it| is_same_base(&it.base)) {
                return Ok(saved);
            }
            profile = Profile::find_active(&self.net)?.filter(|it| is_same_base(&it.base));
        }
        let Some(profile) = profile else { return create_endpoint(base, None) };
        let mut betas = self.take_betas();
        betas.retain(|beta| beta != Profile::OAUTH_BETA);
        betas.push(Profile::OAUTH_BETA.into());
        self.custom_headers.insert(BETA_HEADER, create_sensitive_value(&betas.join(","))?);
        if let Some(id) = profile.get_workspace_header() {
            let value = create_sensitive_value(id)?;
            self.custom_headers.entry("anthropic-workspace-id").or_insert(value);
        }
        let base = base.unwrap_or_else(|| profile.base.clone());
        create_endpoint(Some(base), Some(Credential::from_source(TokenSource::Profile(profile))))
    }

    fn find_bedrock(&mut self) -> Result<Endpoint, Error> {
        let context = create_context(&self.net);
        let get_region = || check_host_label("AWS_REGION", find_aws_region(&context)?);
        let mantle_url = get_variable("ANTHROPIC_BEDROCK_MANTLE_BASE_URL");
        let url = match mantle_url.clone().or(self.get_base_url("ANTHROPIC_BEDROCK_BASE_URL")) {
            Some(url) => url,
            None => format!("https://bedrock-runtime.{}.amazonaws.com", get_region()?),
        };
        let is_mantle = mantle_url.is_some() || url.contains("bedrock-mantle.");
        let credential = match self.find_key(&["AWS_BEARER_TOKEN_BEDROCK"])? {
            None if !self.has_custom_credential() => {
                let service = if is_mantle { "bedrock-mantle" } else { "bedrock" };
                let signer = AwsSigner::new(context.clone(), service, &get_region()?);
                Some(Credential::from_aws_signer(signer))
            }
            key => key,
        };
        let base = BaseUrl::parse(&url)?;
        if is_mantle || base.label().ends_with("/anthropic") {
            return Ok(Endpoint::new(Provider::Bedrock, base, credential));
        }
        let endpoint = Endpoint::new(Provider::Bedrock, BaseUrl::parse_verbatim(&url)?, credential);
        Ok(Endpoint { route: Route::BedrockInvoke { betas: self.take_betas() }, ..endpoint })
    }

    fn find_vertex(&self) -> Result<Endpoint, Error> {
        let region = check_host_label("CLOUD_ML_REGION", get_variable("CLOUD_ML_REGION"))?;
        let url = self.get_base_url("ANTHROPIC_VERTEX_BASE_URL").unwrap_or_else(|| {
            match region.as_str() {
                "global" => "https://aiplatform.googleapis.com/v1".into(),
                "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com/v1"),
                _ => format!("https://{region}-aiplatform.googleapis.com/v1"),
            }
        });
        let mut project = ["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"]
            .into_iter()
            .find_map(get_variable);
        let mut credential = self.find_key(&[])?;
        if credential.is_none() && !self.has_custom_credential() {
            let google = GoogleCredentials::find_credentials(create_context(&self.net))?;
            project = project.or_else(|| google.get_project_id());
            credential = Some(Credential::from_source(TokenSource::Google(google)));
        }
        let project = project.ok_or_else(|| {
            Error::setup("Vertex AI needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
        })?;
        let endpoint = Endpoint::new(Provider::Vertex, BaseUrl::parse_verbatim(&url)?, credential);
        Ok(Endpoint { route: Route::Vertex { project, region }, ..endpoint })
    }

    fn find_foundry(&self) -> Result<Endpoint, Error> {
        const RESOURCE: &str = "ANTHROPIC_FOUNDRY_RESOURCE";
        const BASE_URL: &str = "ANTHROPIC_FOUNDRY_BASE_URL";
        let url = match (get_variable(RESOURCE), get_variable(BASE_URL), &self.config.base_url) {
            (Some(_), Some(_), _) => {
                return Err(Error::setup(format!("Set {RESOURCE} or {BASE_URL}, not both.")));
            }
            (None, Some(url), _) => url,
            (None, None, Some(url)) => url.clone(),
            (resource, None, _) => {
                let resource = check_host_label(RESOURCE, resource)?;
                format!("https://{resource}.services.ai.azure.com/anthropic")
            }
        };
        let credential = self.find_key(&["ANTHROPIC_FOUNDRY_API_KEY"])?;
        if credential.is_none() && !self.has_custom_credential() {
            return Err(Error::setup(
                "Microsoft Foundry needs a credential. Set ANTHROPIC_FOUNDRY_API_KEY, or an \
                 api_key_command that prints a key or an Entra token.",
            ));
        }
        Ok(Endpoint::new(Provider::Foundry, BaseUrl::parse(&url)?, credential))
    }

    fn get_base_url(&self, variable: &str) -> Option<String> {
        get_variable(variable).or_else(|| self.config.base_url.clone())
    }

    /// From the first of `variables` that is set, or else `api_key_command`.
    fn find_key(&self, variables: &[&str]) -> Result<Option<Credential>, Error> {
        if self.has_custom_credential() {
            return Ok(None);
        }
        let key = variables.iter().find_map(|name| Some((get_variable(name)?, name)));
        if let Some((key, name)) = key {
            return Credential::from_key(&key, name).map(Some);
        }
        Ok(self.config.api_key_command.clone().map(|argv| {
            let directory = self.config.folder.clone();
            Credential::from_source(TokenSource::Command { argv, directory })
        }))
    }

    fn has_custom_credential(&self) -> bool {
        ["authorization", "x-api-key"].iter().any(|name| self.custom_headers.contains_key(*name))
    }

    fn take_betas(&mut self) -> Vec<String> {
        let header = self.custom_headers.remove(BETA_HEADER);
        let betas = header.as_ref().and_then(|value| value.to_str().ok()).unwrap_or_default();
        betas.split(',').map(str::trim).filter(|it| !it.is_empty()).map(String::from).collect()
    }
}

/// The value becomes part of a host name, so it must not be able to name another host.
fn check_host_label(variable: &str, value: Option<String>) -> Result<String, Error> {
    let value =
        value.ok_or_else(|| Error::setup(format!("The provider needs {variable}. Set it.")))?;
    if !value.chars().all(|character| character.is_ascii_alphanumeric() || character == '-') {
        return Err(Error::setup(format!(
            "{variable} may contain only letters, digits and hyphens. Set it to a name, not a URL."
        )));
    }
    Ok(value)
}
