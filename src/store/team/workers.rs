//! The workers' leases, and the recovery of what a dead worker left.

use std::time::Duration;

use crate::{
    model::WorkerStatus,
    store::{error::Result, handle::Store, sql::params, transaction::Snapshot},
};

impl Snapshot<'_> {
    pub fn has_live_worker(&self) -> Result<bool> {
        Ok(self.db.find_value("select countersign.has_live_worker()", &[])?.unwrap_or(false))
    }

    pub fn list_live_workers(&self) -> Result<Vec<WorkerStatus>> {
        let sql =
            "select id, name, config_version, error from countersign.live_workers order by id";
        self.db.collect_rows(sql, &[], |row| {
            Ok(WorkerStatus {
                id: row.get_column(0)?,
                name: row.get_column(1)?,
                config_version: row.get_column(2)?,
                error: row.get_column(3)?,
            })
        })
    }

    /// A `duration` of zero ends the lease, which frees the worker's claims.
    pub fn renew_worker_lease(
        &self,
        id: &str,
        (version, error): (i64, Option<&str>),
        duration: Duration,
    ) -> Result<()> {
        let milliseconds = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
        let sql = "select countersign.renew_lease(?1, ?2, ?3, ?4)";
        self.db.execute_statement(sql, params![id, version, error, milliseconds]).map(drop)
    }
}

impl Store {
    pub async fn has_live_worker(&self) -> Result<bool> {
        self.run_statements(|snapshot: &Snapshot| snapshot.has_live_worker()).await
    }

    /// Interrupts the calls of dead workers, and cancels expired ones.
    pub async fn recover_team_calls(&self) -> Result<()> {
        self.run_statements(|snapshot| {
            snapshot.db.execute_statement("select countersign.recover_calls()", &[])
        })
        .await
        .map(drop)
    }
}
