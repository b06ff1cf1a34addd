//! Fetching the lookups of a pending call for a user who reviews it.

use std::sync::Arc;

use serde_json::Value;

use super::review::{fetch_for_review, prepare_call};
use crate::{
    engine::{
        error::Result,
        evidence::record_lookups,
        handle::{EngineHandle, Reply},
        lookups::LookupSubject,
        request::Request,
        state::EngineState,
        validation::resolve_arguments,
    },
    model::{CallId, Evidence, NO_WORKER},
    policy::canonicalize_preview,
    privacy::Vault,
    store::{Durability, Transaction},
};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Preview {
    pub tool: String,
    /// JSON, or a string. It holds real values.
    pub result: Result<Value, String>,
    /// Equal for two results that differ only in request ids, response times and `preview.ignore`.
    pub digest: Option<String>,
}

impl EngineHandle {
    /// Runs all of the call's lookups, which the next review uses, and returns the preview, if there
    /// is one. A result that differs from the first one gives the call a warning.
    pub fn fetch_preview(&self, id: CallId, edit: Option<Value>) -> Reply<Option<Preview>> {
        self.run_cancellable(async move |state| refresh_lookups(&state, id, edit).await)
    }
}

pub(in crate::engine) async fn refresh_lookups(
    state: &EngineState,
    id: CallId,
    edit: Option<Value>,
) -> Result<Option<Preview>> {
    let (call, metadata, loaded) = prepare_call(state, id).await?;
    let (call, context) = (Arc::new(call), loaded.create_policy_context()?);
    let tool = context
        .catalogue
        .get(&call.tool)
        .ok()
        .filter(|tool| call.is_pending() && tool.has_lookups());
    let Some(tool) = tool.cloned() else { return Ok(None) };
    if let Some(team) = state.find_member_team() {
        let submission = Request::Preview { edit }.create_submission(
            Some(metadata.id),
            Some(call.id.clone()),
            state.options.interface,
        );
        let create_failure = |settings: &crate::config::Preview| Preview {
            tool: settings.lookup.tool.clone(),
            result: Err(NO_WORKER.into()),
            digest: None,
        };
        return Ok(team
            .try_query_worker(submission)
            .await?
            .unwrap_or_else(|| tool.guard.preview.as_ref().map(create_failure)));
    }

    let conversation_id = call.conversation.clone();
    let mut vault = Vault::new(loaded.workspace.detector.clone());
    vault.extend(
        state.store.run_read(move |snapshot| snapshot.read_real_values(&conversation_id)).await?,
    );
    // The review reports an edit that cannot be resolved.
    let Ok(args) = resolve_arguments(&vault, &context.catalogue, &call, edit.as_ref()) else {
        return Ok(None);
    };
    let args = args.into_owned();
    let subject = LookupSubject {
        context: context.clone(),
        metadata,
        call: Some(call.clone()),
        vault: vault.into(),
    };
    let lookups = fetch_for_review(state, &loaded, subject, (&tool, &args)).await?;

    let job = move |transaction: &Transaction| -> Result<_> {
        let evidence = Evidence { requester: call.requester.clone(), ..lookups };
        // A call that has started in the meantime keeps the evidence that it started on.
        if transaction.get_call(&call.id)?.is_pending() {
            record_lookups(transaction, &context, &call, (&tool, &args), (&evidence, true))?;
        }
        let Some(settings) = &tool.guard.preview else { return Ok(None) };
        let failure = evidence.failures.into_iter().find(|failure| failure.lookup == "preview");
        let result =
            evidence.preview.ok_or_else(|| failure.map_or_default(|failure| failure.error));
        let canonical =
            result.as_ref().ok().map(|value| canonicalize_preview(value, &settings.ignore));
        let digest = canonical.map(|text| transaction.compute_digest(&[&text]));
        Ok(Some(Preview { tool: settings.lookup.tool.clone(), result, digest }))
    };
    state.store.run_write(Durability::Buffered, job).await
}
