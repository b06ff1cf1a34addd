//! A server as the tool registry sees it.

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, SystemTime},
};

use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    call::{Call, SuspendedRequests},
    fault::FaultKind,
    listing::Listing,
    log::Log,
    result::Refusals,
    scrub::Scrubber,
    state::{Phase, ServerContext},
    supervisor::spawn_supervisor,
};
use crate::{
    auth::{OAuthClient, OAuthProvider},
    config::{Config, Problems},
    model::{InputResponse, Risk},
    net::Net,
    os,
    text::count,
    tools::{Outcome, RunContext, ServerState, ServerStatus, outcome::StartError},
};

/// How long a turn waits for an expired list. After that it uses the previous one.
const LIST_REFRESH_TIMEOUT: Duration = Duration::from_secs(5);
/// A restart first waits for the calls in flight, which `startup_timeout_seconds` does not cover.
const RESTART_MARGIN: Duration = Duration::from_secs(5);

/// Dropping it ends the server.
#[derive(Debug)]
pub struct Server {
    context: Arc<ServerContext>,
    refusals: Refusals,
    suspended_requests: SuspendedRequests,
    /// Set when the supervisor is started, and cancelled when it has ended.
    finished: Mutex<Option<CancellationToken>>,
}

impl Server {
    /// Starts nothing. `changes` is sent whenever the state or the list of tools changes.
    pub fn new(
        config: &Arc<Config>,
        name: &str,
        net: &Net,
        oauth: &OAuthProvider,
        log_directory: &Path,
        changes: &watch::Sender<()>,
    ) -> Result<Self, Problems> {
        let refusals = Refusals::new(&config.mcp[name]).map_err(|error| {
            let hint = "each entry is a regular expression; put `\\` before a literal `(` or `[`";
            let path = ["mcp", name, "refusal_errors"];
            Problems(vec![config.create_problem(&path, error.to_string(), hint)])
        })?;
        let scrubber = Scrubber::new(config, &config.mcp[name])?;
        let context = ServerContext {
            name: name.into(),
            config: config.clone(),
            net: net.clone(),
            oauth: oauth.find_server_client(name),
            log: Arc::new(Log::new(log_directory.join(format!("mcp-{name}.log")), scrubber)),
            phase: watch::Sender::new(Phase::Starting),
            listing: Mutex::default(),
            list_expiry: watch::Sender::new(None),
            list_requested: Notify::new(),
            changes: changes.clone(),
            shutdown: CancellationToken::new(),
        };
        Ok(Self {
            context: Arc::new(context),
            refusals,
            suspended_requests: SuspendedRequests::default(),
            finished: Mutex::default(),
        })
    }

    pub fn start_server(&self) {
        // The phase reports the error.
        let _ = self.start_supervisor();
    }

    /// Does nothing once it has succeeded.
    fn start_supervisor(&self) -> Result<(), StartError> {
        let (context, mut finished) = (&self.context, self.lock_finished());
        if finished.is_some() {
            return Ok(());
        }
        let token = spawn_supervisor(context).map_err(|error| {
            let message = format!("Could not start a thread for {}: {error}.", context.name);
            let create_error =
                || StartError::new(message.clone(), os::is_resource_exhaustion(&error));
            context.set_phase(context.record_failure(&create_error().into()));
            create_error()
        })?;
        *finished = Some(token);
        let was_exhausted =
            |phase: &_| matches!(phase, Phase::Failed { kind: FaultKind::ResourcesExhausted, .. });
        context.set_phase_if(was_exhausted, Phase::Starting);
        Ok(())
    }

    fn lock_finished(&self) -> MutexGuard<'_, Option<CancellationToken>> {
        self.finished.lock().expect("no holder of the lock panics")
    }

    /// Starts the server, and waits until it is up, has failed or has timed out. Fetches an expired
    /// list again, and reconnects if the login that the server demanded has happened since.
    pub async fn wait_until_ready(&self) {
        self.start_server();
        let context = &self.context;
        let (is_up, needs_login) = match *context.phase.borrow() {
            Phase::Starting => (false, false),
            Phase::Ready(_) => (true, false),
            Phase::Failed { kind, .. } => (false, kind == FaultKind::Unauthorized),
        };
        let mut expiries = context.list_expiry.subscribe();
        if is_up && expiries.borrow().is_some_and(|expiry| expiry <= SystemTime::now()) {
            context.list_requested.notify_one();
            let _ = timeout(LIST_REFRESH_TIMEOUT, expiries.changed()).await;
        } else if needs_login && context.oauth.as_ref().is_some_and(OAuthClient::has_tokens) {
            context.request_restart();
        }
        let mut phases = context.phase.subscribe();
        let settled = phases.wait_for(|phase| !matches!(phase, Phase::Starting));
        let _ = timeout(context.get_startup_timeout() + RESTART_MARGIN, settled).await;
    }

    /// Starts the server again, once the calls in flight have ended.
    pub fn restart_server(&self) {
        self.start_server();
        self.context.request_restart();
    }

    pub fn shutdown_when_idle(&self) {
        self.context.set_phase(Phase::new_failure("The configuration has been read again."));
    }

    pub fn get_status(&self) -> ServerStatus {
        let state = match &*self.context.phase.borrow() {
            Phase::Starting => ServerState::Starting,
            Phase::Ready(_) => ServerState::Ready { tools: self.get_listing().tools.len() },
            Phase::Failed { reason, .. } => ServerState::Failed(reason.clone()),
        };
        ServerStatus { name: self.context.name.clone(), state }
    }

    /// Returns the same `Arc` until the server's list changes.
    pub fn get_listing(&self) -> Arc<Listing> {
        self.context.get_listing()
    }

    /// `tool` is the server's own name for it.
    pub async fn call_tool(
        &self,
        tool: &str,
        risk: Risk,
        args: &Value,
        context: &RunContext,
    ) -> Result<Outcome, StartError> {
        self.start_supervisor()?;
        self.context.log.withhold(args);
        if let Some(answer) = context.input.as_ref().and_then(|input| input.answer.as_deref())
            && let InputResponse::Accept(values) = &answer.response
        {
            self.context.log.withhold(&values.clone().into());
        }
        let call = Call {
            server: &self.context,
            refusals: &self.refusals,
            suspended_requests: &self.suspended_requests,
            tool,
            risk,
            args,
            context,
        };
        call.execute_call().await
    }

    /// Waits for the start, and returns a summary or the error.
    pub async fn diagnose_server(&self) -> Result<String, String> {
        self.wait_until_ready().await;
        match &*self.context.phase.borrow() {
            Phase::Starting => Err("It is still starting.".into()),
            Phase::Ready(connection) => Ok(format!(
                "{}, revision {}",
                count(self.get_listing().tools.len(), "tool"),
                connection.get_revision()
            )),
            Phase::Failed { reason, .. } => Err(reason.clone()),
        }
    }

    pub async fn shutdown_server(&self) {
        self.context.shutdown.cancel();
        let finished = self.lock_finished().clone();
        if let Some(finished) = finished {
            finished.cancelled().await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.context.shutdown.cancel();
    }
}
