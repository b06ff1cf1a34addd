//! Recording executions, and releasing the charges of those that had no effect.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::workspaces::VersionId;
use crate::{
    model::{CallId, ConversationId, Execution, Risk, ToolVersion},
    store::{
        error::Result,
        sql::params,
        transaction::{Snapshot, Transaction},
    },
};

/// One line of the execution log.
#[derive(Serialize, Deserialize)]
pub(super) struct LogLine {
    /// The salt of the digests, which a history that replaces a missing one takes over.
    pub salt: String,
    pub tool: ToolVersion,
    /// The call's conversation, or the one that it was forked from.
    pub root: Option<ConversationId>,
    #[serde(flatten)]
    pub execution: Execution,
}

/// A line of the execution log for a user's denial, which a restore would otherwise undo unnoticed.
#[derive(Serialize, Deserialize)]
pub(super) struct DenialLine {
    salt: String,
    pub denied: CallId,
    pub at: Timestamp,
}

/// The keys of `execution` in `execution_digests`.
fn list_digests(execution: &Execution) -> BTreeSet<&String> {
    execution
        .fingerprint
        .values()
        .map(|argument| &argument.digest)
        .chain(&execution.identity)
        .collect()
}

impl Snapshot<'_> {
    pub(super) fn create_log_line(
        &self,
        tool: ToolVersion,
        execution: Execution,
    ) -> Result<LogLine> {
        let sql = "select coalesce(family, conversations.id) from conversations
                   where id = (select conversation from calls where id = ?1)";
        let root = self.db.find_value(sql, params![execution.call])?;
        Ok(LogLine { salt: self.backend.get_salt().into(), tool, root, execution })
    }
}

impl Transaction<'_> {
    /// Records a start. A retry takes over the charges of the attempt before it.
    pub fn record_execution(
        &self,
        tool: ToolVersion,
        sibling_names: &str,
        execution: Execution,
    ) -> Result<()> {
        if execution.attempt > 1 {
            self.release_charges(&execution.call)?;
        }
        let version = self.register_version(&tool, Some(sibling_names), execution.started)?;
        self.insert_execution(version, &execution, false)?;
        if tool.risk == Risk::High {
            let line = self.create_log_line(tool, execution)?;
            self.log_lines.borrow_mut().push(serde_json::to_string(&line)?);
        }
        Ok(())
    }

    pub(in crate::store) fn log_denial(&self, call: &CallId) -> Result<()> {
        let line =
            DenialLine { salt: self.backend.get_salt().into(), denied: call.clone(), at: self.now };
        self.log_lines.borrow_mut().push(serde_json::to_string(&line)?);
        Ok(())
    }

    pub(in crate::store) fn insert_execution(
        &self,
        version: VersionId,
        execution: &Execution,
        is_recovered: bool,
    ) -> Result<()> {
        let Execution { call, attempt, started, fingerprint, identity, charges } = execution;
        let fingerprint =
            (!fingerprint.is_empty()).then(|| serde_json::to_string(fingerprint)).transpose()?;
        let charges = (!charges.is_empty()).then(|| serde_json::to_string(charges)).transpose()?;
        let row_number: Option<i64> = self.db.find_value(
            "insert into executions (call, call_id, attempt, version, started_at, counted, recovered,
             identity, fingerprint, charges)
             values ((select num from calls where id = ?1), ?1, ?2, ?3, ?4, true, ?5, ?6, ?7, ?8)
             returning num",
            params![call, attempt, version, started, is_recovered, identity, fingerprint, charges],
        )?;
        for digest in list_digests(execution) {
            let sql = "insert into execution_digests values (?1, ?2)";
            self.db.execute_statement(sql, params![digest, row_number])?;
        }
        self.update_totals(version, execution, Decimal::checked_add)
    }

    /// Stops counting the call's execution toward limits and repeats.
    pub(in crate::store) fn release_charges(&self, call: &CallId) -> Result<()> {
        let condition = "executions.call = (select num from calls where id = ?1)
                         and counted and attempt > 0 and not recovered";
        for row in self.select_executions(condition, params![call])? {
            let sql = "update executions set counted = false where num = ?1";
            self.db.execute_statement(sql, params![row.row_number])?;
            for digest in list_digests(&row.execution) {
                let sql = "delete from execution_digests where digest = ?1 and execution = ?2";
                self.db.execute_statement(sql, params![digest, row.row_number])?;
            }
            self.update_totals(row.version, &row.execution, Decimal::checked_sub)?;
        }
        Ok(())
    }
}
