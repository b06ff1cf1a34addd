//! The state that a server's supervisor thread shares with its callers.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::{
    connection::Connection,
    fault::{Fault, FaultKind},
    listing::Listing,
    log::Log,
};
use crate::{
    auth::OAuthClient,
    config::{Config, McpServer},
    net::Net,
};

#[derive(Debug)]
pub struct ServerContext {
    pub name: String,
    pub config: Arc<Config>,
    pub net: Net,
    pub oauth: Option<OAuthClient>,
    pub log: Arc<Log>,
    /// Setting it to `Starting` also asks the supervisor for a new connection.
    pub phase: watch::Sender<Phase>,
    /// Outlives a crash, so that the tools of a conversation stay the same.
    pub listing: Mutex<Arc<Listing>>,
    /// When the list's `ttlMs` ends. Sent after every attempt to fetch the list.
    pub list_expiry: watch::Sender<Option<SystemTime>>,
    /// Notified by a caller that waits for the list.
    pub list_requested: Notify,
    /// Sent whenever `phase` or `listing` changes.
    pub changes: watch::Sender<()>,
    pub shutdown: CancellationToken,
}

#[derive(Debug)]
pub enum Phase {
    Starting,
    Ready(Arc<Connection>),
    Failed { reason: String, kind: FaultKind },
}

impl Phase {
    pub fn new_failure(reason: &str) -> Self {
        Self::Failed { reason: reason.into(), kind: FaultKind::Refused }
    }
}

impl ServerContext {
    pub fn get_settings(&self) -> &McpServer {
        &self.config.mcp[&self.name]
    }

    pub fn get_startup_timeout(&self) -> Duration {
        Duration::from_secs_f64(self.get_settings().startup_timeout_seconds)
    }

    pub fn get_listing(&self) -> Arc<Listing> {
        self.listing.lock().expect("no holder of the lock panics").clone()
    }

    pub fn publish_listing(&self, listing: Listing) {
        *self.listing.lock().expect("no holder of the lock panics") = Arc::new(listing);
        self.changes.send_replace(());
    }

    pub fn set_phase(&self, phase: Phase) {
        self.set_phase_if(|_| true, phase);
    }

    pub fn request_restart(&self) {
        self.set_phase_if(|_| !self.shutdown.is_cancelled(), Phase::Starting);
    }

    /// Does nothing if `connection` has already been replaced.
    pub fn leave_connection(&self, connection: &Arc<Connection>, next: Phase) {
        let is_current =
            |phase: &_| matches!(phase, Phase::Ready(current) if Arc::ptr_eq(current, connection));
        self.set_phase_if(is_current, next);
    }

    pub fn set_phase_if(&self, condition: impl FnOnce(&Phase) -> bool, next: Phase) {
        self.phase.send_if_modified(|phase| {
            let is_met = condition(phase);
            if is_met {
                *phase = next;
            }
            is_met
        });
        self.changes.send_replace(());
    }

    /// Logs `fault`, and returns the phase that reports it without secrets.
    pub fn record_failure(&self, fault: &Fault) -> Phase {
        self.log.note(&fault.message);
        Phase::Failed {
            reason: self.config.secrets.redact(&fault.message).into_owned(),
            kind: fault.kind,
        }
    }
}
