//! Follows one turn: text on standard output and calls on standard error, or JSON lines.

use std::{
    collections::HashMap,
    io::{self, IsTerminal},
    pin::pin,
};

use serde_json::Value;

use super::{
    exit::{Exit, Result},
    output::{self, note},
};
use crate::{
    config::Executor,
    engine::{
        Activity, CallLine, Command, ConversationHandle, DecisionRequest, EndLine,
        Error as EngineError, Event, Failure, Rejection, Status, TurnEnd,
    },
    model::{Call, CallId, CallState, Entry, InputResponse, Level, Progress, ToolChoice},
    os,
    privacy::settled_len,
    text::spelt_out,
};

pub struct Turn {
    pub handle: ConversationHandle,
    /// The call that the user has just denied, which does not make the exit status 4.
    pub denied_call: Option<CallId>,
    json: bool,
    /// Replies are printed. Not so when a script is waiting for one piece of JSON.
    prints_replies: bool,
    /// The state in which each call was last shown, by its index.
    shown: HashMap<usize, CallState>,
    reply: Forming,
    line_is_open: bool,
    /// How the turn ends if its command was rejected.
    rejection_status: Option<Status>,
    /// Why standard output takes no more.
    broken: Option<io::Error>,
}

/// The newest reply.
#[derive(Default)]
struct Forming {
    text: String,
    /// How much of `text` has been printed.
    printed: usize,
}

impl Turn {
    pub fn new(handle: ConversationHandle, json: bool) -> Self {
        let states =
            handle.get_conversation().calls.iter().map(|call| call.get_state()).collect::<Vec<_>>();
        let shown = states.into_iter().enumerate().filter(|(_, state)| state.is_final()).collect();
        Self {
            prints_replies: !json && !is_extraction(&handle),
            handle,
            denied_call: None,
            json,
            shown,
            reply: Forming::default(),
            line_is_open: false,
            rejection_status: None,
            broken: None,
        }
    }

    pub async fn run_commands(mut self, commands: Vec<Command>) -> Result {
        let end = self.follow_turn(commands).await?;
        self.finish(end)
    }

    /// Sends the command, and shows what comes of it until the engine has no more to do.
    pub async fn follow_turn(&mut self, commands: Vec<Command>) -> Result<TurnEnd> {
        let mut signal = pin!(os::stop_signal()?);
        let mut leaving = false;
        self.handle.send_commands(commands);
        loop {
            while let Some(event) = self.handle.try_receive_event() {
                if let Some(end) = self.show(event) {
                    return Ok(end);
                }
            }
            tokio::select! {
                biased;
                () = &mut signal, if !leaving => {
                    leaving = true;
                    self.handle.send_command(Command::Shutdown);
                }
                event = self.handle.receive_event() => if let Some(end) = self.show(event.ok_or(EngineError::Stopped)?) {
                    return Ok(end);
                }
            }
        }
    }

    /// As `follow_turn`. If the call `id`, or else the last call, then pauses at a question, answers it
    /// with `values` while the server's connection is still open.
    pub async fn follow_with_answer(
        &mut self,
        commands: Vec<Command>,
        id: Option<&CallId>,
        values: Option<Value>,
    ) -> Result<TurnEnd> {
        let end = self.follow_turn(commands).await?;
        let conversation = self.handle.get_conversation();
        let call = id.map_or(conversation.calls.last(), |id| conversation.find_call(id));
        let call =
            call.filter(|call| end.status == Status::Waiting && call.get_input_request().is_some());
        let (Some(call), Some(Value::Object(values))) = (call, values) else { return Ok(end) };
        let (question_number, response) = (call.question_count, InputResponse::Accept(values));
        let request = DecisionRequest::Answer { question_number, response };
        let command = Command::Decide { call: call.id.clone(), request };
        self.follow_turn(vec![command]).await
    }

    /// For a call made by hand: the turn's text is its result, and the turn is done only if it is.
    pub fn report_manual_call(&self, end: &mut TurnEnd) {
        let conversation = self.handle.get_conversation();
        let (Status::Done | Status::Incomplete { .. }, Some(call)) =
            (&end.status, conversation.calls.last())
        else {
            return;
        };
        if call.get_state() == CallState::Done && end.text.is_empty() {
            end.text = conversation.vault.reveal(&call.get_result_text()).into();
        } else if call.get_state() != CallState::Done {
            let verb = if call.get_state() == CallState::Failed { "has" } else { "is" };
            let why = conversation.vault.reveal(&call.reason);
            let message = format!("the call {verb} {}: {why}", call.get_state().as_str());
            end.status = Status::Failed { kind: Failure::Reply, message };
        }
    }

    /// Prints the end of the turn, and gives its exit status.
    pub fn finish(mut self, end: TurnEnd) -> Result {
        self.end_text();
        let calls = self.handle.get_conversation().calls.len();
        (0..calls).for_each(|index| self.show_call(index));
        let exit = match &end.status {
            Status::Done => Exit::Done,
            Status::Waiting => Exit::Waiting,
            Status::Incomplete { calls, .. } if calls == self.denied_call.as_slice() => Exit::Done,
            Status::Incomplete { .. } => Exit::Incomplete,
            Status::Failed { kind: Failure::Setup, .. } => Exit::Usage,
            Status::Failed { .. } => Exit::Failed,
        };
        if self.json {
            // A configuration error is for a person, whenever it is found.
            if matches!(exit, Exit::Usage) {
                self.print_advice(&end.status, exit);
            }
            let id = self.handle.get_conversation().metadata.id.clone();
            self.print(|| output::json(&EndLine::new(Some(id), end)));
        } else {
            // Not streamed: a tool's answer, or the reply of an earlier run.
            let streamed = self.prints_replies
                && self.handle.get_conversation().vault.reveal(&self.reply.text) == end.text;
            if matches!(end.status, Status::Done | Status::Incomplete { .. }) && !streamed {
                self.write(&end.text);
                self.end_text();
            }
            if self.broken.is_none() {
                self.print_advice(&end.status, exit);
            }
        }
        match self.broken {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(exit),
        }
    }

    fn show(&mut self, event: Event) -> Option<TurnEnd> {
        match event {
            Event::Ended(end) => {
                return Some(self.rejection_status.clone().map_or(end, TurnEnd::without_usage));
            }
            Event::Rejected(rejection @ Rejection::UnconfirmedWarning(_)) => {
                note(format_args!("{rejection}. To run it all the same, add --confirm."));
                self.rejection_status = Some(Status::Waiting);
            }
            Event::Rejected(Rejection::StillPending(why)) => {
                note(why);
                self.rejection_status = Some(Status::Waiting);
            }
            Event::Rejected(refusal) => {
                let message = refusal.to_string();
                self.rejection_status = Some(Status::Failed { kind: Failure::Request, message });
            }
            // A checked call is about to move on. If it is held back, the end of the turn shows it.
            Event::Call(index)
                if self.handle.get_conversation().calls[index].get_state()
                    == CallState::Checked => {}
            Event::Call(index) => {
                self.show_calls_before(index);
                self.show_call(index);
            }
            Event::Entry(seq) => self.show_entry(seq),
            Event::Stream(progress) => self.show_progress(progress),
            Event::Activity(Activity::Requesting) => {
                self.end_text();
                self.reply = Forming::default();
            }
            Event::Activity(Activity::Delayed { until }) => {
                let wait = until.saturating_duration_since(std::time::Instant::now());
                note(format_args!(
                    "Waiting {:.0} s for the tool's rate.",
                    wait.as_secs_f64().ceil()
                ));
            }
            Event::Activity(Activity::WaitingForWriteLock) => {
                note(
                    "A call has ended. Waiting for the process that keeps history.db locked, to record its outcome.",
                );
            }
            Event::Unsent(_) if self.broken.is_none() => note("Your message was not sent."),
            Event::Activity(_) | Event::Settings | Event::Queue(_) | Event::Unsent(_) => {}
        }
        None
    }

    fn show_progress(&mut self, progress: Progress) {
        match progress {
            Progress::Text { text, .. } => {
                self.reply.text.push_str(&text);
                let from = self.reply.printed;
                // A script could not tell the text of a failed attempt from the answer.
                if io::stdout().is_terminal() {
                    self.print_reply(from + settled_len(&self.reply.text[from..]));
                }
            }
            Progress::Retrying { wait, cause, .. } => {
                let shown = std::mem::take(&mut self.reply).printed > 0 && self.prints_replies;
                self.end_text();
                let void =
                    if shown { " The text above is void; the reply starts again." } else { "" };
                note(format_args!("Trying again in {:.1} s: {cause}.{void}", wait.as_secs_f64()));
            }
            _ => {}
        }
    }

    fn show_entry(&mut self, seq: usize) {
        let conversation = self.handle.get_conversation();
        match &conversation.entries[seq].entry {
            Entry::Reply(_) | Entry::Discarded(_) => {
                self.end_text();
            }
            // An error comes again with the end of the turn.
            Entry::Notice { level: Level::Warning, text } if self.broken.is_none() => {
                note(conversation.vault.reveal(text));
            }
            _ => {}
        }
    }

    /// Calls first appear in the order of their reply, whichever of them moves first.
    fn show_calls_before(&mut self, index: usize) {
        let unseen = (0..index).rev().take_while(|earlier| !self.shown.contains_key(earlier));
        (index - unseen.count()..index).for_each(|earlier| self.show_call(earlier));
    }

    fn show_call(&mut self, index: usize) {
        let conversation = self.handle.get_conversation();
        let call = CallLine::new(&conversation.calls[index], &conversation.vault);
        if self.shown.insert(index, call.state) == Some(call.state) {
            return;
        }
        if self.json {
            self.print(|| output::json(&call));
        } else if self.broken.is_none() {
            self.end_text();
            let CallLine { id, tool, args, state, reason, .. } = call;
            let went_well = matches!(state, CallState::Running | CallState::Done);
            let why =
                if went_well || reason.is_empty() { String::new() } else { format!(": {reason}") };
            note(spelt_out(&format!("[{}] {id} {tool} {args}{why}", state.as_str())));
        }
    }

    /// Says what went wrong, and what a person can do next.
    fn print_advice(&self, status: &Status, exit: Exit) {
        let conversation = self.handle.get_conversation();
        if let (Status::Incomplete { message, .. }, Exit::Incomplete) = (status, exit) {
            note(spelt_out(&format!("incomplete: {message}")));
        }
        if let Status::Failed { message, .. } = status {
            // Mistakes in the configuration come with their own heading.
            note(format_args!("error: {}", message.trim_start_matches("error: ")));
            // Running the prompt afresh would propose again what has already been done.
            if self.rejection_status.is_none() && conversation.is_unfinished() {
                note(format_args!(
                    "To carry on: countersign run --resume {}",
                    conversation.metadata.id
                ));
            }
        }
        conversation
            .calls
            .iter()
            .filter(|call| call.is_pending())
            .map(|call| list_choices(call, !call.warnings.is_empty()))
            .for_each(note);
    }

    fn print_reply(&mut self, up_to: usize) {
        let from = std::mem::replace(&mut self.reply.printed, up_to);
        if self.prints_replies && from < up_to {
            let text = self
                .handle
                .get_conversation()
                .vault
                .reveal(&self.reply.text[from..up_to])
                .into_owned();
            self.write(&text);
        }
    }

    /// Prints what was held back, and ends the line.
    fn end_text(&mut self) {
        self.print_reply(self.reply.text.len());
        if self.line_is_open {
            self.write("\n");
        }
    }

    fn write(&mut self, text: &str) {
        if !text.is_empty() {
            self.line_is_open = !text.ends_with('\n');
            self.print(|| output::write(text));
        }
    }

    fn print(&mut self, print: impl FnOnce() -> io::Result<()>) {
        if self.broken.is_none() {
            self.broken = print().err();
        }
    }
}

/// Whether the model has to call a tool whose arguments are the answer.
fn is_extraction(handle: &ConversationHandle) -> bool {
    let ToolChoice::Tool(name) = &handle.get_conversation().tool_choice else { return false };
    handle
        .get_config()
        .tools
        .get(name)
        .is_some_and(|tool| matches!(tool.executor, Executor::Answer))
}

/// The commands that move an open call on.
pub fn list_choices(call: &Call, has_warning: bool) -> String {
    if let Some(request) = call.get_input_request() {
        return super::input_request::format_request(&call.id, request);
    }
    let Call { id, tool, .. } = call;
    let (headline, commands) = if call.get_state() == CallState::Unknown {
        (
            "may or may not have happened. Find out, then",
            ["resolve ID --happened", "resolve ID --did-not-happen", "retry ID"],
        )
    } else if call.quorum.is_some() || call.backlog.is_unverified {
        (
            "is waiting for a member who may approve it",
            ["show ID", "approve ID", "deny ID --reason TEXT"],
        )
    } else {
        ("is waiting for a person", ["show ID", "approve ID", "deny ID --reason TEXT"])
    };
    let commands = commands.map(|command| {
        let needs_flag = has_warning && matches!(command, "approve ID" | "retry ID");
        let flag = if needs_flag { " --confirm" } else { "" };
        format!("\n  countersign approvals {}{flag}", command.replace("ID", id))
    });
    format!("{} {headline}:{}", spelt_out(tool), commands.concat())
}
