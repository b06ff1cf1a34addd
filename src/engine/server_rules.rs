//! Rules and limits that no longer fit an MCP server's tools.
//!
//! A server can remove or rename a tool at any time, so this is no configuration error in a turn.

use crate::{
    config::{Config, Problem},
    model::{Action, Ground},
    policy::Policy,
    tools::{Catalogue, Source},
};

/// The problems of the rules and limits that name only tools of `server`.
pub(super) fn find_stale_rules(
    config: &Config,
    policy: &Policy,
    catalogue: &Catalogue,
    server: &str,
) -> Vec<Problem> {
    let source = Source::Mcp { server: server.into() };
    let tools = catalogue.all().iter().filter(|tool| tool.source == source);
    let tools: Vec<_> = tools.map(|tool| (tool.name.as_str(), &tool.input_schema)).collect();
    policy.check_server(config, server, &tools).err().map_or_default(|problems| problems.0)
}

pub(super) fn describe_stale_rule(problem: &Problem) -> String {
    let table =
        if problem.keys.first().is_some_and(|key| key == "limits") { "Limit" } else { "Rule" };
    let number = get_index(problem).map_or_default(|index| format!(" {}", index + 1));
    format!(
        "{table}{number} does not fit the MCP server's current tools: {}. If a tool or an argument \
         was renamed, correct it; `countersign check` shows where",
        problem.message
    )
}

/// A reason to ask about a high-risk call of the server, since a renamed tool would otherwise
/// escape the rule or limit that restricts it.
pub(super) fn find_stale_restriction(
    config: &Config,
    policy: &Policy,
    catalogue: &Catalogue,
    source: &Source,
) -> Option<Ground> {
    let Source::Mcp { server } = source else { return None };
    let is_restriction = |problem: &Problem| {
        let is_rule = problem.keys.first().is_some_and(|key| key == "rules");
        let rule = get_index(problem).filter(|_| is_rule).and_then(|index| config.rules.get(index));
        rule.is_none_or(|rule| rule.action != Action::Allow)
    };
    let problem =
        find_stale_rules(config, policy, catalogue, server).into_iter().find(is_restriction)?;
    Some(Ground::new("stale rule", &describe_stale_rule(&problem)))
}

fn get_index(problem: &Problem) -> Option<usize> {
    problem.keys.get(1)?.parse().ok()
}
