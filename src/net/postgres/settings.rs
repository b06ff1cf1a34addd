//! From libpq's parameters to the settings of a connection.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use serde_json::json;
use tokio_postgres::Config;

use super::{
    parameters::{GetVariable, Parameters, collect_parameters, get_user_file},
    tls::TlsSettings,
};
use crate::net::{
    client::{CONNECT_TIMEOUT, KEEP_ALIVE},
    encode::encode_component,
    error::describe_cause,
};

const DEFAULT_PORT: u16 = 5432;
/// Where Debian's and Red Hat's builds put their socket. Other builds use `/tmp`.
const SOCKET_DIRECTORY: &str = "/var/run/postgresql";

/// These affect neither where a connection goes nor its security. The encoding is always UTF-8.
const IGNORED_PARAMETERS: [&str; 10] = [
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "max_protocol_version",
    "min_protocol_version",
    "requiressl",
    "sslcompression",
    "sslkeylogfile",
    "sslpassword",
];

/// Security requirements that cannot be met: the keyword, its harmless values, and the remedy.
const UNSUPPORTED_PARAMETERS: [(&str, &[&str], &str); 5] = [
    ("gssencmode", &["disable", "prefer"], "encrypt with sslmode=verify-full instead"),
    ("require_auth", &[], "require SCRAM with channel_binding=require instead"),
    ("requirepeer", &[], "restrict the permissions of the socket's directory instead"),
    ("sslcrl", &[], "trust only the server's own certificate, in sslrootcert, instead"),
    ("sslcrldir", &[], "trust only the server's own certificate, in sslrootcert, instead"),
];

pub struct Settings {
    /// Everything but the endpoints and TLS.
    pub(super) config: Config,
    pub(super) endpoints: Vec<Endpoint>,
    pub(super) tls: TlsSettings,
    pub(super) password_file: Option<PathBuf>,
    pub(super) session: SessionKind,
    pub(super) shuffles_endpoints: bool,
    /// False for `?host=…` with no port, whose identity lists none.
    identity_has_ports: bool,
}

pub(super) struct Endpoint {
    /// A name, an IP address, or the directory of a Unix socket.
    pub host: String,
    pub address: Option<IpAddr>,
    pub port: u16,
}

/// The values of `target_session_attrs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SessionKind {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Settings {
    /// Relative paths start at `directory`. The error is a clause that quotes no secret.
    pub fn parse_url(
        url: &str,
        directory: &Path,
        get_variable: GetVariable,
    ) -> Result<Self, String> {
        let mut parameters = collect_parameters(url, get_variable)?;
        parameters.retain(|key, _| !IGNORED_PARAMETERS.contains(&key.as_str()));
        for (key, harmless_values, remedy) in UNSUPPORTED_PARAMETERS {
            if parameters.remove(key).is_some_and(|it| !harmless_values.contains(&it.as_str())) {
                return Err(format!(
                    "the requirement in {key} cannot be met; remove it and {remedy}"
                ));
            }
        }
        if parameters.get("sslcertmode").is_some_and(|mode| mode == "require") {
            return Err("sslcertmode=require cannot be enforced; remove it".into());
        }
        let identity_has_ports = parameters.contains_key("port") || !url.contains("host=");
        let endpoints = take_endpoints(&mut parameters)?;
        let is_local = endpoints.iter().all(Endpoint::is_local);
        let tls = TlsSettings::from_parameters(&mut parameters, is_local, directory, get_variable)?;
        let password_file = (parameters.remove("passfile").map(|path| directory.join(path)))
            .or_else(|| get_user_file(".pgpass", "pgpass.conf", get_variable));
        let session = match parameters.remove("target_session_attrs").as_deref() {
            None | Some("any") => SessionKind::Any,
            Some("read-write") => SessionKind::ReadWrite,
            Some("read-only") => SessionKind::ReadOnly,
            Some("primary") => SessionKind::Primary,
            Some("standby") => SessionKind::Standby,
            Some("prefer-standby") => SessionKind::PreferStandby,
            Some(_) => return Err("target_session_attrs has an invalid value".into()),
        };
        let shuffles_endpoints =
            parameters.get("load_balance_hosts").is_some_and(|it| it == "random");
        let config = build_config(parameters)?;
        Ok(Self {
            config,
            endpoints,
            tls,
            password_file,
            session,
            shuffles_endpoints,
            identity_has_ports,
        })
    }

    /// Where connections go and as whom; a password or a timeout is no part of it. Stored target
    /// digests cover this text, so its format must not change.
    pub fn format_identity(&self) -> String {
        let endpoints = || self.endpoints.iter();
        let hosts = endpoints().map(|endpoint| {
            format!(
                "{}({:?})",
                if endpoint.is_unix_socket() { "Unix" } else { "Tcp" },
                endpoint.host
            )
        });
        json!([
            hosts.collect::<Vec<_>>(),
            endpoints().filter_map(|endpoint| endpoint.address).collect::<Vec<_>>(),
            endpoints().map(|it| it.port).filter(|_| self.identity_has_ports).collect::<Vec<_>>(),
            self.config.get_dbname(),
            self.config.get_user(),
            self.config.get_options(),
        ])
        .to_string()
    }

    /// Appends `suffix` to `application_name`, and returns the result.
    pub fn extend_application_name(&mut self, suffix: &str) -> String {
        let name = format!("{} {suffix}", self.config.get_application_name().unwrap_or_default());
        self.config.application_name(&name);
        name
    }

    /// The password from the URL, the service file or `PGPASSWORD`.
    pub fn get_password(&self) -> Option<&[u8]> {
        self.config.get_password()
    }
}

impl Endpoint {
    pub fn is_unix_socket(&self) -> bool {
        self.host.starts_with('/') && self.address.is_none()
    }

    fn is_local(&self) -> bool {
        let is_loopback = |address: IpAddr| address.is_loopback();
        self.is_unix_socket()
            || ((self.host == "localhost" || self.host.parse().is_ok_and(is_loopback))
                && self.address.is_none_or(is_loopback))
    }
}

fn take_endpoints(parameters: &mut Parameters) -> Result<Vec<Endpoint>, String> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|key| {
        let list = parameters.remove(key);
        list.iter()
            .flat_map(|list| list.split(','))
            .map(|it| it.trim().to_owned())
            .collect::<Vec<_>>()
    });
    let count = hosts.len().max(addresses.len()).max(1);
    let is_complete = |list: &[String]| list.is_empty() || list.len() == count;
    if !is_complete(&hosts)
        || !is_complete(&addresses)
        || !(is_complete(&ports) || ports.len() == 1)
    {
        return Err("host, hostaddr and port list different numbers of values".into());
    }
    let endpoints = (0..count).map(|index| {
        let get_item =
            |list: &[String]| list.get(index).or(list.first()).filter(|it| !it.is_empty()).cloned();
        let address = get_item(&addresses);
        let port = get_item(&ports).map_or(Ok(DEFAULT_PORT), |port| port.parse());
        Ok(Endpoint {
            host: get_item(&hosts).or(address.clone()).unwrap_or_else(|| get_default_host().into()),
            address: (address.map(|address| address.parse()).transpose())
                .map_err(|_| "hostaddr is not an IP address")?,
            port: port.map_err(|_| "port is not a number from 0 to 65535")?,
        })
    });
    endpoints.collect()
}

fn get_default_host() -> &'static str {
    match Path::new(SOCKET_DIRECTORY).is_dir() {
        _ if cfg!(windows) => "localhost",
        true => SOCKET_DIRECTORY,
        false => "/tmp",
    }
}

/// tokio-postgres parses the remaining parameters, and rejects any that it does not know.
fn build_config(mut parameters: Parameters) -> Result<Config, String> {
    let application_name = parameters.remove("fallback_application_name");
    parameters
        .entry("application_name".into())
        .or_insert(application_name.unwrap_or("countersign".into()));
    parameters.entry("keepalives_idle".into()).or_insert(KEEP_ALIVE.as_secs().to_string());
    let pairs = parameters.iter().map(|(key, value)| {
        let key = encode_component(key).replace("keepalives_count", "keepalives_retries");
        format!("{key}={}", encode_component(value))
    });
    let url = format!("postgres://?{}", pairs.collect::<Vec<_>>().join("&"));
    let mut config: Config = url.parse().map_err(|error| describe_cause(&error))?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use tokio_postgres::config::SslMode;

    use super::Settings;

    fn parse_url(url: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
        let get_variable = |name: &str| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
        };
        Settings::parse_url(url, Path::new("."), &get_variable)
    }

    #[test]
    fn url_overrides_the_environment() {
        let variables =
            [("PGHOST", "env"), ("PGPORT", "6432"), ("PGUSER", "bob"), ("PGDATABASE", "d")];
        for (url, expected) in [
            ("postgres://", r#"[["Tcp(\"env\")"],[],[6432],"d","bob",null]"#),
            ("postgresql://a%40b:p@ss@db/x", r#"[["Tcp(\"db\")"],[],[6432],"x","a@b",null]"#),
            ("postgres://db:1/x?port=2&dbname=y", r#"[["Tcp(\"db\")"],[],[2],"y","bob",null]"#),
            (
                "postgres://[::1]:1,b/x",
                r#"[["Tcp(\"::1\")","Tcp(\"b\")"],[],[1,5432],"x","bob",null]"#,
            ),
            (
                "postgres://%2Frun?options=-c%20a=b",
                r#"[["Unix(\"/run\")"],[],[6432],"d","bob","-c a=b"]"#,
            ),
        ] {
            let identity = parse_url(url, &variables).map(|settings| settings.format_identity());
            assert_eq!(identity.as_deref(), Ok(expected), "{url}");
        }
    }

    #[test]
    fn identity_keeps_the_format_of_stored_digests() {
        let identity = parse_url("postgres:///x?host=/run", &[]).map(|it| it.format_identity());
        assert_eq!(identity.as_deref(), Ok(r#"[["Unix(\"/run\")"],[],[],"x",null,null]"#));
    }

    #[test]
    fn tls_is_required_by_default_unless_every_endpoint_is_local() {
        for (url, expected) in [
            ("postgres://localhost,[::1]", SslMode::Prefer),
            ("postgres://localhost,db.example", SslMode::Require),
            ("postgres://localhost?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://localhost?ssl=true", SslMode::Require),
        ] {
            assert_eq!(
                parse_url(url, &[]).map(|settings| settings.tls.mode),
                Ok(expected),
                "{url}"
            );
        }
    }

    #[test]
    fn unmet_requirements_and_unknown_parameters_are_errors() {
        for (query, expected) in [
            ("gssencmode=require", "sslmode=verify-full"),
            ("sslcrl=revoked.pem", "sslcrl cannot be met"),
            ("ssl_max_protocol_version=TLSv1.1", "must allow"),
            ("sslmod=require", "sslmod"),
            ("port=1,2", "different numbers"),
            ("service=missing", "[missing]"),
        ] {
            let error =
                parse_url(&format!("postgres://db/x?{query}"), &[]).err().unwrap_or_default();
            assert!(error.contains(expected), "{query}: {error}");
        }
    }
}
