//! Handling one request until it has a response, across outages of the database.

use serde_json::json;
use tokio::time::sleep;

use super::{
    queries::handle_query,
    state::{RETRY_INTERVAL, Worker, describe_error},
};
use crate::{
    engine::{
        error::{Error, Result},
        request::{Request, Response},
    },
    model::ConversationId,
    store::ClaimedRequest,
};

/// A request that ends its worker must not end every next one.
const MAX_CLAIM_COUNT: u32 = 20;

impl Worker {
    /// Returns its number, its conversation, and whether it is an import. Fails only if the store has stopped.
    pub(super) async fn serve_request(
        &self,
        mut claimed: ClaimedRequest,
    ) -> Result<(i64, Option<ConversationId>, bool)> {
        let finished = (claimed.number, claimed.conversation.clone(), claimed.kind == "import");
        let (number, id) = (claimed.number, self.log.worker_id.clone());
        let response = loop {
            match self.handle_request(claimed.clone()).await {
                Err(error @ Error::Stopped) => return Err(error),
                Err(error) if error.is_transient() => drop(self.log_outage::<()>(Err(error))),
                // It waits for a version that loads, or for a worker that has the new variables.
                Err(Error::Config(_)) if !self.check_configuration() => {}
                result => {
                    break result.unwrap_or_else(|error| Response::Failed(describe_error(&error)));
                }
            }
            if self.settings.drain.is_cancelled() {
                return Ok(finished);
            }
            sleep(RETRY_INTERVAL).await;
            // A commit may have succeeded although its acknowledgement was lost.
            let read = self
                .state
                .store
                .run_statements(move |snapshot| snapshot.is_request_applied(number));
            claimed.is_applied |= read.await.unwrap_or(false);
        };
        let status = match response {
            Response::Done(_) => "done",
            Response::Rejected(_) => "pending or rejected",
            Response::Failed(_) => "failed",
        };
        let ClaimedRequest { kind, conversation, call, actor, .. } = claimed;
        let fields = json!({"number": number, "kind": kind, "by": actor.get_name(), "conversation": conversation, "call": call, "status": status});
        self.log.write_event("request", fields);
        let response = json!(response).to_string();
        loop {
            let (id, response) = (id.clone(), response.clone());
            let finish = self
                .state
                .store
                .run_statements(move |snapshot| snapshot.finish_request(number, &id, &response));
            if self.log_outage(finish.await.map_err(Error::from)).is_some()
                || self.settings.drain.is_cancelled()
            {
                return Ok(finished);
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    async fn handle_request(&self, claimed: ClaimedRequest) -> Result<Response> {
        if claimed.claim_count > MAX_CLAIM_COUNT {
            return Err(Error::Other(format!(
                "{MAX_CLAIM_COUNT} workers stopped while they held this request, so it is given up"
            )));
        }
        let request = Request::parse_payload(&claimed).map_err(Error::Other)?;
        if matches!(request, Request::Refresh) {
            self.state.refresh_publication().await?;
        }
        match claimed.conversation.clone() {
            Some(id) => Box::pin(self.runner.handle_request(id, claimed, request)).await,
            None => Box::pin(handle_query(&self.state, claimed, request)).await.map(Response::Done),
        }
    }
}
