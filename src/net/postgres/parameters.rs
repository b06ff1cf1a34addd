//! libpq's connection parameters. The URL overrides the service file, which overrides the
//! environment.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;

/// Reads an environment variable.
pub type GetVariable<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Values by keyword. `host`, `hostaddr` and `port` are comma-separated lists.
pub type Parameters = BTreeMap<String, String>;

const VARIABLES: [(&str, &str); 26] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("gssencmode", "PGGSSENCMODE"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
];

/// No error quotes a value, since a malformed URL can put its password anywhere.
pub fn collect_parameters(url: &str, get_variable: GetVariable) -> Result<Parameters, String> {
    let mut parameters = parse_url(url)?;
    let service = parameters.remove("service").or_else(|| get_variable("PGSERVICE"));
    let service = service.filter(|name| !name.is_empty());
    let from_service = service.map(|name| read_service(&name, get_variable)).transpose()?;
    let from_environment =
        VARIABLES.iter().filter_map(|(key, name)| Some(((*key).to_owned(), get_variable(name)?)));
    for (key, value) in from_service.into_iter().flatten().chain(from_environment) {
        parameters.entry(key).or_insert(value);
    }
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

/// The path of one of libpq's per-user files.
pub fn get_user_file(
    unix_path: &str,
    windows_name: &str,
    get_variable: GetVariable,
) -> Option<PathBuf> {
    Some(if cfg!(windows) {
        Path::new(&get_variable("APPDATA")?).join("postgresql").join(windows_name)
    } else {
        Path::new(&get_variable("HOME")?).join(unix_path)
    })
}

/// `postgres://[user[:password]@][host[:port][,…]][/dbname][?key=value[&…]]`, which a generic URL
/// parser rejects when it has several hosts or none.
fn parse_url(url: &str) -> Result<Parameters, String> {
    let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme));
    let rest = rest.ok_or("it does not start with postgres://")?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (user_info, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
    let (authority, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = (authority.split(','))
        .map(|address| match address.strip_prefix('[').and_then(|it| it.split_once(']')) {
            Some((ipv6, port)) => (ipv6, port.strip_prefix(':').unwrap_or(port)),
            None => address.split_once(':').unwrap_or((address, "")),
        })
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let components = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", dbname),
    ];
    let mut pairs: Vec<_> = components.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(match pair.split_once('=').ok_or("a query parameter has no `=`")? {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            other => other,
        });
    }
    let decode = |text| {
        let decoded = percent_decode_str(text).decode_utf8();
        decoded.map(String::from).map_err(|_| "a percent-encoded value is not UTF-8".to_owned())
    };
    pairs.into_iter().map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

/// The section `[name]` of the user's service file, or else of the system's.
fn read_service(name: &str, get_variable: GetVariable) -> Result<Parameters, String> {
    let user_file = get_variable("PGSERVICEFILE").map(PathBuf::from);
    let user_file =
        user_file.or_else(|| get_user_file(".pg_service.conf", ".pg_service.conf", get_variable));
    let system_directory = get_variable("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
    let header = format!("[{name}]");
    let read_section = |path: PathBuf| {
        let text = fs::read_to_string(path).ok()?;
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.find(|line| *line == header)?;
        let lines = lines.take_while(|line| !line.starts_with('['));
        let pairs = lines.filter(|line| !line.starts_with('#')).filter_map(|it| it.split_once('='));
        Some(pairs.map(|(key, value)| (key.trim().into(), value.trim().into())).collect())
    };
    let mut paths =
        user_file.into_iter().chain([Path::new(&system_directory).join("pg_service.conf")]);
    paths.find_map(read_section).ok_or_else(|| format!("no service file defines {header}"))
}
