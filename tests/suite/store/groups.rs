//! Queued write jobs share one transaction.

use std::sync::mpsc;

use countersign::{
    model::{ConversationMetadata, Masked, Origin},
    store::{Durability, Error, Transaction},
};
use futures_util::future::join_all;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::support::history::{History, block_on};

/// A history, and another program's connection to it.
struct Fixture {
    history: History,
    other: Connection,
    _directory: TempDir,
}

impl Fixture {
    fn new(sql: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let history = History::open_history(directory.path());
        let other = Connection::open(directory.path().join("history.db")).unwrap();
        other.execute_batch(sql).unwrap();
        Self { history, other, _directory: directory }
    }

    fn with_failing_insert(resolution: &str) -> Self {
        Self::new(&format!(
            "create trigger reject before insert on conversations when new.id = 'bad'
             begin select raise({resolution}, 'no space'); end"
        ))
    }

    fn list_ids(&self) -> String {
        let sql = "select coalesce(group_concat(id, ' ' order by num), '') from conversations";
        self.other.query_row(sql, [], |row| row.get(0)).unwrap()
    }

    /// Each job creates the conversations that it names. Returns what the other connection saw
    /// when the job resolved, or its error.
    fn write_group(&self, jobs: &[&'static str]) -> Vec<Result<String, String>> {
        let store = &self.history.0;
        // The writer is blocked until every job is queued.
        let (release, released) = mpsc::channel::<()>();
        drop(store.run_write(Durability::Synced, move |_| Ok::<_, Error>(released.recv())));
        let results: Vec<_> =
            jobs.iter().map(|ids| store.run_write(Durability::Buffered, create_job(ids))).collect();
        drop(release);
        block_on(join_all(results.into_iter().map(async |result| {
            result.await.map(|()| self.list_ids()).map_err(|error| error.to_string())
        })))
    }
}

fn create_job(ids: &'static str) -> impl FnOnce(&Transaction) -> Result<(), Error> {
    move |transaction| {
        ids.split(' ').try_for_each(|id| {
            transaction.create_conversation(
                &ConversationMetadata::new(id.into(), Origin::Sample, None),
                &Masked::default(),
            )
        })
    }
}

#[test]
fn each_job_resolves_once_all_have_committed() {
    assert_eq!(Fixture::new("").write_group(&["a", "b", "c"]), vec![Ok("a b c".into()); 3]);
}

#[test]
fn a_failing_job_is_rolled_back_whole_and_alone() {
    let fixture = Fixture::with_failing_insert("abort");
    let error = Err("history.db: no space".into());
    assert_eq!(
        fixture.write_group(&["a", "b bad", "c"]),
        [Ok("a c".into()), error.clone(), Ok("a c".into())]
    );
    assert_eq!(fixture.write_group(&["d bad"]), [error]);
    assert_eq!(fixture.list_ids(), "a c");
}

#[test]
fn when_sqlite_rolls_back_every_job_fails_with_the_cause() {
    let fixture = Fixture::with_failing_insert("rollback");
    assert_eq!(
        fixture.write_group(&["a", "bad", "c"]),
        vec![Err("history.db: no space".into()); 3]
    );
    assert_eq!(fixture.write_group(&["d"]), [Ok("d".into())]);
}

#[test]
fn when_the_commit_fails_no_job_succeeds() {
    let fixture = Fixture::new(
        "create table orphans (parent references meta deferrable initially deferred);
         create trigger reject after insert on conversations when new.id = 'bad'
         begin insert into orphans values ('missing'); end",
    );
    assert_eq!(
        fixture.write_group(&["a", "bad"]),
        vec![Err("history.db: FOREIGN KEY constraint failed".into()); 2]
    );
    assert_eq!(fixture.list_ids(), "");
}

#[test]
fn a_paused_store_holds_no_write_lock_and_still_reads() {
    let fixture = Fixture::new("pragma busy_timeout = 0");
    let store = &fixture.history.0;
    let pause = block_on(store.pause_writes());
    let write = store.run_write(Durability::Buffered, create_job("a"));
    assert!(
        !fixture
            .history
            .run_read(|snapshot: &countersign::store::Snapshot| snapshot.has_conversations())
    );
    fixture.other.execute_batch("begin immediate").unwrap();
    drop(pause);
    // The writer is now waiting for the other connection, which must not delay a pause or a read.
    drop(block_on(store.pause_writes()));
    assert!(
        !fixture
            .history
            .run_read(|snapshot: &countersign::store::Snapshot| snapshot.has_conversations())
    );
    fixture.other.execute_batch("commit").unwrap();
    block_on(write).unwrap();
    assert_eq!(fixture.list_ids(), "a");
}
