//! Reading calls for a back-test.

use std::{ops::ControlFlow, sync::mpsc};

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{error::Result, evidence::CIRCUMSTANCES_PREFIX, sql::params, transaction::Snapshot};
use crate::model::{
    Actor, CallState, Circumstances, Masked, RecordedCall, RecordedOutcome, Risk, WorkspaceId,
};

/// How many rows go to the parsing thread at a time.
const CHUNK_ROWS: usize = 256;

impl Snapshot<'_> {
    /// Visits, in order, the calls of `workspace` that got a verdict, or those of every workspace if
    /// no configuration has used that one. It skips conversations that ended before `since`.
    pub fn visit_recorded_calls(
        &self,
        workspace: &WorkspaceId,
        since: Timestamp,
        mut visit: impl FnMut(RecordedCall) + Send,
    ) -> Result<()> {
        let sql = format!(
            "select call, coalesce(family, conversations.id), batch_row is not null, recorded.value,
                 case when recorded.value is null then (select value from real_values exact
                     where exact.conversation = calls.conversation and exact.name = calls.id) end
             from calls cross join conversations
             left join real_values recorded on recorded.conversation = calls.conversation
                 and recorded.name = '{CIRCUMSTANCES_PREFIX}' || calls.id
             where conversations.id = calls.conversation and not erased and updated >= ?2
                 and config not in (select origin from configurations where workspace <> ?1
                     and exists (select 1 from configurations where workspace = ?1))
             order by calls.num"
        );
        let (sender, receiver) = mpsc::sync_channel::<Vec<StoredRow>>(1);
        // The query and the replay take about equally long, so they overlap.
        std::thread::scope(|scope| {
            let parser = scope.spawn(move || -> Result<()> {
                for row in receiver.into_iter().flatten() {
                    row.parse_call()?.into_iter().for_each(&mut visit);
                }
                Ok(())
            });
            let mut chunk = vec![];
            let result = self.db.scan_rows(&sql, params![workspace, since], &mut |row| {
                chunk.push(StoredRow {
                    call: row.get_column(0)?,
                    root_conversation: row.get_column(1)?,
                    in_batch: row.get_column(2)?,
                    circumstances: self.read_real_text(row, 3)?,
                    exact_args: self.read_real_text(row, 4)?,
                });
                let has_parser_failed =
                    chunk.len() == CHUNK_ROWS && sender.send(std::mem::take(&mut chunk)).is_err();
                Ok(if has_parser_failed {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            });
            // If the parser has stopped, `join` returns its error.
            let _ = sender.send(chunk);
            drop(sender);
            result.and(parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

struct StoredRow {
    call: String,
    root_conversation: String,
    in_batch: bool,
    circumstances: Option<String>,
    /// Read only if there are no `circumstances`, which otherwise hold them.
    exact_args: Option<String>,
}

impl StoredRow {
    fn parse_call(self) -> Result<Option<RecordedCall>> {
        let call: CallSummary = serde_json::from_str(&self.call)?;
        let Some(outcome) = call.find_outcome() else { return Ok(None) };
        // A row whose encryption key is lost does not parse.
        let circumstances = self.circumstances.and_then(|json| serde_json::from_str(&json).ok());
        let mut circumstances: Circumstances = circumstances.unwrap_or_default();
        circumstances.evidence.requester = call.requester;
        let exact_args = self.exact_args.filter(|_| call.edited.is_none());
        let args = (circumstances.args.take())
            .or_else(|| serde_json::from_str(&exact_args?).ok())
            .unwrap_or_else(|| call.proposed.clone().into_inner());
        Ok(Some(RecordedCall {
            id: call.id,
            created: call.created,
            root_conversation: self.root_conversation,
            in_batch: self.in_batch,
            tool: call.tool,
            risk: call.risk,
            args,
            masked_args: call.proposed,
            circumstances,
            outcome,
            has_failed: call.state == CallState::Failed
                || (outcome.has_run() && call.attempts == 0),
        }))
    }
}

/// The fields of a `Call` that a back-test reads. Skipping its result saves most of the time.
#[derive(Deserialize)]
struct CallSummary {
    id: String,
    tool: String,
    risk: Risk,
    proposed: Masked<Value>,
    edited: Option<IgnoredAny>,
    state: CallState,
    decision: Option<Actor>,
    attempts: u32,
    created: Timestamp,
    inherited: bool,
    requester: Option<String>,
    expires_at: Option<IgnoredAny>,
}

impl CallSummary {
    /// `None` if the call never got a verdict.
    fn find_outcome(&self) -> Option<RecordedOutcome> {
        let is_by_user = self.decision.as_ref().is_some_and(Actor::is_user);
        Some(match self.state {
            _ if self.inherited => return None,
            CallState::Invalid | CallState::Checked => return None,
            CallState::Cancelled if self.expires_at.is_none() => return None,
            CallState::Waiting | CallState::Cancelled => RecordedOutcome::Undecided,
            CallState::Denied if is_by_user => RecordedOutcome::DeniedByPerson,
            CallState::Denied if self.expires_at.is_some() => RecordedOutcome::Undecided,
            CallState::Denied => RecordedOutcome::DeniedByPolicy,
            _ if self.edited.is_some() => RecordedOutcome::EditedByPerson,
            _ if is_by_user => RecordedOutcome::ApprovedByPerson,
            _ => RecordedOutcome::AllowedByPolicy,
        })
    }
}
