//! The calls that need a user's decision.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    sync::Arc,
};

use super::history::read_vault;
use crate::{
    engine::{
        error::Result,
        handle::{EngineHandle, Reply},
        journal::{Journal, StoredConversation},
        ledger::{Ledger, PolicyContext},
        lines::CallLine,
        outcome::needs_recovery,
        state::EngineState,
        warnings::{check_restore, find_warnings},
    },
    model::{Call, CallId, ConversationId, ConversationMetadata, Origin, Risk, Warning},
    privacy::Vault,
    store::{self, CallList, Snapshot},
};

pub struct PendingCalls<T> {
    /// Waiting or unknown, oldest first.
    pub calls: Vec<T>,
    /// The open calls whose records cannot be read.
    pub corrupt: Vec<(CallId, ConversationId)>,
}

impl EngineHandle {
    /// Each call's `warnings` are those of its last evaluation.
    pub fn list_pending_calls(&self) -> Reply<PendingCalls<Arc<Call>>> {
        self.run_cancellable(async |state| {
            let CallList { calls, corrupt } = read_pending_calls(&state).await?;
            Ok(PendingCalls { calls: calls.into_iter().map(Arc::new).collect(), corrupt })
        })
    }

    /// With current warnings. Starts no server, runs no preview and acknowledges nothing.
    pub fn list_pending_call_lines(&self) -> Reply<PendingCalls<CallLine>> {
        self.run_cancellable(async |state| {
            let CallList { calls, corrupt } = read_pending_calls(&state).await?;
            let ids: BTreeSet<_> = calls.iter().map(|call| call.conversation.clone()).collect();
            let read_metadata =
                move |snapshot: &Snapshot| snapshot.find_each_metadata(&Vec::from_iter(&ids));
            let (mut contexts, mut keys) = (HashMap::new(), HashMap::new());
            for metadata in state.store.run_read(read_metadata).await? {
                let key = get_context_key(&metadata);
                contexts.entry(key.clone()).or_insert_with(|| load_context(&state, &metadata));
                keys.insert(metadata.id, key);
            }
            let create_lines = move |snapshot: &Snapshot| -> Result<_> {
                let (mut lines, mut vaults) = (vec![], HashMap::new());
                let ledgers = create_ledgers(snapshot, &contexts)?;
                for mut call in calls {
                    let ledger = keys.get(&call.conversation).and_then(|key| ledgers.get(key));
                    call.set_warnings(find_current_warnings(snapshot, ledger, &call)?);
                    let vault = match vaults.entry(call.conversation.clone()) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => {
                            entry.insert(read_vault(snapshot, &call.conversation)?)
                        }
                    };
                    lines.push(CallLine::new(&call, vault));
                }
                Ok(PendingCalls { calls: lines, corrupt })
            };
            state.store.run_read(create_lines).await
        })
    }

    pub fn get_call(&self, id: CallId) -> Reply<Call> {
        self.run_task(async move |state| read_recovered_call(&state, id).await)
    }
}

pub(super) async fn read_recovered_call(state: &EngineState, id: CallId) -> Result<Call> {
    let read_call = |id: CallId| state.store.run_read(move |snapshot| snapshot.get_call(&id));
    let call = read_call(id.clone()).await?;
    if !needs_recovery(&call, state.clock.get_time()) {
        return Ok(call);
    }
    recover_conversation(state, call.conversation).await?;
    Ok(read_call(id).await?)
}

async fn read_pending_calls(state: &EngineState) -> Result<CallList> {
    let read_calls =
        || state.store.run_read(|snapshot: &crate::store::Snapshot| snapshot.list_open_calls());
    let (mut list, now) = (read_calls().await?, state.clock.get_time());
    let calls = list.calls.iter().filter(|call| needs_recovery(call, now));
    let ids: BTreeSet<_> = calls.map(|call| call.conversation.clone()).collect();
    for id in &ids {
        match recover_conversation(state, id.clone()).await {
            // It must not hide the calls of other conversations.
            Err(crate::engine::error::Error::Store(store::Error::CorruptConversation(_))) => {
                let calls = list
                    .calls
                    .iter()
                    .filter(|call| call.conversation == *id && call.is_in_progress());
                list.corrupt.extend(calls.map(|call| (call.id.clone(), id.clone())));
            }
            result => result?,
        }
    }
    if !ids.is_empty() {
        list.calls = read_calls().await?.calls;
    }
    list.calls.retain(Call::is_pending);
    Ok(list)
}

/// Ends what a dead process left in progress, and cancels expired calls.
pub(super) async fn recover_conversation(state: &EngineState, id: ConversationId) -> Result<()> {
    if state.team.is_some() {
        return Ok(state.store.recover_team_calls().await?);
    }
    let stored =
        state.store.run_read(move |snapshot| StoredConversation::read_by_id(snapshot, &id)).await?;
    // Recovery writes only fixed sentences, so it needs no configuration to mask with.
    Journal::new(state.store.clone(), stored, Vault::default())
        .synchronize_conversation()
        .await
        .map(drop)
}

/// A configuration and a profile.
type ContextKey = (Origin, Option<String>);

pub(super) fn get_context_key(metadata: &ConversationMetadata) -> ContextKey {
    (metadata.origin.clone(), metadata.profile.clone())
}

/// `None` for a configuration that has errors, which must not hide its calls.
pub(super) fn load_context(
    state: &EngineState,
    metadata: &ConversationMetadata,
) -> Option<PolicyContext> {
    state.load_workspace(metadata).ok()?.create_policy_context().ok()
}

pub(super) fn create_ledgers<'a>(
    snapshot: &'a Snapshot,
    contexts: &'a HashMap<ContextKey, Option<PolicyContext>>,
) -> store::Result<HashMap<&'a ContextKey, Ledger<'a>>> {
    let contexts = contexts.iter().filter_map(|(key, context)| Some((key, context.as_ref()?)));
    contexts.map(|(key, context)| Ok((key, Ledger::new(snapshot, context)?))).collect()
}

/// If the call's tool is not available, its stored warnings stand.
pub(super) fn find_current_warnings(
    snapshot: &Snapshot,
    ledger: Option<&Ledger>,
    call: &Call,
) -> Result<Vec<Warning>> {
    let Some((ledger, tool)) =
        ledger.and_then(|ledger| Some((ledger, ledger.context.catalogue.get(&call.tool).ok()?)))
    else {
        let mut warnings = call.warnings.clone();
        warnings.extend(
            check_restore(snapshot, Some(call))?.filter(|warning| !call.warnings.contains(warning)),
        );
        return Ok(warnings);
    };
    let identity =
        (tool.guard.risk == Risk::High).then(|| ledger.compute_identity(tool, &call.args));
    Ok(find_warnings(
        ledger,
        &call.conversation,
        Some(call),
        (tool, &call.args),
        identity.as_ref(),
    )?)
}
