//! A team member's side of a turn. It runs no call: it submits requests, and follows what the
//! workers store.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Driver, create_task};
use crate::{
    engine::{
        assessed_call::AssessedCall,
        change::Change,
        error::{Error, Result},
        ledger::Ledger,
        protocol::{Activity, Approval, DecisionRequest, Event, Rejection},
        request::{Request, Response},
        team::wait_for_worker,
        turn::Input,
        validation::validate_call,
    },
    model::{Action, CallId, CallState, Evidence, NO_WORKER},
    store::{self, Durability, Snapshot},
};

/// A turn that waits for a worker outlasts an outage of this length, such as a restart of the server.
const MAX_OUTAGE: Duration = Duration::from_secs(10);

/// The requests whose responses the turn waits for.
#[derive(Default)]
pub(super) struct OpenRequests {
    items: Vec<OpenRequest>,
    poll_count: u32,
    /// The last submission found no live worker.
    is_worker_absent: bool,
    outage_start: Option<Instant>,
}

struct OpenRequest {
    number: i64,
    /// The call that it decides.
    call: Option<CallId>,
    /// It takes effect without a worker.
    is_denial: bool,
}

impl Driver {
    pub(super) async fn submit_decision(
        &mut self,
        id: CallId,
        mut request: DecisionRequest,
    ) -> Result<()> {
        if let DecisionRequest::Approve(Approval { edit, .. }) = &mut request {
            edit.take_if(|edit| {
                self.journal.read().find_call(&id).is_some_and(|call| call.args == *edit)
            });
        }
        self.decided_call = Some(id.clone());
        let is_denial = matches!(request, DecisionRequest::Deny { .. });
        match self.submit_request(&Request::Decide(request), Some(id.clone())).await {
            Ok(number) => self.add_open_request(number, Some(id), is_denial),
            Err(Error::Store(store::Error::Refused(message))) => {
                self.journal.emit_event(Event::Rejected(Rejection::Other(message)));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// It takes effect at once, unless the call has started.
    pub(super) async fn submit_cancellation(&mut self, id: CallId) -> Result<()> {
        self.submit_request(&Request::Cancel, Some(id)).await?;
        self.journal.reload_if_stale().await.map(drop)
    }

    pub(super) async fn await_worker(&mut self) -> Result<()> {
        if self.open_requests.items.is_empty() {
            let is_message_queued = !self.turn.get_queued_messages().is_empty();
            let number =
                self.submit_request(&Request::Continue { is_message_queued }, None).await?;
            self.add_open_request(number, None, false);
        }
        self.set_activity(Activity::RunningTools);
        let OpenRequests { poll_count, is_worker_absent, .. } = self.open_requests;
        let changes = self.subscription.clone();
        let responses = self.response_subscription.clone().filter(|_| !is_worker_absent);
        self.active_request = Some(create_task(async move {
            if let Some(responses) = responses {
                wait_for_worker(&responses, changes.as_ref(), poll_count).await;
            }
            async |driver: &mut Self| driver.poll_worker().await
        }));
        Ok(())
    }

    async fn submit_request(
        &mut self,
        request: &Request,
        call: Option<CallId>,
    ) -> Result<Option<i64>> {
        let conversation = Some(self.journal.read().metadata.id.clone());
        let submission =
            request.create_submission(conversation, call, self.state.options.interface);
        let (number, is_worker_alive) = self
            .state
            .store
            .run_statements(move |snapshot| snapshot.submit_request(&submission))
            .await?;
        (self.open_requests.is_worker_absent, self.open_requests.poll_count) =
            (!is_worker_alive, 0);
        Ok(number)
    }

    fn add_open_request(&mut self, number: Option<i64>, call: Option<CallId>, is_denial: bool) {
        self.open_requests.items.extend(number.map(|number| OpenRequest {
            number,
            call,
            is_denial,
        }));
        self.handle_input(Input::RequestSubmitted);
    }

    async fn poll_worker(&mut self) -> Result<()> {
        let numbers: Vec<_> =
            self.open_requests.items.iter().map(|request| request.number).collect();
        let read_responses = move |snapshot: &Snapshot| {
            let responses = numbers.iter().map(|number| snapshot.find_response(*number));
            let responses = responses.collect::<store::Result<Vec<_>>>()?;
            let is_worker_absent = responses.contains(&None) && !snapshot.has_live_worker()?;
            Ok((responses, is_worker_absent))
        };
        let requests = &mut self.open_requests;
        (requests.poll_count, requests.is_worker_absent) =
            (requests.poll_count.saturating_add(1), false);
        let result = match self.journal.reload_and_read(read_responses.clone()).await {
            // The decision has handed the call to groups that this reviewer is not in.
            Err(Error::Store(store::Error::ConversationNotFound(_))) if self.turn.is_reviewer() => {
                self.state.store.run_read(read_responses).await.map_err(Error::from)
            }
            result => result.map(|(_, responses)| responses),
        };
        let (responses, is_worker_absent) = match result {
            Err(error)
                if error.is_transient()
                    && requests.outage_start.get_or_insert_with(Instant::now).elapsed()
                        < MAX_OUTAGE =>
            {
                (vec![], false)
            }
            result => {
                requests.outage_start = None;
                result?
            }
        };
        let (mut responses, mut is_abandoned) = (responses.into_iter(), false);
        for request in std::mem::take(&mut self.open_requests.items) {
            match responses.next().flatten().as_deref().map(Response::parse_text) {
                Some(Response::Failed(message)) => return Err(Error::Other(message)),
                Some(Response::Rejected(rejection)) => {
                    self.journal.emit_event(Event::Rejected(rejection))
                }
                None if !is_worker_absent => self.open_requests.items.push(request),
                None if !request.is_denial => is_abandoned = true,
                Some(Response::Done(_)) | None => self.continue_if_open(request.call.as_ref()),
            }
        }
        if is_abandoned {
            self.proceed_without_worker().await?;
        }
        let has_open_requests = !self.open_requests.items.is_empty();
        self.handle_input(Input::WorkerPolled { has_open_requests, is_abandoned });
        Ok(())
    }

    /// The requests stay queued. Calls that the rules would hold are listed as waiting meanwhile.
    async fn proceed_without_worker(&mut self) -> Result<()> {
        self.state.store.recover_team_calls().await?;
        if !self.turn.is_reviewer() {
            for (id, groups) in self.list_held_calls().await? {
                self.submit_request(&Request::Ask { groups }, Some(id)).await?;
            }
        }
        self.journal.reload_if_stale().await?;
        let message = format!("Your request is stored, but {NO_WORKER}.");
        self.journal.emit_event(Event::Rejected(Rejection::StillPending(message)));
        Ok(())
    }

    /// The checked calls for which the published rules ask, as far as that shows without lookups,
    /// each with the groups that may approve it.
    async fn list_held_calls(&mut self) -> Result<Vec<(CallId, Vec<String>)>> {
        let context = self.loaded.create_policy_context()?;
        let job = move |change: &mut Change| {
            let (ledger, mut ids) = (Ledger::new(change.transaction, &context)?, vec![]);
            let calls: Vec<Arc<_>> = change.conversation.get_open_calls().to_vec();
            for call in calls.iter().filter(|call| call.get_state() == CallState::Checked) {
                let Ok(tool) =
                    validate_call(change.conversation, &context.catalogue, call, &call.args)
                else {
                    continue;
                };
                let input =
                    AssessedCall::new(change, &context, call, (tool, &call.args), Evidence::EMPTY);
                let verdict = input.assess_call(change, &ledger, false)?.0.verdict;
                if verdict.action == Action::Ask {
                    ids.push((
                        call.id.clone(),
                        verdict.quorum.list_groups().into_iter().map(String::from).collect(),
                    ));
                }
            }
            Ok(ids)
        };
        self.journal.commit_change(Durability::Buffered, job).await
    }
}
