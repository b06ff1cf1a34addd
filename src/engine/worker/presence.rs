//! What a worker keeps telling the team: that it is alive, and which tools it has.

use std::time::Duration;

use futures_util::future::OptionFuture;
use serde_json::json;
use tokio::{sync::watch::Receiver, time::sleep};

use super::state::{RETRY_INTERVAL, Worker};
use crate::{
    engine::error::Result,
    tools::{PublishedTools, ToolRegistry},
};

impl Worker {
    pub(super) async fn keep_lease(&self) {
        loop {
            sleep(self.get_renewal_interval()).await;
            self.log_outage(self.renew_lease(self.settings.lease).await);
        }
    }

    /// Also recovers the calls of dead workers.
    pub(super) async fn renew_lease(&self, duration: Duration) -> Result<()> {
        let version = self.state.get_team()?.get_publication()?.stamp.version;
        let (id, error) = (self.log.worker_id.clone(), self.load_error.borrow().clone());
        let renewal = self.lease_store.run_statements(move |snapshot| {
            snapshot.renew_worker_lease(&id, (version, error.as_deref()), duration)
        });
        renewal.await?;
        Ok(self.lease_store.recover_team_calls().await?)
    }

    pub(super) async fn keep_configuration_loaded(&self) {
        loop {
            sleep(self.get_renewal_interval()).await;
            // The lease's renewal reports an outage.
            let _ = self.state.refresh_publication().await;
            self.check_configuration();
        }
    }

    /// Waits for the MCP servers, and tells members of the tools. Returns the configuration's version.
    pub(super) async fn publish_tools(&self) -> Result<i64> {
        let version = self.state.get_team()?.get_publication()?.stamp.version;
        let workspace = self.state.load_workspace(&self.state.create_metadata()?)?.workspace;
        workspace.validate_config()?;
        let registry = workspace.get_tool_registry()?;
        registry.wait_until_ready().await;
        let listing =
            json!(PublishedTools::new(&registry.get_catalogue(), registry.list_server_statuses()))
                .to_string();
        self.state
            .store
            .run_statements(move |snapshot| snapshot.publish_listing(version, &listing))
            .await?;
        Ok(version)
    }

    pub(super) async fn keep_tools_published(&self, mut version: i64) {
        let mut reloads = self.state.reloads.subscribe();
        loop {
            let loaded = self
                .state
                .create_metadata()
                .and_then(|metadata| self.state.load_workspace(&metadata));
            let registry =
                loaded.as_ref().ok().and_then(|loaded| loaded.workspace.get_tool_registry().ok());
            let mut changes = registry.map(ToolRegistry::subscribe_to_changes);
            match self.publish_tools().await {
                Ok(new_version) if new_version != version => {
                    version = new_version;
                    self.log
                        .write_event("configuration_loaded", json!({"config_version": version}));
                }
                Err(error) if error.is_transient() => {
                    sleep(RETRY_INTERVAL).await;
                    continue;
                }
                // `check_configuration` reports a configuration that does not load.
                _ => {}
            }
            tokio::select! {
                _ = reloads.changed() => {}
                Some(_) = OptionFuture::from(changes.as_mut().map(Receiver::changed)) => {}
            }
        }
    }
}
