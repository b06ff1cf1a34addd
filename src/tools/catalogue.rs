//! The tools on offer at one moment, and the `tools` array that tells the model of them.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{executor::Source, tool::Tool};
use crate::{config::Config, model::ToolChoice, text::first_chars};

const WEB_SEARCH: &str = "web_search";
const TOOL_SEARCH: &str = "tool_search_tool_bm25";
/// With more tools than this, the model searches for them unless `tool_search` says otherwise.
const MANY_TOOLS: usize = 50;
/// Up to this many of the user's own tools stay loaded beside a server's deferred ones.
const FEW_TOOLS: usize = 20;
/// No name is longer, so a longer one is not echoed whole.
const MAX_NAME_CHARS: usize = 128;

pub struct Catalogue {
    all: Vec<Arc<Tool>>,
    offered: Vec<Arc<Tool>>,
    /// Each tool, and whether the profile has it.
    by_name: HashMap<String, (Arc<Tool>, bool)>,
    definitions: OnceLock<Vec<Value>>,
    warnings: Vec<String>,
    config: Arc<Config>,
}

impl Catalogue {
    /// `allowed` is the profile's list of names and globs, if there is a profile.
    pub(super) fn new(
        config: Arc<Config>,
        allowed: Option<&[String]>,
        mut all: Vec<Arc<Tool>>,
        warnings: Vec<String>,
    ) -> Self {
        // The file's order, then servers' tools by name: an order that moved would void the prompt cache.
        all.sort_by_cached_key(|tool| is_remote(tool).then(|| tool.name.clone()));
        let globs: Option<Vec<_>> =
            allowed.map(|globs| globs.iter().map(|glob| WildMatch::new(glob)).collect());
        let is_offered = |tool: &Tool| {
            globs.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(&tool.name)))
        };
        let offered = all.iter().filter(|tool| is_offered(tool)).cloned().collect();
        let by_name =
            all.iter().map(|tool| (tool.name.clone(), (tool.clone(), is_offered(tool)))).collect();
        Self { all, offered, by_name, definitions: OnceLock::new(), warnings, config }
    }

    /// The tool, or a sentence for the model on why it cannot be called (unknown, outside the profile).
    pub fn get(&self, name: &str) -> Result<&Arc<Tool>, String> {
        match self.by_name.get(name) {
            Some((tool, true)) => Ok(tool),
            Some(_) => Err(format!("The tool {name} is not available in this profile.")),
            None => Err(self.missing(name, &self.offered)),
        }
    }

    /// As `get`, but also finds tools outside the profile, which previews may use.
    pub fn get_any(&self, name: &str) -> Result<&Arc<Tool>, String> {
        self.by_name.get(name).map(|(tool, _)| tool).ok_or_else(|| self.missing(name, &self.all))
    }

    /// The profile's tools, in a stable order.
    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.offered
    }

    /// Every tool, whatever the profile.
    pub fn all(&self) -> &[Arc<Tool>] {
        &self.all
    }

    /// The request's `tools` array, with tool search and web search where they are on.
    pub fn definitions(&self) -> &[Value] {
        self.definitions.get_or_init(|| self.define())
    }

    /// Tools that were adapted or disabled, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A server that is down has listed nothing, which must not be taken for a slip in the name.
    fn missing(&self, name: &str, tools: &[Arc<Tool>]) -> String {
        let is_silent = |server: &&String| {
            let source = Source::Mcp { server: (*server).clone() };
            name.starts_with(&format!("{server}__"))
                && self.all.iter().all(|it| it.source != source)
        };
        match self.config.mcp.keys().find(is_silent) {
            Some(server) => format!(
                "The MCP server {server} offers no tools at the moment; `countersign check` says \
                 why."
            ),
            None => unknown(name, tools),
        }
    }

    fn define(&self) -> Vec<Value> {
        let tools = &self.offered;
        let search = self.config.tool_search.unwrap_or(tools.len() > MANY_TOOLS);
        let own = tools.iter().filter(|tool| !is_remote(tool)).count();
        let keep_own = own <= FEW_TOOLS && own < tools.len();
        let is_deferred = |tool: &Tool| {
            let is_forced =
                matches!(&self.config.tool_choice, ToolChoice::Tool(name) if *name == tool.name);
            let stays =
                is_forced || tool.source == Source::Answer || (keep_own && !is_remote(tool));
            search && !stays
        };

        let mut definitions = Vec::new();
        for tool in tools {
            let mut definition = tool.definition.clone();
            if is_deferred(tool) {
                definition["defer_loading"] = true.into();
            }
            definitions.push(definition);
        }
        if tools.iter().any(|tool| is_deferred(tool)) {
            definitions
                .push(json!({ "type": "tool_search_tool_bm25_20251119", "name": TOOL_SEARCH }));
        }
        if self.config.web_search {
            definitions.push(json!({ "type": "web_search_20250305", "name": WEB_SEARCH }));
        }
        definitions
    }
}

impl std::fmt::Debug for Catalogue {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_list().entries(&self.offered).finish()
    }
}

/// Whether a request may hold one of the API's own tools under this name.
pub fn is_reserved(name: &str, config: &Config) -> bool {
    name == TOOL_SEARCH || (config.web_search && name == WEB_SEARCH)
}

fn is_remote(tool: &Tool) -> bool {
    matches!(tool.source, Source::Mcp { .. })
}

fn unknown(name: &str, tools: &[Arc<Tool>]) -> String {
    let name = first_chars(name, MAX_NAME_CHARS);
    let names = tools.iter().map(|tool| tool.name.as_str());
    let nearest = names.clone().min_by_key(|known| strsim::levenshtein(known, name));
    let advice = match nearest {
        None => "There are no tools.".into(),
        Some(nearest) if tools.len() > FEW_TOOLS => format!("The nearest name is {nearest}."),
        Some(_) => format!("The tools are: {}.", names.collect::<Vec<_>>().join(", ")),
    };
    format!("There is no tool named {name}. {advice}")
}
