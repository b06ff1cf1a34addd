//! The queue of members' requests to the workers.

use jiff::Timestamp;

use crate::{
    model::{Actor, CallId, ConversationId, Interface},
    store::{
        error::Result,
        sql::params,
        transaction::{Snapshot, Transaction},
    },
};

/// A request as a member sends it. The database decides whether the member may.
#[derive(Clone, Debug)]
pub struct Submission {
    pub kind: &'static str,
    pub conversation: Option<ConversationId>,
    pub call: Option<CallId>,
    pub interface: Interface,
    /// The reason of a denial, or the groups that may see a call that is listed as waiting.
    pub note: String,
    pub payload: String,
}

/// A request as the database has stamped it. Only `payload` and the interface are the member's word.
#[derive(Clone, Debug)]
pub struct ClaimedRequest {
    pub number: i64,
    pub kind: String,
    pub conversation: Option<ConversationId>,
    pub call: Option<CallId>,
    pub actor: Actor,
    pub at: Timestamp,
    /// The call's `revision` and `attempts` at that time.
    pub call_stamp: Option<(u32, u32)>,
    /// The configuration's version at that time, if no worker had verified the call.
    pub config_version: Option<i64>,
    pub payload: String,
    /// A worker committed its effect, and died before it responded.
    pub is_applied: bool,
    pub claim_count: u32,
}

impl Snapshot<'_> {
    /// Returns the request's number, unless it would change nothing, and whether a worker is alive.
    pub fn submit_request(&self, submission: &Submission) -> Result<(Option<i64>, bool)> {
        let Submission { kind, conversation, call, interface, note, payload } = submission;
        let sql = "select countersign.submit_request(?1, ?2, ?3, ?4, ?5, ?6), countersign.has_live_worker()";
        let is_terminal = *interface == Interface::Terminal;
        let params = params![kind, conversation, call, is_terminal, note, payload];
        let row =
            self.db.find_row(sql, params, |row| Ok((row.get_column(0)?, row.get_column(1)?)))?;
        Ok(row.unwrap_or_default())
    }

    /// `None` until a worker has finished the request. Empty if its response has been deleted.
    pub fn find_response(&self, number: i64) -> Result<Option<String>> {
        let sql = "select finished_at is not null, coalesce(response, '') from countersign.requests where num = ?1";
        let row = self
            .db
            .find_row(sql, params![number], |row| Ok((row.get_column(0)?, row.get_column(1)?)))?;
        let (is_finished, response) = row.unwrap_or((true, String::new()));
        Ok(is_finished.then_some(response))
    }

    /// Oldest first. `known_numbers` are those that the worker is handling already.
    pub fn claim_requests(
        &self,
        worker_id: &str,
        known_numbers: &[i64],
        (max_count, max_per_actor): (usize, usize),
    ) -> Result<Vec<ClaimedRequest>> {
        let sql = "select num, kind, conversation, call, actor, is_from_terminal, at, revision, attempts,
                       config_version, coalesce(payload, ''), is_applied, claim_count
                   from countersign.claim_requests(?1, translate(?2, '[]', '{}')::bigint[], ?3, ?4) order by num";
        self.db.collect_rows(
            sql,
            params![worker_id, serde_json::to_string(known_numbers)?, max_count, max_per_actor],
            |row| {
                Ok(ClaimedRequest {
                    number: row.get_column(0)?,
                    kind: row.get_column(1)?,
                    conversation: row.get_column(2)?,
                    call: row.get_column(3)?,
                    actor: Actor::User {
                        name: row.get_column(4)?,
                        interface: Interface::from_flag(row.get_column(5)?),
                    },
                    at: row.get_column(6)?,
                    call_stamp: row.get_column::<Option<u32>>(7)?.zip(row.get_column(8)?),
                    config_version: row.get_column(9)?,
                    payload: row.get_column(10)?,
                    is_applied: row.get_column(11)?,
                    claim_count: row.get_column(12)?,
                })
            },
        )
    }

    pub fn is_request_applied(&self, number: i64) -> Result<bool> {
        self.db.has_row(
            "select 1 from countersign.requests where num = ?1 and is_applied",
            params![number],
        )
    }

    pub fn finish_request(&self, number: i64, worker_id: &str, response: &str) -> Result<()> {
        let sql = "select countersign.finish_request(?1, ?2, ?3)";
        self.db.execute_statement(sql, params![number, worker_id, response]).map(drop)
    }
}

impl Transaction<'_> {
    /// False if another worker already has. The database counts only such requests toward a quorum.
    pub fn mark_request_applied(&self, number: i64) -> Result<bool> {
        let sql = "update requests set is_applied = true where num = ?1 and not is_applied";
        Ok(self.db.execute_statement(sql, params![number])? > 0)
    }
}
