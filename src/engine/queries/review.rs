//! What a user is shown before deciding.

use std::sync::Arc;

use serde_json::Value;

use super::pending::read_recovered_call;
use crate::{
    engine::{
        assessment::PolicyInput,
        conversation::Conversation,
        decision::PROCESS_ALIVE,
        error::{Error, Result},
        evidence::complete_evidence,
        execution::is_process_alive,
        handle::{EngineHandle, Reply},
        journal::StoredConversation,
        ledger::{Ledger, PolicyContext},
        lookups::{LookupRunner, LookupSubject},
        protocol::Confirmation,
        quorum::{describe_unfinished_attempt, describe_votes, select_quorum},
        request::Request,
        sources::list_manual_sources,
        state::{EngineState, LoadedWorkspace},
        validation::{find_grantor, find_masked_kinds, resolve_arguments, validate_call},
    },
    model::{
        Action, ArgumentSource, Call, CallId, CallState, ConversationMetadata, Evidence, Ground,
        Member, Money, Verdict, Warning,
    },
    privacy::Vault,
    store::Snapshot,
    tools::Tool,
};

/// The content of the approval prompt. Its texts are untrusted, and hold real values.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Review {
    pub args: Arc<Value>,
    pub revision: u32,
    pub summary: Option<String>,
    pub money: Option<Money>,
    /// The SQL, URL or command line that would run.
    pub rendered_request: String,
    /// `None` when the tool is gone or the arguments fail its schema.
    pub verdict: Option<Verdict>,
    pub warnings: Vec<Warning>,
    /// Why it cannot be approved or retried as it stands.
    pub blocking_reason: Option<String>,
    /// An unknown call's process may still act, so it cannot be resolved either.
    pub is_process_alive: bool,
    /// Why an unknown call's outcome is unknown.
    pub error: String,
    /// Allowing the tool for the conversation would spare this kind of question.
    pub is_grantable: bool,
    pub has_preview: bool,
    /// The model was sent none of the masked values in the arguments.
    pub are_values_unseen: bool,
    /// `fetch_preview` runs lookups, after which the review may differ.
    pub has_lookups: bool,
    pub sources: Vec<ArgumentSource>,
    /// A line for each other high-risk call of the conversation and its forks that ran or was denied.
    pub earlier_calls: Vec<String>,
    /// In a team, who requested it, who has agreed, and who else must.
    pub quorum_status: Option<String>,
}

impl Review {
    /// For a decision on exactly what this review shows.
    pub fn create_confirmation(&self, confirms_warnings: bool) -> Confirmation {
        let sources = self
            .verdict
            .iter()
            .flat_map(|verdict| &verdict.grounds)
            .map(|ground| ground.source.clone());
        let warnings = self.warnings.iter().filter(|_| confirms_warnings).map(Warning::get_key);
        Confirmation::Reviewed {
            revision: self.revision,
            acknowledged: sources.chain(warnings).collect(),
        }
    }

    /// The verdict's grounds that are not also warnings.
    pub fn list_grounds(&self) -> Vec<&Ground> {
        let grounds = self.verdict.iter().flat_map(|verdict| &verdict.grounds);
        grounds
            .filter(|ground| {
                self.warnings.iter().all(|warning| warning.kind.as_str() != ground.source)
            })
            .collect()
    }
}

pub struct CallReview {
    pub call: Arc<Call>,
    pub metadata: ConversationMetadata,
    /// The conversation's title, with real values.
    pub title: String,
    /// Reveals the conversation's placeholders.
    pub vault: Vault,
    pub review: Review,
}

impl EngineHandle {
    /// All that the prompt shows but the preview, by the current rules. With `edit`, for those arguments.
    pub fn review_call(&self, id: CallId, edit: Option<Value>) -> Reply<CallReview> {
        self.run_cancellable(async move |state| {
            let (call, metadata, loaded) = prepare_call(&state, id).await?;
            let context = loaded.create_policy_context()?;
            let open_conversation = state.find_open_conversation(&call.conversation);
            let is_alive = call.get_state() == CallState::Unknown
                && is_process_alive(&state.home.data_dir, &call.id);
            let review = state.store.run_read(move |snapshot| {
                let version = snapshot.get_metadata(&metadata.id)?.version;
                let shared = match open_conversation
                    .filter(|open| open.read().metadata.version == version)
                {
                    Some(open) => open,
                    None => StoredConversation::read_by_id(snapshot, &metadata.id)?
                        .into_conversation(Vault::default()),
                };
                let conversation = shared.read();
                let call =
                    conversation.find_call(&call.id).cloned().unwrap_or_else(|| Arc::new(call));
                let mut review =
                    create_review(snapshot, &context, &conversation, &call, edit.as_ref())?;
                if is_alive {
                    (review.is_process_alive, review.blocking_reason) =
                        (true, Some(PROCESS_ALIVE.into()));
                }
                let mut vault = Vault::default();
                vault.extend(conversation.vault.values().iter().cloned());
                let title = vault.reveal(&snapshot.get_summary(&metadata.id)?.title).into_owned();
                Ok(CallReview { call, metadata, title, vault, review })
            });
            review.await
        })
    }

    /// The verdict that a manual call would get. Only its lookups run.
    pub fn explain_call(&self, name: String, args: Value) -> Reply<Review> {
        self.run_cancellable(async move |state| {
            let metadata = state.create_metadata()?;
            let loaded = state.load_workspace(&metadata)?;
            loaded.workspace.get_tool_registry()?.wait_until_ready().await;
            loaded.workspace.get_prompt_prefix()?;
            let context = loaded.create_policy_context()?;
            let tool = context.catalogue.get(&name).map_err(Error::Other)?.clone();
            tool.validate_arguments(&args).map_err(Error::Other)?;
            let masked_kinds =
                find_masked_kinds(&mut Vault::new(loaded.workspace.detector.clone()), &tool, &args);
            let lookups = match &state.team {
                _ if !tool.has_lookups() => Evidence::EMPTY,
                Some(team) => {
                    let request = Request::Explain {
                        tool: name,
                        args: args.clone(),
                        profile: metadata.profile.clone(),
                    };
                    team.query_worker(request.create_submission(
                        None,
                        None,
                        state.options.interface,
                    ))
                    .await?
                }
                None => fetch_explained_lookups(&state, metadata.clone(), &name, &args).await?,
            };
            let requester = Some(state.get_user().get_name().into());
            let evidence =
                Evidence { sources: Some(list_manual_sources(&args)), requester, ..lookups };
            let review = state.store.run_read(move |snapshot| {
                let input = PolicyInput {
                    masked_kinds: &masked_kinds,
                    ..PolicyInput::new(&metadata, &tool, &args, &evidence)
                };
                describe_verdict(&Ledger::new(snapshot, &context)?, input)
            });
            review.await
        })
    }
}

/// The lookups of a call that is not made.
pub(in crate::engine) async fn fetch_explained_lookups(
    state: &EngineState,
    metadata: ConversationMetadata,
    name: &str,
    args: &Value,
) -> Result<Evidence> {
    let loaded = state.load_workspace(&metadata)?;
    loaded.workspace.get_tool_registry()?.wait_until_ready().await;
    let context = loaded.create_policy_context()?;
    let tool = context.catalogue.get(name).map_err(Error::Other)?.clone();
    tool.validate_arguments(args).map_err(Error::Other)?;
    let mut vault = Vault::new(loaded.workspace.detector.clone());
    vault.mask_json(args, &[]);
    let subject = LookupSubject { context, metadata, call: None, vault: vault.into() };
    fetch_for_review(state, &loaded, subject, (&tool, args)).await
}

/// Reads a call, loads its configuration, and waits for the servers of a call that is pending.
pub(super) async fn prepare_call(
    state: &EngineState,
    id: CallId,
) -> Result<(Call, ConversationMetadata, LoadedWorkspace)> {
    let call = read_recovered_call(state, id).await?;
    let conversation_id = call.conversation.clone();
    let metadata =
        state.store.run_read(move |snapshot| snapshot.get_metadata(&conversation_id)).await?;
    let loaded = state.load_workspace(&metadata)?;
    if call.is_pending() {
        loaded.workspace.get_tool_registry()?.wait_until_ready().await;
    }
    Ok((call, metadata, loaded))
}

/// A lookup at its rate fails, since a user is waiting for the prompt.
pub(super) async fn fetch_for_review(
    state: &EngineState,
    loaded: &LoadedWorkspace,
    subject: LookupSubject,
    (tool, args): (&Tool, &Value),
) -> Result<Evidence> {
    let runner = LookupRunner {
        store: &state.store,
        registry: loaded.workspace.get_tool_registry()?,
        data_directory: &state.home.data_dir,
        subject: subject.into(),
        waits_for_rate: false,
    };
    Ok(runner.run_lookups(tool, args).await)
}

fn create_review(
    snapshot: &Snapshot,
    context: &PolicyContext,
    conversation: &Conversation,
    call: &Call,
    edit: Option<&Value>,
) -> Result<Review> {
    let validated = resolve_arguments(&conversation.vault, &context.catalogue, call, edit)
        .and_then(|args| Ok((validate_call(conversation, &context.catalogue, call, &args)?, args)));
    let mut review = match validated {
        Ok((tool, args)) => {
            let granted_by = find_grantor(conversation, tool);
            let lookups = snapshot.find_lookup_state(call, &args)?.map(|state| state.evidence);
            let evidence = complete_evidence(
                conversation,
                context,
                call,
                (tool, &args),
                lookups.unwrap_or_default(),
            );
            let input =
                PolicyInput::new(&conversation.metadata, tool, &args, &evidence).with_call(call);
            describe_verdict(
                &Ledger::new(snapshot, context)?,
                PolicyInput { granted_by: granted_by.as_deref(), ..input },
            )?
        }
        Err(error) => Review {
            args: edit.unwrap_or(&call.args).clone().into(),
            blocking_reason: Some(error),
            ..Review::default()
        },
    };
    if let Some(member) = snapshot.get_session_member().filter(|_| call.is_pending()) {
        add_quorum(&mut review, snapshot, call, member)?;
        if review.rendered_request.is_empty() && *review.args == call.args {
            review.rendered_request = conversation.vault.reveal(&call.rendered_request).into();
        }
    }
    let reason = conversation.vault.reveal(&call.reason);
    match (call.get_state(), &mut review.verdict) {
        // The rules alone would allow it: it waits for a passing reason, such as a queued message.
        (CallState::Waiting, Some(verdict)) if verdict.action == Action::Allow => {
            (verdict.action, verdict.grounds) =
                (Action::Ask, vec![Ground::new("when proposed", &reason)]);
        }
        (CallState::Unknown, _) => review.error = reason.into(),
        _ => {}
    }
    review.revision = call.revision;
    review.are_values_unseen =
        are_values_unseen(conversation, context.config.system.as_deref(), call);
    review.blocking_reason =
        review.blocking_reason.or_else(|| conversation.describe_blocking_call(call));
    for other in snapshot.list_high_risk_calls(conversation.metadata.get_root_id())?.calls {
        let state = other.get_state();
        if other.id != call.id
            && (state.counts_toward_limits()
                || matches!(state, CallState::Denied | CallState::Failed))
        {
            let summary = context.catalogue.get_any(&other.tool).ok().and_then(|tool| {
                tool.render_summary(&other.args, &snapshot.read_evidence(&other).ok()?)
            });
            let summary = summary.unwrap_or_else(|| format!("{} {}", other.tool, other.args));
            review.earlier_calls.push(format!("{}: {summary}", state.as_str()));
        }
    }
    Ok(review)
}

/// Says whose approvals a team's call has and needs, and whether `member` can give one.
fn add_quorum(
    review: &mut Review,
    snapshot: &Snapshot,
    call: &Call,
    member: &Member,
) -> Result<()> {
    let is_edited = *review.args != call.args;
    // The worker has seen lookups that this process may not have.
    let verdict = review.verdict.as_ref().filter(|_| is_edited || call.quorum.is_none());
    let quorum = select_quorum(call, verdict);
    (review.quorum_status, review.is_grantable) =
        (Some(describe_votes(snapshot, call, &quorum, is_edited)?), false);
    if let Some(reason) = describe_unfinished_attempt(call, snapshot.now) {
        (review.is_process_alive, review.blocking_reason) = (true, Some(reason));
    } else if review.blocking_reason.is_none()
        && !is_edited
        && call.get_state() != CallState::Paused
    {
        review.blocking_reason = quorum.find_refusal(call.get_voter(member));
    }
    Ok(())
}

/// Whether `call` has masked values, and neither the system prompt nor any entry holds one in clear.
fn are_values_unseen(
    conversation: &Conversation,
    system_prompt: Option<&str>,
    call: &Call,
) -> bool {
    let masked_args = call.get_masked_args().to_string();
    let values = conversation.vault.placeholders(&masked_args);
    if values.is_empty() {
        return false;
    }
    let entries: Vec<_> = conversation.entries.iter().map(|record| &record.entry).collect();
    let sent = serde_json::json!([system_prompt, entries]).to_string().to_lowercase();
    // An image or a scan may show any value.
    !sent.contains(r#""type":"base64""#)
        && values.iter().all(|(_, value)| {
            let spelling = Value::from(value.to_lowercase()).to_string();
            !sent.contains(&spelling[1..spelling.len() - 1])
        })
}

fn describe_verdict(ledger: &Ledger, input: PolicyInput) -> Result<Review> {
    let assessment = input.assess_call(ledger)?;
    let action = assessment.verdict.action;
    let is_grantable = action == Action::Ask
        && PolicyInput { granted_by: Some(""), ..input }.assess_call(ledger)?.verdict.action
            == Action::Allow;
    Ok(Review {
        args: input.args.clone().into(),
        summary: input.tool.render_summary(input.args, input.evidence),
        money: Money::find_amount(input.args, &input.tool.input_schema),
        rendered_request: input.tool.describe(input.args),
        blocking_reason: (action == Action::Deny).then(|| assessment.join_reasons()),
        is_grantable,
        has_preview: input.tool.guard.preview.is_some(),
        has_lookups: input.tool.has_lookups(),
        sources: input.evidence.sources.clone().unwrap_or_default(),
        verdict: Some(assessment.verdict),
        warnings: assessment.warnings,
        ..Review::default()
    })
}
