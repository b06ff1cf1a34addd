//! Queries on the open calls that read no call's record.

use super::{
    error::Result,
    sql::{Row, params},
    transaction::Snapshot,
};
use crate::model::{CallId, ConversationId};

const IS_PENDING: &str = "state in ('waiting', 'unknown')";

impl Snapshot<'_> {
    /// Equal for two snapshots unless an entry or a decision was stored between them. Constant time.
    pub fn read_change_stamp(&self) -> Result<[i64; 2]> {
        if self.is_team() {
            let read_stamp = |row: &dyn Row| Ok([row.get_column(0)?, row.get_column(1)?]);
            return Ok(self
                .db
                .find_row("select * from read_change_stamp()", &[], read_stamp)?
                .unwrap_or_default());
        }
        let read_last = |key: &str, table: &str| -> Result<i64> {
            let sql = format!("select coalesce(max({key}), 0) from {table}");
            Ok(self.db.find_value(&sql, &[])?.unwrap_or(0))
        };
        Ok([read_last("num", "entries")?, read_last("seq", "audit")?])
    }

    /// The number of waiting and unknown calls outside the conversation `excluded_id`.
    pub fn count_pending_calls(&self, excluded_id: &ConversationId) -> Result<usize> {
        let sql = format!(
            "select count(*) from calls where open and {IS_PENDING} and conversation != ?1"
        );
        Ok(self.db.find_value(&sql, params![excluded_id])?.unwrap_or(0))
    }

    /// The oldest `max_count` waiting or unknown calls, each with its conversation's version.
    pub fn list_pending_call_versions(&self, max_count: usize) -> Result<Vec<(CallId, i64)>> {
        // SQLite has no index in this order, and `+ 0` stops it from scanning the table instead.
        let order = if self.is_team() { "num" } else { "num + 0" };
        let sql = format!(
            "select pending.id, (select version from conversations where conversations.id = conversation)
             from (select id, conversation, num from calls where open and {IS_PENDING} order by {order} limit ?1) as pending
             order by num"
        );
        self.db.collect_rows(&sql, params![max_count], |row| {
            Ok((row.get_column(0)?, row.get_column::<Option<i64>>(1)?.unwrap_or_default()))
        })
    }

    /// The conversations that have an approved or running call.
    pub fn list_active_conversations(&self) -> Result<Vec<ConversationId>> {
        let sql =
            format!("select distinct conversation from calls where open and not {IS_PENDING}");
        self.db.collect_rows(&sql, &[], |row| row.get_column(0))
    }
}
