//! The parts of a workspace that a store job needs to evaluate a call.

use std::sync::Arc;

use crate::{
    config::{Config, argument_names},
    engine::config_watch::ConfigStamp,
    model::{Risk, TargetDigest, ToolVersion, WorkspaceId},
    policy::Policy,
    tools::{Catalogue, Tool},
};

#[derive(Clone)]
pub struct PolicyContext {
    pub config: Arc<Config>,
    pub policy: Arc<Policy>,
    pub catalogue: Arc<Catalogue>,
    /// The file has been edited and has errors, so these are the last valid rules.
    pub has_config_errors: bool,
    pub stamp: ConfigStamp,
}

impl PolicyContext {
    pub fn get_workspace_id(&self) -> WorkspaceId {
        self.config.workspace.clone().unwrap_or_default().into()
    }

    pub fn describe_version(&self, tool: &Tool) -> ToolVersion {
        ToolVersion {
            workspace: self.get_workspace_id(),
            origin: self.config.origin.to_string(),
            name: tool.name.clone(),
            target: tool.target.as_str().into(),
            risk: tool.guard.risk,
            argument_names: Some(join_argument_names(tool)),
            identity_names: tool
                .guard
                .identity
                .as_ref()
                .map(|names| join_sorted(names.iter().map(String::as_str))),
        }
    }

    /// For a high-risk tool that the configuration no longer has.
    pub fn describe_unknown_tool(&self, name: &str) -> ToolVersion {
        ToolVersion {
            workspace: self.get_workspace_id(),
            origin: self.config.origin.to_string(),
            name: name.into(),
            target: TargetDigest::default(),
            risk: Risk::High,
            argument_names: None,
            identity_names: None,
        }
    }

    pub fn join_sibling_names(&self, tool: &Tool) -> String {
        let siblings =
            self.catalogue.all().iter().filter(|other| other.guard.risk == tool.guard.risk);
        join_sorted(siblings.map(|sibling| sibling.name.as_str()))
    }
}

pub(super) fn join_argument_names(tool: &Tool) -> String {
    join_sorted(argument_names(&tool.input_schema))
}

fn join_sorted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.dedup();
    names.join("\n")
}
