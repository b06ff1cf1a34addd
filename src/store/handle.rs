//! Submitting jobs to the store's threads.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, PoisonError, atomic::Ordering},
    thread::JoinHandle,
    time::Instant,
};

use tokio::sync::{OwnedMutexGuard, mpsc, oneshot};

use super::{
    backend::{Connector, Durability},
    error::{Error, Result},
    threads::{self, Completion, Context, Job, JobKind, ReadJob},
    transaction::{Snapshot, Transaction},
};
use crate::model::Clock;

/// Jobs evaluate rules and JSON Schemas, which recurse.
const STACK_BYTES: usize = 8 << 20;

/// Each thread starts, and connects, with its first job. Jobs are queued when they are submitted,
/// not when their future is polled, and run even if it is dropped.
pub struct Store {
    context: Context,
    writer: StoreThread,
    reader: StoreThread,
}

/// While it exists, this process does not hold the database's write lock.
pub struct WritePause {
    _guard: OwnedMutexGuard<()>,
}

struct StoreThread {
    name: &'static str,
    thread: Mutex<Option<(mpsc::UnboundedSender<Job>, JoinHandle<()>)>>,
}

impl Store {
    pub fn new(connector: Arc<dyn Connector>, clock: Arc<dyn Clock>) -> Self {
        let create_thread = |name| StoreThread { name, thread: Mutex::default() };
        Self {
            context: Context {
                connector,
                clock,
                write_gate: Arc::default(),
                expects_many_writers: Arc::default(),
            },
            writer: create_thread("store-writer"),
            reader: create_thread("store-reader"),
        }
    }

    /// Resolves once all that `job` wrote has committed. If `job` fails, none of it has.
    pub fn run_write<T, E, J>(
        &self,
        durability: Durability,
        job: J,
    ) -> impl Future<Output = Result<T, E>> + Send + use<T, E, J>
    where
        T: Send + 'static,
        E: From<Error> + Display + Send + 'static,
        J: FnOnce(&Transaction) -> Result<T, E> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let run = move |transaction: Result<&Transaction>| {
            let result = transaction.map_err(E::from).and_then(job);
            Completion {
                failure: result.as_ref().err().map(E::to_string),
                reply: Box::new(move |commit| {
                    let _ = sender.send(result.and_then(|value| Ok(commit.map(|()| value)?)));
                }),
            }
        };
        self.writer.submit_job(&self.context, JobKind::Write(durability, Box::new(run)));
        receive_result(receiver)
    }

    /// Runs `job` on the reader thread, which no writer blocks.
    pub fn run_read<T, E, J>(
        &self,
        job: J,
    ) -> impl Future<Output = Result<T, E>> + Send + use<T, E, J>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
        J: FnOnce(&Snapshot) -> Result<T, E> + Send + 'static,
    {
        self.submit_snapshot_job(JobKind::Read, job)
    }

    /// For a team's database: runs `job` outside any transaction, so each statement commits by itself.
    pub fn run_statements<T, J>(&self, job: J) -> impl Future<Output = Result<T>> + Send + use<T, J>
    where
        T: Send + 'static,
        J: FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    {
        self.submit_snapshot_job(JobKind::Statements, job)
    }

    fn submit_snapshot_job<T, E, J>(
        &self,
        create_kind: fn(ReadJob) -> JobKind,
        job: J,
    ) -> impl Future<Output = Result<T, E>> + Send + use<T, E, J>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
        J: FnOnce(&Snapshot) -> Result<T, E> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let run = move |snapshot: Result<&Snapshot>| {
            let _ = sender.send(snapshot.map_err(E::from).and_then(job));
        };
        let thread =
            if self.context.connector.uses_one_connection() { &self.writer } else { &self.reader };
        thread.submit_job(&self.context, create_kind(Box::new(run)));
        receive_result(receiver)
    }

    /// While set, `Buffered` jobs are delayed slightly, so that more of them share a commit.
    pub fn set_many_writers(&self, is_expected: bool) {
        self.context.expects_many_writers.store(is_expected, Ordering::Relaxed);
    }

    /// Completes every deletion that has been recorded.
    pub async fn purge_deleted_data(&self) -> Result<()> {
        let (sender, receiver) = oneshot::channel();
        self.writer.submit_job(&self.context, JobKind::Purge(sender));
        receive_result(receiver).await.map_err(|cause| Error::IncompleteErasure(cause.into()))
    }

    /// Waits for the open write transaction, if any, and delays later ones.
    pub async fn pause_writes(&self) -> WritePause {
        WritePause { _guard: self.context.write_gate.clone().lock_owned().await }
    }

    /// Blocks until the queued jobs have run and both connections have closed.
    pub fn close_store(&self) {
        self.reader.stop_thread();
        self.writer.stop_thread();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close_store();
    }
}

impl StoreThread {
    /// If the thread cannot start, the job is dropped, which `receive_result` reports.
    fn submit_job(&self, context: &Context, kind: JobKind) {
        let mut thread = self.thread.lock().unwrap_or_else(PoisonError::into_inner);
        if thread.is_none() {
            let (sender, receiver) = mpsc::unbounded_channel();
            let context = context.clone();
            let builder =
                std::thread::Builder::new().name(self.name.into()).stack_size(STACK_BYTES);
            let handle = builder.spawn(move || threads::serve_jobs(&context, receiver));
            *thread = handle.ok().map(|handle| (sender, handle));
        }
        if let Some((sender, _)) = &*thread {
            let _ = sender.send(Job { kind, submitted: Instant::now() });
        }
    }

    fn stop_thread(&self) {
        let thread = self.thread.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((sender, handle)) = thread {
            drop(sender);
            let _ = handle.join();
        }
    }
}

async fn receive_result<T, E: From<Error>>(
    receiver: oneshot::Receiver<Result<T, E>>,
) -> Result<T, E> {
    receiver
        .await
        .map_err(|_| Error::Database("its thread could not start or has stopped".into()))?
}
