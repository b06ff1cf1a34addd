//! A front end's handle on one open conversation.

use std::{collections::VecDeque, rc::Rc, sync::Arc};

use tokio::sync::mpsc;

use super::{
    conversation::Conversation,
    driver::Driver,
    error::Result,
    handle::{EngineHandle, Reply},
    journal::{StoredConversation, Update},
    protocol::{Command, Event},
    state::EngineState,
};
use crate::{
    config::Config,
    model::{ConversationId, ConversationMetadata, Mode},
    privacy::Vault,
};

/// Holds a replica of the conversation, which receiving events updates.
///
/// After it is dropped, a running turn still runs to its end.
pub struct ConversationHandle {
    replica: Conversation,
    config: Arc<Config>,
    /// `None` after `close_conversation`.
    commands: Option<mpsc::UnboundedSender<Vec<Command>>>,
    updates: mpsc::UnboundedReceiver<Update>,
    /// The events of a change that the replica already has.
    pending_events: VecDeque<Event>,
    /// The engine stops when its last handle is dropped.
    _engine: EngineHandle,
}

impl EngineHandle {
    /// Opens the conversation `id` with its own configuration and profile, or else a new one,
    /// which is not stored until it has a message.
    pub fn open_conversation(&self, id: Option<ConversationId>) -> Reply<ConversationHandle> {
        let engine = self.clone();
        self.run_task(async |state| {
            let stored = match id {
                Some(id) => {
                    state
                        .store
                        .run_read(move |snapshot| StoredConversation::read_by_id(snapshot, &id))
                        .await?
                }
                None => StoredConversation::create_empty(state.create_metadata()?),
            };
            spawn_driver(engine, state, stored).await
        })
    }

    /// Opens the conversation of a batch's row, which is the same one each time.
    pub fn open_batch_row(&self, batch_key: &str, row_number: u64) -> Reply<ConversationHandle> {
        let name = format!("{batch_key}/{row_number}");
        let engine = self.clone();
        self.run_task(async |state| {
            let metadata = ConversationMetadata {
                mode: Mode::Batch(name.clone()),
                ..state.create_metadata()?
            };
            let stored =
                state.store.run_read(move |snapshot| match snapshot.find_batch_row(&name)? {
                    Some(metadata) => StoredConversation::read_conversation(snapshot, metadata, 0),
                    None => Ok(StoredConversation::create_empty(metadata)),
                });
            spawn_driver(engine, state, stored.await?).await
        })
    }
}

async fn spawn_driver(
    engine: EngineHandle,
    state: Rc<EngineState>,
    stored: StoredConversation,
) -> Result<ConversationHandle> {
    let (commands, receiver) = mpsc::unbounded_channel();
    let mut driver = Box::new(Driver::new(state, stored, receiver)?);
    let (replica, config, updates) = driver.open_conversation().await?;
    tokio::task::spawn_local(driver.run_loop());
    Ok(ConversationHandle {
        replica,
        config,
        commands: Some(commands),
        updates,
        pending_events: VecDeque::new(),
        _engine: engine,
    })
}

impl ConversationHandle {
    pub fn send_command(&self, command: Command) {
        self.send_commands(vec![command]);
    }

    /// The driver handles all of them before it acts, so one `Event::Ended` answers them.
    pub fn send_commands(&self, commands: Vec<Command>) {
        // If the driver has stopped, `receive_event` returns `None`.
        let _ = self.commands.as_ref().map(|sender| sender.send(commands));
    }

    /// Sends no more commands. `receive_event` returns `None` once the turn has ended.
    pub fn close_conversation(&mut self) {
        self.commands = None;
    }

    /// Cancel-safe. `None` once the driver has stopped.
    pub async fn receive_event(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.pending_events.pop_front() {
                return Some(event);
            }
            let update = self.updates.recv().await?;
            self.apply_update(update);
        }
    }

    pub fn try_receive_event(&mut self) -> Option<Event> {
        while self.pending_events.is_empty() {
            let update = self.updates.try_recv().ok()?;
            self.apply_update(update);
        }
        self.pending_events.pop_front()
    }

    /// Whether the replica has changes whose events have not been received.
    pub fn has_pending_events(&self) -> bool {
        !self.pending_events.is_empty()
    }

    pub fn get_conversation(&self) -> &Conversation {
        &self.replica
    }

    /// The conversation's configuration, as its driver last loaded it.
    pub fn get_config(&self) -> &Arc<Config> {
        &self.config
    }

    fn apply_update(&mut self, update: Update) {
        match update {
            Update::Event(event) => self.pending_events.push_back(event),
            Update::Settings { config, model, tool_choice } => {
                (self.config, self.replica.model, self.replica.tool_choice) =
                    (config, model, tool_choice);
                self.pending_events.push_back(Event::Settings);
            }
            Update::Committed(changes) => {
                let call_indices = self.replica.apply_changes(&changes);
                self.pending_events
                    .extend(changes.entries.iter().map(|record| Event::Entry(record.seq)));
                self.pending_events.extend(call_indices.into_iter().map(Event::Call));
                if changes.replaces_real_values {
                    self.replica.vault = Vault::default();
                }
                self.replica.vault.extend(changes.real_values);
            }
        }
    }
}
