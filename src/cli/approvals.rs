//! `approvals`: the calls that need a person, and their decisions.

use serde_json::Value;

use super::{
    exit::{Error, Exit, Result, until_signal},
    options::{Common, parse_json_object},
    output::{self, Table, note},
    review,
    run::resume_conversation,
    turn::{Turn, list_choices},
};
use crate::{
    engine::{
        Approval, CallLine, CallReview, Command, Confirmation, DecisionRequest, EngineHandle,
        Failure, PendingCalls, Status,
    },
    model::{CallId, CallState, InputResponse, Mode, NO_WORKER},
    when,
};

pub const EXAMPLES: &str = "\
Examples:
  countersign approvals list
  countersign approvals show ID
  countersign approvals approve ID --note \"photo checked\"
  countersign approvals deny ID --reason \"outside the return window\"
  countersign approvals resolve ID --happened";

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the waiting and unknown calls, oldest first
    List,
    /// Show all that there is to know before deciding a call, with a fresh preview
    Show {
        /// The call
        id: String,
    },
    /// Run a waiting call, and carry its conversation on
    Approve {
        /// The call
        id: String,
        /// Run with these arguments in place of the model's: all of them, as a JSON object
        #[arg(long, value_name = "JSON", value_parser = parse_json_object)]
        args: Option<Value>,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Run it although it has a warning, such as being a repeat
        #[arg(long)]
        confirm: bool,
        /// If its MCP server asks a question, answer with these values, as a JSON object
        #[arg(long, value_name = "JSON", value_parser = parse_json_object)]
        answer: Option<Value>,
    },
    /// Refuse a waiting call, and carry its conversation on
    Deny {
        /// The call
        id: String,
        /// Why, for the model and the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Answer the question that a call's MCP server asks, and continue the call
    Answer {
        /// The call
        id: String,
        /// The form's values, as a JSON object. An omitted field gets its default
        #[arg(long, value_name = "JSON", value_parser = parse_json_object, group = "response")]
        values: Option<Value>,
        /// Refuse to answer
        #[arg(long, group = "response")]
        decline: bool,
        /// Dismiss the question without a decision
        #[arg(long, group = "response")]
        cancel: bool,
    },
    /// Say what became of a call whose outcome is unknown
    #[command(group = clap::ArgGroup::new("outcome").required(true))]
    Resolve {
        /// The call
        id: String,
        /// It took effect
        #[arg(long, group = "outcome")]
        happened: bool,
        /// It had no effect
        #[arg(long, group = "outcome")]
        did_not_happen: bool,
        /// How you know, for the record
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Run a call whose outcome is unknown again, with the same idempotency key
    Retry {
        /// The call
        id: String,
        /// Run it although it has a warning, such as an expired key
        #[arg(long)]
        confirm: bool,
    },
}

pub async fn run_approvals(engine: &EngineHandle, action: Action, common: &Common) -> Result {
    let get_confirmation =
        |confirm| if confirm { Confirmation::AllWarnings } else { Confirmation::None };
    let mut prepared_answer = None;
    let (id, request) = match action {
        Action::List => return list_calls(engine, common.json).await,
        Action::Show { id } => {
            return until_signal(Box::pin(show_call(engine, id.into(), common.json))).await;
        }
        Action::Approve { id, args, note, confirm, answer } => {
            prepared_answer = answer;
            let (note, confirmation) = (note.unwrap_or_default(), get_confirmation(confirm));
            (
                id,
                DecisionRequest::Approve(Approval { edit: args, note, confirmation, grant: false }),
            )
        }
        Action::Deny { id, reason } => {
            (id, DecisionRequest::Deny { reason: reason.unwrap_or_default() })
        }
        Action::Resolve { id, happened, note, .. } => {
            (id, DecisionRequest::Resolve { happened, note: note.unwrap_or_default() })
        }
        Action::Answer { id, values, decline, cancel } => {
            let response = match values {
                Some(Value::Object(values)) => InputResponse::Accept(values),
                _ if decline => InputResponse::Decline,
                _ if cancel => InputResponse::Cancel,
                _ => InputResponse::Accept(serde_json::Map::new()),
            };
            let question_number = engine.get_call(id.clone().into()).await?.question_count;
            (id, DecisionRequest::Answer { question_number, response })
        }
        Action::Retry { id, confirm } => (id, DecisionRequest::Retry(get_confirmation(confirm))),
    };
    Box::pin(decide_call(engine, id.into(), request, prepared_answer, common)).await
}

async fn decide_call(
    engine: &EngineHandle,
    id: CallId,
    request: DecisionRequest,
    answer: Option<Value>,
    common: &Common,
) -> Result {
    let call = engine.get_call(id.clone()).await?;
    let (starts_call, is_denial) =
        (request.starts_call(), matches!(request, DecisionRequest::Deny { .. }));
    let mut turn = Turn::new(
        resume_conversation(engine, call.conversation.clone(), common).await?,
        common.json,
    );
    let mut end = turn
        .follow_with_answer(vec![Command::Decide { call: id.clone(), request }], Some(&id), answer)
        .await?;
    let conversation = turn.handle.get_conversation();
    let state = conversation.find_call(&id).map_or(call.get_state(), |call| call.get_state());
    if matches!(end.status, Status::Failed { kind, .. } if kind != Failure::Stopped)
        && state != call.get_state()
    {
        note(format_args!(
            "The call is now {}, though its conversation could not go on.",
            state.as_str()
        ));
    }
    // The conversation may have gone past this call, and then its status does not cover it.
    match (&end.status, state) {
        (Status::Done | Status::Incomplete { .. }, CallState::Unknown | CallState::Paused) => {
            end.status = Status::Waiting
        }
        (Status::Done, CallState::Failed)
            if call.get_state() == CallState::Unknown && call.is_action() =>
        {
            let message = format!("call {id} ({}) did not happen", call.tool);
            end.status = Status::Incomplete { calls: vec![id.clone()], message };
        }
        (Status::Done, _) if starts_call && conversation.metadata.mode == Mode::ManualCall => {
            turn.report_manual_call(&mut end);
        }
        _ => {}
    }
    if is_denial {
        turn.denied_call = Some(id);
    }
    turn.finish(end)
}

async fn list_calls(engine: &EngineHandle, json: bool) -> Result {
    let PendingCalls { calls, corrupt } = engine.list_pending_call_lines().await?;
    let mut table = Table::new(["id", "state", "since", "tool", "arguments", "reason"]);
    for line in calls {
        if json {
            output::json(&line)?;
            continue;
        }
        let new_warnings = line.warnings.iter().filter(|warning| !line.reason.contains(*warning));
        let reasons: Vec<_> = new_warnings.chain([&line.reason]).map(String::as_str).collect();
        let (since, args) = (when::show_to_the_minute(line.created_at), line.args.to_string());
        table.row([&line.id, line.state.as_str(), &since, &line.tool, &args, &reasons.join("; ")]);
    }
    if !json {
        table.print("No call is waiting or unknown.")?;
    }
    if engine.is_worker_absent().await? {
        note(format_args!("warning: {NO_WORKER}."));
    }
    let messages = corrupt.iter().map(|(id, conversation)| {
        format!(
            "call {id} is not listed: history.db is damaged in conversation {conversation}. \
             `countersign history show {conversation}` prints what can be read"
        )
    });
    if corrupt.is_empty() {
        Ok(Exit::Done)
    } else {
        Err(Error::failed(messages.collect::<Vec<_>>().join("\n")))
    }
}

async fn show_call(engine: &EngineHandle, id: CallId, json: bool) -> Result {
    // First, so that the review has the warning that a changed preview causes.
    let preview = engine.fetch_preview(id.clone(), None).await?;
    let CallReview { call, metadata, vault, review, .. } = engine.review_call(id, None).await?;
    let mut line = CallLine::new(&call, &vault);
    if call.is_pending() {
        line.warnings = review.warnings.iter().map(|warning| warning.message.clone()).collect();
    }
    let mut prompt = review::Prompt::of_call(&line, &call, &metadata);
    if call.is_pending() {
        prompt.add_review(&review);
        prompt.add_preview(preview);
    }
    prompt.print(json)?;
    if !json && call.is_pending() {
        note(format_args!("\n{}", list_choices(&call, !review.warnings.is_empty())));
    }
    Ok(Exit::Done)
}
