//! The tools and MCP servers of a configuration.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc;

use crate::{
    config::Config,
    engine::{
        error::Result,
        handle::{EngineHandle, Reply},
    },
    model::{ConversationMetadata, Risk},
    tools::{ServerStatus, ToolRegistry},
};

/// The API does not report the size of tool definitions.
const BYTES_PER_TOKEN: u64 = 4;

#[derive(Clone, Debug, Default)]
pub struct ToolList {
    /// The tools that the model is offered.
    pub tools: Vec<ToolInfo>,
    pub servers: Vec<ServerStatus>,
    pub warnings: Vec<String>,
    /// An estimate for the definitions that are not deferred.
    pub definition_tokens: u64,
}

#[derive(Clone, Debug)]
pub struct ToolInfo {
    pub name: String,
    pub description: String,
    pub risk: Risk,
    /// Such as `sql (shop)` or `http`.
    pub source: String,
    pub input_schema: Value,
}

fn create_tool_list(registry: &ToolRegistry) -> ToolList {
    let catalogue = registry.get_catalogue();
    let tools = catalogue.tools().iter().map(|tool| ToolInfo {
        name: tool.name.clone(),
        description: tool.description.clone(),
        risk: tool.guard.risk,
        source: tool.source.to_string(),
        input_schema: tool.input_schema.clone(),
    });
    let loaded =
        catalogue.definitions().iter().filter(|definition| definition["defer_loading"] != true);
    ToolList {
        tools: tools.collect(),
        servers: registry.list_server_statuses(),
        warnings: catalogue.warnings().to_vec(),
        definition_tokens: loaded
            .map(|definition| definition.to_string().len() as u64)
            .sum::<u64>()
            / BYTES_PER_TOKEN,
    }
}

impl EngineHandle {
    /// Fails if the configuration of new conversations has errors.
    pub fn validate_config(&self) -> Reply<()> {
        self.run_task(async |state| {
            Ok(state.load_workspace(&state.create_metadata()?)?.workspace.validate_config()?)
        })
    }

    /// The configuration of new conversations.
    pub fn load_config(&self) -> Reply<Arc<Config>> {
        self.run_task(async |state| {
            Ok(state.load_workspace(&state.create_metadata()?)?.workspace.config.clone())
        })
    }

    /// Loads the configurations again and restarts their servers. One that has errors stays as it was.
    pub fn reload_configs(&self) -> Reply<()> {
        self.run_task(async |state| {
            state.refresh_publication().await?;
            state.reload_workspaces()
        })
    }

    /// For new conversations, once each server is ready or has failed.
    pub fn list_tools(&self) -> Reply<ToolList> {
        self.run_cancellable(async |state| {
            let workspace = state.load_workspace(&state.create_metadata()?)?.workspace;
            workspace.validate_config()?;
            let registry = workspace.get_tool_registry()?;
            registry.wait_until_ready().await;
            Ok(create_tool_list(registry))
        })
    }

    /// Starts the conversation's servers. Sends its tools now and after each change, until the
    /// receiver is dropped or the configuration turns out to have errors.
    pub fn watch_tools(
        &self,
        metadata: ConversationMetadata,
    ) -> mpsc::UnboundedReceiver<Result<ToolList>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        drop(self.run_task(async move |state| {
            let send_lists = async {
                loop {
                    let workspace = state.load_workspace(&metadata)?.workspace;
                    workspace.validate_config()?;
                    let registry = workspace.get_tool_registry()?;
                    let (mut changes, mut reloads) =
                        (registry.subscribe_to_changes(), state.reloads.subscribe());
                    registry.start_servers();
                    let _ = sender.send(Ok(create_tool_list(registry)));
                    tokio::select! {
                        () = sender.closed() => return Result::Ok(()),
                        _ = changes.changed() => {}
                        _ = reloads.changed() => {}
                    }
                }
            };
            if let Err(error) = send_lists.await {
                let _ = sender.send(Err(error));
            }
            Ok(())
        }));
        receiver
    }

    /// Restarts the MCP server `name` once its running calls have ended.
    pub fn restart_server(&self, metadata: ConversationMetadata, name: String) {
        drop(self.run_task(async move |state| {
            state.load_workspace(&metadata)?.workspace.get_tool_registry()?.restart_server(&name);
            Ok(())
        }));
    }
}
