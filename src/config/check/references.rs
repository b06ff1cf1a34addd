//! Names, and the places where one part of the file names another.

use wildmatch::WildMatch;

use super::{checker::Checker, lookups::locate_lookup};
use crate::{
    config::{
        Config, Executor, Guard, Lookup, McpServer, Privacy, Requires, Tool, did_you_mean,
        may_match_server,
        names::{argument_names, is_name_character},
        problem::At,
    },
    model::{Risk, ToolChoice},
};

impl Checker<'_> {
    pub(super) fn references(&mut self, config: &Config) {
        for (name, tool) in &config.tools {
            let at = At::top("tools").key(name);
            self.tool_name(&at, name, config);
            if let Executor::Sql(sql) = &tool.executor {
                let known = config.databases.keys().map(String::as_str);
                self.one_of(&at.key("sql").key("database"), &sql.database, known, "in [databases]");
            }
            self.guard_references(&at, &tool.guard, Some((name, tool)), config);
        }
        for (name, server) in &config.mcp {
            let at = At::top("mcp").key(name);
            if !is_valid(name, 32) || name.contains("__") {
                let hint = "use up to 32 letters, digits, hyphens and single underscores";
                self.report_fault(&at, format!("`{name}` cannot be a server's name"), hint);
            }
            self.guard_references(&at, &server.guard, None, config);
            for (tool, guard) in &server.tools {
                self.guard_references(&at.key("tools").key(tool), guard, None, config);
            }
        }
        for (name, profile) in &config.profiles {
            for (index, glob) in profile.tools.iter().enumerate() {
                self.glob(&At::top("profiles").key(name).key("tools").key(index), glob, config);
            }
        }
        for (index, rule) in config.rules.iter().enumerate() {
            for glob in &rule.tools {
                self.glob(&At::top("rules").key(index).key("tool"), glob, config);
            }
        }
        for (index, limit) in config.limits.iter().enumerate() {
            for glob in &limit.tools {
                self.glob(&At::top("limits").key(index).key("tool"), glob, config);
            }
        }
        if let ToolChoice::Tool(name) = &config.tool_choice
            && server_tool(config, name).is_none()
        {
            let known =
                ["auto", "any", "none"].into_iter().chain(config.tools.keys().map(String::as_str));
            self.one_of(&At::top("tool_choice"), name, known, "a tool choice");
        }
        for (index, kind) in config.privacy.off.iter().enumerate() {
            let at = At::top("privacy").key("off").key(index);
            self.one_of(&at, kind, Privacy::KINDS.into_iter(), "a built-in kind of personal data");
        }
    }

    fn tool_name(&mut self, at: &At, name: &str, config: &Config) {
        let hint = if !is_valid(name, 64) {
            "use up to 64 letters, digits, underscores and hyphens"
        } else if server_tool(config, name).is_some() {
            "such names belong to the MCP server; set up its tools under [mcp.SERVER.tools.TOOL]"
        } else {
            return;
        };
        self.report_fault(at, format!("`{name}` cannot be a tool's name"), hint);
    }

    fn glob(&mut self, at: &At, glob: &str, config: &Config) {
        let pattern = WildMatch::new(glob);
        let found = config.tools.contains_key(glob)
            || config.tools.keys().any(|name| pattern.matches(name))
            || config.mcp.keys().any(|server| may_match_server(glob, server));
        if !found && !glob.is_empty() {
            self.no_tool(at, glob, config);
        }
    }

    fn no_tool(&mut self, at: &At, name: &str, config: &Config) {
        let servers = config.mcp.keys().map(|server| format!("{server}__*"));
        let known = config.tools.keys().cloned().chain(servers);
        self.report_fault(at, format!("no tool matches `{name}`"), did_you_mean(name, known));
    }

    /// `owner` is `None` for a server's tools, whose arguments are not known yet.
    fn guard_references(
        &mut self,
        at: &At,
        guard: &Guard,
        owner: Option<(&str, &Tool)>,
        config: &Config,
    ) {
        if let (Some(identity), Some(owner)) = (&guard.identity, owner) {
            self.arguments(&at.key("identity"), identity, owner);
        }
        if let Some(requires) = &guard.requires {
            self.requires(&at.key("requires"), requires, owner, config);
        }
        for (name, lookup) in guard.list_lookups() {
            self.check_lookup_tool(&locate_lookup(at, &name), lookup, config);
        }
        let patterns = config.privacy.patterns.keys().map(String::as_str);
        // A sensitive field is a kind, by its path or by its last name.
        let field_names = config.sensitive_fields().filter_map(|field| field.rsplit('.').next());
        let kinds = (Privacy::KINDS.into_iter().chain(["*"]).chain(patterns))
            .chain(config.sensitive_fields())
            .chain(field_names);
        for (index, kind) in guard.takes.iter().enumerate() {
            self.one_of(&at.key("takes").key(index), kind, kinds.clone(), "a kind of masked value");
        }
    }

    fn requires(
        &mut self,
        at: &At,
        requires: &Requires,
        owner: Option<(&str, &Tool)>,
        config: &Config,
    ) {
        let lookup = self.configured_tool(&at.key("tool"), &requires.tool, config);
        for tool in owner.into_iter().chain(lookup.map(|tool| (requires.tool.as_str(), tool))) {
            self.arguments(&at.key("same"), &requires.same, tool);
        }
        let chain = std::iter::successors(Some(requires), |link| {
            config.tools.get(&link.tool)?.guard.requires.as_ref()
        });
        if let Some((name, _)) = owner
            && chain.take(config.tools.len()).any(|link| link.tool == name)
        {
            let message = format!("`{name}` requires itself in the end, so it could never run");
            self.report_fault(
                &at.key("tool"),
                message,
                "require a lookup that needs nothing before it",
            );
        }
    }

    fn check_lookup_tool(&mut self, at: &At, lookup: &Lookup, config: &Config) {
        let name = lookup.tool.as_str();
        let tool = self.configured_tool(&at.key("tool"), name, config);
        let risk = tool.map(|tool| tool.guard.risk);
        if risk.or_else(|| server_tool(config, name).map(|(server, own)| risk_of(server, own)))
            == Some(Risk::High)
        {
            let message = format!("a lookup runs unasked, so `{name}` must be low-risk");
            self.report_fault(
                &at.key("tool"),
                message,
                "name a tool that only reads and is declared low-risk",
            );
        }
        let Some(tool) = tool else { return };
        let what = format!("an argument of `{name}`");
        let faults = self.faults.len();
        for argument in lookup.args.keys() {
            self.one_of(
                &at.key("args").key(argument),
                argument,
                argument_names(&tool.input_schema),
                &what,
            );
        }
        let required = tool.input_schema["required"].as_array().into_iter().flatten();
        let mut required = required.filter_map(|name| name.as_str());
        if self.faults.len() == faults
            && let Some(missing) = required.find(|name| !lookup.args.contains_key(*name))
        {
            let hint = format!("add args = {{ {missing} = \"{{{{ {missing} }}}}\" }}");
            self.report_fault(
                &at.key("args"),
                format!("`{name}` needs the argument `{missing}`"),
                hint,
            );
        }
    }

    /// The tool, if the file declares it. A name that is no server's either is reported.
    fn configured_tool<'c>(&mut self, at: &At, name: &str, config: &'c Config) -> Option<&'c Tool> {
        let tool = config.tools.get(name);
        if tool.is_none() && !name.is_empty() && server_tool(config, name).is_none() {
            self.no_tool(at, name, config);
        }
        tool
    }

    fn arguments(&mut self, at: &At, names: &[String], (tool_name, tool): (&str, &Tool)) {
        let what = format!("an argument of `{tool_name}`");
        for (index, name) in names.iter().enumerate() {
            self.one_of(&at.key(index), name, argument_names(&tool.input_schema), &what);
        }
    }
}

fn is_valid(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len()) && name.chars().all(is_name_character)
}

/// Splits `SERVER__TOOL`.
fn server_tool<'a>(config: &'a Config, name: &'a str) -> Option<(&'a McpServer, &'a str)> {
    let (server, tool) = name.split_once("__")?;
    Some((config.mcp.get(server)?, tool))
}

/// The risk of the tool that is offered as `name`, if that can be told before the server is up.
fn risk_of(server: &McpServer, name: &str) -> Risk {
    // A name that the API would reject is offered in another form, which only the catalogue knows.
    let renamed = |glob: &str| !glob.chars().all(|c| is_name_character(c) || c == '*' || c == '?');
    let listed =
        server.low_risk.iter().any(|glob| renamed(glob) || WildMatch::new(glob).matches(name));
    let set_apart = server.tools.iter().any(|(own, guard)| renamed(own) && guard.risk == Risk::Low);
    match server.tools.get(name) {
        Some(guard) => guard.risk,
        None if listed || set_apart => Risk::Low,
        None => server.guard.risk,
    }
}
