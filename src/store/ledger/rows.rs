//! Reading rows of `executions`.

use jiff::Timestamp;

use super::workspaces::VersionId;
use crate::{
    model::{CallState, ConversationId, Execution},
    store::{
        calls::HAS_ROOT,
        error::Result,
        sql::{Row, SqlValue, params},
        transaction::Snapshot,
    },
};

const SELECT: &str = "select executions.num, version, recovered, call_id, attempt, started_at,
    fingerprint, identity, charges, calls.conversation, calls.state
    from executions left join calls on calls.num = executions.call";
/// The first bound on the number of rows that are counted to compare two digests' selectivity.
const SELECTIVITY_SAMPLE_SIZE: usize = 16;

#[derive(Clone, Debug)]
pub struct ExecutionRow {
    pub(super) row_number: i64,
    pub version: VersionId,
    /// It was recovered from the execution log, so its outcome is not known.
    pub is_recovered: bool,
    pub execution: Execution,
    /// `None` if the history lacks the call, as is `state`.
    pub conversation: Option<ConversationId>,
    pub state: Option<CallState>,
}

fn read_row(row: &dyn Row) -> Result<ExecutionRow> {
    let execution = Execution {
        call: row.get_column(3)?,
        attempt: row.get_column(4)?,
        started: row.get_column(5)?,
        fingerprint: row.get_json_or_default(6)?,
        identity: row.get_column(7)?,
        charges: row.get_json_or_default(8)?,
    };
    let state = row.get_text(10).ok().and_then(|name| serde_json::from_value(name.into()).ok());
    Ok(ExecutionRow {
        row_number: row.get_column(0)?,
        version: row.get_column(1)?,
        is_recovered: row.get_column(2)?,
        execution,
        conversation: row.get_column(9)?,
        state,
    })
}

impl Snapshot<'_> {
    /// The counted executions of the conversation `root_id` and its forks.
    pub fn list_conversation_executions(
        &self,
        root_id: &ConversationId,
    ) -> Result<Vec<ExecutionRow>> {
        let condition = format!(
            "counted and executions.num in (
                 select num from executions where call in (select num from calls where {HAS_ROOT})
                 union select num from executions where recovered and recovered_root = ?1)"
        );
        self.select_executions(&condition, params![root_id])
    }

    /// The counted executions whose identity or one of whose arguments has `digest`, and that
    /// started at or after `since` or whose call is still open.
    pub fn find_executions_by_digest(
        &self,
        digest: &str,
        since: Timestamp,
    ) -> Result<Vec<ExecutionRow>> {
        let condition =
            "executions.num in (select execution from execution_digests where digest = ?1)
                         and counted and (started_at >= ?2 or calls.open)";
        self.select_executions(condition, params![digest, since])
    }

    /// The one of `digests` that the fewest executions have. The cost follows that number.
    pub fn find_rarest_digest<'d>(&self, digests: &[&'d str]) -> Result<Option<&'d str>> {
        let sql = "select count(*) from
                   (select 1 from execution_digests where digest = ?1 limit ?2) as sample";
        let mut bound = SELECTIVITY_SAMPLE_SIZE;
        while digests.len() > 1 {
            for digest in digests {
                if self.db.find_value::<usize>(sql, params![digest, bound])?.unwrap_or(0) < bound {
                    return Ok(Some(digest));
                }
            }
            bound *= 4;
        }
        Ok(digests.first().copied())
    }

    /// The latest `count` start times of a tool version from `since` on, counted or not.
    pub fn list_start_times(
        &self,
        version: VersionId,
        since: Timestamp,
        count: u32,
    ) -> Result<Vec<Timestamp>> {
        let sql = "select started_at from executions where version = ?1 and started_at >= ?2
                   order by started_at desc limit ?3";
        self.db.collect_rows(sql, params![version, since, count], |row| row.get_column(0))
    }

    pub(super) fn select_executions(
        &self,
        condition: &str,
        params: &[SqlValue],
    ) -> Result<Vec<ExecutionRow>> {
        self.db.collect_rows(&format!("{SELECT} where {condition}"), params, read_row)
    }
}
