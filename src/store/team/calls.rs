//! The columns of calls and conversations by which a team's database guards them.

use crate::{
    model::{Call, CallState, ConversationId, PendingEvent, PendingEventKind, Quorum},
    store::{
        error::Result,
        sql::{Row, params},
        transaction::{Snapshot, Transaction},
    },
};

/// Read by `apply_team_columns`.
pub const TEAM_COLUMNS: &str =
    ", is_verified, calls.owner, calls.created, calls.position, pending_event, pending_votes";

impl Snapshot<'_> {
    /// `TEAM_COLUMNS` start at `index` of `row`.
    pub(in crate::store) fn apply_team_columns(
        &self,
        mut call: Call,
        row: &dyn Row,
        index: usize,
    ) -> Result<Call> {
        // No fork copies a call that is due to run. A turn would wait for such a copy for ever.
        let is_due = matches!(
            call.get_state(),
            CallState::Checked | CallState::Approved | CallState::Running
        );
        if call.inherited && !is_due {
            return Ok(call);
        }
        if !row.get_column::<bool>(index)? {
            call = call.into_unverified(row.get_column(index + 1)?, row.get_column(index + 2)?);
            call.reply = row.get_column(index + 3)?;
        }
        let event: Option<PendingEvent> = row.get_json_or_default(index + 4)?;
        // A worker finds out for itself whether a call must ask.
        if let Some(event) =
            event.filter(|event| !self.is_worker() || event.kind != PendingEventKind::Ask)
        {
            call.apply_pending_event(event);
        }
        call.backlog.votes = row.get_json_or_default(index + 5)?;
        Ok(call)
    }

    pub fn find_owner(&self, id: &ConversationId) -> Result<Option<String>> {
        self.db.find_value("select owner from countersign.conversations where id = ?1", params![id])
    }
}

impl Transaction<'_> {
    /// Locks the conversation until the commit, and returns its version. A worker holds the write
    /// lock, and so does not wait for a member's: it gets `None`.
    pub fn try_lock_conversation(&self, id: &ConversationId) -> Result<Option<i64>> {
        let sql = if self.is_worker() {
            "select version from conversations where id = ?1 for no key update skip locked"
        } else {
            "select version from conversations where id = ?1 for no key update"
        };
        self.db.find_value(sql, params![id])
    }

    pub(in crate::store) fn update_team_call(&self, call: &Call, json: &str) -> Result<()> {
        let quorum = call.quorum.as_ref();
        self.db.execute_statement(
            "update calls set state = ?2, open = ?3, high_risk = ?4, call = ?5, tool = ?6, is_verified = true,
                 pending_event = null, pending_votes = null, revision = ?7, attempts = ?8, expires_at = ?9,
                 required_approvals = ?10, allows_self_approval = ?11,
                 reviewers = coalesce(nullif(array(select json_array_elements_text(?12::json)), '{}'), reviewers),
                 editors = array(select json_array_elements_text(?13::json))
             where id = ?1",
            params![
                call.id,
                call.get_state().as_str(),
                call.is_open(),
                call.risk == crate::model::Risk::High,
                json,
                call.tool,
                call.revision,
                call.attempts,
                call.expires_at.filter(|_| matches!(call.get_state(), CallState::Waiting | CallState::Approved)),
                quorum.map(Quorum::get_min_count),
                quorum.is_some_and(|quorum| quorum.allows_self_approval),
                serde_json::to_string(&quorum.map_or_default(Quorum::list_groups))?,
                serde_json::to_string(&call.editors)?
            ],
        )?;
        Ok(())
    }
}
