//! Digests of where a tool's calls go, and of the credentials that they carry.
//!
//! A decision holds only while the target digest is unchanged, so that digest covers everything
//! that changes a call's effect. A value moves to the credential digest only if its name identifies
//! it as a credential. A host never does.

use std::{path::Path, sync::LazyLock};

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::sql::Database;
use crate::config::{Command, Config, Http, McpServer, McpTransport, Secrets, Sql};

/// Replaces a credential in the input of the target digest.
const PLACEHOLDER: &str = "\0";

#[derive(Default)]
pub struct Digests {
    pub target: String,
    pub credential: String,
    /// The digest of target and credentials together, which format-1 histories store.
    pub combined: String,
}

/// The order of an object's keys does not matter.
pub fn digest(parts: &Value) -> String {
    let mut parts = parts.clone();
    parts.sort_all_objects();
    hex::encode(Sha256::digest(parts.to_string()))
}

pub fn digest_answer(config: &Config) -> Digests {
    let parts = json!(["answer"]);
    Extractor::new(config).compute_digests(&parts, &parts)
}

pub fn digest_command(command: &Command, config: &Config) -> Digests {
    let mut extractor = Extractor::new(config);
    let (argv, directory, env) =
        extractor.strip_program(&command.argv, &config.folder, &command.env);
    let combined = json!(["command", command.argv, directory, command.env]);
    extractor.compute_digests(&json!(["command", argv, directory, env]), &combined)
}

pub fn digest_http(http: &Http, config: &Config) -> Digests {
    let Http { method, url, query, headers, json, form, env, unsent, .. } = http;
    let mut extractor = Extractor { variables: Some(env), ..Extractor::new(config) };
    extractor.add_oauth_client(http.auth.as_ref(), config);
    // User info is removed before expansion too, since a variable there may contain `/` or `@`.
    let without_user_info = extractor.strip_user_info(url);
    let stripped_url = extractor.strip_text("", &without_user_info);
    let fields = extractor.strip_value("", &json!([query, headers, json, form]));
    let combined = json!(["http", method, url, query, headers, json, form, env]);
    extractor.compute_digests(&json!(["http", method, stripped_url, fields, unsent]), &combined)
}

pub fn digest_mcp(server: &McpServer, tool: &str, config: &Config) -> Digests {
    let mut extractor = Extractor::new(config);
    extractor.add_oauth_client(server.auth.as_ref(), config);
    let (stripped, combined) = match &server.transport {
        McpTransport::Stdio { argv, env } => (
            json!(extractor.strip_program(argv, &config.folder, env)),
            json!([argv, config.folder.to_string_lossy(), env]),
        ),
        McpTransport::Http { url, headers } => {
            let combined = json!([url, headers]);
            (extractor.strip_value("", &combined), combined)
        }
    };
    extractor.compute_digests(&json!(["mcp", stripped, tool]), &json!(["mcp", combined, tool]))
}

pub fn digest_sql(sql: &Sql, database: &Database, config: &Config) -> Digests {
    let mut extractor = Extractor::new(config);
    extractor.credentials.extend(database.get_password().map(hex::encode));
    // An editor that changes the file's line endings has not changed the SQL.
    let steps = sql.steps.iter();
    let steps =
        steps.map(|step| json!([step.query.trim().replace("\r\n", "\n"), step.expect_rows]));
    let parts = json!(["sql", database.get_address(), steps.collect::<Value>()]);
    extractor.compute_digests(&parts, &parts)
}

/// Replaces credentials with `PLACEHOLDER` and collects them.
struct Extractor<'a> {
    secrets: &'a Secrets,
    /// `Config::digest_key`.
    key: Option<&'a str>,
    /// The values of `{{ _env.NAME }}`, if the strings are templates.
    variables: Option<&'a IndexMap<String, String>>,
    credentials: Vec<String>,
}

impl<'a> Extractor<'a> {
    fn new(config: &'a Config) -> Self {
        Self {
            secrets: &config.secrets,
            key: config.digest_key.as_deref(),
            variables: None,
            credentials: Vec::new(),
        }
    }

    /// No token is part of the digest, so a refresh is not a changed credential.
    fn add_oauth_client(&mut self, name: Option<&String>, config: &Config) {
        let auth = name.and_then(|name| config.auth.get(name));
        let client = auth.map(|auth| json!([auth.describe_client(), auth.client_secret]));
        self.credentials.extend(client.map(|client| client.to_string()));
    }

    fn compute_digests(self, stripped: &Value, combined: &Value) -> Digests {
        if let Some(key) = self.key {
            let target = digest(&json!([key, stripped]));
            let credential = digest(&json!([key, target, self.credentials]));
            return Digests { combined: target.clone(), target, credential };
        }
        let target = digest(stripped);
        // The target is the salt, so that a password's digest is in no precomputed table.
        let credential = digest(&json!([target, self.credentials]));
        Digests { target, credential, combined: digest(combined) }
    }

    fn strip_program(
        &mut self,
        argv: &[String],
        directory: &Path,
        env: &IndexMap<String, String>,
    ) -> (Vec<String>, String, Value) {
        let argv = argv.iter().map(|argument| self.strip_text("", argument)).collect();
        // A team's workers are interchangeable, whichever directory each one runs in.
        let directory = if self.key.is_some() { Path::new("") } else { directory };
        (argv, directory.to_string_lossy().into(), self.strip_value("", &json!(env)))
    }

    fn strip_value(&mut self, name: &str, value: &Value) -> Value {
        match value {
            Value::String(text) => self.strip_text(name, text).into(),
            Value::Array(items) => items.iter().map(|item| self.strip_value(name, item)).collect(),
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(name, _)| *name);
                let fields = fields.into_iter();
                fields.map(|(name, field)| (name, self.strip_value(name, field))).collect()
            }
            scalar => scalar.clone(),
        }
    }

    fn strip_text(&mut self, name: &str, text: &str) -> String {
        let text = self.strip_user_info(&self.expand_variables(text));
        let Some((scheme, rest)) = text.split_once("://") else {
            return self.strip_scalar(name, &text);
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let mut url = format!("{scheme}://{host}/{}?", self.strip_scalar("", path));
        for pair in query.split('&') {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            url.extend([name, "=", &self.strip_scalar(name, value), "&"]);
        }
        url
    }

    fn strip_user_info(&mut self, url: &str) -> String {
        static USER_INFO: LazyLock<Regex> = LazyLock::new(|| {
            // An HTTP user name is often an API key. A database's user name selects privileges.
            Regex::new(r"^((?i-u:https?)://|[^/]*://[^/?:@]*:)([^/?]*)@")
                .expect("the regex is valid")
        });
        let replaced = USER_INFO.replace(url, |captures: &Captures| {
            self.credentials.push(self.expand_variables(&captures[2]));
            format!("{}@", &captures[1])
        });
        replaced.into_owned()
    }

    fn strip_scalar(&mut self, name: &str, text: &str) -> String {
        let reads_arguments = self.variables.is_some() && text.contains("{{");
        if !reads_arguments && self.secrets.is_credential(name, text) {
            self.credentials.push(text.into());
            return PLACEHOLDER.into();
        }
        let (mut stripped, mut end) = (String::new(), 0);
        for range in self.secrets.find_credentials(text) {
            stripped.extend([&text[end..range.start], PLACEHOLDER]);
            end = range.end;
            self.credentials.push(text[range].into());
        }
        stripped + &text[end..]
    }

    fn expand_variables(&self, template: &str) -> String {
        self.variables.into_iter().flatten().fold(template.into(), |text, (name, value)| {
            text.replace(&format!("{{{{ _env.{name} }}}}"), value)
        })
    }
}
