//! Finding and reading the official SDK's credential profiles and its workload identity federation.

use std::{path::PathBuf, sync::Arc};

use serde_json::{Value, json};

use super::environment::{MAX_FILE_BYTES, get_variable, read_json_file};
use crate::{
    api::{
        base_url::{ANTHROPIC, BaseUrl},
        error::Error,
    },
    config::read_text,
    net::Net,
};

const WRITABLE_BY_OTHERS: u32 = 0o022;

pub struct Profile {
    pub label: String,
    /// The deployment that issues its tokens.
    pub base: BaseUrl,
    pub(super) config: Value,
    /// `None` for federation by variables alone.
    pub(super) credentials_path: Option<PathBuf>,
    pub(super) net: Net,
}

impl Profile {
    pub const OAUTH_BETA: &str = "oauth-2025-04-20";

    /// From `ANTHROPIC_PROFILE`, or else the federation variables.
    pub fn find_selected(net: &Net) -> Result<Option<Arc<Self>>, Error> {
        if let Some(name) = get_variable("ANTHROPIC_PROFILE") {
            return Self::load_profile(&name, net).map(Some);
        }
        let is_set = |name| get_variable(name).is_some();
        if is_set("ANTHROPIC_FEDERATION_RULE_ID")
            && is_set("ANTHROPIC_ORGANIZATION_ID")
            && (is_set("ANTHROPIC_IDENTITY_TOKEN") || is_set("ANTHROPIC_IDENTITY_TOKEN_FILE"))
        {
            let config = json!({"authentication": {"type": "oidc_federation"}});
            return Self::from_config("the federation variables".into(), config, None, net)
                .map(Some);
        }
        Ok(None)
    }

    /// The profile that `active_config` names, or else `default`. A broken `default` is an error
    /// only if `ANTHROPIC_CONFIG_DIR` is set.
    pub fn find_active(net: &Net) -> Result<Option<Arc<Self>>, Error> {
        let pointer = read_text(&get_config_directory().join("active_config"), MAX_FILE_BYTES);
        let name = pointer.as_deref().map(str::trim).ok().filter(|name| !name.is_empty());
        match Self::load_profile(name.unwrap_or("default"), net) {
            Err(_) if name.is_none() && get_variable("ANTHROPIC_CONFIG_DIR").is_none() => Ok(None),
            result => result.map(Some),
        }
    }

    /// A federated token is already scoped to its workspace.
    pub fn get_workspace_header(&self) -> Option<&str> {
        self.config["workspace_id"].as_str().filter(|_| !self.is_federated())
    }

    fn load_profile(name: &str, net: &Net) -> Result<Arc<Self>, Error> {
        if name.starts_with('.') || name.contains(['/', '\\']) {
            return Err(Error::setup(format!("{name:?} is not a valid Anthropic profile name.")));
        }
        let get_path =
            |directory| get_config_directory().join(directory).join(format!("{name}.json"));
        let path = get_path("configs");
        let mut config = read_json_file(&path, WRITABLE_BY_OTHERS)?.ok_or_else(|| {
            Error::setup(format!(
                "The Anthropic profile {name} has no file {}. Check ANTHROPIC_PROFILE and \
                 ANTHROPIC_CONFIG_DIR.",
                path.display()
            ))
        })?;
        remove_empty_fields(&mut config);
        let credentials_path = match config["authentication"]["credentials_path"].as_str() {
            Some(path) => (path.strip_prefix("~/").zip(std::env::home_dir()))
                .map_or_else(|| path.into(), |(rest, home)| home.join(rest)),
            None => get_path("credentials"),
        };
        let label = format!("the Anthropic profile {name}");
        Self::from_config(label, config, Some(credentials_path), net)
    }

    fn from_config(
        label: String,
        mut config: Value,
        credentials_path: Option<PathBuf>,
        net: &Net,
    ) -> Result<Arc<Self>, Error> {
        if !matches!(
            config["authentication"]["type"].as_str(),
            Some("user_oauth" | "oidc_federation")
        ) {
            return Err(Error::setup(format!(
                "In {label}, authentication.type must be user_oauth or oidc_federation."
            )));
        }
        // Variables fill only what the file omits.
        let fill = |object: &mut Value, key: &str| {
            if object[key].is_null() {
                object[key] = get_variable(&format!("ANTHROPIC_{}", key.to_uppercase())).into();
            }
        };
        for key in ["base_url", "organization_id", "workspace_id"] {
            fill(&mut config, key);
        }
        for key in ["federation_rule_id", "service_account_id"] {
            fill(&mut config["authentication"], key);
        }
        let base = BaseUrl::parse(config["base_url"].as_str().unwrap_or(ANTHROPIC))?;
        if !base.is_confidential() {
            return Err(Error::setup(format!("The base URL of {label} must use https.")));
        }
        Ok(Arc::new(Self { label, base, config, credentials_path, net: net.clone() }))
    }

    pub(super) fn is_federated(&self) -> bool {
        self.config["authentication"]["type"] == "oidc_federation"
    }
}

fn get_config_directory() -> PathBuf {
    let app_data = || Some(PathBuf::from(get_variable("APPDATA")?).join("Anthropic"));
    (get_variable("ANTHROPIC_CONFIG_DIR").map(PathBuf::from).or_else(app_data))
        .unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".config/anthropic"))
}

pub(super) fn remove_empty_fields(object: &mut Value) {
    if let Value::Object(fields) = object {
        fields.retain(|_, value| !value.is_null() && value != "");
    }
}
