//! Fetching a call's lookups just before the job that decides it.
//!
//! The turn treats the fetch as a delay, so no high-risk call starts meanwhile, and then repeats
//! its effect.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{Driver, create_task};
use crate::{
    engine::{
        ledger::PolicyContext,
        lookups::{LookupRunner, LookupSubject},
        protocol::{Activity, DecisionRequest},
        turn::Input,
        validation::{resolve_arguments, validate_call},
    },
    model::{CallId, Evidence, Risk},
    privacy::Vault,
    tools::Tool,
};

/// Used by one job. The start of a high-risk call discards it.
pub(super) struct FetchedLookups {
    tool: Arc<Tool>,
    args: Value,
    evidence: Evidence,
    /// No high-risk call was running when the fetch began.
    is_current: bool,
}

impl Driver {
    /// Whether the call's tool has lookups.
    pub(super) fn has_lookups(&self, context: &PolicyContext, id: &CallId) -> bool {
        let conversation = self.journal.read();
        let tool =
            conversation.find_call(id).and_then(|call| context.catalogue.get(&call.tool).ok());
        tool.is_some_and(|tool| tool.has_lookups())
    }

    /// The results, and whether the call may start on them. `None` if a fetch has begun instead.
    pub(super) fn take_lookups(
        &mut self,
        context: &PolicyContext,
        id: &CallId,
        request: Option<&DecisionRequest>,
    ) -> Option<(Evidence, bool)> {
        let fetched = self.fetched_lookups.remove(id);
        let Some((tool, args)) = self.find_lookup_input(context, id, request) else {
            return Some((Evidence::EMPTY, true));
        };
        if let Some(fetched) = fetched.filter(|it| Arc::ptr_eq(&it.tool, &tool) && it.args == args)
        {
            return Some((fetched.evidence, fetched.is_current));
        }
        self.handle_input(Input::Delayed(id.clone(), tool.guard.risk, request.cloned()));
        self.set_activity(Activity::RunningTools);
        self.spawn_fetch(context, id.clone(), tool, args);
        None
    }

    /// `None` if there is nothing to fetch, or the job will reject the call anyway.
    fn find_lookup_input(
        &self,
        context: &PolicyContext,
        id: &CallId,
        request: Option<&DecisionRequest>,
    ) -> Option<(Arc<Tool>, Value)> {
        let conversation = self.journal.read();
        let call = conversation.find_call(id).filter(|_| self.has_lookups(context, id))?;
        let edit = match request {
            Some(DecisionRequest::Approve(approval)) if call.is_pending() => approval.edit.as_ref(),
            Some(DecisionRequest::Retry(_)) if call.is_pending() => None,
            Some(_) => return None,
            None => None,
        };
        let args = resolve_arguments(&conversation.vault, &context.catalogue, call, edit).ok()?;
        let tool = validate_call(&conversation, &context.catalogue, call, &args).ok()?;
        Some((tool.clone(), args.into_owned()))
    }

    fn spawn_fetch(&mut self, context: &PolicyContext, id: CallId, tool: Arc<Tool>, args: Value) {
        let (state, workspace) = (self.state.clone(), self.loaded.workspace.clone());
        let subject = {
            let conversation = self.journal.read();
            let mut vault = Vault::new(workspace.detector.clone());
            vault.extend(conversation.vault.values().iter().cloned());
            let (metadata, call) =
                (conversation.metadata.clone(), conversation.find_call(&id).cloned());
            Arc::new(LookupSubject {
                context: context.clone(),
                metadata,
                call,
                vault: Mutex::new(vault),
            })
        };
        let is_current = self.running_calls.values().all(|(risk, _)| *risk == Risk::Low);
        self.tasks.push(create_task(async move {
            let (store, data_directory) = (&*state.store, state.home.data_dir.as_path());
            let evidence = match workspace.get_tool_registry() {
                Ok(registry) => {
                    let runner = LookupRunner {
                        store,
                        registry,
                        data_directory,
                        subject,
                        waits_for_rate: true,
                    };
                    runner.run_for_decision(&tool, &args).await
                }
                Err(problems) => Err(problems.into()),
            };
            async move |driver: &mut Self| {
                driver.fetched_lookups.insert(
                    id.clone(),
                    FetchedLookups { tool, args, evidence: evidence?, is_current },
                );
                driver.handle_input(Input::DelayElapsed(id));
                Ok(())
            }
        }));
    }
}
