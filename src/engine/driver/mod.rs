//! Carries out a turn's effects, and gives it their results as inputs. One task per conversation.
//!
//! It holds the conversation's lease from a turn's first command until the turn ends.

mod calls;
mod commands;
mod lookups;
mod member;
mod model;
mod polling;
mod question;
mod report;
mod stream;
mod tokens;
mod worker;

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc};

use futures_util::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, OptionFuture},
    stream::FuturesUnordered,
};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::{
    authorization,
    conversation::Conversation,
    error::{Error, Result},
    journal::{Journal, StoredConversation, Update},
    outcome,
    protocol::{Activity, Command, Event, Failure, Rejection, Status},
    state::{EngineState, LoadedWorkspace},
    turn::{Effect, Input, Party, Turn},
};
use crate::{
    config::Config,
    model::{CallId, Level, Risk},
    privacy::Vault,
    store::{ClaimedRequest, Durability, Subscription},
    tools::ServerState,
};

/// What to do on the driver once a background task has ended.
type Continuation = Box<dyn FnOnce(&mut Driver) -> LocalBoxFuture<'_, Result<()>>>;
type Task = LocalBoxFuture<'static, Continuation>;

pub(super) struct Driver {
    state: Rc<EngineState>,
    loaded: LoadedWorkspace,
    journal: Journal,
    turn: Turn,
    activity: Activity,
    commands: UnboundedReceiver<Vec<Command>>,
    /// The wait for servers, a reply or a summary. Dropping it cancels it.
    active_request: Option<Task>,
    /// Running tools, and timers.
    tasks: FuturesUnordered<Task>,
    running_calls: HashMap<CallId, (Risk, CancellationToken)>,
    fetched_lookups: HashMap<CallId, lookups::FetchedLookups>,
    partial_reply: Rc<RefCell<model::PartialReply>>,
    /// The length of the queue in the last `Event::Queue`.
    reported_queue_length: usize,
    /// The warnings about tools that the log already has.
    reported_warnings: Vec<String>,
    /// The result of each token fetch whose call has yet to start.
    token_fetches: HashMap<CallId, Result<(), String>>,
    /// A shutdown command has been received.
    is_shutting_down: bool,
    /// In a team, wakes a member's driver when others change the conversation.
    subscription: Option<Subscription>,
    /// Likewise, only when a worker has responded.
    response_subscription: Option<Subscription>,
    open_requests: member::OpenRequests,
    /// The call of a team member's latest decision.
    decided_call: Option<CallId>,
    /// The last turn ended because calls wait, rather than by a stop or an error.
    resumes_by_itself: bool,
    /// On a worker, the member's decision that the turn is carrying out.
    claimed_request: Option<ClaimedRequest>,
    /// On a worker, the requester has a message queued.
    is_message_queued_elsewhere: bool,
    /// On a worker, the error that ended the turn.
    first_error: Option<Error>,
}

impl Driver {
    pub fn new(
        state: Rc<EngineState>,
        stored: StoredConversation,
        commands: UnboundedReceiver<Vec<Command>>,
    ) -> Result<Self> {
        let loaded = state.load_workspace(&stored.metadata)?;
        let workspace = &loaded.workspace;
        let owner = stored.metadata.owner.as_deref();
        let party = match &state.team {
            None => Party::Local,
            Some(team) if team.is_worker() => Party::Worker,
            Some(_) if owner.is_none_or(|owner| owner == state.get_user().get_name()) => {
                Party::Owner
            }
            Some(_) => Party::Reviewer,
        };
        let [subscription, response_subscription] = ["", "/response"].map(|suffix| {
            let notifications = &state.find_member_team()?.notifications;
            Some(notifications.subscribe_to_topic(Some(&format!("{}{suffix}", stored.metadata.id))))
        });
        let mut journal =
            Journal::new(state.store.clone(), stored, Vault::new(workspace.detector.clone()));
        let tool_choice =
            state.options.tool_choice.as_ref().unwrap_or(&workspace.config.tool_choice);
        journal.write().tool_choice = tool_choice.clone();
        if let Some(model) = state.options.model.clone() {
            journal.set_model(model);
        }
        state.register_conversation(&journal.get_shared());
        Ok(Self {
            state,
            loaded,
            journal,
            turn: Turn::new(party),
            activity: Activity::Idle,
            commands,
            active_request: None,
            tasks: FuturesUnordered::new(),
            running_calls: HashMap::new(),
            fetched_lookups: HashMap::new(),
            partial_reply: Rc::default(),
            reported_queue_length: 0,
            reported_warnings: vec![],
            token_fetches: HashMap::new(),
            is_shutting_down: false,
            subscription,
            response_subscription,
            open_requests: member::OpenRequests::default(),
            decided_call: None,
            resumes_by_itself: true,
            claimed_request: None,
            is_message_queued_elsewhere: false,
            first_error: None,
        })
    }

    /// Recovers the conversation if necessary. Returns its replica, its configuration, and their updates.
    pub async fn open_conversation(
        &mut self,
    ) -> Result<(Conversation, Arc<Config>, UnboundedReceiver<Update>)> {
        let now = self.state.clock.get_time();
        let needs_lease = {
            let conversation = self.journal.read();
            (conversation.is_stored() && self.state.options.is_interactive)
                || conversation.calls.iter().any(|call| outcome::needs_recovery(call, now))
        };
        let is_available = !needs_lease || self.journal.synchronize_conversation().await?;
        self.publish_settings();
        let replica = self.journal.read().create_replica();
        let updates = self.subscribe_to_updates();
        if !is_available {
            self.set_activity(Activity::BusyElsewhere);
        }
        Ok((replica, self.loaded.workspace.config.clone(), updates))
    }

    pub fn subscribe_to_updates(&mut self) -> UnboundedReceiver<Update> {
        self.journal.subscribe_to_updates()
    }

    pub async fn run_loop(mut self: Box<Self>) {
        let mut has_handle = true;
        while has_handle || !self.turn.is_idle() {
            self.handle_next_event(&mut has_handle).await;
        }
    }

    /// Clears `has_handle` once no more commands can arrive.
    async fn handle_next_event(&mut self, has_handle: &mut bool) {
        let timer = self.should_poll().then(|| polling::wait_for_poll(self.subscription.clone()));
        let result = tokio::select! {
            biased;
            commands = self.commands.recv(), if *has_handle => {
                *has_handle = commands.is_some();
                self.handle_commands(commands.unwrap_or_default()).await;
                Ok(())
            }
            Some(continuation) = self.tasks.next() => continuation(self).await,
            Some(continuation) = OptionFuture::from(self.active_request.as_mut()) => {
                self.active_request = None;
                continuation(self).await
            }
            Some(()) = OptionFuture::from(timer) => match self.poll_changes().await {
                // The next poll tries again.
                Err(error) if error.is_transient() => Ok(()),
                result => result,
            },
        };
        self.fail_on_error(result);
        self.perform_effects().await;
    }

    /// Carries out effects until the turn has to wait.
    async fn perform_effects(&mut self) {
        loop {
            // A message or a stop that has arrived counts before any call is evaluated.
            self.handle_queued_commands().await;
            if self.turn.is_working() {
                let result = self.refresh_workspace().await;
                self.fail_on_error(result);
            }
            let effect = {
                let conversation = self.journal.read();
                let get_bounds =
                    || model::get_bounds(&self.state, &self.loaded.workspace, &conversation);
                self.turn.next_effect(&conversation, get_bounds)
            };
            self.report_queue();
            let Some(effect) = effect else { return };
            let result = Box::pin(self.perform_effect(effect)).await;
            self.fail_on_error(result);
        }
    }

    async fn perform_effect(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Prepare => self.prepare_workspace().await?,
            Effect::AppendMessage(draft) => self.append_message(draft).await?,
            Effect::RestoreDraft(draft) => self.journal.emit_event(Event::Unsent(draft)),
            Effect::SendRequest => self.send_request().await?,
            Effect::AnswerQuestion(text) => self.answer_question(text).await?,
            Effect::Compact => self.start_compaction()?,
            Effect::ExcludeContent => self.exclude_content(model::OVERSIZE_BYTES).await?,
            Effect::StoreManualCall(tool, args) => self.store_manual_call(tool, args).await?,
            Effect::EvaluatePolicy { call, can_start } => {
                self.evaluate_policy(call, can_start).await?
            }
            Effect::Decide { call, request, can_start } => {
                self.apply_decision(call, request, can_start).await?
            }
            Effect::StartApprovedCall(call) => self.start_approved_call(call).await?,
            Effect::WithdrawApproval(call, cause) => self.withdraw_approval(call, cause).await?,
            Effect::DropDecision(call) => {
                let message = format!(
                    "the decision on call {call} was not carried out, so the call still needs you"
                );
                self.journal.emit_event(Event::Rejected(Rejection::StillPending(message)));
            }
            Effect::SubmitDecision(call, request) => self.submit_decision(call, request).await?,
            Effect::AwaitWorker => self.await_worker().await?,
            Effect::CancelCall(call) if self.turn.is_member() => {
                self.submit_cancellation(call).await?
            }
            Effect::CancelCall(call) => {
                let user = self.state.get_user();
                self.journal
                    .commit_change(Durability::Buffered, move |change| {
                        authorization::cancel_call(change, &call, user)
                    })
                    .await?;
            }
            Effect::RevokeGrant(tool) => {
                let user = self.state.get_user();
                self.journal
                    .commit_change(Durability::Synced, move |change| {
                        authorization::revoke_grant(change, tool, &user)
                    })
                    .await?;
            }
            Effect::AppendResults => self.append_results().await?,
            Effect::AppendWarning(text) => self.append_warning(text).await?,
            Effect::Interrupt(grace_period) => {
                self.active_request = None;
                self.stop_tools(grace_period);
                self.store_partial_reply().await?;
            }
            Effect::End(status) => self.end_turn(status).await,
        }
        Ok(())
    }

    /// Takes up the configuration as its file is now.
    async fn refresh_workspace(&mut self) -> Result<()> {
        let loaded = self.state.load_workspace(&self.journal.read().metadata)?;
        let old = std::mem::replace(&mut self.loaded, loaded);
        if !Rc::ptr_eq(&old.workspace, &self.loaded.workspace) {
            self.journal.replace_vault(Vault::new(self.loaded.workspace.detector.clone()));
            self.publish_settings();
            self.handle_input(Input::Reconfigured);
        }
        let can_append = self.journal.has_lease() && self.journal.read().is_stored();
        if old.reload_error.is_none() && self.loaded.reload_error.is_some() && can_append {
            self.append_warning(report::CONFIG_ERROR_WARNING.into()).await?;
        }
        Ok(())
    }

    async fn prepare_workspace(&mut self) -> Result<()> {
        // A worker's write transactions notice a new version by themselves.
        if self.turn.is_member() && self.turn.can_append_entries() {
            self.state.refresh_publication().await?;
        }
        self.refresh_workspace().await?;
        let workspace = self.loaded.workspace.clone();
        workspace.validate_config()?;
        if workspace
            .get_tool_registry()?
            .list_server_statuses()
            .iter()
            .any(|server| server.state == ServerState::Starting)
        {
            self.set_activity(Activity::StartingServers);
        }
        self.active_request = Some(create_task(async move {
            if let Ok(registry) = workspace.get_tool_registry() {
                registry.wait_until_ready().await;
            }
            async move |driver: &mut Self| {
                workspace.get_prompt_prefix()?;
                driver.handle_input(Input::Prepared);
                Ok(())
            }
        }));
        Ok(())
    }

    async fn append_warning(&mut self, text: String) -> Result<()> {
        self.journal
            .commit_change(Durability::Buffered, move |change| {
                change.append_notice(Level::Warning, &text)
            })
            .await
    }

    async fn end_turn(&mut self, status: Status) {
        self.token_fetches.clear();
        self.active_request = None;
        // Only after a failure elsewhere cancelled the request; that failure is the one to report.
        let _ = self.store_partial_reply().await;
        self.tasks.clear();
        self.fetched_lookups.clear();
        self.is_shutting_down = false;
        (self.open_requests, self.claimed_request) = Default::default();
        self.resumes_by_itself = !matches!(status, Status::Failed { kind: Failure::Stopped, .. });
        if let Status::Failed { kind, message } = &status
            && self.turn.can_append_entries()
        {
            self.log_failure(*kind, message.clone()).await;
        }
        self.journal.release_lease();
        self.set_activity(Activity::Idle);
        self.report_end(status);
    }

    fn handle_input(&mut self, input: Input) {
        self.turn.handle_input(input, &self.journal.read());
    }

    fn fail_on_error(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.handle_input(Input::Failed(error.get_failure_kind(), error.to_string()));
            self.first_error.get_or_insert(error);
        }
    }

    /// After a decision on `call` has taken effect.
    fn continue_if_open(&mut self, call: Option<&CallId>) {
        if self.journal.read().get_open_calls().iter().any(|open| Some(&open.id) == call) {
            self.handle_input(Input::Decided);
        }
    }
}

fn create_task<C: AsyncFnOnce(&mut Driver) -> Result<()> + 'static>(
    future: impl Future<Output = C> + 'static,
) -> Task {
    let convert =
        |continuation: C| -> Continuation { Box::new(|driver| continuation(driver).boxed_local()) };
    future.map(convert).boxed_local()
}
