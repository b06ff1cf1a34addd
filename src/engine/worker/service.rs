//! Starting and stopping a worker.

use std::{cell::RefCell, time::Duration};

use serde_json::json;

use super::{
    conversations::ConversationRunner,
    log::Log,
    notify::Notifier,
    state::{Worker, WorkerSettings},
};
use crate::{
    engine::{
        error::Result,
        handle::{EngineHandle, Reply},
    },
    random::generate_id,
};

const WORKER_ID_LENGTH: usize = 8;

impl EngineHandle {
    /// Fails if it cannot start. After that it outlasts outages, until `settings.drain` is cancelled.
    pub fn run_worker(&self, settings: WorkerSettings) -> Reply<()> {
        self.run_task(async move |state| {
            let lease_store = state.get_team()?.open_side_store(state.clock.clone());
            let log =
                Log { worker_id: generate_id(WORKER_ID_LENGTH), lines: settings.lines.clone() };
            let runner = ConversationRunner {
                state: state.clone(),
                log: log.clone(),
                notifier: Notifier::default(),
                idle_drivers: RefCell::default(),
            };
            let worker = Worker {
                state,
                lease_store,
                runner,
                log,
                settings,
                load_error: RefCell::default(),
                logged_error: RefCell::default(),
            };
            Box::pin(worker.run_until_drained()).await
        })
    }
}

impl Worker {
    async fn run_until_drained(&self) -> Result<()> {
        let version = self.publish_tools().await?;
        self.renew_lease(self.settings.lease).await?;
        let user = self.state.get_user();
        self.log
            .write_event("started", json!({"name": user.get_name(), "config_version": version}));
        tokio::select! {
            result = self.serve_requests() => result?,
            () = self.keep_lease() => {}
            () = self.keep_configuration_loaded() => {}
            () = self.keep_tools_published(version) => {}
        }
        // If this fails, the lease expires by itself.
        let _ = self.renew_lease(Duration::ZERO).await;
        self.runner.notifier.wait_for_posts().await;
        self.log.write_event("stopped", json!({}));
        Ok(())
    }
}
