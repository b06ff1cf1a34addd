//! Running a call's lookups. Each is authorised and recorded as a low-risk call of its own.
//!
//! This needs a store and a tool registry, and no driver or model client.

use std::{
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    assessment::PolicyInput,
    error::{Error, Result},
    evidence::digest_preview_request,
    execution::{StartedCall, execute_call, record_lookup_start},
    ledger::{Ledger, PolicyContext},
    validation::find_masked_kinds,
};
use crate::{
    model::{Action, Call, CallState, ConversationMetadata, Evidence, Masked, Risk, audit},
    privacy::Vault,
    store::{Durability, Snapshot, Store, Transaction},
    tools::{LookupRequest, Outcome, Tool, ToolRegistry, parse_lookup_result},
};

const OPTIONAL_PREVIEW_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct LookupRunner<'a> {
    pub store: &'a Store,
    pub registry: &'a ToolRegistry,
    pub data_directory: &'a Path,
    pub subject: Arc<LookupSubject>,
    /// A lookup at its `rate_per_minute` waits rather than fails.
    pub waits_for_rate: bool,
}

/// What the lookups are run for.
pub(super) struct LookupSubject {
    pub context: PolicyContext,
    pub metadata: ConversationMetadata,
    /// `None` for an explanation.
    pub call: Option<Arc<Call>>,
    /// A copy of the conversation's, which masks the lookups' arguments for the audit.
    pub vault: Mutex<Vault>,
}

enum Authorization {
    Started(Box<StartedCall>),
    Delayed(Duration),
}

impl LookupRunner<'_> {
    /// Dropping the future cancels the lookups.
    pub async fn run_lookups(&self, tool: &Tool, args: &Value) -> Evidence {
        let is_chained =
            tool.guard.list_lookups().any(|(_, lookup)| !lookup.dependencies.is_empty());
        tool.run_lookups(args, &async |request| self.run_lookup(request, is_chained).await).await
    }

    /// As `run_lookups`, but a slow preview that the decision does not depend on is abandoned.
    pub async fn run_for_decision(&self, tool: &Arc<Tool>, args: &Value) -> Result<Evidence> {
        if !self.is_preview_optional(tool, args).await? {
            return Ok(self.run_lookups(tool, args).await);
        }
        let lookups = self.run_lookups(tool, args);
        Ok(tokio::time::timeout(OPTIONAL_PREVIEW_TIMEOUT, lookups).await.unwrap_or_default())
    }

    /// The preview is the only lookup, no rule or limit reads it, and no user has reviewed it.
    async fn is_preview_optional(&self, tool: &Arc<Tool>, args: &Value) -> Result<bool> {
        let LookupSubject { context, call, .. } = &*self.subject;
        if tool.guard.preview.is_none()
            || !tool.guard.lookups.is_empty()
            || context.policy.reads_variable(&tool.name, "preview")
        {
            return Ok(false);
        }
        let Some(call) = call.clone().filter(|call| call.get_state() != CallState::Checked) else {
            return Ok(true);
        };
        let (tool, args) = (tool.clone(), args.clone());
        let job = move |snapshot: &Snapshot| -> Result<_> {
            let request = digest_preview_request(snapshot, &tool, &args);
            Ok(snapshot.find_preview_digests(&call.id, &request)?.is_none())
        };
        self.store.run_read(job).await
    }

    async fn run_lookup(&self, request: LookupRequest, is_chained: bool) -> Result<Value, String> {
        let started = loop {
            let (subject, owned_request) = (self.subject.clone(), request.clone());
            let job = move |transaction: &Transaction| {
                subject.authorize_lookup(transaction, owned_request)
            };
            match self
                .store
                .run_write(Durability::Buffered, job)
                .await
                .map_err(|error| error.to_string())?
            {
                Authorization::Started(started) => break *started,
                Authorization::Delayed(delay) if self.waits_for_rate => {
                    tokio::time::sleep(delay).await
                }
                Authorization::Delayed(delay) => {
                    let seconds = delay.as_secs() + 1;
                    return Err(format!(
                        "{} is at its rate_per_minute for {seconds} s more",
                        request.tool
                    ));
                }
            }
        };
        let tool = started.tool.clone();
        let result = match execute_call(
            started,
            self.registry,
            self.data_directory,
            CancellationToken::new(),
        )
        .await
        {
            Outcome::Done(parts) => parse_lookup_result(parts)?,
            Outcome::Failed(error) | Outcome::Unknown(error) => return Err(error),
        };
        // A later lookup may take one of its personal fields as an argument.
        if is_chained {
            self.subject.mask_json(&result, &tool);
        }
        Ok(result)
    }
}

impl LookupSubject {
    /// A lookup runs only if the rules and limits would let it run without asking.
    fn authorize_lookup(
        &self,
        transaction: &Transaction,
        request: LookupRequest,
    ) -> Result<Authorization> {
        let LookupRequest { tool: name, args } = request;
        let tool = self.context.catalogue.get_any(&name).map_err(Error::Other)?;
        tool.validate_arguments(&args).map_err(Error::Other)?;
        let masked_args = self.mask_json(&args, tool);
        let mut masked_kinds = find_masked_kinds(&mut self.lock_vault(), tool, &args);
        masked_kinds
            .retain(|kind| self.call.as_ref().is_some_and(|call| call.masked_kinds.contains(kind)));
        let evidence = Evidence {
            requester: self.call.as_ref().and_then(|call| call.requester.clone()),
            ..Evidence::EMPTY
        };
        let ledger = Ledger::new(transaction, &self.context)?;
        let input = PolicyInput::new(&self.metadata, tool, &args, &evidence);
        let assessment =
            PolicyInput { masked_kinds: &masked_kinds, ..input }.assess_call(&ledger)?;
        if tool.guard.risk == Risk::High || assessment.verdict.action != Action::Allow {
            return Err(Error::Other(format!(
                "{name} may not run unasked: {}",
                assessment.join_reasons()
            )));
        }
        if let Some(delay) = ledger.find_rate_delay(tool)? {
            return Ok(Authorization::Delayed(delay));
        }
        let id = self.call.as_ref().map_or_default(|call| call.id.clone());
        let by = assessment.verdict.get_deciding_ground().source.clone();
        let event = audit::Event::Preview { call: id.clone(), tool: name, args: masked_args, by };
        transaction.audit_event(&self.metadata, event)?;
        let started = record_lookup_start(transaction, &ledger, (tool, args), &id, assessment)?;
        Ok(Authorization::Started(started.into()))
    }

    fn mask_json(&self, value: &Value, tool: &Tool) -> Masked<Value> {
        self.lock_vault().mask_json(value, &tool.guard.sensitive)
    }

    fn lock_vault(&self) -> std::sync::MutexGuard<'_, Vault> {
        self.vault.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
