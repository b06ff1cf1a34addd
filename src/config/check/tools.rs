//! Each tool and server, taken by itself.

use indexmap::IndexMap;
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::{
    checker::{Checker, SECONDS},
    variables::TemplateEnv,
};
use crate::{
    config::{
        Command, Executor, Guard, Http, McpServer, McpTransport, Requires, Sql, SqlStep, Tool,
        file, file::TextOr, problem::At,
    },
    model::Risk,
    net::encode_component,
};

/// The range of `approval_timeout_hours`: from 36 ms to ten years.
const HOURS: std::ops::RangeInclusive<f64> = 0.000_01..=87_600.0;

impl Checker<'_> {
    pub(super) fn tool(&mut self, at: &At, mut tool: file::Tool) -> Tool {
        let guard = tool.take_guard();
        let mut executors = vec![];
        if let Some(argv) = tool.command {
            let refusal_exits = tool.refusal_exits.unwrap_or_default();
            for (index, &status) in refusal_exits.iter().enumerate() {
                self.check_range(&at.key("refusal_exits").key(index), Some(status), 1..=255);
            }
            let argv = self.argv(&at.key("command"), &argv);
            let env = self.env(&at.key("env"), tool.env);
            executors.push(("command", Executor::Command(Command { argv, env, refusal_exits })));
        } else {
            self.only_with(at, "command", "env", tool.env.is_some());
            self.only_with(at, "command", "refusal_exits", tool.refusal_exits.is_some());
        }
        executors.extend(tool.sql.map(|sql| ("sql", Executor::Sql(self.sql(&at.key("sql"), sql)))));
        executors.extend(
            tool.http.map(|http| ("http", Executor::Http(self.http(&at.key("http"), http)))),
        );
        if let [(first, _), (second, _), ..] = executors[..] {
            let message = format!("this tool has both `{first}` and `{second}`");
            self.report_fault(&at.key(second), message, "keep one, or make two tools");
        }
        let executor = executors.pop().map_or(Executor::Answer, |(_, executor)| executor);
        let risk = if matches!(executor, Executor::Answer) { Risk::Low } else { Risk::High };
        let input_schema = self.input_schema(&at.key("input_schema"), tool.input_schema);
        self.idle_placeholders(at, &executor, &input_schema);
        Tool {
            description: self.require_text(&at.key("description"), tool.description),
            guard: self.check_guard(
                at,
                guard,
                Guard { risk, ..Guard::default() },
                Some(&input_schema),
            ),
            input_schema,
            strict: tool.strict,
            input_examples: tool.input_examples.into_iter().map(Value::Object).collect(),
            executor,
        }
    }

    pub(super) fn server(&mut self, at: &At, mut server: file::Server) -> McpServer {
        let guard = self.check_guard(at, server.take_guard(), Guard::default(), None);
        let transport = if let Some(url) = server.url {
            if server.command.is_some() {
                self.report_fault(
                    &at.key("url"),
                    "this server has both `command` and `url`",
                    "keep one",
                );
            }
            self.only_with(at, "command", "env", server.env.is_some());
            let faults = self.faults.len();
            let url = self.url(&at.key("url"), &url);
            let valid =
                url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            if !valid && self.faults.len() == faults {
                self.report_fault(
                    &at.key("url"),
                    "this is not an HTTP address",
                    "write url = \"https://HOST/mcp\"",
                );
            }
            let headers = self.headers(at, server.headers, Self::expand);
            McpTransport::Http { url, headers }
        } else {
            self.only_with(at, "url", "headers", !server.headers.is_empty());
            let argv = server.command.map(|argv| self.argv(&at.key("command"), &argv));
            if argv.is_none() {
                let hint = "add command = [\"program\"] or url = \"https://HOST/mcp\"";
                self.report_fault(
                    &at.key("command"),
                    "this server has neither `command` nor `url`",
                    hint,
                );
            }
            McpTransport::Stdio {
                argv: argv.unwrap_or_default(),
                env: self.env(&at.key("env"), server.env),
            }
        };
        for (index, pattern) in server.refusal_errors.iter().enumerate() {
            // An empty pattern would turn every doubtful error into proof that nothing happened.
            self.require_text(&at.key("refusal_errors").key(index), Some(pattern.clone()));
        }
        let low_risk: Vec<_> = server.low_risk.iter().map(|glob| WildMatch::new(glob)).collect();
        let tools = server.tools.into_iter().map(|(name, mut own)| {
            let risk = if low_risk.iter().any(|glob| glob.matches(&name)) {
                Risk::Low
            } else {
                guard.risk
            };
            let own = self.check_guard(
                &at.key("tools").key(&name),
                own.take_guard(),
                Guard { risk, ..guard.clone() },
                None,
            );
            (name, own)
        });
        McpServer {
            transport,
            auth: server.auth,
            tools: tools.collect(),
            startup_timeout_seconds: self
                .check_range(
                    &at.key("startup_timeout_seconds"),
                    server.startup_timeout_seconds,
                    SECONDS,
                )
                .unwrap_or(30.0),
            refusal_codes: server.refusal_codes,
            refusal_errors: server.refusal_errors,
            low_risk: server.low_risk,
            guard,
        }
    }

    fn check_guard(
        &mut self,
        at: &At,
        own: file::Guard,
        base: Guard,
        schema: Option<&Value>,
    ) -> Guard {
        if own.identity.as_ref().is_some_and(Vec::is_empty) {
            self.report_fault(
                &at.key("identity"),
                "`identity` is empty",
                "name an argument, or remove it to compare all",
            );
        }
        let requires = own.requires.map(|file::Requires { tool, same }| Requires {
            tool: self.require_text(&at.key("requires").key("tool"), tool),
            same,
        });
        let preview = own.preview.map(|preview| self.check_preview(&at.key("preview"), preview));
        let mut lookups = base.lookups;
        lookups.extend(self.check_lookups(&at.key("lookups"), own.lookups.unwrap_or_default()));
        let mut guard = Guard {
            risk: own.risk.unwrap_or(base.risk),
            timeout_seconds: self
                .check_range(&at.key("timeout_seconds"), own.timeout_seconds, SECONDS)
                .unwrap_or(base.timeout_seconds),
            max_output_bytes: self
                .check_range(&at.key("max_output_bytes"), own.max_output_bytes, 1..=32_000_000)
                .unwrap_or(base.max_output_bytes),
            // Naming one more field for a tool must not unmask those named for its server.
            sensitive: [base.sensitive, own.sensitive.unwrap_or_default()].concat(),
            unmasked: own.unmasked.unwrap_or(base.unmasked),
            takes: own.takes.unwrap_or(base.takes),
            send_images: own.send_images.unwrap_or(base.send_images),
            identity: own.identity.or(base.identity),
            repeat_days: self
                .check_range(&at.key("repeat_days"), own.repeat_days, 0.0..=36_500.0)
                .unwrap_or(base.repeat_days),
            approval_timeout_hours: self
                .check_range(&at.key("approval_timeout_hours"), own.approval_timeout_hours, HOURS)
                .unwrap_or(base.approval_timeout_hours),
            rate_per_minute: self
                .check_range(&at.key("rate_per_minute"), own.rate_per_minute, 1..=1_000_000)
                .or(base.rate_per_minute),
            requires: requires.or(base.requires),
            summary: own.summary.or(base.summary),
            preview: preview.or(base.preview),
            lookups,
        };
        self.link_lookups(at, &mut guard, schema);
        guard
    }

    fn sql(&mut self, at: &At, sql: file::Sql) -> Sql {
        let file::Sql { database, query, expect_rows, otherwise, max_rows } = sql;
        let query_at = at.key("query");
        let steps = match self.require_value(&query_at, query) {
            None => vec![],
            Some(TextOr::Text(query)) => {
                vec![self.step(at, file::Step { query: Some(query), expect_rows, otherwise })]
            }
            Some(TextOr::Other(steps)) => {
                if steps.is_empty() {
                    self.report_fault(&query_at, "`query` is empty", "give at least one statement");
                }
                if expect_rows.is_some() || otherwise.is_some() {
                    let hint =
                        "write that step as { query = \"…\", expect_rows = 1, otherwise = \"…\" }";
                    self.report_fault(
                        &at.key("expect_rows"),
                        "with a list of steps, each step has its own `expect_rows`",
                        hint,
                    );
                }
                self.check_list(&query_at, steps, |this, at, step| match step {
                    TextOr::Text(query) => {
                        this.step(at, file::Step { query: Some(query), ..file::Step::default() })
                    }
                    TextOr::Other(step) => this.step(at, step),
                })
            }
        };
        Sql {
            database: self.require_text(&at.key("database"), database),
            steps,
            max_rows: self.check_range(&at.key("max_rows"), max_rows, 1..=1_000_000).unwrap_or(200),
        }
    }

    fn step(&mut self, at: &At, step: file::Step) -> SqlStep {
        self.only_with(
            at,
            "expect_rows",
            "otherwise",
            step.otherwise.is_some() && step.expect_rows.is_none(),
        );
        SqlStep {
            query: self.require_text(&at.key("query"), step.query),
            expect_rows: step.expect_rows,
            otherwise: step.otherwise,
        }
    }

    fn http(&mut self, at: &At, mut http: file::Http) -> Http {
        let mut env = TemplateEnv::new();
        if http.json.is_some() && http.form.is_some() {
            self.report_fault(
                &at.key("form"),
                "this request has both `json` and `form`",
                "keep one",
            );
        }
        let usual = if http.json.is_some() || http.form.is_some() { "POST" } else { "GET" };
        let mut method = http.method.as_deref().unwrap_or(usual).to_ascii_uppercase();
        if reqwest::Method::from_bytes(method.as_bytes()).is_err() {
            self.report_fault(
                &at.key("method"),
                "this is not an HTTP method",
                "write one such as GET or POST",
            );
            method = usual.into();
        }
        let url = self.require_text(&at.key("url"), http.url);
        self.secrets.note_passwords(&url, "${PASSWORD}");
        let url = self.template(&at.key("url"), &url, &mut env);
        // Again with its variables filled in, since a user and a password are sent encoded as one.
        let filled = env.iter().fold(url.clone(), |url, (name, value)| {
            let value = encode_component(value).replace("%3A", ":");
            url.replace(&format!("{{{{ _env.{name} }}}}"), &value)
        });
        self.secrets.note_passwords(&filled, "${PASSWORD}");
        let headers =
            self.headers(at, http.headers, |this, at, text| this.template(at, text, &mut env));
        if let Some(json) = &mut http.json {
            self.templates_in(&at.key("json"), json, &mut env);
        }
        let query = self.fields(&at.key("query"), http.query, &mut env);
        let form = http.form.map(|form| self.fields(&at.key("form"), form, &mut env));
        Http {
            method,
            url,
            query,
            headers,
            auth: http.auth,
            json: http.json,
            form,
            pick: http.pick,
            unsent: http.unsent,
            done_when: http.done_when,
            failed_when: http.failed_when,
            env,
        }
    }

    fn fields(
        &mut self,
        at: &At,
        mut fields: Map<String, Value>,
        env: &mut TemplateEnv,
    ) -> Map<String, Value> {
        for (name, value) in &mut fields {
            self.templates_in(&at.key(name), value, env);
        }
        fields
    }

    fn headers(
        &mut self,
        at: &At,
        mut headers: IndexMap<String, String>,
        mut expand: impl FnMut(&mut Self, &At, &str) -> String,
    ) -> IndexMap<String, String> {
        for (name, value) in &mut headers {
            let at = at.key("headers").key(name);
            if reqwest::header::HeaderName::from_bytes(name.as_bytes()).is_err() {
                self.report_fault(
                    &at,
                    "this is not a header's name",
                    "use letters, digits and hyphens, with no colon",
                );
            }
            *value = expand(self, &at, value);
        }
        headers
    }

    pub(super) fn only_with(&mut self, at: &At, needed: &str, key: &str, misplaced: bool) {
        if misplaced && !self.is_unread(&at.key(needed)) {
            let message = format!("`{key}` has no effect without `{needed}`");
            self.report_fault(&at.key(key), message, format!("add `{needed}`, or remove `{key}`"));
        }
    }
}
