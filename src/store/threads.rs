//! The loop of a store thread: it connects, groups jobs into transactions and commits them.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::sync::{Mutex, MutexGuard, mpsc, oneshot};

use super::{
    backend::{Backend, Connector, Durability},
    error::{Error, Result},
    transaction::{Snapshot, Transaction, end_transaction},
};
use crate::model::Clock;

/// How long after its submission a job may wait for the write lock.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(15);
/// The longest single wait for the write lock, and so the longest that it delays a `WritePause`.
const LOCK_ATTEMPT_TIMEOUT: Duration = Duration::from_millis(100);
/// Bounds the time for which one group holds the write lock.
const MAX_GROUP_SIZE: usize = 256;

/// While many conversations write, a job waits this long for others to share its transaction.
const GROUP_DELAY: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub(super) struct Context {
    pub connector: Arc<dyn Connector>,
    pub clock: Arc<dyn Clock>,
    /// Held for as long as the write lock may be.
    pub write_gate: Arc<Mutex<()>>,
    pub expects_many_writers: Arc<AtomicBool>,
}

pub(super) struct Job {
    pub kind: JobKind,
    pub submitted: Instant,
}

pub(super) type ReadJob = Box<dyn FnOnce(Result<&Snapshot>) + Send>;
type WriteJob = Box<dyn FnOnce(Result<&Transaction>) -> Completion + Send>;

pub(super) enum JobKind {
    Read(ReadJob),
    Statements(ReadJob),
    Write(Durability, WriteJob),
    Purge(oneshot::Sender<Result<()>>),
}

/// A write job that has run, and awaits the result of the commit.
pub(super) struct Completion {
    pub failure: Option<String>,
    pub reply: Box<dyn FnOnce(Result<()>)>,
}

pub(super) fn serve_jobs(context: &Context, mut jobs: mpsc::UnboundedReceiver<Job>) {
    let (mut connection, mut next_job) = (None::<Box<dyn Backend>>, None);
    while let Some(Job { kind, submitted }) =
        next_job.take().or_else(|| receive_job(connection.as_deref(), &mut jobs))
    {
        connection.take_if(|backend| backend.is_closed());
        // A failure is not remembered: its cause may be gone by the next job.
        let backend = match &connection {
            Some(backend) => Ok(backend),
            None => context.open_connection().map(|backend| &*connection.insert(backend)),
        };
        let backend = backend.map(Box::as_ref);
        match kind {
            JobKind::Purge(sender) => {
                drop(sender.send(backend.and_then(Backend::purge_deleted_data)))
            }
            JobKind::Read(job) => context.run_read(backend, job),
            JobKind::Statements(job) => match backend {
                Ok(backend) => job(Ok(&Snapshot::new(backend, context.get_time(backend)))),
                Err(error) => job(Err(error)),
            },
            JobKind::Write(durability, job) => {
                if durability == Durability::Buffered
                    && context.expects_many_writers.load(Ordering::Relaxed)
                {
                    std::thread::sleep(GROUP_DELAY.saturating_sub(submitted.elapsed()));
                }
                let deadline = submitted + BUSY_TIMEOUT;
                let begun = backend.and_then(|backend| {
                    Ok((backend, context.begin_write(backend, durability, deadline)?))
                });
                let (backend, _gate) = match begun {
                    Ok(begun) => begun,
                    Err(error) => {
                        (job(Err(error)).reply)(Ok(()));
                        continue;
                    }
                };
                let mut group = vec![job];
                // A team's database syncs every commit, so there any jobs can share one.
                let can_share = |durability| {
                    durability == Durability::Buffered || backend.get_team_session().is_some()
                };
                while can_share(durability) && group.len() < MAX_GROUP_SIZE {
                    match jobs.try_recv().ok() {
                        Some(Job { kind: JobKind::Write(durability, job), .. })
                            if can_share(durability) =>
                        {
                            group.push(job);
                        }
                        other => {
                            next_job = other;
                            break;
                        }
                    }
                }
                context.commit_group(backend, group);
            }
        }
    }
}

fn receive_job(
    backend: Option<&dyn Backend>,
    jobs: &mut mpsc::UnboundedReceiver<Job>,
) -> Option<Job> {
    let mut job = None;
    let has_waited = backend
        .is_some_and(|backend| backend.run_while_idle(pin!(async { job = jobs.recv().await })));
    if has_waited { job } else { jobs.blocking_recv() }
}

impl Context {
    fn get_time(&self, backend: &dyn Backend) -> Timestamp {
        self.clock.get_time() + backend.get_clock_offset()
    }

    fn open_connection(&self) -> Result<Box<dyn Backend>> {
        let connection = self.connector.connect(&*self.clock)?;
        let (backend, now) = (&*connection, self.get_time(&*connection));
        let snapshot = Snapshot::new(backend, now);
        backend.begin_read()?;
        let is_behind = snapshot.is_behind_execution_log();
        let result = snapshot.create_missing_execution_log();
        backend.end_read();
        // Only a write transaction shows a worker whether the database has a new origin.
        if result.and(is_behind)? || snapshot.is_worker() {
            let _gate =
                self.begin_write(backend, Durability::Synced, Instant::now() + BUSY_TIMEOUT)?;
            end_transaction(backend, Transaction::new(backend, now).recover_lost_executions())?;
        }
        Ok(connection)
    }

    fn run_read(&self, backend: Result<&dyn Backend>, job: ReadJob) {
        match backend.and_then(|backend| backend.begin_read().map(|()| backend)) {
            Ok(backend) => {
                job(Ok(&Snapshot::new(backend, self.get_time(backend))));
                backend.end_read();
            }
            Err(error) => job(Err(error)),
        }
    }

    fn begin_write(
        &self,
        backend: &dyn Backend,
        durability: Durability,
        deadline: Instant,
    ) -> Result<MutexGuard<'_, ()>> {
        loop {
            let gate = self.write_gate.blocking_lock();
            let remaining = deadline.saturating_duration_since(Instant::now());
            if backend.try_begin_write(durability, remaining.min(LOCK_ATTEMPT_TIMEOUT))? {
                return Ok(gate);
            }
            if remaining.is_zero() {
                return Err(match backend.get_team_session() {
                    Some(_) => Error::TeamBusy("the workers' write lock".into()),
                    None => Error::WriteLockTimeout(BUSY_TIMEOUT),
                });
            }
        }
    }

    /// A job that fails is rolled back alone, unless its error has ended the whole transaction.
    fn commit_group(&self, backend: &dyn Backend, group: Vec<WriteJob>) {
        // A savepoint copies each page that it changes, which a single job does not need.
        let uses_savepoints = group.len() > 1;
        let run_savepoint_statement = |sql| {
            if uses_savepoints { backend.execute_statement(sql, &[]).map(drop) } else { Ok(()) }
        };
        let (mut status, mut replies, mut log_lines) = (Ok(()), vec![], vec![]);
        for job in group {
            status = status.and_then(|()| run_savepoint_statement("savepoint job"));
            let transaction = Transaction::new(backend, self.get_time(backend));
            let Completion { failure, reply } = job(status.clone().map(|()| &transaction));
            replies.push(reply);
            status = status.and_then(|()| {
                match failure {
                    None => log_lines.append(&mut transaction.log_lines.borrow_mut()),
                    Some(_) if uses_savepoints && backend.is_in_transaction() => {
                        run_savepoint_statement("rollback to job")?;
                    }
                    Some(_) if backend.is_closed() => {
                        return Err(Error::TeamUnreachable("The connection was lost".into()));
                    }
                    Some(message) => {
                        return Err(Error::Database(message.replace("history.db: ", "")));
                    }
                }
                run_savepoint_statement("release job")
            });
        }
        let status = end_transaction(backend, status);
        if status.is_ok() && !log_lines.is_empty() {
            // The calls are committed as running: not starting them now would make them unknown.
            let _ = backend.append_execution_log(&log_lines);
        }
        for reply in replies {
            reply(status.clone());
        }
    }
}
