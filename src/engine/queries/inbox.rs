//! The inbox: one row for each pending call, with totals' inputs, marks and limits.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::pending::{
    create_ledgers, find_current_warnings, get_context_key, load_context, recover_conversation,
};
use crate::{
    engine::{
        error::{Error, Result},
        handle::{EngineHandle, Reply},
        ledger::Ledger,
        state::EngineState,
    },
    model::{
        Call, CallId, ConversationMetadata, Evidence, Ground, Inbox, InboxItem, Mark, Mode, Money,
        Risk, Room, WarningKind,
    },
    store::{self, CallList, Snapshot},
    text::first_chars,
    tools::Tool,
};

const MAX_TEXT_CHARS: usize = 200;
const MAX_LISTED_ARGUMENTS: usize = 12;
/// With more calls than this, the first load returns only these, so that the inbox opens at once.
const FIRST_PAGE_SIZE: usize = 200;
/// Other queries can run between two chunks.
const CHUNK_SIZE: usize = 500;
/// One load finds the current warnings of this many chunks. The others show their stored warnings.
const MAX_EVALUATED_CHUNKS: usize = 4;
/// The number of tool and currency pairs whose limits are read.
const MAX_LIMIT_GROUPS: usize = 8;

impl EngineHandle {
    /// Reuses the items of `previous` whose conversations have not changed. Starts no server.
    pub fn load_inbox(&self, previous: Option<Arc<Inbox>>) -> Reply<Arc<Inbox>> {
        self.run_cancellable(async move |state| {
            recover_active_conversations(&state).await?;
            let max_count = if previous.is_some() { usize::MAX } else { FIRST_PAGE_SIZE + 1 };
            let list_versions =
                move |snapshot: &Snapshot| snapshot.list_pending_call_versions(max_count);
            let versions = state.store.run_read(list_versions).await?;
            let mut inbox = Inbox { is_partial: versions.len() == max_count, ..Inbox::default() };
            let mut items =
                find_reusable_items(previous.as_deref().filter(|it| !it.is_partial), &versions);
            let changed_ids: Vec<_> = versions
                .iter()
                .map(|(id, _)| id)
                .filter(|id| !items.contains_key(id))
                .cloned()
                .collect();
            for (index, ids) in changed_ids.chunks(CHUNK_SIZE).enumerate() {
                let finds_warnings = !inbox.is_partial && index < MAX_EVALUATED_CHUNKS;
                let (new_items, corrupt_count) =
                    load_items(&state, ids.to_vec(), finds_warnings).await?;
                items.extend(new_items.into_iter().map(|item| (item.id.clone(), Arc::new(item))));
                inbox.corrupt_count += corrupt_count;
            }
            inbox.items = versions.iter().filter_map(|(id, _)| items.remove(id)).collect();
            sort_batches(&mut inbox.items);
            mark_duplicates(&mut inbox.items);
            inbox.limits = read_limits(&state, &inbox.items).await?;
            Ok(Arc::new(inbox))
        })
    }
}

/// Ends the calls that a dead process left in progress, so that they are listed as unknown.
pub(super) async fn recover_active_conversations(state: &EngineState) -> Result<()> {
    if state.team.is_some() {
        return Ok(state.store.recover_team_calls().await?);
    }
    for id in state
        .store
        .run_read(|snapshot: &crate::store::Snapshot| snapshot.list_active_conversations())
        .await?
    {
        match recover_conversation(state, id).await {
            // It must not hide the calls of other conversations.
            Err(Error::Store(store::Error::CorruptConversation(_))) => {}
            result => result?,
        }
    }
    Ok(())
}

fn find_reusable_items(
    previous: Option<&Inbox>,
    versions: &[(CallId, i64)],
) -> HashMap<CallId, Arc<InboxItem>> {
    let current: HashMap<&CallId, i64> =
        versions.iter().map(|(id, version)| (id, *version)).collect();
    let (unchanged, changed): (Vec<_>, Vec<_>) = (previous.iter().flat_map(|inbox| &inbox.items))
        .partition(|item| current.get(&item.id) == Some(&item.version));
    // A call that has left the list may have run, which makes repeats of those with its identity.
    let changed_identities: HashSet<_> =
        changed.iter().filter_map(|item| item.identity.as_ref()).collect();
    (unchanged.into_iter())
        .filter(|item| {
            item.identity.as_ref().is_none_or(|identity| !changed_identities.contains(identity))
        })
        .map(|item| (item.id.clone(), item.clone()))
        .collect()
}

/// Also returns the number of calls that cannot be read.
async fn load_items(
    state: &EngineState,
    ids: Vec<CallId>,
    finds_warnings: bool,
) -> Result<(Vec<InboxItem>, usize)> {
    let read_calls = move |snapshot: &Snapshot| -> Result<_> {
        let list = snapshot.find_calls(&ids)?;
        let conversation_ids: Vec<_> = list.calls.iter().map(|call| &call.conversation).collect();
        let metadata = snapshot
            .find_each_metadata(&conversation_ids)?
            .into_iter()
            .map(|it| (it.id.clone(), it));
        Ok((metadata.collect::<HashMap<_, _>>(), list))
    };
    let (conversations, CallList { mut calls, corrupt }) = state.store.run_read(read_calls).await?;
    let corrupt_count = corrupt.len()
        + calls.extract_if(.., |call| !conversations.contains_key(&call.conversation)).count();
    let now = state.clock.get_time();
    for expired in calls.extract_if(.., |call| call.is_expired(now)).collect::<Vec<_>>() {
        recover_conversation(state, expired.conversation).await?;
    }
    calls.retain(Call::is_pending);
    let mut contexts = HashMap::new();
    for metadata in conversations.values() {
        contexts.entry(get_context_key(metadata)).or_insert_with(|| load_context(state, metadata));
    }
    let create_items = move |snapshot: &Snapshot| -> Result<_> {
        let (mut items, ledgers) = (vec![], create_ledgers(snapshot, &contexts)?);
        for (evidence, mut call) in snapshot.read_each_evidence(&calls)?.iter().zip(calls) {
            let metadata = &conversations[&call.conversation];
            let ledger = ledgers.get(&get_context_key(metadata));
            if finds_warnings {
                call.set_warnings(find_current_warnings(snapshot, ledger, &call)?);
            }
            items.push(create_item(call, metadata, evidence, ledger));
        }
        Ok((items, corrupt_count))
    };
    state.store.run_read(create_items).await
}

fn mark_duplicates(items: &mut [Arc<InboxItem>]) {
    let mut identities = HashSet::new();
    for item in items {
        let is_duplicate =
            item.identity.clone().is_some_and(|identity| !identities.insert(identity));
        if item.is_duplicate != is_duplicate {
            Arc::make_mut(item).is_duplicate = is_duplicate;
        }
    }
}

fn create_item(
    call: Call,
    metadata: &ConversationMetadata,
    evidence: &Evidence,
    ledger: Option<&Ledger>,
) -> InboxItem {
    let tool =
        ledger.and_then(|ledger| ledger.context.catalogue.get(&call.tool).ok()).map(Arc::as_ref);
    let has_warning =
        |is_repeat| call.warnings.iter().any(|it| (it.kind == WarningKind::Repeat) == is_repeat);
    let marks = [
        (Mark::Repeat, has_warning(true)),
        (Mark::Warning, has_warning(false)),
        (Mark::FreeText, call.reason.contains(&format!("({})", Ground::FREE_TEXT))),
        (
            Mark::Blocked,
            ledger.is_none() || tool.is_some_and(|tool| !tool.may_have_target(&call.target)),
        ),
    ];
    let identity = ledger.zip(tool).filter(|_| call.risk == Risk::High).map(|(ledger, tool)| {
        let workspace = ledger.context.get_workspace_id();
        format!("{workspace}\n{}\n{}", tool.name, ledger.compute_identity(tool, &call.args).digest)
    });
    let batch_row = match &metadata.mode {
        Mode::Batch(name) => {
            name.rsplit_once('/').and_then(|(key, row)| Some((key.into(), row.parse().ok()?)))
        }
        _ => None,
    };
    let summary = summarize_call(&call, tool, evidence);
    let requester = call.requester.as_deref().unwrap_or_default();
    let state = call.get_state();
    InboxItem {
        search_text: [&summary, &format_call(&call), requester, state.as_str()]
            .join("\n")
            .to_lowercase(),
        summary,
        money: Money::find_amount(&call.args, tool.map_or(&Value::Null, |tool| &tool.input_schema)),
        marks: marks.into_iter().filter_map(|(mark, applies)| applies.then_some(mark)).collect(),
        approvers: call.list_approvals().into_iter().map(|(name, _)| name.into()).collect(),
        id: call.id,
        conversation: call.conversation,
        version: metadata.version,
        revision: call.revision,
        tool: call.tool,
        state,
        created: call.created,
        batch_row,
        requester: call.requester,
        identity,
        is_duplicate: false,
    }
}

/// The tool's `summary`, or else its name and first arguments.
pub(super) fn summarize_call(call: &Call, tool: Option<&Tool>, evidence: &Evidence) -> String {
    let summary = tool
        .and_then(|tool| tool.render_summary(&call.args, evidence))
        .unwrap_or_else(|| format_call(call));
    first_chars(&summary, MAX_TEXT_CHARS).into()
}

/// `refund ORD-1, 59.9`.
pub(super) fn format_call(call: &Call) -> String {
    let values =
        call.args.as_object().into_iter().flatten().take(MAX_LISTED_ARGUMENTS).map(|(_, value)| {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            first_chars(&text, MAX_TEXT_CHARS).to_owned()
        });
    format!("{} {}", call.tool, values.collect::<Vec<_>>().join(", "))
}

/// Moves the rows of each batch, in input order, to where its oldest call is.
fn sort_batches(items: &mut Vec<Arc<InboxItem>>) {
    let mut first_indices = HashMap::new();
    let compute_key = |(index, item): (usize, Arc<InboxItem>)| match &item.batch_row {
        Some((batch, row)) => ((*first_indices.entry(batch.clone()).or_insert(index), *row), item),
        None => ((index, 0), item),
    };
    let mut keyed: Vec<_> = items.drain(..).enumerate().map(compute_key).collect();
    keyed.sort_by_key(|(key, _)| *key);
    items.extend(keyed.into_iter().map(|(_, item)| item));
}

/// Reads the shared limits through the first call of each tool and currency.
async fn read_limits(state: &EngineState, items: &[Arc<InboxItem>]) -> Result<Vec<(String, Room)>> {
    let mut groups = HashSet::new();
    let representatives = items
        .iter()
        .filter(|item| groups.insert((&item.tool, item.money.as_ref().map(|it| &it.currency))));
    let mut limits: Vec<(String, Room)> = vec![];
    for item in representatives.take(MAX_LIMIT_GROUPS).cloned().collect::<Vec<_>>() {
        let id = item.conversation.clone();
        let metadata = state.store.run_read(move |snapshot| snapshot.get_metadata(&id)).await?;
        let Some(context) = load_context(state, &metadata) else { continue };
        let read_rooms = move |snapshot: &Snapshot| -> Result<Vec<_>> {
            let (ledger, mut rooms) = (Ledger::new(snapshot, &context)?, vec![]);
            for limit in context.policy.limits_on(&item.tool).filter(|limit| limit.is_shared()) {
                let call = snapshot.get_call(&item.id)?;
                let bucket =
                    limit.compute_charge(&call.args, &snapshot.read_evidence(&call)?).bucket;
                let spent = ledger.read_total(limit, &bucket, metadata.get_root_id(), None)?;
                let currency = if limit.has_buckets() {
                    Money::find_currency(&call.args)
                } else {
                    String::new()
                };
                rooms.push((
                    format!("{} {currency}", item.tool).trim_end().into(),
                    limit.describe_room(spent),
                ));
            }
            Ok(rooms)
        };
        for limit in state.store.run_read(read_rooms).await? {
            if !limits.contains(&limit) {
                limits.push(limit);
            }
        }
    }
    Ok(limits)
}
