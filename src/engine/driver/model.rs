//! The effects that send requests to the model.

use std::{sync::Arc, time::Instant};

use super::{Driver, create_task};
use crate::{
    api::{self, ErrorKind, Stop},
    config::Problems,
    engine::{
        change::Change,
        compact::Plan,
        conversation::Conversation,
        error::{Error, Result},
        intake::{self, ReplyContext, ReplyDisposition},
        messages,
        protocol::{Activity, Draft, Event, Failure},
        refusal,
        state::EngineState,
        turn::{Bounds, Input},
        workspace::{PromptPrefix, Workspace},
    },
    model::{Charge, Entry, Level, Masked, ModelReply, Progress, ToolChoice, block::text_block},
    store::Durability,
    tools::ServerState,
};

/// When compaction cannot make a request fit, a message or results of this size are the cause.
pub(super) const OVERSIZE_BYTES: usize = 8000;
/// Compaction starts when this percentage of the context window is used.
const COMPACTION_THRESHOLD_PERCENT: u64 = 80;
/// Conservative for English, and about right for CJK and JSON.
const BYTES_PER_TOKEN: u64 = 3;

/// What the active request has streamed and been billed, kept in case it never ends.
#[derive(Default)]
pub(super) struct PartialReply {
    text: String,
    charge: Charge,
}

impl PartialReply {
    pub(super) fn record_progress(&mut self, progress: &Progress) {
        match progress {
            Progress::Text { text, .. } => self.text.push_str(text),
            Progress::Retrying { .. } => self.text.clear(),
            Progress::Charge(charge) => self.charge = *charge,
            _ => {}
        }
    }
}

/// What a reply responds to.
struct SentRequest {
    prefix: Arc<PromptPrefix>,
    model: String,
    tool_choice: ToolChoice,
    start: Instant,
}

pub(super) fn get_bounds(
    state: &EngineState,
    workspace: &Workspace,
    conversation: &Conversation,
) -> Bounds {
    let unsent_bytes: usize = conversation
        .iter_unanswered_entries()
        .map(|record| messages::text_bytes(&record.entry))
        .sum();
    let used_tokens = conversation.get_context_tokens() + unsent_bytes as u64 / BYTES_PER_TOKEN;
    let context_tokens = workspace.find_context_tokens(&conversation.model);
    Bounds {
        max_rounds: state.options.max_rounds.unwrap_or(workspace.config.max_rounds),
        max_cost: workspace.config.max_cost,
        is_context_nearly_full: context_tokens.is_some_and(|tokens| {
            used_tokens > tokens.saturating_mul(COMPACTION_THRESHOLD_PERCENT) / 100
        }),
    }
}

impl Driver {
    pub(super) async fn append_message(&mut self, draft: Draft) -> Result<()> {
        let result = self.store_message(&draft).await;
        if result.is_err() {
            self.journal.emit_event(Event::Unsent(draft));
        }
        result
    }

    async fn store_message(&mut self, draft: &Draft) -> Result<()> {
        if draft.text.trim().is_empty() && draft.attachments.is_empty() {
            return Err(Error::Other("the message is empty".into()));
        }
        let workspace = &self.loaded.workspace;
        workspace.get_client()?;
        for file in &draft.attachments {
            file.check_provider_limit(workspace.config.provider).map_err(Error::Other)?;
        }
        let prefix = workspace.get_prompt_prefix()?;
        if let ToolChoice::Tool(name) = &self.journal.read().tool_choice {
            prefix.catalogue.get(name).map_err(|cause| {
                let message = format!("the tool choice cannot be met: {cause}");
                Problems::plain(message, "`countersign tools list` shows the tools")
            })?;
        }
        let mut warnings = [prefix.catalogue.warnings(), &prefix.rule_warnings].concat();
        warnings.extend(
            workspace.get_tool_registry()?.list_server_statuses().into_iter().filter_map(
                |server| match server.state {
                    ServerState::Failed(cause) => Some(format!(
                        "The tools of MCP server {} are missing: {cause}",
                        server.name
                    )),
                    _ => None,
                },
            ),
        );
        if self.loaded.reload_error.is_some() && !self.journal.read().is_stored() {
            warnings.push(super::report::CONFIG_ERROR_WARNING.into());
        }
        let new_warnings: Vec<_> = warnings
            .iter()
            .filter(|warning| !self.reported_warnings.contains(warning))
            .cloned()
            .collect();
        // Masked here, so that a large message does not prolong the write lock.
        let entry = intake::mask_message(&mut self.journal.write().vault, draft, &prefix.sensitive);
        let job = move |change: &mut Change| {
            change.append_entry(entry)?;
            new_warnings
                .iter()
                .try_for_each(|warning| change.append_notice(Level::Warning, warning))
        };
        self.journal.commit_change(Durability::Buffered, job).await?;
        self.reported_warnings = warnings;
        Ok(())
    }

    pub(super) async fn send_request(&mut self) -> Result<()> {
        let workspace = self.loaded.workspace.clone();
        let (client, prefix) = (workspace.get_client()?, workspace.get_prompt_prefix()?);
        // A server's tools can change during a turn.
        for warning in &prefix.rule_warnings {
            if !self.reported_warnings.contains(warning) {
                self.reported_warnings.push(warning.clone());
                self.append_warning(warning.clone()).await?;
            }
        }
        if self.state.queues_requests.get() {
            client.queue_behind_rate_limit();
        }
        let (model, tool_choice) = {
            let conversation = self.journal.read();
            // A call is forced only in the first reply of a turn, or the turn could never end.
            let is_used_up = conversation.tool_choice != ToolChoice::None
                && conversation.find_last_reply().is_some();
            (
                conversation.model.clone(),
                if is_used_up { ToolChoice::Auto } else { conversation.tool_choice.clone() },
            )
        };
        let prefix = prefix.load_chosen_tool(&self.journal.read().tool_choice);
        let mut sent_choice = tool_choice.clone();
        if let Some(instruction) = intake::create_choice_instruction(&tool_choice)
            .filter(|_| !client.traits(&model).forced_choice)
        {
            sent_choice = ToolChoice::Auto;
            let note = Entry::Note(instruction);
            let has_note =
                self.journal.read().get_last_turn().iter().any(|record| record.entry == note);
            if !has_note {
                self.journal.append_entry(note).await?;
            }
        }
        let messages = messages::render_messages(&self.journal.read(), &prefix);
        let sent = SentRequest { prefix, model, tool_choice, start: Instant::now() };
        let reply = self.stream_reply(
            client,
            sent.prefix.clone(),
            sent.model.clone(),
            messages,
            sent_choice,
        );
        self.set_activity(Activity::Requesting);
        self.active_request = Some(create_task(async move {
            let result = reply.await;
            async move |driver: &mut Self| match result {
                Ok(reply) => driver.handle_reply(reply, sent).await,
                Err(error) => driver.handle_request_error(error, &sent).await,
            }
        }));
        Ok(())
    }

    async fn handle_reply(&mut self, reply: api::Reply, sent: SentRequest) -> Result<()> {
        self.partial_reply.take();
        let disposition = intake::classify_reply(&reply, &sent.tool_choice);
        let is_refusal = matches!(reply.stop, Stop::Refusal(_));
        let stored = ModelReply {
            context_tokens: Some(reply.context_tokens)
                .filter(|tokens| *tokens != reply.usage.get_token_count()),
            cost: reply.cost,
            model: reply.model,
            content: Masked::exempt_value(reply.content),
            paused: reply.stop == Stop::Paused,
            usage: reply.usage,
            millis: sent.start.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
        };
        let context = ReplyContext {
            catalogue: sent.prefix.catalogue.clone(),
            parse_errors: reply.broken_inputs,
            allows_parallel_calls: self.loaded.workspace.config.parallel_calls,
            requester: self.state.get_user().get_name().into(),
        };
        let job = move |change: &mut Change| {
            if matches!(disposition, ReplyDisposition::Discard(_) | ReplyDisposition::Overflow) {
                intake::store_discarded_reply(change, stored)?;
                if is_refusal {
                    change.append_entry(refusal::mark_turn(change.conversation))?;
                }
                return Ok(disposition);
            }
            if change.conversation.get_prefix_digest() != sent.prefix.digest {
                change.append_entry(Entry::Prefix(sent.prefix.digest.clone()))?;
            }
            let is_empty = stored.content.is_empty() && !stored.paused;
            intake::store_reply(change, stored, &context)?;
            match &disposition {
                ReplyDisposition::KeepTruncated(message) => {
                    change.append_notice(Level::Error, message)?
                }
                _ if is_empty => {
                    change.append_notice(Level::Info, "The model's reply was empty.")?
                }
                _ => {}
            }
            Ok(disposition)
        };
        let input = match self.journal.commit_change(Durability::Buffered, job).await? {
            ReplyDisposition::Keep => Input::Replied,
            ReplyDisposition::KeepTruncated(message) | ReplyDisposition::Discard(message) => {
                Input::Failed(Failure::Reply, message)
            }
            ReplyDisposition::Overflow => {
                Input::Overflowed("The reply ran out of context. Nothing was run.".into())
            }
        };
        self.handle_input(input);
        Ok(())
    }

    async fn handle_request_error(&mut self, error: api::Error, sent: &SentRequest) -> Result<()> {
        self.store_partial_reply().await?;
        let input = match error.kind {
            ErrorKind::TooLong => Input::Overflowed(error.message),
            ErrorKind::ChoiceRefused => Input::Recovered(error.message),
            ErrorKind::ThinkingRefused => {
                self.journal.append_entry(Entry::Prefix(sent.prefix.digest.clone())).await?;
                Input::Recovered(error.message)
            }

            ErrorKind::Invalid => {
                return self.exclude_rejected_content().await.and(Err(error.into()));
            }
            _ => return Err(error.into()),
        };
        self.handle_input(input);
        Ok(())
    }

    /// Stores what an interrupted request displayed and cost. It is never sent back.
    pub(super) async fn store_partial_reply(&mut self) -> Result<()> {
        let PartialReply { text, charge: Charge { usage, cost } } = self.partial_reply.take();
        if text.is_empty() && usage.get_token_count() == 0 {
            return Ok(());
        }
        let content =
            Masked::exempt_value(Vec::from_iter((!text.is_empty()).then(|| text_block(&text))));
        let reply = ModelReply {
            usage,
            cost,
            ..ModelReply::without_usage(&self.journal.read().model, content)
        };
        self.journal.append_entry(Entry::Discarded(reply)).await
    }

    /// Images and documents are the likeliest cause of a 400. Without any, the text is.
    async fn exclude_rejected_content(&mut self) -> Result<()> {
        let has_media = !messages::burdens(&self.journal.read(), usize::MAX).is_empty();
        if has_media {
            return self.exclude_content(usize::MAX).await;
        }
        let marker = refusal::mark_unanswered_entries(&self.journal.read());
        self.journal.append_entry(marker).await
    }

    /// Stops sending the media, and the texts of `min_bytes` or more, that the API would reject again.
    pub(super) async fn exclude_content(&mut self, min_bytes: usize) -> Result<()> {
        let job = move |change: &mut Change| {
            for seq in messages::burdens(change.conversation, min_bytes) {
                let notice = match change.conversation.entries[seq].entry {
                    Entry::User { .. } => {
                        "The API refused your message, so it is left out from now on. Send a shorter one, or \
                         other files."
                    }
                    _ => {
                        "The API refused the last results, so only the start of their text is sent from now on."
                    }
                };
                change.append_entry(Entry::ContentExcluded(seq))?;
                change.append_notice(Level::Warning, notice)?;
            }
            Ok(())
        };
        self.journal.commit_change(Durability::Buffered, job).await
    }

    pub(super) fn start_compaction(&mut self) -> Result<()> {
        let plan = Plan::new(&self.journal.read());
        let Some(plan) = plan else {
            self.handle_input(Input::Compacted(Err("There is nothing older to compact.".into())));
            return Ok(());
        };
        let (client, model) =
            (self.loaded.workspace.get_client()?, self.journal.read().model.clone());
        let partial_reply = self.partial_reply.clone();
        self.set_activity(Activity::Compacting);
        self.active_request = Some(create_task(async move {
            let summary = plan
                .request_summary(&client, &model, |charge| {
                    partial_reply.borrow_mut().charge = charge
                })
                .await;
            async |driver: &mut Self| {
                let result = match summary {
                    Ok(mut entry) => {
                        driver.partial_reply.take();
                        if let Entry::Compacted { summary, .. } = &mut entry {
                            *summary = driver.journal.write().vault.mask(summary, &[]);
                        }
                        Ok(driver.journal.append_entry(entry).await?)
                    }
                    Err(cause) => {
                        driver.store_partial_reply().await?;
                        Err(format!("Compaction failed, and nothing was changed: {cause}"))
                    }
                };
                driver.handle_input(Input::Compacted(result));
                Ok(())
            }
        }));
        Ok(())
    }
}
