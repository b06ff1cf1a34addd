//! A tool registry in a scratch folder.

use std::{path::PathBuf, sync::Arc};

use countersign::{
    config::{Config, Problems},
    net::Net,
    tools::{Outcome, RunContext, ServerState, ToolRegistry},
};
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

/// What `${TOKEN}` is. Each of its marks has a meaning in a URL or a template.
pub const TOKEN: &str = "s3cr3t/T0ken+{{x}}&=?";

pub struct Kit {
    pub registry: ToolRegistry,
    pub folder: TempDir,
}

impl Kit {
    #[track_caller]
    pub fn new(config: &str) -> Self {
        Self::try_new(config).unwrap_or_else(|problems| panic!("{problems}"))
    }

    pub fn try_new(config: &str) -> Result<Self, Problems> {
        let folder = TempDir::new().unwrap();
        let variable = |name: &str| (name == "TOKEN").then(|| TOKEN.into());
        let config = Config::parse_with(config, &folder.path().join("c.toml"), &variable)?;
        let net = Net::new(config.ca_file.clone());
        let registry = ToolRegistry::new(Arc::new(config), None, net, folder.path().into())?;
        Ok(Self { registry, folder })
    }

    /// With every server up.
    pub async fn ready(config: &str) -> Self {
        let kit = Self::new(config);
        kit.registry.wait_until_ready().await;
        for server in kit.registry.list_server_statuses() {
            assert!(matches!(server.state, ServerState::Ready { .. }), "{server:?}");
        }
        kit
    }

    pub fn marker(&self) -> PathBuf {
        self.folder.path().join("marker")
    }

    pub fn context(&self) -> RunContext {
        RunContext {
            idempotency_key: "key-1".into(),
            approver: "clerk".into(),
            marker: self.marker(),
            cancel: CancellationToken::new(),
            whole_result: false,
            input: None,
        }
    }

    pub async fn call(&self, name: &str, args: Value) -> Outcome {
        self.call_with(name, args, self.context()).await
    }

    pub async fn call_with(&self, name: &str, args: Value, context: RunContext) -> Outcome {
        let tool = self.registry.get_catalogue().get(name).unwrap().clone();
        self.registry.run_tool(&tool, &args, context).await
    }

    pub fn names(&self) -> Vec<String> {
        self.registry.get_catalogue().tools().iter().map(|tool| tool.name.clone()).collect()
    }

    pub fn state(&self) -> ServerState {
        self.registry.list_server_statuses().remove(0).state
    }

    pub fn warnings(&self) -> String {
        self.registry.get_catalogue().warnings().join("\n")
    }
}
