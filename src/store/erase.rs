//! Deleting conversations: their text and real values are erased, and their decisions stay.

use jiff::Timestamp;

use super::{
    backend::Lease,
    error::{Error, Result},
    sql::params,
    transaction::Transaction,
};
use crate::model::{Actor, Call, CallEvent, ConversationId, Decision, Masked, audit::Event};

#[derive(Default)]
pub struct Erasure {
    pub deleted: Vec<ConversationId>,
    /// Why each of the other conversations was kept.
    pub rejections: Vec<Error>,
    /// Held until the transaction has committed.
    _leases: Vec<Box<dyn Lease>>,
}

impl Transaction<'_> {
    /// Erases those of `ids` that were last used before `before`, are not in use and have no open
    /// call. `Store::purge_deleted_data` must follow.
    pub fn erase_conversations(
        &self,
        ids: &[ConversationId],
        before: Timestamp,
        actor: &Actor,
    ) -> Result<Erasure> {
        let (mut deleted, mut rejections, mut leases) = (vec![], vec![], vec![]);
        let mut entry_rows = vec![];
        for id in ids {
            if self.is_team() && self.try_lock_conversation(id)?.is_none() {
                rejections.push(Error::ConversationInUse(id.clone()));
                continue;
            }
            let summary = match self.get_summary(id) {
                Err(Error::ConversationErased(_)) => continue,
                summary => summary?,
            };
            let Some(lease) = self.try_lease_conversation(id)? else {
                rejections.push(Error::ConversationInUse(id.clone()));
                continue;
            };
            leases.push(lease);
            if summary.updated >= before {
                continue;
            }
            if summary.open_call_count > 0 && !self.cancel_calls_if_corrupt(id, actor)? {
                rejections.push(Error::OpenCalls(id.clone()));
                continue;
            }
            entry_rows.extend(self.erase_rows(id, actor)?);
            deleted.push(id.clone());
        }
        self.backend.remove_from_index(entry_rows)?;
        Ok(Erasure { deleted, rejections, _leases: leases })
    }

    /// A corrupt conversation's waiting calls can be neither approved nor denied, so deletion
    /// cancels them. False if it is intact, or has an open call that may have taken effect.
    fn cancel_calls_if_corrupt(&self, id: &ConversationId, actor: &Actor) -> Result<bool> {
        let list = self.list_readable_calls(id)?;
        let is_intact = list.corrupt.is_empty()
            && !matches!(self.read_entries(id, 0), Err(Error::CorruptConversation(_)));
        let sql = "select 1 from calls
                   where conversation = ?1 and open and state in ('running', 'unknown')";
        if is_intact || self.db.has_row(sql, params![id])? {
            return Ok(false);
        }
        let reason =
            Masked::exempt_value("its conversation was damaged, and has been deleted".to_owned());
        let decision = Decision::new(actor.clone(), reason.clone(), self.now);
        for mut call in list.calls.into_iter().filter(Call::is_open) {
            let event = CallEvent::Cancel { decision: decision.clone(), reason: reason.clone() };
            self.apply_call_events(&self.get_metadata(id)?, &mut call, [event])?;
        }
        let sql = "update calls set open = false where conversation = ?1";
        self.db.execute_statement(sql, params![id])?;
        Ok(true)
    }

    /// Returns the row numbers of the deleted entries.
    fn erase_rows(&self, id: &ConversationId, actor: &Actor) -> Result<Vec<i64>> {
        self.audit_event(&self.get_metadata(id)?, Event::Erased { by: actor.get_name().into() })?;
        for sql in [
            "insert into meta values ('unscrubbed', ?1) on conflict (name) do update set value = ?1",
            "update audit set excerpt = null, prose = null where conversation = ?1",
            "delete from real_values where conversation = ?1",
            "delete from previews where call in (select id from calls where conversation = ?1)",
            "update conversations set erased = true, title = '', version = version + 1 where id = ?1",
        ] {
            self.db.execute_statement(sql, params![id])?;
        }
        if self.is_team() {
            let sql = "update requests set response = null where call in (select id from calls where conversation = ?1)
                       and response is not null";
            self.db.execute_statement(sql, params![id])?;
            self.db.execute_statement(
                "update calls set pending_event = null where conversation = ?1",
                params![id],
            )?;
        }
        let sql = "select num, call from calls where conversation = ?1";
        let calls = self.db.collect_rows(sql, params![id], |row| {
            Ok((row.get_column::<i64>(0)?, row.get_json::<Call>(1).ok()))
        })?;
        for (row_number, call) in calls {
            if call.as_ref().is_some_and(|call| call.inherited) {
                self.db
                    .execute_statement("delete from calls where num = ?1", params![row_number])?;
            } else {
                // A corrupt call becomes `null`. Its execution still counts.
                let json = serde_json::to_string(&call.map(|call| self.remove_text(call)))?;
                let sql = "update calls set call = ?2 where num = ?1";
                self.db.execute_statement(sql, params![row_number, json])?;
            }
        }
        let sql = "delete from entries where conversation = ?1 returning num";
        self.db.collect_rows(sql, params![id], |row| row.get_column(0))
    }

    fn remove_text(&self, mut call: Call) -> Call {
        self.replace_text_with_digests([&mut call.proposed].into_iter().chain(&mut call.edited));
        (call.result, call.reason, call.rendered_request) = Default::default();
        call
    }
}
