//! Blocking access to a history, through the product's own store.

use std::{path::Path, sync::Arc};

use countersign::{
    clock::SystemClock,
    engine::open_store,
    model::{Actor, ConversationId, Entry, LogRecord},
    store::{Durability, Result, Snapshot, Store, Transaction},
};
use jiff::Timestamp;

pub struct History(pub Store);

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

impl History {
    /// Connects at once, so the write-ahead log stays until this is dropped.
    pub fn open_history(data_directory: &Path) -> Self {
        let history = Self(open_store(data_directory, Arc::new(SystemClock)));
        history.run_read(|snapshot: &countersign::store::Snapshot| snapshot.has_conversations());
        history
    }

    #[track_caller]
    pub fn run_read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    ) -> T {
        block_on(self.0.run_read(job)).unwrap()
    }

    #[track_caller]
    pub fn run_write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Transaction) -> Result<T> + Send + 'static,
    ) -> T {
        block_on(self.0.run_write(Durability::Buffered, job)).unwrap()
    }

    pub fn read_entries(&self, id: &str) -> Vec<LogRecord> {
        let id = ConversationId::from(id);
        self.run_read(move |snapshot| snapshot.read_entries(&id, 0))
    }

    pub fn list_calls(&self, id: &str) -> Vec<countersign::model::Call> {
        let id = ConversationId::from(id);
        self.run_read(move |snapshot| snapshot.list_calls(&id))
    }

    pub fn append_entries(&self, id: &str, entries: Vec<Entry>) {
        let id = ConversationId::from(id);
        self.run_write(move |transaction| {
            for (seq, entry) in (transaction.read_entries(&id, 0)?.len()..).zip(entries) {
                transaction.append_entry(
                    &id,
                    &LogRecord { seq, at: transaction.now, entry },
                    None,
                )?;
            }
            Ok(())
        });
    }

    pub fn read_draft(&self, id: &str) -> String {
        let id = ConversationId::from(id);
        self.run_read(move |snapshot| snapshot.read_draft(&id)).text
    }

    pub fn save_draft(&self, id: &str, text: &'static str) {
        let id = ConversationId::from(id);
        self.run_write(move |transaction| transaction.save_draft(&id, Some(text), None));
    }

    pub fn delete_conversation(&self, id: &str) {
        let ids = [id.into()];
        let erasure = self.run_write(move |transaction| {
            transaction.erase_conversations(&ids, Timestamp::MAX, &Actor::System)
        });
        assert_eq!(erasure.deleted.len(), 1);
        block_on(self.0.purge_deleted_data()).unwrap();
    }
}
