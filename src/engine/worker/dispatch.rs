//! Claiming requests, and starting each once those before it in its conversation are finished.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use tokio::time::sleep;

use super::state::{RETRY_INTERVAL, Worker};
use crate::{
    engine::error::{Error, Result},
    model::ConversationId,
    store::ClaimedRequest,
};

/// Between two claims while no notification can arrive.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

impl Worker {
    pub(super) async fn serve_requests(&self) -> Result<()> {
        let subscription = self.state.get_team()?.notifications.subscribe_to_topic(None);
        // By conversation, the requests behind the one that is being handled.
        let mut queues = HashMap::<ConversationId, VecDeque<ClaimedRequest>>::new();
        let (mut known_numbers, mut tasks) = (Vec::new(), FuturesUnordered::new());
        let mut claims = FuturesUnordered::new();
        let (mut should_claim, mut is_draining) = (true, false);
        while !(is_draining && tasks.is_empty()) {
            let free_count = self
                .settings
                .max_requests
                .saturating_sub(known_numbers.len())
                .min(self.get_share().div_ceil(2));
            if should_claim && claims.is_empty() && free_count > 0 && !is_draining {
                should_claim = false;
                claims.push(self.claim_requests(known_numbers.clone(), free_count));
            }
            tokio::select! {
                biased;
                () = self.settings.drain.cancelled(), if !is_draining => {
                    is_draining = true;
                    self.log.write_event("draining", json!({"requests": tasks.len()}));
                }
                Some(finished) = tasks.next() => {
                    let (number, conversation, is_import): (i64, Option<ConversationId>, bool) = finished?;
                    known_numbers.retain(|known| *known != number);
                    should_claim |= is_import || known_numbers.len() + 1 >= self.get_share();
                    let Some(id) = conversation else { continue };
                    match queues.get_mut(&id).and_then(VecDeque::pop_front).filter(|_| !is_draining) {
                        Some(next) => tasks.push(self.serve_request(next)),
                        None => drop(queues.remove(&id)),
                    }
                }
                Some((requests, is_full)) = claims.next(), if !is_draining => {
                    should_claim |= is_full;
                    for request in requests {
                        known_numbers.push(request.number);
                        if let Some(queue) = request.conversation.as_ref().and_then(|id| queues.get_mut(id)) {
                            queue.push_back(request);
                        } else {
                            queues.extend(request.conversation.clone().map(|id| (id, VecDeque::new())));
                            tasks.push(self.serve_request(request));
                        }
                    }
                }
                () = subscription.wait_for_change(POLL_INTERVAL, self.get_renewal_interval()), if !should_claim => should_claim = true,
            }
        }
        Ok(())
    }

    /// Also returns whether more may be queued.
    async fn claim_requests(
        &self,
        known_numbers: Vec<i64>,
        max_count: usize,
    ) -> (Vec<ClaimedRequest>, bool) {
        if self.load_error.borrow().is_some() {
            return (vec![], false);
        }
        let (id, share) = (self.log.worker_id.clone(), self.get_share());
        let claim = self.state.store.run_statements(move |snapshot| {
            snapshot.claim_requests(&id, &known_numbers, (max_count, share))
        });
        let Some(requests) = self.log_outage(claim.await.map_err(Error::from)) else {
            sleep(RETRY_INTERVAL).await;
            return (vec![], false);
        };
        let is_full = requests.len() == max_count;
        (requests, is_full)
    }

    /// A member who has this many requests here gets no further one claimed.
    fn get_share(&self) -> usize {
        self.settings.max_requests.div_ceil(2)
    }
}
