//! Each `[auth.NAME]` table, and the tools and servers that name one.

use indexmap::IndexMap;
use url::{Host, Url};

use super::checker::Checker;
use crate::config::{
    Auth, Config, Executor, Grant, McpTransport, auth::AuthTable, is_name_character, problem::At,
};

/// Parameters that the flows set themselves.
const RESERVED_PARAMS: [&str; 9] = [
    "client_id",
    "client_secret",
    "code_challenge",
    "code_challenge_method",
    "grant_type",
    "redirect_uri",
    "response_type",
    "scope",
    "state",
];

impl Checker<'_> {
    pub(super) fn check_auth(&mut self, at: &At, mut table: AuthTable) -> Auth {
        let has_token_url = table.token_url.is_some();
        let has_authorization_url = table.authorization_url.is_some();
        let grant = table.grant.unwrap_or(if has_token_url && !has_authorization_url {
            Grant::ClientCredentials
        } else {
            Grant::AuthorizationCode
        });
        match grant {
            Grant::ClientCredentials => {
                self.require_value(&at.key("client_secret"), table.client_secret.as_ref());
                for (key, value) in [
                    ("authorization_url", &table.authorization_url),
                    ("redirect_url", &table.redirect_url),
                ] {
                    if value.is_some() {
                        let message = format!("the client-credentials grant has no `{key}`");
                        let hint = "remove it, or configure the authorization-code flow";
                        self.report_fault(&at.key(key), message, hint);
                    }
                }
            }
            Grant::AuthorizationCode if has_token_url || has_authorization_url => {
                self.require_value(&at.key("token_url"), table.token_url.as_ref());
                self.require_value(&at.key("authorization_url"), table.authorization_url.as_ref());
            }
            Grant::AuthorizationCode => {}
        }
        for (name, value) in &mut table.params {
            let at = at.key("params").key(name);
            if RESERVED_PARAMS.contains(&name.as_str()) {
                self.report_fault(&at, format!("the OAuth flow sets `{name}` itself"), "remove it");
            }
            *value = self.expand(&at, value);
        }

        let mut check_url = |key: &str, url: Option<String>| {
            url.map(|url| self.check_endpoint_url(&at.key(key), &url))
        };
        let token_url = check_url("token_url", table.token_url);
        let authorization_url = check_url("authorization_url", table.authorization_url);
        let redirect_url = check_url("redirect_url", table.redirect_url);
        if redirect_url.iter().flat_map(|url| Url::parse(url)).any(|url| !is_loopback_http(&url)) {
            self.report_fault(
                &at.key("redirect_url"),
                "`redirect_url` is not an http URL on a loopback host",
                "register and write a URL such as http://127.0.0.1:8400/callback",
            );
        }
        // A client id is public: it is part of the URL that `login` prints.
        let client_id = table.client_id.map(|id| self.expand_openly(&at.key("client_id"), &id));
        let client_secret = table.client_secret.map(|secret| {
            let secret = self.expand(&at.key("client_secret"), &secret);
            self.require_text(&at.key("client_secret"), Some(secret)).trim().to_owned()
        });
        Auth {
            grant,
            token_url,
            authorization_url,
            client_id: self.require_text(&at.key("client_id"), client_id).trim().to_owned(),
            client_secret,
            client_auth: table.client_auth,
            scopes: table.scopes,
            redirect_url,
            params: table.params,
        }
    }

    fn check_endpoint_url(&mut self, at: &At, text: &str) -> String {
        let fault_count = self.faults.len();
        let url = self.url(at, text);
        let is_valid = Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !is_valid && self.faults.len() == fault_count {
            let message = format!("`{}` is not an absolute HTTP URL", at.name());
            self.report_fault(at, message, "write its scheme and host too");
        }
        url
    }

    pub(super) fn check_auth_references(&mut self, config: &Config) {
        for (name, tool) in &config.tools {
            if let Executor::Http(http) = &tool.executor
                && let Some(auth) = &http.auth
            {
                let at = At::top("tools").key(name).key("http");
                self.check_auth_reference(&at, auth, &http.headers, config);
            }
        }
        for (name, server) in &config.mcp {
            let at = At::top("mcp").key(name);
            match (&server.transport, &server.auth) {
                (McpTransport::Http { headers, .. }, Some(auth)) => {
                    self.check_auth_reference(&at, auth, headers, config);
                }
                (_, auth) => self.only_with(&at, "url", "auth", auth.is_some()),
            }
        }
        for (name, auth) in &config.auth {
            let at = At::top("auth").key(name);
            if !(1..=64).contains(&name.len()) || !name.chars().all(is_name_character) {
                let hint = "use up to 64 letters, digits, underscores and hyphens";
                self.report_fault(&at, format!("`{name}` cannot be an OAuth client's name"), hint);
            }
            if config.mcp.get(name).is_some_and(|server| server.auth.as_ref() != Some(name)) {
                let message = format!("`countersign login {name}` would also name [mcp.{name}]");
                let hint = format!("add auth = \"{name}\" to that server, or rename one of them");
                self.report_fault(&at, message, hint);
            }
            if auth.authorization_url.is_none() && config.find_auth_server_url(name).is_none() {
                self.require_value(&at.key("token_url"), auth.token_url.as_ref());
            }
        }
    }

    /// `at` is the table that holds the keys `auth` and `headers`.
    fn check_auth_reference(
        &mut self,
        at: &At,
        name: &str,
        headers: &IndexMap<String, String>,
        config: &Config,
    ) {
        let name = self.require_text(&at.key("auth"), Some(name.into()));
        self.one_of(&at.key("auth"), &name, config.auth.keys().map(String::as_str), "in [auth]");
        if let Some(header) = headers.keys().find(|key| key.eq_ignore_ascii_case("authorization")) {
            let message = "`auth` sets the Authorization header";
            self.report_fault(
                &at.key("headers").key(header),
                message,
                "remove this header, or `auth`",
            );
        }
    }
}

fn is_loopback_http(url: &Url) -> bool {
    url.scheme() == "http"
        && match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
}
