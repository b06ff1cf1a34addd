//! One row's conversation, from opening it to its result.

use futures_util::future::OptionFuture;
use indexmap::IndexMap;
use rust_decimal::Decimal;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::{
    finished::Finished,
    input::{Row, format_value},
    tally::Tally,
};
use crate::{
    engine::{
        self, Activity, CallLine, Command, Conversation, ConversationHandle, Draft, EngineHandle,
        Event, Failure, Status, TurnEnd,
    },
    model::{Authorship, CallState, Entry, Level, Progress},
};

const ANSWER_AGAIN: &str = "Your answer was cut off. Give it again from its start, and repeat no \
    action that you have taken.";

/// Stops the rows that are at work.
#[derive(Default)]
pub struct ShutdownTokens {
    /// Lets high-risk calls finish, so that their outcome is known.
    pub graceful: CancellationToken,
    immediate: CancellationToken,
}

impl ShutdownTokens {
    /// Graceful the first time, when it returns true, and immediate after that.
    pub fn request_shutdown(&self) -> bool {
        let first = !self.graceful.is_cancelled();
        if first { &self.graceful } else { &self.immediate }.cancel();
        first
    }
}

pub struct Opened {
    row: Row,
    /// Or why the row cannot run.
    handle: Result<ConversationHandle, Status>,
    earlier_cost: Option<Decimal>,
}

/// The draft names the cells that the model sees, so that an argument can be traced to one.
fn create_draft(row: &Row, template: &str, prompt: &str) -> Draft {
    let (lowercase_template, lowercase_prompt) = (template.to_lowercase(), prompt.to_lowercase());
    let cells = row.values.iter().filter(|(column, value)| {
        let variable = column.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        lowercase_template.contains(&variable)
            || lowercase_prompt.contains(&format_value(value).to_lowercase())
    });
    let cells = serde_json::to_string(&cells.collect::<IndexMap<_, _>>()).unwrap_or_default();
    Draft { authorship: Authorship::Row { template: template.into(), cells }, ..prompt.into() }
}

impl Opened {
    /// Finds the row's conversation, and counts what it has already cost. `None` for a skipped row.
    ///
    /// An earlier run may have sent a row that is now skipped or invalid. Its calls may have run, so
    /// it stays in the results.
    pub async fn open_row(
        engine: &EngineHandle,
        key: &str,
        row: Row,
        tally: &mut Tally,
    ) -> Option<Self> {
        let handle = match (&row.prompt, engine.open_batch_row(key, row.number).await) {
            (Err(_), Ok(handle)) if row.is_skipped && handle.get_conversation().is_blank() => {
                return None;
            }
            (Err(why), Ok(handle)) if handle.get_conversation().is_blank() => Err(failed(why)),
            (_, result) => result.map_err(|error| Status::Failed {
                kind: error.get_failure_kind(),
                message: error.to_string(),
            }),
        };
        tally.rows += u64::from(row.is_skipped);
        let earlier_cost = match &handle {
            Ok(handle) => handle.get_conversation().get_totals().cost,
            Err(_) => Some(Decimal::ZERO),
        };
        tally.spend(earlier_cost);
        Some(Self { row, handle, earlier_cost })
    }

    fn is_blank(&self) -> bool {
        self.holds(Conversation::is_blank)
    }

    /// Whether the history knows nothing of it.
    pub fn is_new(&self) -> bool {
        self.holds(|conversation| !conversation.is_stored())
    }

    /// Whether driving it would ask the model or run a tool.
    pub fn has_work(&self) -> bool {
        self.is_blank() || self.is_cut_off() || self.holds(Conversation::is_unfinished)
    }

    fn is_cut_off(&self) -> bool {
        self.holds(Conversation::is_truncated)
    }

    fn holds(&self, test: impl Fn(&Conversation) -> bool) -> bool {
        self.handle.as_ref().is_ok_and(|handle| test(handle.get_conversation()))
    }

    /// The result of a row that was begun earlier, and that this run will not carry on.
    pub fn skip_row(self) -> Finished {
        let status = if self.holds(Conversation::has_pending_calls) {
            Status::Waiting
        } else {
            let reason = self.row.prompt.as_ref().err().map(String::as_str);
            failed(reason.unwrap_or("the batch stopped before this row was finished"))
        };
        self.finish(TurnEnd::without_usage(status))
    }

    pub async fn run_row(
        mut self,
        template: &str,
        tokens: &ShutdownTokens,
        remarks: &UnboundedSender<String>,
    ) -> Finished {
        if self.row.prompt.is_err() && self.has_work() {
            return self.skip_row();
        }
        let command = match &self.row.prompt {
            Ok(prompt) if self.is_blank() => {
                Command::Send(create_draft(&self.row, template, prompt))
            }
            _ if self.is_cut_off() => Command::Send(ANSWER_AGAIN.into()),
            _ => Command::Continue,
        };
        let mut stops = [
            (&tokens.graceful, Command::ShutdownGracefully),
            (&tokens.immediate, Command::Shutdown),
        ]
        .into_iter()
        .peekable();
        let end = match &mut self.handle {
            Err(status) => TurnEnd::without_usage(status.clone()),
            Ok(handle) => {
                handle.send_command(command);
                loop {
                    let token =
                        OptionFuture::from(stops.peek().map(|(token, _)| token.cancelled()));
                    tokio::select! {
                        biased;
                        event = handle.receive_event() => match event {
                            Some(Event::Ended(end)) => break end,
                            None => {
                                let message = engine::Error::Stopped.to_string();
                                break TurnEnd::without_usage(Status::Failed { kind: Failure::Fatal, message });
                            }
                            Some(event) => _ = describe_event(handle, event).map(|text| remarks.send(text)),
                        },
                        Some(()) = token => {
                            if let Some((_, stop)) = stops.next() {
                                handle.send_command(stop);
                            }
                        }
                    }
                }
            }
        };
        self.finish(end)
    }

    fn finish(self, mut end: TurnEnd) -> Finished {
        let (mut id, mut calls, mut has_high_risk_call) = (None, vec![], false);
        if let Ok(handle) = &self.handle {
            let conversation = handle.get_conversation();
            let totals = conversation.get_totals();
            (end.usage, end.cost) = (totals.usage, totals.cost);
            has_high_risk_call = conversation.calls.iter().any(|call| call.is_action());
            // Whoever sorts the results by status must not do a failed row's action again by hand.
            if let Status::Failed { message, .. } = &mut end.status
                && let Some(call) = conversation
                    .calls
                    .iter()
                    .rfind(|call| call.is_action() && call.get_state() == CallState::Done)
            {
                *message = format!("{} has run; only the rest is missing. {message}", call.tool);
            }
            id = conversation.is_stored().then(|| conversation.metadata.id.clone());
            calls.extend(conversation.calls.iter().map(|c| CallLine::new(c, &conversation.vault)));
        }
        let new_cost = end.cost.zip(self.earlier_cost).map(|(now, earlier)| now - earlier);
        Finished { row: self.row, conversation: id, end, calls, new_cost, has_high_risk_call }
    }
}

/// What a person who watches the batch should know, such as why it has slowed down.
fn describe_event(handle: &ConversationHandle, event: Event) -> Option<String> {
    match event {
        // Without its length, a long wait would look like a hang.
        Event::Stream(Progress::Retrying { cause, wait, .. }) if wait.as_secs() >= 60 => {
            Some(format!("Waiting {} min to try again: {cause}", wait.as_secs().div_ceil(60)))
        }
        Event::Stream(Progress::Retrying { cause, .. }) => {
            Some(format!("Waiting to try again: {cause}"))
        }
        Event::Activity(Activity::Delayed { .. }) => Some("Waiting for a tool's rate.".into()),
        Event::Activity(Activity::WaitingForWriteLock) => {
            Some("Waiting for the write lock on history.db.".into())
        }
        Event::Entry(seq) => match &handle.get_conversation().entries[seq].entry {
            Entry::Notice { level: Level::Warning, text } => Some(text.as_str().into()),
            _ => None,
        },
        _ => None,
    }
}

fn failed(message: &str) -> Status {
    Status::Failed { kind: Failure::Request, message: message.into() }
}
