//! What can still be tried of a configuration that has mistakes. Only `check` may use it.

use super::{Config, Draft, Executor, Problem};

const ENDPOINT_KEYS: [&str; 4] = ["provider", "base_url", "api_key_command", "ca_file"];

impl Draft {
    /// The configuration without the databases, servers and programs that a mistake leaves in
    /// doubt, and a label for each of those.
    pub fn salvage(self) -> (Config, Vec<String>) {
        let Self { mut config, mut problems } = self;
        // A slip in a tool's other keys does not change what it runs.
        problems.retain(|problem| match &problem.keys[..] {
            [table, _, key, ..] if table == "tools" => ["command", "env", "sql"].contains(&&**key),
            _ => true,
        });
        let left_out = config.leave_out(&problems);
        (config, left_out)
    }

    /// Whether a mistake leaves in doubt where requests go or how they are signed.
    pub fn doubts_endpoint(&self) -> bool {
        self.problems.iter().any(|problem| {
            let in_key = problem.keys.iter().any(|key| ENDPOINT_KEYS.contains(&&**key));
            // As in `endpoint = "https://…"`: the key in the environment is meant for that address.
            let holds_address = problem.place.as_ref().is_some_and(|it| it.text.contains("://"));
            in_key || problem.keys.len() == 1 && holds_address
        })
    }

    /// Whether `model` is as the person wrote it, or was left out.
    pub fn has_model(&self) -> bool {
        self.problems.iter().all(|problem| problem.keys.last().is_none_or(|key| key != "model"))
    }
}

impl Config {
    /// Takes out each database, server and tool that has one of the problems. Returns their labels.
    pub fn leave_out(&mut self, problems: &[Problem]) -> Vec<String> {
        let mut labels = vec![];
        for problem in problems {
            let [table, name, ..] = &problem.keys[..] else { continue };
            let kind = match table.as_str() {
                "auth" => self.auth.shift_remove(name).map(|_| "auth"),
                "databases" => self.databases.shift_remove(name).map(|_| "database"),
                "mcp" => self.mcp.shift_remove(name).map(|_| "server"),
                "tools" => self.tools.shift_remove(name).map(|_| "tool"),
                _ => None,
            };
            labels.extend(kind.map(|kind| format!("{kind} {name}")));
        }
        self.mcp.retain(|_, server| server.auth.iter().all(|name| self.auth.contains_key(name)));
        self.tools.retain(|_, tool| match &tool.executor {
            Executor::Sql(sql) => self.databases.contains_key(&sql.database),
            _ => true,
        });
        labels
    }
}
