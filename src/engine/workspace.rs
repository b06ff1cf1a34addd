//! A configuration and profile, with everything that is compiled from them.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    path::Path,
    rc::Rc,
    sync::Arc,
};

use sha2::{Digest, Sha256};

use super::{
    error::Result,
    server_rules::{describe_stale_rule, find_stale_rules},
};
use crate::{
    api::{self, Client, Endpoint},
    config::{Config, Draft, Home, Problem, Problems},
    model::ToolChoice,
    net::Net,
    policy::Policy,
    privacy::{self, Detector},
    tools::{Catalogue, PublishedTools, ServerState, ToolRegistry},
};

/// Its parts are built on first use, so that the first frame waits for none of them.
pub(super) struct Workspace {
    pub config: Arc<Config>,
    pub detector: Arc<Detector>,
    profile: Option<String>,
    home: Home,
    net: Net,
    /// Why the configuration file cannot be loaded. Its calls can still be denied or resolved.
    load_error: Option<Problems>,
    published_tools: Option<PublishedTools>,
    policy: OnceCell<Result<Arc<Policy>, Problems>>,
    registry: OnceCell<Result<ToolRegistry, Problems>>,
    client: RefCell<Option<Rc<Client>>>,
    prompt_prefix: RefCell<Option<Arc<PromptPrefix>>>,
}

/// What a request holds before its messages.
pub(super) struct PromptPrefix {
    pub system: String,
    pub catalogue: Arc<Catalogue>,
    /// A digest of those two. Thinking is bound to them, so a change must be detected.
    pub digest: String,
    /// Every tool's `sensitive` fields, for records that a user pastes or attaches.
    pub sensitive: Vec<String>,
    /// One for each rule or limit that does not fit a server's current tools.
    pub rule_warnings: Vec<String>,
    /// Replaces the catalogue's definitions when the tool choice names a deferred tool.
    tool_definitions: Option<Vec<serde_json::Value>>,
}

impl PromptPrefix {
    pub fn get_tool_definitions(&self) -> &[serde_json::Value] {
        self.tool_definitions.as_deref().unwrap_or(self.catalogue.definitions())
    }

    /// A deferred tool is not in the prompt, so the model could not be made to call it.
    pub fn load_chosen_tool(self: Arc<Self>, choice: &ToolChoice) -> Arc<Self> {
        let ToolChoice::Tool(name) = choice else { return self };
        let definitions = self.catalogue.definitions();
        let index = definitions
            .iter()
            .position(|tool| tool["name"] == *name && tool["defer_loading"] == true);
        let Some(index) = index else { return self };
        let mut definitions = definitions.to_vec();
        definitions[index].as_object_mut().map(|fields| fields.shift_remove("defer_loading"));
        Arc::new(Self {
            system: self.system.clone(),
            catalogue: self.catalogue.clone(),
            digest: format!("{}+{name}", self.digest),
            sensitive: self.sensitive.clone(),
            rule_warnings: self.rule_warnings.clone(),
            tool_definitions: Some(definitions),
        })
    }
}

impl Workspace {
    pub fn from_draft(
        draft: Draft,
        profile: Option<String>,
        home: &Home,
    ) -> Result<Self, Problems> {
        Self::new(draft.finish(|config| find_compile_errors(config, home))?, profile, home)
    }

    /// For a team member, whose tools run on the workers.
    pub fn from_published(
        config: Config,
        tools: PublishedTools,
        profile: Option<String>,
        home: &Home,
    ) -> Result<Self, Problems> {
        Ok(Self { published_tools: Some(tools), ..Self::new(config, profile, home)? })
    }

    /// A workspace with no tools and no model, for a file that has been removed.
    pub fn without_file(path: &Path, error: Problems, home: &Home) -> Result<Self, Problems> {
        Ok(Self { load_error: Some(error), ..Self::new(Config::parse("", path)?, None, home)? })
    }

    fn new(config: Config, profile: Option<String>, home: &Home) -> Result<Self, Problems> {
        let Ok(detector) = Detector::new(&config) else {
            return Err(Problems::in_order(find_compile_errors(config, home)));
        };
        Ok(Self {
            net: Net::new(config.ca_file.clone()),
            detector: Arc::new(detector),
            config: Arc::new(config),
            profile,
            home: home.clone(),
            load_error: None,
            published_tools: None,
            policy: OnceCell::new(),
            registry: OnceCell::new(),
            client: RefCell::default(),
            prompt_prefix: RefCell::default(),
        })
    }

    /// Compiles rules and schemas now rather than on first use, and reports every error.
    pub fn validate_config(&self) -> Result<(), Problems> {
        let errors = [self.get_tool_registry().err(), self.get_policy().err()];
        Problems::unless_empty(
            errors.into_iter().flatten().flat_map(|problems| problems.0).collect(),
        )
    }

    /// Checks the rules that name MCP tools against the servers' current tool lists.
    pub fn validate_server_rules(&self) -> Result<(), Problems> {
        Problems::unless_empty(self.list_stale_rules(&self.get_tool_registry()?.get_catalogue())?)
    }

    fn list_stale_rules(&self, catalogue: &Catalogue) -> Result<Vec<Problem>, Problems> {
        let (mut servers, policy) =
            (self.get_tool_registry()?.list_server_statuses(), self.get_policy()?);
        servers.retain(|server| matches!(server.state, ServerState::Ready { .. }));
        let find_problems = |name| find_stale_rules(&self.config, &policy, catalogue, name);
        Ok(servers.iter().flat_map(|server| find_problems(&server.name)).collect())
    }

    pub fn get_tool_registry(&self) -> Result<&ToolRegistry, Problems> {
        let build = || {
            if let Some(tools) = self.published_tools.clone() {
                return ToolRegistry::from_published(
                    self.config.clone(),
                    self.profile.as_deref(),
                    tools,
                );
            }
            ToolRegistry::new(
                self.config.clone(),
                self.profile.as_deref(),
                self.net.clone(),
                self.home.data_dir.clone(),
            )
        };
        self.registry.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// `None` when there is neither a key nor another endpoint.
    pub fn find_client(&self) -> Result<Option<Rc<Client>>, api::Error> {
        if self.client.borrow().is_none()
            && let Some(endpoint) = Endpoint::find_endpoint(&self.config, &self.home)?
        {
            self.set_endpoint(endpoint);
        }
        Ok(self.client.borrow().clone())
    }

    pub fn get_client(&self) -> Result<Rc<Client>> {
        if let Some(error) = &self.load_error {
            return Err(error.clone().into());
        }
        let hint = "set ANTHROPIC_API_KEY, or ANTHROPIC_BASE_URL for another endpoint; \
                    `countersign demo` needs neither";
        Ok(self.find_client()?.ok_or_else(|| Problems::plain("there is no API key", hint))?)
    }

    pub fn set_endpoint(&self, endpoint: Endpoint) {
        self.client.replace(Some(Rc::new(Client::new(endpoint, &self.config, self.net.clone()))));
    }

    /// The size of the model's context window, if it is known.
    pub fn find_context_tokens(&self, model: &str) -> Option<u64> {
        self.config
            .context_tokens
            .or_else(|| self.find_client().ok()??.traits(model).context_tokens)
    }

    pub fn get_policy(&self) -> Result<Arc<Policy>, Problems> {
        self.policy.get_or_init(|| Policy::new(&self.config).map(Arc::new)).clone()
    }

    pub fn get_prompt_prefix(&self) -> Result<Arc<PromptPrefix>, Problems> {
        let catalogue = self.get_tool_registry()?.get_catalogue();
        if let Some(prefix) = &*self.prompt_prefix.borrow()
            && Arc::ptr_eq(&prefix.catalogue, &catalogue)
        {
            return Ok(prefix.clone());
        }
        let rule_warnings = self
            .list_stale_rules(&catalogue)?
            .iter()
            .map(|it| describe_stale_rule(it) + ".")
            .collect();
        let parts = [self.config.system.as_deref().unwrap_or_default(), privacy::INSTRUCTIONS];
        let system = parts.join("\n\n").trim().to_owned();
        let digest =
            Sha256::digest(serde_json::json!([system, catalogue.definitions()]).to_string());
        let fields: BTreeSet<_> =
            catalogue.all().iter().flat_map(|tool| &tool.guard.sensitive).collect();
        let sensitive = fields.into_iter().cloned().collect();
        let prefix = Arc::new(PromptPrefix {
            tool_definitions: None,
            system,
            catalogue,
            rule_warnings,
            sensitive,
            digest: hex::encode(&digest[..12]),
        });
        self.prompt_prefix.replace(Some(prefix.clone()));
        Ok(prefix)
    }

    /// Ends each MCP server once its running calls have ended.
    pub fn shutdown_when_idle(&self) {
        if let Some(Ok(registry)) = self.registry.get() {
            registry.shutdown_when_idle();
        }
    }

    pub async fn shutdown_tools(&self) {
        if let Some(Ok(registry)) = self.registry.get() {
            registry.shutdown_servers().await;
        }
    }
}

/// The further errors of a configuration that is being rejected. Nothing is started or opened.
pub(super) fn find_compile_errors(config: Config, home: &Home) -> Vec<Problem> {
    let errors = [
        Detector::new(&config).err(),
        Policy::new(&config).err(),
        ToolRegistry::new(Arc::new(config), None, Net::default(), home.data_dir.clone()).err(),
    ];
    errors.into_iter().flatten().flat_map(|problems| problems.0).collect()
}
