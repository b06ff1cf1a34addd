//! Opening a connection to the first suitable endpoint.

use tokio::time::timeout;
use tokio_postgres::{
    Client, Config, SimpleQueryMessage, Socket, config::SslMode, error::SqlState,
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    password_file::read_password,
    settings::{Endpoint, SessionKind, Settings},
};
use crate::{
    net::{
        client::{CONNECT_TIMEOUT, Net},
        error::describe_cause,
    },
    os,
};

type TlsStream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

pub struct Connection {
    pub client: Client,
    /// Performs the client's I/O, so it must be polled. Dropping it closes the socket.
    pub driver: tokio_postgres::Connection<Socket, TlsStream>,
    /// For `CancelToken::cancel_query`.
    pub tls: MakeRustlsConnect,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ConnectError {
    /// Complete sentences, with a remedy.
    pub message: String,
    /// No file descriptor was available, so a later attempt may succeed.
    pub is_resource_exhaustion: bool,
}

pub async fn open_connection(settings: &Settings, net: &Net) -> Result<Connection, ConnectError> {
    let tls = settings.tls.build_client_config(net).map_err(|message| {
        let is_resource_exhaustion = os::is_near_descriptor_limit();
        ConnectError { message, is_resource_exhaustion }
    })?;
    let tls = MakeRustlsConnect::new(tls);
    let mut endpoints: Vec<_> = settings.endpoints.iter().collect();
    if settings.shuffles_endpoints {
        fastrand::shuffle(&mut endpoints);
    }
    let (mut fallback, mut last_error) = (None, None);
    for endpoint in endpoints {
        match connect_to_endpoint(settings, endpoint, &tls).await {
            Ok((connection, true)) => return Ok(connection),
            Ok((connection, false)) if settings.session == SessionKind::PreferStandby => {
                fallback.get_or_insert(connection);
            }
            Ok(_) => last_error = Some(describe_failure("no server matches target_session_attrs")),
            Err(error) => last_error = Some(error),
        }
    }
    fallback.ok_or_else(|| last_error.expect("there is at least one endpoint"))
}

/// Also returns whether the server matches `target_session_attrs`.
async fn connect_to_endpoint(
    settings: &Settings,
    endpoint: &Endpoint,
    tls: &MakeRustlsConnect,
) -> Result<(Connection, bool), ConnectError> {
    let mut config = settings.config.clone();
    config.host(&endpoint.host).port(endpoint.port);
    if let Some(address) = endpoint.address {
        config.hostaddr(address);
    }
    config.ssl_mode(if endpoint.is_unix_socket() { SslMode::Disable } else { settings.tls.mode });
    let password_warning = set_password_from_file(&mut config, settings, endpoint).err();

    let attempt = async {
        let (client, driver) = open_socket(&config, tls).await?;
        let mut connection = Connection { client, driver, tls: tls.clone() };
        let is_match = check_session_kind(&mut connection, settings.session).await?;
        Ok::<_, tokio_postgres::Error>((connection, is_match))
    };
    // The library's own timeout ends with the TCP handshake.
    match timeout(*config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT), attempt).await {
        Ok(Ok(connected)) => Ok(connected),
        Ok(Err(error)) => {
            let reasons: Vec<_> =
                [describe_cause(&error)].into_iter().chain(password_warning).collect();
            let is_resource_exhaustion =
                error.as_db_error().is_none() && os::is_caused_by_exhaustion(&error);
            Err(ConnectError { is_resource_exhaustion, ..describe_failure(&reasons.join("; ")) })
        }
        Err(_) => Err(describe_failure("it did not answer in time")),
    }
}

/// As libpq does for `prefer`, retries without TLS if the handshake or `pg_hba.conf` rejects it.
async fn open_socket(
    config: &Config,
    tls: &MakeRustlsConnect,
) -> Result<(Client, tokio_postgres::Connection<Socket, TlsStream>), tokio_postgres::Error> {
    let is_tls_rejected = |error: &tokio_postgres::Error| {
        error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
            || error.to_string().contains("TLS")
    };
    match config.connect(tls.clone()).await {
        Err(error) if config.get_ssl_mode() == SslMode::Prefer && is_tls_rejected(&error) => {
            config.clone().ssl_mode(SslMode::Disable).connect(tls.clone()).await.or(Err(error))
        }
        result => result,
    }
}

fn set_password_from_file(
    config: &mut Config,
    settings: &Settings,
    endpoint: &Endpoint,
) -> Result<(), String> {
    let Some(path) = settings.password_file.as_ref().filter(|_| config.get_password().is_none())
    else {
        return Ok(());
    };
    let user = config.get_user().map_or_else(os::user_name, String::from);
    let database = config.get_dbname().unwrap_or(&user);
    let port = endpoint.port.to_string();
    let mut password = read_password(path, [&endpoint.host, &port, database, &user])?;
    if password.is_none() && endpoint.is_unix_socket() {
        password = read_password(path, ["localhost", &port, database, &user])?;
    }
    if let Some(password) = password {
        config.password(password);
    }
    Ok(())
}

async fn check_session_kind(
    connection: &mut Connection,
    kind: SessionKind,
) -> Result<bool, tokio_postgres::Error> {
    let query = match kind {
        SessionKind::Any => return Ok(true),
        SessionKind::ReadWrite => "select current_setting('transaction_read_only') = 'off'",
        SessionKind::ReadOnly => "select current_setting('transaction_read_only') = 'on'",
        SessionKind::Primary => "select not pg_is_in_recovery()",
        SessionKind::Standby | SessionKind::PreferStandby => "select pg_is_in_recovery()",
    };
    let messages = tokio::select! {
        messages = connection.client.simple_query(query) => messages?,
        result = &mut connection.driver => result.map(|()| Vec::new())?,
    };
    let is_true =
        |message: &_| matches!(message, SimpleQueryMessage::Row(row) if row.get(0) == Some("t"));
    Ok(messages.iter().any(is_true))
}

fn describe_failure(reason: &str) -> ConnectError {
    let remedy = if reason.contains("TLS") || reason.contains("certificate") {
        "Name its authority in ca_file or sslrootcert, or choose an sslmode in its url"
    } else {
        "Check the database's url and server"
    };
    let message = format!("Could not connect to PostgreSQL: {reason}. {remedy}.");
    ConnectError { message, is_resource_exhaustion: false }
}
