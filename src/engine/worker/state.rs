//! What the tasks of one worker share.

use std::{cell::RefCell, rc::Rc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{conversations::ConversationRunner, log::Log};
use crate::{
    engine::{
        error::{Error, Result},
        state::EngineState,
    },
    store::Store,
};

/// The lease outlasts this many missed renewals.
const RENEWALS_PER_LEASE: u32 = 10;
/// Before a job is tried again after an outage.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_millis(200);

pub struct WorkerSettings {
    /// How long after its last sign of life the worker is taken for dead.
    pub lease: Duration,
    /// The most requests that it holds at once.
    pub max_requests: usize,
    /// Gets the log's lines.
    pub lines: mpsc::UnboundedSender<Value>,
    /// Ends the worker once the requests that it has begun are finished.
    pub drain: CancellationToken,
}

pub(super) struct Worker {
    pub state: Rc<EngineState>,
    /// Renewals must not wait behind other jobs.
    pub lease_store: Store,
    pub runner: ConversationRunner,
    pub log: Log,
    pub settings: WorkerSettings,
    /// Why the published configuration does not load here. No request is taken meanwhile.
    pub load_error: RefCell<Option<String>>,
    /// The last error of the database that was logged, so that an outage is one line.
    pub logged_error: RefCell<Option<String>>,
}

impl Worker {
    pub(super) fn get_renewal_interval(&self) -> Duration {
        self.settings.lease / RENEWALS_PER_LEASE
    }

    /// Returns whether the latest known version loads here.
    pub(super) fn check_configuration(&self) -> bool {
        let loaded =
            self.state.create_metadata().and_then(|metadata| self.state.load_workspace(&metadata));
        let error = loaded
            .and_then(|loaded| Ok(loaded.workspace.validate_config()?))
            .err()
            .map(|error| describe_error(&error));
        if self.load_error.replace(error.clone()) != error && error.is_some() {
            self.log.write_event("configuration_failed", json!({"error": error}));
        }
        error.is_none()
    }

    pub(super) fn log_outage<T>(&self, result: Result<T>) -> Option<T> {
        let message = result.as_ref().err().map(Error::to_string);
        match (self.logged_error.replace(message.clone()), message) {
            (None, Some(error)) => {
                // After a restore, a version number may stand for another state of a conversation.
                self.runner.idle_drivers.borrow_mut().clear();
                self.log.write_event("database_failed", json!({"error": error}));
            }
            (Some(_), None) => self.log.write_event("database_recovered", json!({})),
            _ => {}
        }
        result.ok()
    }
}

/// For members: without the lines of the configuration that its problems quote.
pub(super) fn describe_error(error: &Error) -> String {
    let Error::Config(problems) = error else { return error.to_string() };
    let messages: Vec<_> = problems.0.iter().map(|problem| problem.message.as_str()).collect();
    format!("the worker cannot load the published configuration: {}", messages.join("; "))
}
