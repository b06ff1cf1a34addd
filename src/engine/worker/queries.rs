//! Handling the requests that concern no turn. Most run the query that a local user's command would.

use serde_json::{Value, json};

use crate::{
    engine::{
        error::{Error, Result},
        ledger::Ledger,
        queries::{erase_conversations, fetch_explained_lookups, refresh_lookups, replay_calls},
        request::{ImportedCall, Request},
        state::EngineState,
    },
    model::{Actor, CallId, ConversationId, ConversationMetadata, Role, audit::Event},
    store::{self, ClaimedRequest, Durability, Snapshot, Transaction},
};

pub(super) async fn handle_query(
    state: &EngineState,
    claimed: ClaimedRequest,
    request: Request,
) -> Result<Value> {
    state.refresh_publication().await?;
    let ClaimedRequest { call, actor, .. } = claimed;
    Ok(match request {
        Request::Preview { edit } => {
            json!(refresh_lookups(state, call.unwrap_or_default(), edit).await?)
        }
        Request::Explain { tool, args, profile } => {
            let metadata = ConversationMetadata { profile, ..state.create_metadata()? };
            json!(fetch_explained_lookups(state, metadata, &tool, &args).await?)
        }
        Request::Diagnose => {
            let workspace = state.load_workspace(&state.create_metadata()?)?.workspace;
            json!(workspace.get_tool_registry()?.run_diagnostics().await)
        }
        Request::Backtest { draft, since } => json!(replay_calls(state, draft, since).await?),
        Request::Erase { ids, before } => {
            check_ownership(state, ids.clone(), actor.clone()).await?;
            let deletion = erase_conversations(state, &ids, before, &actor).await?;
            let rejections = deletion.rejections.iter().map(|error| match error {
                Error::Store(store::Error::OpenCalls(id)) => (Some(id), error.to_string()),
                _ => (None, error.to_string()),
            });
            json!((deletion.deleted, rejections.collect::<Vec<_>>()))
        }
        Request::Import(calls) => json!(import_calls(state, calls, actor).await?),
        Request::Reconcile => {
            json!(
                state
                    .store
                    .run_write(Durability::Synced, move |transaction| transaction
                        .reconcile_restore(&actor))
                    .await?
            )
        }
        _ => return Err(Error::Other("the request names no conversation".into())),
    })
}

/// An admin may delete any conversation.
async fn check_ownership(
    state: &EngineState,
    ids: Vec<ConversationId>,
    actor: Actor,
) -> Result<()> {
    let job = move |snapshot: &Snapshot| {
        let name = actor.get_name();
        let is_admin =
            snapshot.find_members([name])?.iter().any(|member| member.has_role(Role::Admin));
        for id in ids {
            if !snapshot.find_owner(&id)?.is_some_and(|owner| is_admin || owner == name) {
                return Err(Error::Other(format!(
                    "{name} has no conversation {id}; `countersign history list` shows the ids"
                )));
            }
        }
        Ok(())
    };
    state.store.run_read(job).await
}

/// Returns how many of `calls` the team's history lacked.
async fn import_calls(
    state: &EngineState,
    calls: Vec<ImportedCall>,
    actor: Actor,
) -> Result<usize> {
    let loaded = state.load_workspace(&state.create_metadata()?)?;
    loaded.workspace.get_tool_registry()?.wait_until_ready().await;
    let context = loaded.create_policy_context()?;
    let job = move |transaction: &Transaction| {
        let (ledger, mut call_count) = (Ledger::new(transaction, &context)?, 0);
        for ImportedCall { id, tool, args, mut evidence, started } in calls {
            evidence.requester = Some(actor.get_name().into());
            let id = CallId::from(format!("local-{id}"));
            let (version, mut execution) =
                ledger.reconstruct_execution(id, &tool, (&args, &evidence));
            // An import can only use up a limit.
            execution.started = started.min(transaction.now);
            execution
                .charges
                .values_mut()
                .for_each(|charge| charge.amount = charge.amount.max(0.into()));
            call_count += usize::from(transaction.record_imported_execution(&version, &execution)?);
        }
        if call_count > 0 {
            transaction
                .audit_global_event(Event::Imported { by: actor.get_name().into(), call_count })?;
        }
        Ok(call_count)
    };
    state.store.run_write(Durability::Synced, job).await
}
