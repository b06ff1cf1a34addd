//! The top-level keys and the small tables.

use std::sync::Arc;

use jiff::tz::{self, TimeZone};

use super::checker::{Checker, SECONDS};
use crate::{
    config::{
        Config, Database, Price, Problem, Profile, Secrets, file, names::nearest, problem::At,
        source::Source,
    },
    model::Origin,
};

const DEFAULT_MODEL: &str = "claude-sonnet-5-6";

impl Checker<'_> {
    pub fn check_file(mut self, file: file::File, source: Arc<Source>) -> (Config, Vec<Problem>) {
        let mut config = self.check_config(file, source);
        self.references(&config);
        self.check_auth_references(&config);
        config.secrets = self.secrets;
        let problems = self.faults.into_iter().map(|fault| {
            let span = config.source.span_of(&fault.at.0);
            let problem = config.source.problem(span, &fault.message, &fault.hint, &config.secrets);
            Problem { keys: fault.at.0, ..problem }
        });
        let problems = problems.collect();
        (config, problems)
    }

    fn check_config(&mut self, file: file::File, source: Arc<Source>) -> Config {
        let top = At::top;
        let model = file.model.map(|model| self.expand_openly(&top("model"), &model));
        let Ok(tool_choice) = file.tool_choice.as_deref().unwrap_or("auto").parse();
        Config {
            origin: self.surroundings.origin.clone(),
            folder: self.surroundings.folder.clone(),
            workspace: file.workspace.map(|name| self.check_workspace(&top("workspace"), name)),
            time_zone: file
                .time_zone
                .and_then(|name| self.find_time_zone(&top("time_zone"), &name)),
            team_url: file.team_url.map(|url| self.url(&top("team_url"), &url)),
            notify_url: file
                .notify
                .map(|notify| self.check_webhook(&top("notify").key("url"), notify.url)),
            digest_key: None,
            model: self.require_text(&top("model"), model.or_else(|| Some(DEFAULT_MODEL.into()))),
            system: file.system.filter(|system| !system.trim().is_empty()),
            max_tokens: self.check_range(&top("max_tokens"), file.max_tokens, 1..=10_000_000),
            effort: file.effort,
            thinking: file.thinking.unwrap_or(true),
            tool_choice,
            parallel_calls: file.parallel_calls.unwrap_or(true),
            max_rounds: self
                .check_range(&top("max_rounds"), file.max_rounds, 1..=10_000)
                .unwrap_or(25),
            max_cost: self.check_amount(&top("max_cost"), file.max_cost),
            context_tokens: self.check_range(
                &top("context_tokens"),
                file.context_tokens,
                100..=1_000_000_000,
            ),
            web_search: file.web_search.unwrap_or(false),
            tool_search: file.tool_search,
            provider: file.provider.unwrap_or_default(),
            deployments: file.deployments,
            base_url: file.base_url.map(|url| self.url(&top("base_url"), &url)),
            api_key_command: file
                .api_key_command
                // A published file starts no program on a member's machine.
                .filter(|_| self.surroundings.origin != Origin::Team)
                .map(|argv| self.argv(&top("api_key_command"), &argv)),
            ca_file: file.ca_file.map(|path| self.path(&top("ca_file"), &path)),
            stream_timeout_seconds: self
                .check_range(&top("stream_timeout_seconds"), file.stream_timeout_seconds, SECONDS)
                .unwrap_or(300.0),
            retry_timeout_seconds: self
                .check_range(
                    &top("retry_timeout_seconds"),
                    file.retry_timeout_seconds,
                    0.0..=86_400.0,
                )
                .unwrap_or(60.0),
            prices: self.check_table(&top("prices"), file.prices, |this, at, price| {
                this.check_price(at, &price)
            }),
            privacy: file.privacy,
            ui: file.ui,
            databases: self.check_table(&top("databases"), file.databases, Self::check_database),
            auth: self.check_table(&top("auth"), file.auth, Self::check_auth),
            tools: self.check_table(&top("tools"), file.tools, Self::tool),
            mcp: self.check_table(&top("mcp"), file.mcp, Self::server),
            rules: self.check_list(&top("rules"), file.rules, Self::check_rule),
            limits: self.check_list(&top("limits"), file.limits, Self::check_limit),
            profiles: self.check_table(&top("profiles"), file.profiles, |this, at, profile| {
                Profile {
                    tools: this.require_value(&at.key("tools"), profile.tools).unwrap_or_default(),
                }
            }),
            secrets: Secrets::default(),
            source,
        }
    }

    fn check_webhook(&mut self, at: &At, url: Option<String>) -> String {
        let fault_count = self.faults.len();
        let written = self.require_text(at, url);
        let url = self.url(at, &written);
        let is_http =
            url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !is_http && self.faults.len() == fault_count {
            self.report_fault(at, "this is not an HTTP URL", "write url = \"${CHAT_WEBHOOK}\"");
        }
        url
    }

    fn check_workspace(&mut self, at: &At, name: String) -> String {
        let is_allowed = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
        if !(1..=64).contains(&name.chars().count())
            || !name.chars().all(is_allowed)
            || name.trim() != name
        {
            let hint = "use 1 to 64 letters, digits, dots, hyphens, underscores and inner spaces";
            self.report_fault(at, format!("`{name}` is not a valid workspace name"), hint);
        }
        name
    }

    fn find_time_zone(&mut self, at: &At, name: &str) -> Option<TimeZone> {
        let time_zone = TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some());
        if time_zone.is_none() {
            let names: Vec<_> = tz::db().available().map(|name| name.to_string()).collect();
            let hint = nearest(name, names.iter().map(String::as_str)).map_or_else(
                || "write an IANA name, such as Europe/Berlin or UTC".into(),
                |nearest| format!("did you mean `{nearest}`?"),
            );
            self.report_fault(at, format!("`{name}` is not in the time zone database"), hint);
        }
        time_zone
    }

    fn check_price(&mut self, at: &At, price: &file::Price) -> Price {
        Price {
            input: self.required_amount(&at.key("input"), price.input),
            output: self.required_amount(&at.key("output"), price.output),
            cache_write: self.check_amount(&at.key("cache_write"), price.cache_write),
            cache_read: self.check_amount(&at.key("cache_read"), price.cache_read),
        }
    }

    fn check_database(&mut self, at: &At, database: file::Database) -> Database {
        let (url_at, seed_at) = (at.key("url"), at.key("seed"));
        let faults = self.faults.len();
        let written = self.require_text(&url_at, database.url);
        let url = self.url(&url_at, &written);
        if let Some(path) = url.strip_prefix("sqlite:") {
            let path = path.strip_prefix("//").unwrap_or(path);
            if path.is_empty() || path == ":memory:" {
                self.report_fault(
                    &url_at,
                    "a SQLite database needs a file",
                    "write url = \"sqlite:shop.db\"",
                );
            }
            let seed = database.seed.and_then(|seed| self.load_seed(&seed_at, &seed));
            return Database::Sqlite { path: self.absolute(path), seed };
        }
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            if database.seed.is_some() {
                self.report_fault(
                    &seed_at,
                    "`seed` is only for SQLite",
                    "create the tables with psql, and remove it",
                );
            }
        } else if self.faults.len() == faults {
            self.report_fault(
                &url_at,
                "this is not a database URL",
                "write sqlite:FILE or postgres://USER@HOST/NAME",
            );
        }
        Database::Postgres { url }
    }

    fn load_seed(&mut self, at: &At, path: &str) -> Option<String> {
        let path = self.path(at, path);
        let seed = (self.surroundings.read_seed)(&path);
        if let Err(error) = &seed {
            let hint = "`seed` names a UTF-8 file of SQL, relative to this file";
            self.report_fault(at, format!("cannot read {}: {error}", path.display()), hint);
        }
        seed.ok()
    }
}
