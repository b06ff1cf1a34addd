//! One attempt at a tool call, through all of its rounds. No round of a high-risk call is resent.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, CallToolResponse, JsonObject},
};
use serde_json::Value;
use tokio::{sync::oneshot, time::sleep};

use super::{
    connection::Connection,
    elicitation::{Continuation, derive_question_key},
    fault::{Fault, FaultKind},
    lease::{Lease, acquire_lease, diagnose_error},
    result::{CallResult, Refusals},
    router::ServerQuestion,
    state::{Phase, ServerContext},
    wire,
};
use crate::{
    model::{InputRequest, InputResponse, Risk},
    tools::{Outcome, RunContext, marker::Marker, outcome::StartError},
};

/// The most `input_required` results that one call continues, as in the Python SDK.
const MAX_ROUNDS: usize = 10;
/// The delay before a round that only returns the server's state.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const UNANSWERED: &str = "The server had not answered.";

type ResponseFuture = BoxFuture<'static, Result<CallToolResponse, ServiceError>>;

/// A request that is in flight while its server waits for a person's answer (revision 2025-11-25).
struct SuspendedRequest {
    connection: Arc<Connection>,
    response: ResponseFuture,
    question: ServerQuestion,
}

/// By `Continuation::ticket`.
#[derive(Default)]
pub struct SuspendedRequests(Mutex<HashMap<String, SuspendedRequest>>);

pub struct Call<'a> {
    pub server: &'a ServerContext,
    pub refusals: &'a Refusals,
    pub suspended_requests: &'a SuspendedRequests,
    pub tool: &'a str,
    pub risk: Risk,
    pub args: &'a Value,
    pub context: &'a RunContext,
}

enum RoundEnd {
    Result(CallResult),
    Paused(InputRequest),
}

impl Call<'_> {
    pub async fn execute_call(&self) -> Result<Outcome, StartError> {
        let answer = self.context.input.as_ref().and_then(|input| input.answer.as_deref());
        let mut state = answer.map_or_default(Continuation::from_answer);
        let ticket = state.ticket.take();
        let mut suspended =
            ticket.as_ref().and_then(|ticket| self.suspended_requests.remove_request(ticket));
        if answer.is_some_and(|answer| answer.is_retry) {
            suspended = None;
        } else if ticket.is_some() && suspended.is_none() && self.risk == Risk::High {
            return Ok(Outcome::Unknown(
                "The connection on which the server asked its question has ended. A retry sends \
                 the call again, with this answer."
                    .into(),
            ));
        }
        let mut may_resend = self.risk == Risk::Low;
        loop {
            while suspended.is_none() && !state.questions.is_empty() {
                if let Some(request) = self.make_input_request(&state) {
                    return Ok(self.pause_call(request));
                }
                state.answer_question(&InputResponse::Decline);
            }
            // A refusal proves nothing about the rounds before it.
            let has_sent = state.round_count > 0 || suspended.is_some();
            let result = match self.run_round(&mut state, suspended.take()).await {
                Ok(RoundEnd::Result(result)) => result,
                Ok(RoundEnd::Paused(request)) => return Ok(self.pause_call(request)),
                Err(fault) => match fault.kind {
                    FaultKind::SessionExpired | FaultKind::TokenExpired if may_resend => {
                        may_resend = false;
                        continue;
                    }
                    FaultKind::Error(code) if self.refusals.has_code(code) => {
                        return Ok(Outcome::Failed(fault.message));
                    }
                    FaultKind::Error(_) | FaultKind::Lost => {
                        return Ok(Outcome::Unknown(fault.message));
                    }
                    _ if has_sent => {
                        let context = "The call had started, and could not be continued.";
                        return Ok(Outcome::Unknown(fault.with_context(context).message));
                    }
                    FaultKind::ResourcesExhausted => {
                        return Err(StartError::ResourcesExhausted(fault.message));
                    }
                    _ => return Ok(Outcome::Failed(fault.message)),
                },
            };
            let Some(request) = result.get_input_required() else {
                let listing = self.server.get_listing();
                let is_doubtful = state.has_refused_input && self.risk == Risk::High;
                let output_schema = listing.output_schemas.get(self.tool);
                return Ok(result.into_outcome(self.refusals, output_schema, is_doubtful));
            };
            if state.round_count == MAX_ROUNDS {
                let message = format!("The server still required input after {MAX_ROUNDS} rounds.");
                return Ok(Outcome::Unknown(message));
            }
            if let Err(message) = state.start_round(request) {
                return Ok(Outcome::Unknown(message));
            }
            if state.questions.is_empty() {
                self.context.cancel.run_until_cancelled(sleep(POLL_INTERVAL)).await;
            }
        }
    }

    /// Sends one request, or resumes `suspended`.
    async fn run_round(
        &self,
        state: &mut Continuation,
        suspended: Option<SuspendedRequest>,
    ) -> Result<RoundEnd, Fault> {
        let cancel = &self.context.cancel;
        let (lease, response, question) = if let Some(request) = suspended {
            (Lease::new(request.connection), request.response, Some(request.question))
        } else {
            let lease = cancel.run_until_cancelled(acquire_lease(self.server)).await;
            let lease = lease.unwrap_or_else(|| {
                Err(Fault::new(
                    FaultKind::Refused,
                    "The server was not ready, so nothing was sent.",
                ))
            })?;
            let (peer, params) = (lease.connection.service.peer().clone(), self.make_params(state));
            (lease, async move { peer.call_tool_once(params).await }.boxed(), None)
        };
        let connection = &lease.connection;
        let marker = self.create_marker(connection)?;

        let exchange = self.exchange_messages(connection, response, question, state);
        let (result, has_crashed) = match cancel.run_until_cancelled(exchange).await {
            Some(Ok(end)) => (Ok(end), false),
            Some(Err(error)) => (
                Err(diagnose_error(self.server, connection, &error).await),
                matches!(error, ServiceError::TransportClosed),
            ),
            None => (Err(Fault::new(FaultKind::Lost, UNANSWERED)), false),
        };
        match marker {
            Some(marker) if result.as_ref().is_err_and(|it| it.kind == FaultKind::Lost) => {
                marker.release();
                // Only the end of the process shows that it will not act later, and until then
                // nobody can settle the call. The supervisor reports a crash itself.
                if !has_crashed {
                    self.server.leave_connection(connection, Phase::Starting);
                }
            }
            Some(marker) => marker.clear(),
            None => {}
        }
        result
    }

    /// Waits for the response, and answers the server's own requests or pauses at them.
    async fn exchange_messages(
        &self,
        connection: &Arc<Connection>,
        mut response: ResponseFuture,
        mut question: Option<ServerQuestion>,
        state: &mut Continuation,
    ) -> Result<RoundEnd, ServiceError> {
        let slot = connection.get_handler().router.register_call();
        loop {
            if let Some(question) = question.take() {
                let key = derive_question_key(&question.params);
                let mut answer = state.responses.get(&key).cloned();
                if answer.is_none() {
                    let ticket = format!("{:032x}", fastrand::u128(..));
                    state.ticket = Some(ticket.clone());
                    state.questions.insert(key, question.params.clone());
                    if let Some(request) = self.make_input_request(state) {
                        slot.release_slot();
                        let connection = connection.clone();
                        let suspended = SuspendedRequest { connection, response, question };
                        self.suspended_requests.insert_request(ticket, suspended);
                        return Ok(RoundEnd::Paused(request));
                    }
                    state.ticket = None;
                    answer = state.answer_question(&InputResponse::Decline);
                }
                // The server may have stopped waiting for the answer.
                state.has_refused_input |= !send_answer(question.responder, answer);
            }
            tokio::select! {
                biased;
                response = &mut response => {
                    state.has_refused_input |= slot.release_slot();
                    let CallToolResponse::Complete(result) = response? else {
                        return Err(ServiceError::UnexpectedResponse);
                    };
                    let json = wire::unwrap_call_result(result).unwrap_or_default();
                    return Ok(RoundEnd::Result(CallResult::parse_json(&json)));
                }
                received = slot.receive_question() => question = Some(received),
            }
        }
    }

    fn make_params(&self, state: &Continuation) -> CallToolRequestParams {
        let mut params = CallToolRequestParams::new(self.tool.to_owned());
        params.arguments = Some(self.args.as_object().cloned().unwrap_or_default());
        params.request_state.clone_from(&state.request_state);
        if state.round_count > 0 && !state.responses.is_empty() {
            params.input_responses = Some(state.responses.clone().into_iter().collect());
        }
        if self.risk == Risk::High {
            let RunContext { idempotency_key, approver, .. } = self.context;
            let meta = [("idempotencyKey", idempotency_key), ("approver", approver)]
                .map(|(key, value)| (format!("countersign/{key}"), Value::from(value.as_str())));
            params.meta = Some(JsonObject::from_iter(meta).into());
        }
        params
    }

    fn create_marker(&self, connection: &Connection) -> Result<Option<Marker>, Fault> {
        let trace = connection.trace.as_ref().filter(|_| self.risk == Risk::High);
        let marker = trace.map(|trace| {
            let marker = Marker::create_marker(&self.context.marker)?;
            marker.follow(trace).map(|()| marker).map_err(StartError::Permanent)
        });
        Ok(marker.transpose()?)
    }

    /// `None` if the next question must be declined.
    fn make_input_request(&self, state: &Continuation) -> Option<InputRequest> {
        let request =
            self.context.input.as_ref().and_then(|_| state.make_request(&self.server.name))?;
        let message = self.server.config.secrets.redact(&request.message).into_owned();
        Some(InputRequest { message, ..request })
    }

    fn pause_call(&self, request: InputRequest) -> Outcome {
        let message = format!("The server {} asks: {}", request.server, request.message);
        if let Some(input) = &self.context.input {
            input.set_request(request);
        }
        Outcome::Unknown(message)
    }
}

fn send_answer(responder: oneshot::Sender<Value>, answer: Option<Value>) -> bool {
    answer.is_some_and(|answer| responder.send(answer).is_ok())
}

impl SuspendedRequests {
    fn insert_request(&self, ticket: String, request: SuspendedRequest) {
        self.0.lock().expect("no holder of the lock panics").insert(ticket, request);
    }

    fn remove_request(&self, ticket: &str) -> Option<SuspendedRequest> {
        self.0.lock().expect("no holder of the lock panics").remove(ticket)
    }
}

impl fmt::Debug for SuspendedRequests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SuspendedRequests")
    }
}
