//! Reaching a server over either transport, and agreeing on a revision.

use indexmap::IndexMap;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    model::{ErrorCode, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt},
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::sync::watch;

use super::{
    connection::{Connection, Handler},
    fault::{Fault, FaultKind},
    http::HttpClient,
    state::ServerContext,
    stdio::Process,
    wire::Decoder,
};
use crate::{
    config::McpTransport,
    model::Risk,
    os,
    tools::{http, outcome::StartError},
};

/// Probes for the current revision and falls back to the older handshake.
///
/// The probe itself can break a connection: some older servers exit when they get it, and a slow new
/// one answers too late and then refuses the handshake. So a failure is retried on a new connection.
pub async fn open_connection(
    server: &ServerContext,
) -> Result<(Connection, Option<Process>), Fault> {
    let list_versions = || vec![ProtocolVersion::V_2026_07_28];
    let mut mode =
        ClientLifecycleMode::Auto { preferred_versions: list_versions(), legacy_version: None };
    let mut probe_rejection = None;
    loop {
        let handler = Handler::default();
        let is_probe = matches!(mode, ClientLifecycleMode::Auto { .. });
        let (started, process) = match &server.get_settings().transport {
            McpTransport::Stdio { argv, env } => {
                let (process, transport) =
                    Process::spawn_server(argv, &server.config.folder, env, &server.log)?;
                (handler.serve_with_lifecycle(transport, mode).await, Some(process))
            }
            McpTransport::Http { url, headers } => {
                let transport = build_http_transport(server, url, headers)
                    .map_err(|message| StartError::new(message, os::is_near_descriptor_limit()))?;
                (handler.serve_with_lifecycle(transport, mode).await, None)
            }
        };
        let error = match started {
            Ok(service) => {
                let trace = process.as_ref().map(Process::get_trace);
                return Ok((Connection { service, trace, calls: watch::Sender::new(()) }, process));
            }
            Err(ClientInitializeError::LegacyFallbackFailed { fallback, .. }) => *fallback,
            Err(error) => error,
        };
        mode = match error {
            // A current server that wants a login also refuses the older handshake, for its version.
            _ if !is_probe => {
                let fault = explain_handshake_error(&error, process).await;
                return Err(probe_rejection.unwrap_or(fault));
            }
            ClientInitializeError::JsonRpcError(error)
                if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION =>
            {
                ClientLifecycleMode::Discover { preferred_versions: list_versions() }
            }
            ClientInitializeError::TransportError { error, .. } => {
                let fault = Fault::from(&error);
                if fault.kind == FaultKind::ResourcesExhausted {
                    return Err(fault);
                }
                probe_rejection = (fault.kind == FaultKind::Unauthorized).then_some(fault);
                ClientLifecycleMode::Initialize
            }
            _ => ClientLifecycleMode::Initialize,
        };
    }
}

fn build_http_transport(
    server: &ServerContext,
    url: &str,
    headers: &IndexMap<String, String>,
) -> Result<StreamableHttpClientTransport<HttpClient>, String> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    // Otherwise a call that meets an expired session is sent a second time.
    config.reinit_on_expired_session = false;
    for (name, value) in headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) =
            header.ok_or_else(|| format!("The header {name} is not valid. Check `headers`."))?;
        config.custom_headers.insert(name, value);
    }
    let client = HttpClient {
        client: http::create_client(&server.net, Risk::High, server.get_startup_timeout())?,
        oauth: server.oauth.clone(),
        decoder: Decoder::default(),
    };
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

async fn explain_handshake_error(error: &ClientInitializeError, process: Option<Process>) -> Fault {
    use ClientInitializeError::{ConnectionClosed, TransportError};
    let message = match (error, process) {
        (ConnectionClosed(_) | TransportError { .. }, Some(mut process)) => {
            process.wait_for_exit().await
        }
        (TransportError { error, .. }, None) => return error.into(),
        (error, _) => format!("The handshake failed: {error}. Check that it is an MCP server."),
    };
    Fault::new(FaultKind::Lost, message)
}
