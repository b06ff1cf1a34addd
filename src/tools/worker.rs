//! Blocking work on a thread of its own. `spawn_blocking` panics when the limit on processes leaves
//! no thread, which could be just after a payment.

use std::{
    io, panic,
    sync::{Mutex, MutexGuard, mpsc},
    thread,
};

use tokio::sync::oneshot;

/// More than this is processed off the runtime's thread.
pub const LARGE_BYTES: usize = 64 << 10;
const MAX_IDLE_COUNT: usize = 8;

/// Starting a thread costs more than a small SQLite query.
static IDLE_WORKERS: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// A thread that waits for jobs, until this is dropped.
pub struct Worker(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    /// An idle worker, or else a new one.
    pub fn acquire_worker() -> io::Result<Self> {
        if let Some(worker) = lock_idle_workers().pop() {
            return Ok(worker);
        }
        let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::Builder::new()
            .name("tool".into())
            .spawn(move || jobs.iter().for_each(|job| job()))?;
        Ok(Self(sender))
    }

    /// The error is the payload of a panic.
    pub async fn run_job<T: Send + 'static>(
        self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> thread::Result<T> {
        let (sender, result) = oneshot::channel();
        let job = panic::AssertUnwindSafe(job);
        let _ = self.0.send(Box::new(move || drop(sender.send(panic::catch_unwind(job)))));
        let result = result.await.expect("the thread waits for its job, and always replies");
        let mut idle_workers = lock_idle_workers();
        if idle_workers.len() < MAX_IDLE_COUNT {
            idle_workers.push(self);
        }
        result
    }
}

fn lock_idle_workers() -> MutexGuard<'static, Vec<Worker>> {
    IDLE_WORKERS.lock().expect("no holder of the lock panics")
}

/// Does `work` on `bytes` of data without blocking the runtime, unless the data is small or no
/// thread is available.
pub async fn off_thread_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    match (bytes > LARGE_BYTES).then(Worker::acquire_worker) {
        Some(Ok(worker)) => {
            worker.run_job(work).await.unwrap_or_else(|it| panic::resume_unwind(it))
        }
        _ => work(),
    }
}
