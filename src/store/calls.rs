//! Calls, and the decisions about them.

use super::{
    error::{Error, Result},
    sql::{Row, SqlValue, params},
    team::TEAM_COLUMNS,
    transaction::{Snapshot, Transaction},
};
use crate::model::{
    Actor, Call, CallEvent, CallId, CallState, ConversationId, ConversationMetadata, Origin, Risk,
};

/// A call's exact arguments are stored with the real values, unless nothing in them is masked.
const COLUMNS: &str = "call, exact.value, calls.conversation, calls.id, input.value";
const COLUMN_COUNT: usize = 5;
const TABLES: &str = "calls
    left join real_values exact on exact.conversation = calls.conversation and exact.name = calls.id
    left join real_values input on calls.open and input.conversation = calls.conversation
        and input.name = 'input ' || calls.id";

/// Selects the calls of the conversation `?1` and its forks.
pub(super) const HAS_ROOT: &str =
    "calls.conversation in (select ?1 union all select id from conversations where family = ?1)";

/// The result of a query that tolerates corrupt rows.
#[derive(Debug, Default)]
pub struct CallList {
    pub calls: Vec<Call>,
    /// The calls whose rows do not parse.
    pub corrupt: Vec<(CallId, ConversationId)>,
}

impl Snapshot<'_> {
    pub fn get_call(&self, id: &CallId) -> Result<Call> {
        self.db
            .find_row(&self.format_call_query("id = ?1"), params![id], |row| self.read_call(row))?
            .ok_or_else(|| Error::CallNotFound(id.clone()))
    }

    /// In the order in which they were proposed.
    pub fn list_calls(&self, id: &ConversationId) -> Result<Vec<Call>> {
        let sql = self.format_call_query("calls.conversation = ?1 order by calls.num");
        let calls = self.db.collect_rows(&sql, params![id], |row| self.read_call(row))?;
        // A conversation finds a reply's calls by binary search.
        if calls.is_sorted_by_key(|call| call.reply) {
            Ok(calls)
        } else {
            Err(Error::CorruptConversation(id.clone()))
        }
    }

    pub fn list_readable_calls(&self, id: &ConversationId) -> Result<CallList> {
        self.select_readable_calls("calls.conversation = ?1", params![id])
    }

    /// The high-risk calls of the conversation `root_id` and its forks, without inherited copies.
    pub fn list_high_risk_calls(&self, root_id: &ConversationId) -> Result<CallList> {
        let mut list =
            self.select_readable_calls(&format!("{HAS_ROOT} and high_risk"), params![root_id])?;
        list.calls.retain(|call| !call.inherited);
        Ok(list)
    }

    /// Every call that is waiting, approved, running or unknown, oldest first.
    pub fn list_open_calls(&self) -> Result<CallList> {
        self.select_readable_calls("open", &[])
    }

    /// The high-risk calls that may have taken effect, but for those of the configuration `excluded`.
    pub fn list_executed_calls(&self, excluded: &Origin) -> Result<CallList> {
        let condition = "calls.num in (select call from executions where counted and attempt > 0) and high_risk
                         and calls.conversation in (select id from conversations where config <> ?1)";
        self.select_readable_calls(condition, params![excluded.to_string()])
    }

    /// The calls whose ids are in `ids`.
    pub fn find_calls(&self, ids: &[CallId]) -> Result<CallList> {
        self.select_readable_calls(
            &self.format_list_condition("calls.id"),
            params![serde_json::to_string(ids)?],
        )
    }

    /// Whether the latest decision about `call` approves its current revision and target.
    pub fn has_approval(&self, call: &Call) -> Result<bool> {
        let sql = "select kind = 'approve' and revision = ?2 and target = ?3 from decisions
                   where call = (select num from calls where id = ?1) order by num desc limit 1";
        Ok(self.db.find_value(sql, params![call.id, call.revision, call.target])?.unwrap_or(false))
    }

    pub fn has_call(&self, id: &CallId) -> Result<bool> {
        self.db.has_row("select 1 from calls where id = ?1", params![id])
    }

    fn format_call_query(&self, condition: &str) -> String {
        let team_columns = if self.is_team() { TEAM_COLUMNS } else { "" };
        format!("select {COLUMNS}{team_columns} from {TABLES} where {condition}")
    }

    fn select_readable_calls(&self, condition: &str, params: &[SqlValue]) -> Result<CallList> {
        let mut list = CallList::default();
        // `+ 0` stops the planner from scanning the table to avoid a sort.
        let sql = self.format_call_query(&format!("{condition} order by calls.num + 0"));
        self.db.collect_rows(&sql, params, |row| {
            match self.read_call(row) {
                Ok(call) => list.calls.push(call),
                // Any member could store such a row, which must not fail other members' lists.
                Err(_) if self.is_team() && !row.get_column::<bool>(COLUMN_COUNT)? => {}
                Err(_) => list.corrupt.push((row.get_column(3)?, row.get_column(2)?)),
            }
            Ok(())
        })?;
        Ok(list)
    }

    fn read_call(&self, row: &dyn Row) -> Result<Call> {
        let parse = || -> Result<Call> {
            let mut call: Call = row.get_json(0)?;
            call.args = match self.read_real_text(row, 1)? {
                Some(exact) => serde_json::from_str(&exact)?,
                None => call.get_masked_args().clone().into_inner(),
            };
            call.input =
                self.read_real_text(row, 4)?.map(|text| serde_json::from_str(&text)).transpose()?;
            if !self.is_team() {
                return Ok(call);
            }
            (call.conversation, call.id) = (row.get_column(2)?, row.get_column(3)?);
            self.apply_team_columns(call, row, COLUMN_COUNT)
        };
        let conversation = row.get_text(2)?;
        parse().map_err(|error| error.in_conversation(conversation))
    }
}

impl Transaction<'_> {
    pub fn insert_call(&self, metadata: &ConversationMetadata, call: &Call) -> Result<()> {
        self.db.execute_statement(
            "insert into calls (id, conversation, tool, state, open, high_risk, call)
             values (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            params![
                call.id,
                call.conversation,
                call.tool,
                call.get_state().as_str(),
                call.is_open(),
                call.risk == Risk::High,
                serde_json::to_string(call)?
            ],
        )?;
        if call.args != **call.get_masked_args() {
            self.save_exact_args(call)?;
        }
        // A worker records a member's call when it has verified it.
        if call.inherited || call.get_state() == CallState::Checked || self.is_member() {
            return Ok(());
        }
        self.audit_call(metadata, call)
    }

    /// Applies `events` to `call` and stores the result, each decision, and one audit record.
    pub fn apply_call_events(
        &self,
        metadata: &ConversationMetadata,
        call: &mut Call,
        events: impl IntoIterator<Item = CallEvent>,
    ) -> Result<()> {
        let (old_state, old_revision) = (call.get_state(), call.revision);
        let old_input = call.input.clone();
        let mut needs_record = std::mem::take(&mut call.backlog).has_event;
        for event in events {
            let actor = event.get_decision().map(|decision| decision.actor.clone());
            let decision = match (&event, call.get_state()) {
                (CallEvent::Ask { .. }, CallState::Approved) => Some(("withdraw", Actor::System)),
                _ => actor.map(|actor| (event.as_str(), actor)),
            };
            needs_record |= matches!(event, CallEvent::Endorse { .. });
            call.apply_event(event)?;
            if let Some((kind, actor)) = decision {
                self.insert_decision(call, kind, &actor)?;
            }
        }
        self.update_call(call)?;
        if call.input != old_input {
            let text = call.input.as_ref().map(serde_json::to_string).transpose()?;
            self.set_real_text(&call.conversation, &format!("input {}", call.id), text.as_deref())?;
        }
        if call.revision != old_revision {
            self.save_exact_args(call)?;
        }
        if old_state.counts_toward_limits() && !call.get_state().counts_toward_limits() {
            self.release_charges(&call.id)?;
        }
        if (call.get_state(), call.revision) == (old_state, old_revision) && !needs_record {
            return Ok(());
        }
        let is_by_user = call.decision.as_ref().is_some_and(|decision| decision.actor.is_user());
        if call.get_state() == CallState::Denied && call.risk == Risk::High && is_by_user {
            self.log_denial(&call.id)?;
        }
        self.audit_call(metadata, call)
    }

    /// Stores a change that the audit does not cover, such as a result that was masked again.
    pub fn update_call(&self, call: &Call) -> Result<()> {
        let json = serde_json::to_string(call)?;
        if self.is_team() {
            return self.update_team_call(call, &json);
        }
        self.db.execute_statement(
            "update calls set state = ?2, open = ?3, high_risk = ?4, call = ?5 where id = ?1",
            params![
                call.id,
                call.get_state().as_str(),
                call.is_open(),
                call.risk == Risk::High,
                json
            ],
        )?;
        Ok(())
    }

    pub fn save_exact_args(&self, call: &Call) -> Result<()> {
        let exact = (call.args != **call.get_masked_args()).then(|| call.args.to_string());
        self.set_real_text(&call.conversation, &call.id, exact.as_deref())
    }

    fn insert_decision(&self, call: &Call, kind: &str, actor: &Actor) -> Result<()> {
        self.db.execute_statement(
            "insert into decisions (call, revision, target, kind, actor, via, at)
             select num, ?2, ?3, ?4, ?5, ?6, ?7 from calls where id = ?1",
            params![
                call.id,
                call.revision,
                call.target,
                kind,
                actor.get_name(),
                actor.get_channel(),
                self.now
            ],
        )?;
        Ok(())
    }
}
