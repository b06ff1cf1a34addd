//! A worker's side of a turn: it evaluates, decides and runs calls as a local turn does, for one
//! member's request at a time, and never talks to the model.

use super::Driver;
use crate::{
    engine::{
        change::Change,
        error::Result,
        protocol::DecisionRequest,
        request::Request,
        turn::Input,
        verification::{needs_record, record_backlog, refresh_quorums},
    },
    model::{CallState, audit},
    store::{ClaimedRequest, Durability},
};

impl Driver {
    /// Returns once the calls that `request` starts have ended. Rejections are sent as events.
    pub async fn handle_request(
        &mut self,
        claimed: ClaimedRequest,
        request: Request,
    ) -> Result<()> {
        self.refresh_workspace().await?;
        let context = self.loaded.create_policy_context()?;
        if self.journal.read().calls.iter().any(|call| needs_record(call)) {
            let context = context.clone();
            self.journal
                .commit_change(Durability::Synced, move |change| record_backlog(change, &context))
                .await?;
        }
        let call = claimed.call.as_ref().and_then(|id| self.journal.read().find_call(id).cloned());
        let state = call.as_ref().map(|call| call.get_state());
        self.is_message_queued_elsewhere =
            matches!(request, Request::Continue { is_message_queued: true });
        match (request, call) {
            (Request::Refresh, _) => {
                self.journal
                    .commit_change(Durability::Buffered, move |change| {
                        refresh_quorums(change, &context)
                    })
                    .await
            }
            (Request::ServerTool { tool, args }, _) => {
                let job = move |change: &mut Change| {
                    if change.transaction.mark_request_applied(claimed.number)? {
                        let event = audit::Event::ServerTool { tool, args };
                        change.transaction.audit_event(&change.conversation.metadata, event)?;
                    }
                    Ok(())
                };
                self.journal.commit_change(Durability::Buffered, job).await
            }
            // The database has applied it already.
            (Request::Decide(DecisionRequest::Deny { .. }), _)
                if state == Some(CallState::Denied) =>
            {
                self.run_turn(Input::Continue).await
            }
            (Request::Decide(request), Some(call)) if !claimed.is_applied => {
                if call.backlog.is_unverified {
                    self.run_turn(Input::Continue).await?;
                }
                self.claimed_request = Some(claimed);
                self.run_turn(Input::Decide(call.id.clone(), request)).await
            }
            (Request::Continue { .. } | Request::Decide(_), _) => {
                self.run_turn(Input::Continue).await
            }
            _ => Ok(()),
        }
    }

    pub async fn reload_conversation(&mut self) -> Result<()> {
        self.journal.reload_if_stale().await.map(drop)
    }

    async fn run_turn(&mut self, input: Input) -> Result<()> {
        self.handle_input(input);
        self.perform_effects().await;
        while !self.turn.is_idle() {
            self.handle_next_event(&mut false).await;
        }
        self.first_error.take().map_or(Ok(()), Err)
    }
}
