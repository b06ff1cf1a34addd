//! Converts commands to the turn's inputs, once this process holds the conversation's lease.

use std::time::Duration;

use super::Driver;
use crate::{
    engine::{
        error::Result,
        protocol::{Activity, Command, DecisionRequest, Event, Failure, Rejection, Status},
        turn::{GracePeriod, Input},
    },
    model::CallState,
};

/// Other processes hold the lease briefly to synchronize, which should not be reported as busy.
const LEASE_ATTEMPTS: u32 = 10;
const LEASE_RETRY_INTERVAL: Duration = Duration::from_millis(20);

impl Driver {
    pub(super) async fn handle_queued_commands(&mut self) {
        while let Ok(commands) = self.commands.try_recv() {
            self.handle_commands(commands).await;
        }
    }

    pub(super) async fn handle_commands(&mut self, commands: Vec<Command>) {
        for command in commands {
            let result = self.handle_command(command).await;
            self.fail_on_error(result);
        }
    }

    async fn handle_command(&mut self, command: Command) -> Result<()> {
        let inputs = match command {
            Command::SetModel(model) => {
                self.journal.set_model(model);
                self.publish_settings();
                return Ok(());
            }
            Command::SetToolChoice(choice) => {
                self.journal.write().tool_choice = choice;
                self.publish_settings();
                return Ok(());
            }
            Command::RefreshSettings if self.turn.is_idle() => {
                return self.refresh_workspace().await;
            }
            Command::RefreshSettings => return Ok(()),
            Command::Shutdown => {
                self.is_shutting_down = true;
                self.handle_input(Input::Shutdown(GracePeriod::Brief));
                return Ok(());
            }
            Command::ShutdownGracefully => {
                self.handle_input(Input::Shutdown(GracePeriod::Unlimited));
                return Ok(());
            }
            Command::Send(draft) => vec![Input::Send(draft)],
            Command::Continue => vec![Input::Continue],
            Command::SkipPendingCalls => vec![Input::SkipPendingCalls],
            Command::Stop => vec![Input::Stop],
            Command::StopReply => vec![Input::StopReply],
            Command::Ask(text) => vec![Input::Ask(text)],
            Command::Compact => vec![Input::Compact],
            Command::Revoke { tool } => vec![Input::Revoke(tool)],
            Command::CallTool { tool, args } => vec![Input::CallTool(tool, args)],
            Command::Decide { call, request } => vec![Input::Decide(call, request)],
            Command::DenyAll { reason } => self.create_denials(&reason),
        };
        if inputs.is_empty() {
            self.journal.emit_event(Event::Rejected(Rejection::Other("no call is waiting".into())));
            return Ok(());
        }
        if self.turn.is_reviewer() && !matches!(inputs[0], Input::Decide(..)) {
            self.reject_for_reviewer(inputs);
            return Ok(());
        }
        self.handle_inputs_with_lease(inputs).await
    }

    /// Otherwise the conversation's next call would have the approver as its requester.
    fn reject_for_reviewer(&mut self, inputs: Vec<Input>) {
        for input in inputs {
            match input {
                Input::Stop | Input::StopReply if !self.turn.is_idle() => {
                    return self.handle_input(Input::Shutdown(GracePeriod::None));
                }
                Input::Send(draft) => self.journal.emit_event(Event::Unsent(draft)),
                Input::Ask(text) => {
                    self.journal.emit_event(Event::Unsent(format!("/ask {text}").as_str().into()))
                }
                _ => {}
            }
        }
        let owner = self.journal.read().metadata.owner.clone().unwrap_or_default();
        let message = format!(
            "only {owner} can continue this conversation; you can read it and decide its calls"
        );
        self.journal.emit_event(Event::Rejected(Rejection::Other(message.clone())));
        if self.turn.is_idle() {
            self.report_end(Status::Failed { kind: Failure::Request, message });
        }
    }

    fn create_denials(&self, reason: &str) -> Vec<Input> {
        let conversation = self.journal.read();
        let calls = conversation
            .get_open_calls()
            .iter()
            .filter(|call| call.get_state() == CallState::Waiting);
        calls
            .map(|call| {
                Input::Decide(call.id.clone(), DecisionRequest::Deny { reason: reason.into() })
            })
            .collect()
    }

    /// Without the lease, a message is returned and any other input is dropped.
    async fn handle_inputs_with_lease(&mut self, inputs: Vec<Input>) -> Result<()> {
        let has_lease = self.acquire_lease().await;
        for input in inputs {
            match input {
                input if matches!(has_lease, Ok(true)) => self.handle_input(input),
                Input::Send(draft) => self.journal.emit_event(Event::Unsent(draft)),
                _ => {}
            }
        }
        if !has_lease? {
            self.set_activity(Activity::BusyElsewhere);
            self.journal.emit_event(Event::Rejected(Rejection::Busy));
            self.report_end(Status::Failed {
                kind: Failure::Request,
                message: Rejection::Busy.to_string(),
            });
        }
        Ok(())
    }

    async fn acquire_lease(&mut self) -> Result<bool> {
        for attempt in 1..=LEASE_ATTEMPTS {
            if self.journal.try_acquire_lease().await? {
                self.publish_model_change();
                return Ok(true);
            }
            if attempt < LEASE_ATTEMPTS {
                tokio::time::sleep(LEASE_RETRY_INTERVAL).await;
            }
        }
        Ok(false)
    }
}
