//! What a team's worker tells members about its tools, which they cannot find out themselves.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    catalogue::Catalogue,
    configured,
    executor::{Executor, Source},
    schema::Checker,
    server_status::{ServerState, ServerStatus},
    target::Digests,
    tool::Tool,
};
use crate::config::{Config, Problems};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PublishedTools {
    /// The target and credential digests of each tool.
    digests: BTreeMap<String, (String, String)>,
    server_tools: Vec<ServerTool>,
    servers: Vec<ServerStatus>,
    pub(super) warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ServerTool {
    name: String,
    server: String,
    /// The server's own name for it.
    own_name: String,
    description: String,
    input_schema: Value,
    definition: Value,
}

impl PublishedTools {
    pub fn new(catalogue: &Catalogue, servers: Vec<ServerStatus>) -> Self {
        let tools = catalogue.all().iter();
        let digests =
            tools.clone().map(|it| (it.name.clone(), (it.target.clone(), it.credential.clone())));
        let server_tools = tools.filter_map(|tool| {
            let Executor::Mcp { server, tool: own_name } = &tool.executor else { return None };
            Some(ServerTool {
                name: tool.name.clone(),
                server: server.clone(),
                own_name: own_name.clone(),
                description: tool.description.clone(),
                input_schema: tool.input_schema.clone(),
                definition: tool.definition.clone(),
            })
        });
        Self {
            digests: digests.collect(),
            server_tools: server_tools.collect(),
            servers,
            warnings: catalogue.warnings().to_vec(),
        }
    }

    /// For a later version of the configuration, whose targets may be others.
    pub fn clear_digests(&mut self) {
        self.digests.clear();
    }

    /// A tool whose digests no worker has published gets empty ones.
    pub(super) fn build_tools(&self, config: &Arc<Config>) -> Result<Vec<Arc<Tool>>, Problems> {
        let get_digests = |name: &str| {
            let (target, credential) = self.digests.get(name).cloned().unwrap_or_default();
            Digests { combined: target.clone(), target, credential }
        };
        let mut problems = vec![];
        let mut tools = configured::build_tools(
            config,
            |name, _, _, _| Some((get_digests(name), Executor::Remote)),
            &mut problems,
        );
        Problems::unless_empty(problems)?;
        for tool in self.server_tools.iter().cloned() {
            let Some(settings) = config.mcp.get(&tool.server) else { continue };
            let digests = get_digests(&tool.name);
            tools.push(Arc::new(Tool {
                name: tool.name,
                description: tool.description,
                input_schema: tool.input_schema,
                guard: settings.get_guard(&tool.own_name),
                source: Source::Mcp { server: tool.server },
                target: digests.target,
                credential: digests.credential,
                combined_digest: digests.combined,
                definition: tool.definition,
                executor: Executor::Remote,
                checker: Checker::default(),
                config: config.clone(),
            }));
        }
        Ok(tools)
    }

    pub(super) fn list_server_statuses(
        &self,
        config: &Config,
    ) -> impl Iterator<Item = ServerStatus> {
        config.mcp.keys().map(|name| {
            let state = self.servers.iter().find(|server| server.name == *name).map_or_else(
                || ServerState::Failed("no worker has started it yet".into()),
                |server| server.state.clone(),
            );
            ServerStatus { name: name.clone(), state }
        })
    }
}
