//! Handling the requests that concern a conversation, each on that conversation's driver.

use std::{cell::RefCell, pin::pin, rc::Rc};

use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::mpsc;

use super::{log::Log, notify::Notifier};
use crate::{
    engine::{
        driver::Driver,
        error::Result,
        journal::{StoredConversation, Update},
        protocol::{Event, Rejection},
        request::{Request, Response},
        state::EngineState,
    },
    model::{ConversationId, ConversationMetadata},
    store::ClaimedRequest,
};

/// A turn's next request then reads only what is new in its conversation.
const MAX_IDLE_DRIVERS: usize = 256;

pub(super) struct ConversationRunner {
    pub state: Rc<EngineState>,
    pub log: Log,
    pub notifier: Notifier,
    /// The least recently used first.
    pub idle_drivers: RefCell<IndexMap<ConversationId, OpenDriver>>,
}

pub(super) struct OpenDriver {
    driver: Box<Driver>,
    metadata: ConversationMetadata,
    updates: mpsc::UnboundedReceiver<Update>,
}

impl ConversationRunner {
    /// The caller handles one request of a conversation at a time.
    pub async fn handle_request(
        &self,
        id: ConversationId,
        claimed: ClaimedRequest,
        request: Request,
    ) -> Result<Response> {
        let idle = self.idle_drivers.borrow_mut().shift_remove(&id);
        let mut open = match idle {
            Some(mut open) => open.driver.reload_conversation().await.map(|()| open)?,
            None => self.open_driver(id.clone()).await?,
        };
        let mut rejection = None;
        let result = {
            let mut turn = pin!(open.driver.handle_request(claimed, request));
            loop {
                tokio::select! {
                    biased;
                    Some(update) = open.updates.recv() => self.handle_update(update, &open.metadata, &mut rejection),
                    result = &mut turn => break result,
                }
            }
        };
        while let Ok(update) = open.updates.try_recv() {
            self.handle_update(update, &open.metadata, &mut rejection);
        }
        result?;
        let mut idle_drivers = self.idle_drivers.borrow_mut();
        idle_drivers.insert(id, open);
        if idle_drivers.len() > MAX_IDLE_DRIVERS {
            idle_drivers.shift_remove_index(0);
        }
        Ok(rejection.map_or(Response::Done(Value::Null), Response::Rejected))
    }

    async fn open_driver(&self, id: ConversationId) -> Result<OpenDriver> {
        let stored = self
            .state
            .store
            .run_read(move |snapshot| StoredConversation::read_by_id(snapshot, &id))
            .await?;
        let metadata = stored.metadata.clone();
        let mut driver =
            Box::new(Driver::new(self.state.clone(), stored, mpsc::unbounded_channel().1)?);
        Ok(OpenDriver { updates: driver.subscribe_to_updates(), driver, metadata })
    }

    fn handle_update(
        &self,
        update: Update,
        metadata: &ConversationMetadata,
        rejection: &mut Option<Rejection>,
    ) {
        match update {
            Update::Event(Event::Rejected(new_rejection)) => *rejection = Some(new_rejection),
            Update::Committed(changes) if !changes.transitions.is_empty() => {
                let context = self
                    .state
                    .load_workspace(metadata)
                    .and_then(|it| it.create_policy_context())
                    .ok();
                for call in &changes.transitions {
                    let tool =
                        context.as_ref().and_then(|it| it.catalogue.get_any(&call.tool).ok());
                    self.log.write_call(call, tool.map(|tool| tool.name.as_str()));
                    if let Some(context) = &context {
                        self.notifier.post_transition(
                            &context.config,
                            call,
                            tool.map(AsRef::as_ref),
                            &self.log,
                        );
                    }
                }
            }
            _ => {}
        }
    }
}
