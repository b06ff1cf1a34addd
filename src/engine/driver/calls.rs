//! The effects that decide, run and answer calls.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Driver, create_task};
use crate::{
    config::Guard,
    engine::{
        authorization,
        change::Change,
        conversation::MANUAL_CALL_MODEL,
        error::{Error, Result},
        execution::{self, StartedCall},
        intake::{self, ReplyContext},
        outcome,
        protocol::{Activity, DecisionRequest, Draft, Event, Rejection},
        results,
        step::Step,
        turn::{GracePeriod, Input},
        user_decision::{UserDecision, apply_decision},
        verification::mask_pending_note,
    },
    model::{
        Call, CallEvent, CallId, CallState, Entry, InputRequest, Level, Masked, Mode, ModelReply,
        Risk,
    },
    store::Durability,
    tools::{Outcome, ToolRegistry},
};

/// On shutdown, a high-risk call has this long to end with a known outcome.
const BRIEF_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// A team's database that is down refuses a connection at once.
const STORE_RETRY_INTERVAL: Duration = Duration::from_millis(100);

impl Driver {
    pub(super) async fn evaluate_policy(&mut self, id: CallId, can_start: bool) -> Result<()> {
        let (context, call) = (self.loaded.create_policy_context()?, id.clone());
        // Lookups are fetched once the calls ahead have ended, which may change their results.
        if !can_start && self.has_lookups(&context, &id) {
            return Ok(());
        }
        let is_message_queued =
            self.is_message_queued_elsewhere || !self.turn.get_queued_messages().is_empty();
        let may_start_high_risk = can_start && self.get_risk(&id) == Risk::High;
        if may_start_high_risk && self.delay_for_token(&id, None) {
            return Ok(());
        }
        let Some((lookups, _)) = self.take_lookups(&context, &id, None) else { return Ok(()) };
        let durability =
            if may_start_high_risk { Durability::Synced } else { Durability::Buffered };
        let job = move |change: &mut Change| {
            authorization::evaluate_call(
                change,
                &context,
                (&call, lookups),
                can_start,
                is_message_queued,
            )
        };
        let step = self.journal.commit_change(durability, job).await?;
        self.handle_step(step, id, None).await;
        Ok(())
    }

    pub(super) async fn apply_decision(
        &mut self,
        id: CallId,
        request: DecisionRequest,
        can_start: bool,
    ) -> Result<()> {
        let context = self.loaded.create_policy_context()?;
        if can_start && request.starts_call() && self.delay_for_token(&id, Some(&request)) {
            return Ok(());
        }
        let Some((lookups, are_lookups_current)) = self.take_lookups(&context, &id, Some(&request))
        else {
            return Ok(());
        };
        let is_unknown = self
            .journal
            .read()
            .find_call(&id)
            .is_some_and(|call| call.get_state() == CallState::Unknown);
        let decision = UserDecision {
            is_process_alive: is_unknown
                && execution::is_process_alive(&self.state.home.data_dir, &id),
            call: id.clone(),
            request,
            user: self
                .claimed_request
                .as_ref()
                .map_or_else(|| self.state.get_user(), |claimed| claimed.actor.clone()),
            claimed: self.claimed_request.clone(),
            can_start: can_start && are_lookups_current,
        };
        let job = move |change: &mut Change| {
            Ok((apply_decision(change, &context, &decision, lookups)?, decision))
        };
        let (step, UserDecision { request, .. }) =
            self.journal.commit_change(Durability::Synced, job).await?;
        if matches!(step, Step::Started(_) | Step::NotStarted) {
            self.continue_if_open(Some(&id));
        }
        self.handle_step(step, id, Some(request)).await;
        Ok(())
    }

    pub(super) async fn start_approved_call(&mut self, id: CallId) -> Result<()> {
        if self.delay_for_token(&id, None) {
            return Ok(());
        }
        let (context, call) = (self.loaded.create_policy_context()?, id.clone());
        let Some((lookups, _)) = self.take_lookups(&context, &id, None) else { return Ok(()) };
        let job = move |change: &mut Change| {
            authorization::start_approved_call(change, &context, (&call, lookups))
        };
        let step = self.journal.commit_change(Durability::Synced, job).await?;
        self.handle_step(step, id, None).await;
        Ok(())
    }

    pub(super) async fn withdraw_approval(
        &mut self,
        id: CallId,
        cause: &'static str,
    ) -> Result<()> {
        let call = id.clone();
        let job = move |change: &mut Change| authorization::withdraw_approval(change, &call, cause);
        let step = self.journal.commit_change(Durability::Buffered, job).await?;
        self.handle_step(step, id, None).await;
        Ok(())
    }

    pub(super) async fn append_results(&mut self) -> Result<()> {
        let catalogue =
            self.loaded.workspace.get_tool_registry().ok().map(ToolRegistry::get_catalogue);
        let job = move |change: &mut Change| {
            let looping_tool = results::looping(change.conversation).map(str::to_owned);
            let mut calls = change.conversation.get_open_calls().to_vec();
            for call in calls.iter_mut().filter(|call| !call.backlog.note.is_empty()) {
                mask_pending_note(&mut change.conversation.vault, Arc::make_mut(call));
            }
            // A value that one result shows to be personal may occur in an earlier one.
            if calls.len() > 1 {
                for call in &mut calls {
                    let tool =
                        catalogue.as_ref().and_then(|catalogue| catalogue.get_any(&call.tool).ok());
                    let unmasked = tool.map_or(&[][..], |tool| &tool.guard.unmasked);
                    if let Some(masked) =
                        outcome::mask_call_again(&mut change.conversation.vault, call, unmasked)
                    {
                        // A team member cannot change a call's record.
                        *call = if change.transaction.is_member() {
                            masked.into()
                        } else {
                            change.apply_events(masked, [])?
                        };
                    }
                }
            }
            change.append_entry(Entry::Results(results::create_result_blocks(&calls)))?;
            let Some(tool) = looping_tool else { return Ok(()) };
            let note = format!(
                "You keep making the same {tool} call, with the same outcome. Do something else, or tell the person."
            );
            change.append_entry(Entry::Note(Masked::exempt_value(note)))?;
            let notice = format!(
                "The model is repeating the same {tool} call in a loop, and has been told so."
            );
            change.append_notice(Level::Warning, &notice)
        };
        self.journal.commit_change(Durability::Buffered, job).await
    }

    /// Stores a manual call as a reply of its own. A lookup that it requires goes first.
    pub(super) async fn store_manual_call(&mut self, name: String, args: Value) -> Result<()> {
        let catalogue = self.loaded.workspace.get_prompt_prefix()?.catalogue.clone();
        let lookup = catalogue.get(&name).ok().and_then(|tool| {
            let requires =
                tool.guard.requires.as_ref().filter(|_| tool.validate_arguments(&args).is_ok())?;
            let fields = requires
                .same
                .iter()
                .filter_map(|field| Some((field.clone(), args.get(field)?.clone())));
            let was_called =
                self.journal.read().calls.iter().any(|call| call.tool == requires.tool);
            (!was_called).then(|| (requires.tool.clone(), Value::Object(fields.collect())))
        });
        if lookup.is_none() {
            self.handle_input(Input::ManualCallStored);
        }
        let message = Draft::from(format!("Call {name}").as_str());
        let (tool, args) = lookup.unwrap_or((name, args));
        let requester = self.state.get_user().get_name().into();
        let context = ReplyContext {
            catalogue,
            parse_errors: vec![],
            allows_parallel_calls: true,
            requester,
        };
        let job = move |change: &mut Change| {
            let sensitive =
                context.catalogue.get(&tool).map_or_default(|tool| tool.guard.sensitive.as_slice());
            let input = change.conversation.vault.mask_json(&args, sensitive);
            if !change.conversation.is_stored() {
                change.conversation.metadata.mode = Mode::ManualCall;
                let entry = intake::mask_message(&mut change.conversation.vault, &message, &[]);
                change.append_entry(entry)?;
            }
            let blocks = input.map(|input| {
                vec![json!({ "type": "tool_use", "name": tool, "id": null, "input": input })]
            });
            intake::store_reply(
                change,
                ModelReply::without_usage(MANUAL_CALL_MODEL, blocks),
                &context,
            )
        };
        self.journal.commit_change(Durability::Buffered, job).await
    }

    pub(super) fn stop_tools(&mut self, grace_period: GracePeriod) {
        for (risk, token) in self.running_calls.values() {
            match (risk, grace_period) {
                (Risk::Low, _) | (_, GracePeriod::None) => token.cancel(),
                (Risk::High, GracePeriod::Unlimited) => {}
                (Risk::High, GracePeriod::Brief) => {
                    let token = token.clone();
                    self.tasks.push(create_task(async move {
                        tokio::time::sleep(BRIEF_GRACE_PERIOD).await;
                        token.cancel();
                        async |_: &mut Self| Ok(())
                    }));
                }
            }
        }
    }

    /// `request` is the user's decision that led to `step`, if any.
    async fn handle_step(&mut self, step: Step, id: CallId, request: Option<DecisionRequest>) {
        let token_error = self.token_fetches.remove(&id).and_then(Result::err);
        match step {
            Step::Started(call) => self.spawn_execution(id, call, token_error).await,
            Step::Delayed(delay) => {
                self.set_activity(Activity::Delayed { until: Instant::now() + delay });
                self.handle_input(Input::Delayed(id.clone(), self.get_risk(&id), request));
                self.tasks.push(create_task(async move {
                    tokio::time::sleep(delay).await;
                    async |driver: &mut Self| {
                        driver.handle_input(Input::DelayElapsed(id));
                        Ok(())
                    }
                }));
            }
            // The turn repeats any other step by itself, with the reloaded configuration.
            Step::Stale => {
                let result = self.state.refresh_publication().await;
                self.fail_on_error(result);
                if let Some(request) = request {
                    self.handle_input(Input::Decide(id, request));
                }
            }
            Step::Rejected(rejection) => {
                let reveal = |text: String| self.journal.read().vault.reveal(&text).into_owned();
                self.journal.emit_event(Event::Rejected(match rejection {
                    Rejection::StillPending(text) => Rejection::StillPending(reveal(text)),
                    Rejection::Other(text) => Rejection::Other(reveal(text)),
                    other => other,
                }));
            }
            Step::NotStarted => {}
        }
    }

    async fn spawn_execution(
        &mut self,
        id: CallId,
        call: StartedCall,
        token_error: Option<String>,
    ) {
        let input = call.input.clone();
        // A continued call has been sent before, so only its executor can say what an error proves.
        let token_error =
            token_error.filter(|_| input.as_ref().is_none_or(|input| input.answer.is_none()));
        let (cancel, tool) = (CancellationToken::new(), call.tool.clone());
        self.running_calls.insert(id.clone(), (tool.guard.risk, cancel.clone()));
        if tool.guard.risk == Risk::High {
            self.fetched_lookups.clear();
        }
        self.handle_input(Input::Started(id.clone(), tool.guard.risk));
        self.set_activity(Activity::RunningTools);
        // A stop that arrived during the commit is in time: nothing has been sent.
        self.handle_queued_commands().await;
        if self.turn.is_stopping() {
            cancel.cancel();
        }
        let (workspace, home) = (self.loaded.workspace.clone(), self.state.home.clone());
        // A task of its own, so that it makes progress while the driver awaits a commit.
        let execution = tokio::task::spawn_local(async move {
            let start = Instant::now();
            let outcome = match (workspace.get_tool_registry(), token_error) {
                (_, Some(error)) => Outcome::Failed(error),
                (Ok(registry), None) => {
                    execution::execute_call(call, registry, &home.data_dir, cancel).await
                }
                (Err(problems), None) => Outcome::Failed(problems.to_string()),
            };
            (outcome, start.elapsed())
        });
        self.tasks.push(create_task(async move {
            let result = execution.await;
            let (outcome, elapsed) = result.unwrap_or_else(|_| {
                (Outcome::Unknown("An internal error ended the call.".into()), Duration::ZERO)
            });
            let request = input.and_then(|input| input.get_request().cloned());
            async move |driver: &mut Self| {
                driver.finish_call(id, &tool.guard, (outcome, request), elapsed).await
            }
        }));
    }

    async fn finish_call(
        &mut self,
        id: CallId,
        guard: &Guard,
        (outcome, request): (Outcome, Option<InputRequest>),
        elapsed: Duration,
    ) -> Result<()> {
        let Some((risk, cancel)) = self.running_calls.remove(&id) else { return Ok(()) };
        self.handle_input(Input::Finished(id.clone()));
        let event = if let Some(request) = request {
            let text = format!("the MCP server {} asks: {}", request.server, request.message);
            CallEvent::Pause {
                reason: self.journal.write().vault.mask(&text, &guard.sensitive),
                request,
            }
        } else if cancel.is_cancelled() && risk == Risk::Low && !matches!(outcome, Outcome::Done(_))
        {
            CallEvent::Interrupt
        } else {
            outcome::convert_outcome(&mut self.journal.write().vault, outcome, guard)
        };
        let attempt = self.journal.read().find_call(&id).map_or(0, |call| call.attempts);
        let mut event = Some(Arc::new(event));
        loop {
            // Only a high-risk outcome is kept for another attempt.
            let (call, event) =
                (id.clone(), if risk == Risk::High { event.clone() } else { event.take() });
            let job = move |change: &mut Change| {
                let (Some(call), Some(event)) = (change.conversation.find_call(&call), event)
                else {
                    return Ok(());
                };
                let mut call = Call::clone(call);
                call.duration_millis = elapsed.as_millis().try_into().ok();
                outcome::record_attempt(change, call, attempt, Arc::unwrap_or_clone(event))
            };
            let error = match self.journal.commit_change(Durability::Buffered, job).await {
                Err(error) if risk == Risk::High => error,
                result => return result,
            };
            self.handle_queued_commands().await;
            if !error.is_transient() || self.is_shutting_down {
                self.report_lost_outcome(&id, &error);
                return Ok(());
            }
            self.set_activity(Activity::WaitingForWriteLock);
            tokio::time::sleep(STORE_RETRY_INTERVAL).await;
        }
    }

    /// The failure is the store's, and must not read as the call's.
    fn report_lost_outcome(&mut self, id: &CallId, error: &Error) {
        let message = format!(
            "call {id} ran and may have taken effect, but its outcome could not be saved, so it will be \
             listed as unknown: {error}"
        );
        self.handle_input(Input::Failed(error.get_failure_kind(), message.clone()));
        self.first_error.get_or_insert(Error::Other(message));
    }

    fn get_risk(&self, id: &CallId) -> Risk {
        self.journal.read().find_call(id).map_or(Risk::High, |call| call.risk)
    }
}
