//! Attributing a server's `elicitation/create` request to the call that caused it.
//!
//! Before revision 2026-07-28 such a request names no call. It is delivered once every other call
//! that was in flight at its arrival has ended, since a question shown beside the wrong call would
//! mislead the person.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;
use tokio::sync::{oneshot, watch};

/// Dropping it answers `cancel`.
#[derive(Debug)]
pub struct ServerQuestion {
    pub params: Value,
    pub responder: oneshot::Sender<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct QuestionRouter(Arc<watch::Sender<State>>);

#[derive(Debug, Default)]
struct State {
    next_call_id: u64,
    active_calls: BTreeSet<u64>,
    /// Each with the calls that may have caused it.
    questions: Vec<(ServerQuestion, BTreeSet<u64>)>,
    /// The calls that may have caused a question that was cancelled.
    unanswered_calls: BTreeSet<u64>,
}

/// Held by a call while its request is in flight.
#[derive(Debug)]
pub struct RouterSlot {
    router: QuestionRouter,
    call_id: u64,
    is_abandoned: bool,
}

impl QuestionRouter {
    pub fn register_call(&self) -> RouterSlot {
        let mut call_id = 0;
        self.0.send_modify(|state| {
            call_id = state.next_call_id;
            state.next_call_id += 1;
            state.active_calls.insert(call_id);
        });
        RouterSlot { router: self.clone(), call_id, is_abandoned: true }
    }

    pub fn submit_question(&self, question: ServerQuestion) {
        self.0.send_modify(|state| {
            if !state.active_calls.is_empty() {
                state.questions.push((question, state.active_calls.clone()));
            }
            // Two calls that each wait for an answer never end, so neither could be identified.
            if state.questions.iter().filter(|(_, calls)| calls.len() > 1).count() > 1 {
                state.cancel_questions(|calls| calls.len() > 1);
            }
        });
    }
}

impl State {
    fn cancel_questions(&mut self, predicate: impl Fn(&BTreeSet<u64>) -> bool) {
        let cancelled = self.questions.extract_if(.., |(_, calls)| predicate(calls));
        self.unanswered_calls.extend(cancelled.flat_map(|(_, calls)| calls));
    }
}

impl RouterSlot {
    /// Cancellation-safe.
    pub async fn receive_question(&self) -> ServerQuestion {
        let mut changes = self.router.0.subscribe();
        loop {
            let mut question = None;
            self.router.0.send_if_modified(|state| {
                let is_own = |(_, calls): &mut (_, BTreeSet<_>)| calls.iter().eq([&self.call_id]);
                question = state.questions.extract_if(.., is_own).next();
                false
            });
            if let Some((question, _)) = question {
                return question;
            }
            let _ = changes.changed().await;
        }
    }

    /// For a call that has its response or its question. Returns whether a question that it may
    /// have caused was cancelled.
    pub fn release_slot(mut self) -> bool {
        self.is_abandoned = false;
        self.router.0.borrow().unanswered_calls.contains(&self.call_id)
    }
}

impl Drop for RouterSlot {
    fn drop(&mut self) {
        self.router.0.send_modify(|state| {
            // A question that the server has withdrawn, or that an abandoned call may have caused,
            // must not pass to the remaining call.
            state.questions.retain(|(question, _)| !question.responder.is_closed());
            state.cancel_questions(|calls| {
                calls.contains(&self.call_id) && (self.is_abandoned || calls.len() == 1)
            });
            for (_, calls) in &mut state.questions {
                calls.remove(&self.call_id);
            }
            state.active_calls.remove(&self.call_id);
            state.unanswered_calls.remove(&self.call_id);
        });
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use oneshot::error::TryRecvError;

    use super::*;

    fn submit_question(router: &QuestionRouter) -> oneshot::Receiver<Value> {
        let (responder, receiver) = oneshot::channel();
        router.submit_question(ServerQuestion { params: Value::Null, responder });
        receiver
    }

    #[test]
    fn a_question_waits_until_one_candidate_call_remains() {
        let router = QuestionRouter::default();
        let (first, second) = (router.register_call(), router.register_call());
        let _receiver = submit_question(&router);
        let later = router.register_call();
        assert!(first.receive_question().now_or_never().is_none());
        assert!(!second.release_slot());
        assert!(later.receive_question().now_or_never().is_none());
        assert!(first.receive_question().now_or_never().is_some());
    }

    #[test]
    fn a_question_that_cannot_be_attributed_is_cancelled() {
        let router = QuestionRouter::default();
        assert_eq!(submit_question(&router).try_recv(), Err(TryRecvError::Closed));
        for is_abandoned in [true, false] {
            let (first, second) = (router.register_call(), router.register_call());
            let mut receiver = submit_question(&router);
            if is_abandoned {
                drop(second);
            } else {
                submit_question(&router);
            }
            assert_eq!(receiver.try_recv(), Err(TryRecvError::Closed));
            assert!(first.release_slot());
        }
    }
}
