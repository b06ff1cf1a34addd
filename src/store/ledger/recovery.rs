//! Detecting a restored, replaced or missing database, and counting the executions that it lost.

use serde::de::DeserializeOwned;

use super::executions::{DenialLine, LogLine};
use crate::{
    model::{
        Actor, CallId, Execution, LostCall, Restore, StoredCharge, ToolVersion, add_hours,
        audit::Event,
    },
    store::{
        error::Result,
        sql::params,
        transaction::{Snapshot, Transaction, compute_salted_digest},
    },
};

const FOREIGN_SALTS_NAME: &str = "foreign salts";
const RESTORE_NAME: &str = "restore";
/// Several lines, since processes may append in another order than that of their commits.
const TAIL_BYTES: u64 = 4096;
/// How much of the past a new log begins with: the default `repeat_days`.
const INITIAL_LOG_HOURS: f64 = 30.0 * 24.0;

/// Skips lines of another type, and those that a crash or a full disk truncated.
fn parse_log<T: DeserializeOwned>(text: &str) -> impl Iterator<Item = T> {
    text.lines().filter_map(|line| serde_json::from_str(line).ok())
}

impl Snapshot<'_> {
    /// The latest restore that was detected.
    pub fn find_restore(&self) -> Result<Option<Restore>> {
        self.find_meta_value(RESTORE_NAME)
    }

    /// This history's salt, and then those of the histories that it replaced.
    fn list_salts(&self) -> Result<Vec<String>> {
        let foreign: Vec<String> = self.find_meta_value(FOREIGN_SALTS_NAME)?.unwrap_or_default();
        Ok([self.backend.get_salt().into()].into_iter().chain(foreign).collect())
    }

    /// A digest function for each history that this one replaced, to match its recovered executions.
    pub fn list_foreign_digesters(&self) -> Result<Vec<impl Fn(&str) -> String + use<>>> {
        let salts = self.list_salts()?.into_iter().skip(1);
        Ok(salts.map(|salt| move |text: &str| compute_salted_digest(&salt, &[text])).collect())
    }

    /// The recovered executions that have not been reconciled, oldest first.
    pub fn list_lost_calls(&self) -> Result<Vec<LostCall>> {
        let restore = self.find_restore()?.filter(|restore| !restore.is_reconciled);
        let count = restore.map_or(0, |restore| restore.lost_call_count);
        let rows = self
            .select_executions("recovered order by executions.num desc limit ?1", params![count])?;
        let calls = rows.into_iter().rev().map(|row| {
            let Execution { call, started, charges, .. } = row.execution;
            let sums = charges.iter().filter(|(measure, _)| StoredCharge::is_sum_measure(measure));
            Ok(LostCall {
                id: call,
                tool: self.find_version(row.version)?.map_or_default(|tool| tool.name),
                started,
                amount: sums.map(|(_, charge)| charge.amount).max(),
            })
        });
        calls.collect()
    }

    /// Whether the history has the call, and has it as started.
    pub fn has_started_call(&self, id: &CallId) -> Result<bool> {
        let sql = "select 1 from calls where id = ?1
                   and state in ('running', 'done', 'failed', 'unknown')";
        self.db.has_row(sql, params![id])
    }

    pub fn list_recovered_call_ids(&self) -> Result<Vec<CallId>> {
        self.db.collect_rows("select call_id from executions where recovered", &[], |row| {
            row.get_column(0)
        })
    }

    /// Whether the log's last lines name an execution or a denial that the database lacks. A line is appended
    /// after its commit, so the caller must hold the write lock or have read nothing yet.
    pub(in crate::store) fn is_behind_execution_log(&self) -> Result<bool> {
        let tail = self.backend.read_execution_log(TAIL_BYTES)?.unwrap_or_default();
        for line in parse_log::<LogLine>(&tail) {
            if !self.has_execution(&line.execution)? {
                return Ok(true);
            }
        }
        let Some(DenialLine { denied, at, .. }) = parse_log(&tail).last() else { return Ok(false) };
        // A denial cannot be recovered, so a recorded restore accounts for those before it.
        let sql = "select 1 from calls where id = ?1 and state = 'denied'";
        Ok(!self.db.has_row(sql, params![denied])?
            && self.find_restore()?.is_none_or(|restore| restore.detected < at))
    }

    /// Gives a history that was migrated or moved here a log of its recent executions.
    pub(in crate::store) fn create_missing_execution_log(&self) -> Result<()> {
        if self.is_team() || self.backend.read_execution_log(0)?.is_some() {
            return Ok(());
        }
        let condition = "counted and identity is not null and (started_at >= ?1 or executions.num =
            (select max(num) from executions where counted and identity is not null))
            order by executions.num";
        let mut lines = vec![];
        for row in
            self.select_executions(condition, params![add_hours(self.now, -INITIAL_LOG_HOURS)])?
        {
            if let Some(tool) = self.find_version(row.version)? {
                lines.push(serde_json::to_string(&self.create_log_line(tool, row.execution)?)?);
            }
        }
        // A history in a read-only directory can still be read.
        let _ = self.backend.append_execution_log(&lines);
        Ok(())
    }

    fn has_execution(&self, execution: &Execution) -> Result<bool> {
        let sql = "select 1 from executions where version in (select num from tool_versions where high_risk)
                   and started_at = ?1 and call_id = ?2";
        self.db.has_row(sql, params![execution.started, execution.call])
    }
}

impl Transaction<'_> {
    /// As `recover_lost_executions`, for a database that may have been restored while it was open.
    pub fn detect_restore(&self) -> Result<()> {
        // The log was compared when this connection opened, and a restore of the server's files ends it.
        match self.backend.get_team_session() {
            Some(session) if session.is_direct && !session.has_new_origin.get() => Ok(()),
            _ => self.recover_lost_executions(),
        }
    }

    /// If the database is behind the execution log, inserts what it lacks and records the restore.
    pub(in crate::store) fn recover_lost_executions(&self) -> Result<()> {
        let sql = "update meta set value = compute_origin_stamp() where name = 'origin stamp' and value <> compute_origin_stamp()";
        let has_new_origin =
            self.backend.get_team_session().is_some_and(|session| session.has_new_origin.get())
                && self.db.execute_statement(sql, &[])? > 0;
        if !has_new_origin && !self.is_behind_execution_log()? {
            return Ok(());
        }
        let (mut lost_call_count, mut salts) = (0, self.list_salts()?);
        let log = self.backend.read_execution_log(u64::MAX)?.unwrap_or_default();
        for LogLine { salt, tool, root, execution } in parse_log(&log) {
            if self.has_execution(&execution)? {
                continue;
            }
            if !salts.contains(&salt) {
                salts.push(salt);
                self.set_meta_value(FOREIGN_SALTS_NAME, &salts[1..].to_vec())?;
            }
            let version = self.register_version(&tool, None, execution.started)?;
            self.insert_execution(version, &execution, true)?;
            let sql = "update executions set recovered_root = ?1 where num = (select max(num) from executions)";
            self.db.execute_statement(sql, params![root])?;
            lost_call_count += 1;
        }
        self.record_restore(lost_call_count)
    }

    /// From now until `reconcile_restore`, every high-risk call has a warning.
    pub fn record_restore(&self, lost_call_count: usize) -> Result<()> {
        let earlier = self.find_restore()?.filter(|restore| !restore.is_reconciled);
        let restore = Restore {
            detected: self.now,
            lost_call_count: lost_call_count + earlier.map_or(0, |restore| restore.lost_call_count),
            is_reconciled: false,
            is_team: self.is_team(),
        };
        self.set_meta_value(RESTORE_NAME, &restore)?;
        self.audit_global_event(Event::Restored { lost_call_count })
    }

    /// Records a start that only a batch's results file shows.
    pub fn record_lost_execution(&self, tool: &ToolVersion, execution: &Execution) -> Result<()> {
        let version = self.register_version(tool, None, execution.started)?;
        self.insert_execution(version, execution, true)
    }

    /// Records a start that a team member's local history shows. False if it has been recorded.
    pub fn record_imported_execution(
        &self,
        tool: &ToolVersion,
        execution: &Execution,
    ) -> Result<bool> {
        if self.db.has_row(
            "select 1 from executions where call is null and call_id = ?1",
            params![execution.call],
        )? {
            return Ok(false);
        }
        let version = self.register_version(tool, None, execution.started)?;
        self.insert_execution(version, execution, false).map(|()| true)
    }

    pub fn reconcile_restore(&self, actor: &Actor) -> Result<()> {
        let Some(restore) = self.find_restore()?.filter(|restore| !restore.is_reconciled) else {
            return Ok(());
        };
        self.set_meta_value(RESTORE_NAME, &Restore { is_reconciled: true, ..restore })?;
        self.audit_global_event(Event::Reconciled { by: actor.get_name().into() })
    }
}
