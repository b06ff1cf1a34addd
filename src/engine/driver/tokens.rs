//! Fetching an OAuth token before a high-risk call is recorded as started, so that a crash during
//! the fetch does not leave the call's outcome unknown.

use super::{Driver, create_task};
use crate::{
    engine::{
        protocol::{Activity, DecisionRequest},
        turn::Input,
    },
    model::{CallId, Risk},
};

impl Driver {
    /// Returns `true` if the call has been delayed until its token is fetched. The turn then repeats
    /// the step, with `request` if there is one.
    pub(super) fn delay_for_token(
        &mut self,
        id: &CallId,
        request: Option<&DecisionRequest>,
    ) -> bool {
        if self.token_fetches.contains_key(id) {
            return false;
        }
        let call = self.journal.read().find_call(id).cloned();
        let fetch = call.filter(|call| call.risk == Risk::High).and_then(|call| {
            let registry = self.loaded.workspace.get_tool_registry().ok()?;
            registry.prepare_token_fetch(registry.get_catalogue().get(&call.tool).ok()?)
        });
        let Some(fetch) = fetch else { return false };
        self.set_activity(Activity::RunningTools);
        self.handle_input(Input::Delayed(id.clone(), Risk::High, request.cloned()));
        let id = id.clone();
        self.tasks.push(create_task(async move {
            let result = fetch.await;
            async |driver: &mut Self| {
                if driver.turn.is_delayed(&id) {
                    driver.token_fetches.insert(id.clone(), result);
                    driver.handle_input(Input::DelayElapsed(id));
                }
                Ok(())
            }
        }));
        true
    }
}
