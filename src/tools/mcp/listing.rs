//! Converting each tool that a server offers into a `Tool` or a warning.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    names,
    pagination::ToolList,
    result::OutputSchema,
    schema::{AdaptedSchema, adapt_schema},
};
use crate::{
    config::{Config, McpServer, argument_names, did_you_mean},
    tools::{Source, Tool, configured, executor::Executor, target, tool},
};

#[derive(Debug, Default)]
pub struct Listing {
    pub tools: Vec<Arc<Tool>>,
    pub warnings: Vec<String>,
    /// By the server's own name for the tool.
    pub(super) output_schemas: HashMap<String, OutputSchema>,
    /// `None` until the server has answered.
    source: Option<ToolList>,
}

impl Listing {
    pub(super) fn new(config: &Arc<Config>, server: &str, list: ToolList) -> Self {
        let mut listing = Self::default();
        if let Some(reason) = &list.truncation_reason {
            listing.warnings.push(format!("The tool list of {server} may be incomplete. {reason}"));
        }
        let mut offers_by_name = IndexMap::<_, Vec<_>>::new();
        for offer in &list.offers {
            match get_own_name(offer) {
                Some(own) => {
                    let name = names::offered(config, server, own);
                    offers_by_name.entry(name).or_default().push((own, offer));
                }
                None => listing.warnings.push(format!("{server} offers a tool that has no name.")),
            }
        }
        for (name, offers) in offers_by_name {
            let mut warn = |text: String| listing.warnings.push(format!("{name} {text}."));
            let tool = match offers[..] {
                [(own, _)] if !list.callable_names.contains(own) => {
                    Err("its schema has an invalid `x-mcp-header` annotation".into())
                }
                [(own, offer)] => {
                    let output_schema = OutputSchema::new(&offer["outputSchema"]);
                    listing.output_schemas.extend(output_schema.map(|it| (own.to_owned(), it)));
                    build_tool(config, server, own, &name, offer, &mut warn)
                }
                _ => Err("the server offers several tools under that name".into()),
            };
            match tool {
                Ok(tool) => listing.tools.push(Arc::new(tool)),
                Err(reason) => warn(format!("is disabled: {reason}")),
            }
        }
        let own_names: Vec<_> = list.offers.iter().filter_map(get_own_name).collect();
        listing.warnings.extend(idle_settings(server, &config.mcp[server], &own_names));
        for warning in &mut listing.warnings {
            *warning = config.secrets.redact(warning).into_owned();
        }
        Self { source: Some(list), ..listing }
    }

    pub(super) fn is_built_from(&self, list: &ToolList) -> bool {
        self.source.as_ref() == Some(list)
    }
}

fn get_own_name(offer: &Value) -> Option<&str> {
    offer["name"].as_str().filter(|name| !name.is_empty())
}

/// The error says why the tool cannot be offered.
fn build_tool(
    config: &Arc<Config>,
    server: &str,
    own: &str,
    name: &str,
    offer: &Value,
    warn: &mut impl FnMut(String),
) -> Result<Tool, String> {
    let AdaptedSchema { validated, checker, offered, warnings } =
        adapt_schema(&offer["inputSchema"])?;
    let settings = &config.mcp[server];
    let guard = settings.get_guard(own);
    let arguments: Vec<_> = argument_names(&offered).collect();
    // A safeguard that compares an argument which is never there would pass for the wrong reason.
    let compared = guard.requires.iter().flat_map(|requires| &requires.same);
    let mut compared = compared.chain(guard.identity.iter().flatten());
    if let Some(missing) = compared.find(|name| !arguments.contains(&name.as_str())) {
        let hint = did_you_mean(missing, &arguments);
        return Err(format!("its settings name `{missing}`, which is no argument of it ({hint})"));
    }
    configured::check_templates(&guard, &arguments, &mut |key, why, _| {
        warn(format!("has a faulty `{key}`: {why}"));
    });
    warnings.into_iter().for_each(warn);

    let description = offer["description"].as_str().or(offer["title"].as_str()).unwrap_or_default();
    let description = config.secrets.redact(description).into_owned();
    let digests = target::digest_mcp(settings, own, config);
    Ok(Tool {
        name: name.into(),
        definition: tool::definition(name, &description, offered),
        description,
        input_schema: validated,
        guard,
        source: Source::Mcp { server: server.into() },
        target: digests.target,
        credential: digests.credential,
        combined_digest: digests.combined,
        executor: Executor::Mcp { server: server.into(), tool: own.into() },
        checker,
        config: config.clone(),
    })
}

/// A warning for each setting that applies to none of the tools on offer.
fn idle_settings(server: &str, settings: &McpServer, own: &[&str]) -> Vec<String> {
    let globs = settings.low_risk.iter().filter(|glob| {
        let glob = WildMatch::new(glob);
        !own.iter().any(|name| glob.matches(name))
    });
    let entries = settings.tools.keys().filter(|name| !own.contains(&name.as_str()));
    let idle = globs.map(|glob| ("low_risk", glob)).chain(entries.map(|name| ("tools", name)));
    idle.map(|(key, name)| {
        let hint = did_you_mean(name, own);
        format!("`{name}` in mcp.{server}.{key} is none of the server's tools: {hint}")
    })
    .collect()
}
