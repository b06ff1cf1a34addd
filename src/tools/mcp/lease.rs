//! Obtaining a connection for a call, and diagnosing the call's errors.

use std::{sync::Arc, time::Duration};

use rmcp::ServiceError;
use tokio::{sync::watch, time::timeout};

use super::{
    connection::Connection,
    fault::{Fault, FaultKind},
    http::get_access_token,
    state::{Phase, ServerContext},
};
use crate::tools::outcome::StartError;

/// How long a call that has lost its connection waits for the process's exit status.
const EXIT_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// While this is held, a restart does not close the connection.
pub struct Lease {
    pub connection: Arc<Connection>,
    _call: watch::Receiver<()>,
}

impl Lease {
    pub fn new(connection: Arc<Connection>) -> Self {
        Self { _call: connection.calls.subscribe(), connection }
    }
}

/// Waits for a connection and an access token. A server that has failed is restarted once.
pub async fn acquire_lease(server: &ServerContext) -> Result<Lease, Fault> {
    let mut phases = server.phase.subscribe();
    let mut has_started = false;
    let lease = loop {
        let failure = match &*phases.borrow_and_update() {
            Phase::Starting => {
                has_started = true;
                None
            }
            // The supervisor is about to notice, and a call now would be unknown for no reason.
            Phase::Ready(connection) if connection.service.is_transport_closed() => {
                connection.mark_list_stale();
                None
            }
            Phase::Ready(connection) => break Lease::new(connection.clone()),
            Phase::Failed { reason, kind } => Some((reason.clone(), *kind)),
        };
        match failure {
            Some((reason, kind)) if has_started => {
                let name = &server.name;
                let message = format!("Nothing was sent, as the server {name} is down. {reason}");
                return Err(StartError::new(message, kind == FaultKind::ResourcesExhausted).into());
            }
            Some(_) => {
                server.request_restart();
                has_started = true;
            }
            None => drop(phases.changed().await),
        }
    };
    let token = get_access_token(server.oauth.as_ref()).await;
    token.map(|_| lease).map_err(|fault| fault.with_context("Nothing was sent."))
}

/// Finds the cause of `error`, and prepares the server so that the next call avoids it.
pub async fn diagnose_error(
    server: &ServerContext,
    connection: &Arc<Connection>,
    error: &ServiceError,
) -> Fault {
    let mut fault = Fault::from(error);
    match fault.kind {
        FaultKind::SessionExpired => server.leave_connection(connection, Phase::Starting),
        FaultKind::TokenExpired | FaultKind::Unauthorized | FaultKind::ResourcesExhausted => {}
        // The tool or the server may be gone. Fetching the list shows which.
        _ => connection.mark_list_stale(),
    }
    if connection.trace.is_some() && matches!(error, ServiceError::TransportClosed) {
        let mut phases = server.phase.subscribe();
        let ended = phases.wait_for(|phase| !matches!(phase, Phase::Ready(_)));
        if let Ok(Ok(phase)) = timeout(EXIT_REPORT_TIMEOUT, ended).await
            && let Phase::Failed { reason, .. } = &*phase
        {
            fault.message = format!(
                "The server {} ended before it answered; the next call starts it again. {reason}",
                server.name
            );
        }
    }
    fault
}
