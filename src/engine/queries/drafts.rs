//! Unsent input. Each conversation has its own draft, from before its first message.

use crate::{
    engine::{
        attach::Attached,
        handle::{EngineHandle, Reply},
        protocol::Draft,
        state::EngineState,
    },
    model::ConversationId,
    store::{self, Durability, Lease, Snapshot, StoredDraft},
};

/// While it exists, no other new chat adopts this conversation's draft.
pub struct DraftLease {
    _lease: Option<Box<dyn Lease>>,
}

fn unpack_draft(stored: StoredDraft) -> Draft {
    Draft {
        text: stored.text,
        attachments: Attached::unpack(&stored.attachments),
        ..Draft::default()
    }
}

/// The first of `ids` whose chat has closed, and whose conversation was never stored.
async fn lease_orphaned_draft(
    state: &EngineState,
    mut ids: Vec<ConversationId>,
) -> store::Result<Option<(ConversationId, Box<dyn Lease>)>> {
    // A team's conversations are in another database than its drafts.
    if let Some(team) = state.team.as_ref().filter(|_| !ids.is_empty()) {
        let select_unstored = move |snapshot: &Snapshot| {
            ids.retain(|id| matches!(snapshot.find_owner(id), Ok(None)));
            Ok(ids)
        };
        ids = team.store.run_statements(select_unstored).await?;
    }
    if ids.is_empty() {
        return Ok(None);
    }
    let acquire_first = move |snapshot: &Snapshot| {
        let mut leases =
            ids.into_iter().map(|id| Ok(snapshot.try_lease_draft(&id)?.map(|lease| (id, lease))));
        leases.find_map(store::Result::transpose).transpose()
    };
    state.get_draft_store().run_read(acquire_first).await
}

impl EngineHandle {
    /// A conversation that is not stored yet adopts the draft that a closed new chat left.
    pub fn load_draft(&self, id: ConversationId, is_stored: bool) -> Reply<(Draft, DraftLease)> {
        self.run_task(async move |state| {
            let own_id = id.clone();
            let read = move |snapshot: &Snapshot| -> store::Result<_> {
                let lease = if is_stored { None } else { snapshot.try_lease_draft(&own_id)? };
                let draft = snapshot.read_draft(&own_id)?;
                let is_new = !is_stored && draft == StoredDraft::default();
                let orphan = if is_new { snapshot.list_orphaned_drafts()? } else { vec![] };
                Ok((unpack_draft(draft), DraftLease { _lease: lease }, orphan))
            };
            let (draft, lease, orphan) = state.get_draft_store().run_read(read).await?;
            let Some((orphan_id, _orphan_lease)) = lease_orphaned_draft(&state, orphan).await?
            else {
                return Ok((draft, lease));
            };
            let adoption = state.get_draft_store().run_write(
                Durability::Buffered,
                move |transaction| -> store::Result<_> {
                    let draft = transaction.read_draft(&orphan_id)?;
                    transaction.save_draft(&orphan_id, Some(""), Some(""))?;
                    transaction.save_draft(&id, Some(&draft.text), Some(&draft.attachments))?;
                    Ok(unpack_draft(draft))
                },
            );
            Ok((adoption.await?, lease))
        })
    }

    /// A part that is `None` stays as it is.
    pub fn save_draft(
        &self,
        id: ConversationId,
        text: Option<String>,
        attachments: Option<Vec<Attached>>,
    ) -> Reply<()> {
        self.run_task(async move |state| {
            let attachments = attachments.as_deref().map(Attached::pack);
            let result =
                state.get_draft_store().run_write(Durability::Buffered, move |transaction| {
                    transaction.save_draft(&id, text.as_deref(), attachments.as_deref())
                });
            Ok(result.await?)
        })
    }

    /// Adds a message that was not sent to the conversation's draft.
    pub fn append_to_draft(&self, id: ConversationId, unsent: Draft) -> Reply<()> {
        self.run_task(async move |state| {
            let result =
                state.get_draft_store().run_write(Durability::Buffered, move |transaction| {
                    let stored = transaction.read_draft(&id)?;
                    let text = [stored.text, unsent.text].join("\n");
                    let attachments = stored.attachments + &Attached::pack(&unsent.attachments);
                    transaction.save_draft(&id, Some(text.trim()), Some(&attachments))
                });
            Ok(result.await?)
        })
    }
}
