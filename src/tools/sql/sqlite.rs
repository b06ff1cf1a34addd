//! Running a call on SQLite, on a blocking thread, with connections kept for the next.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rusqlite::{
    Connection, ErrorCode, OpenFlags,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
    types::{Value as SqlValue, ValueRef},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    plan::{ByTool, Call, READ_ONLY, STOPPED, Step, whole},
    rows::{Report, Rows},
};
use crate::{
    os, text,
    tools::{
        outcome::{Outcome, StartError},
        worker::Worker,
    },
};

const MAX_IDLE: usize = 16;
/// How many of SQLite's instructions run between two looks at the stop signal.
const STOP_CHECK_INTERVAL: i32 = 2000;
/// Pragmas that take a value and change nothing that outlasts the transaction.
const HARMLESS_PRAGMAS: [&str; 9] = [
    "table_info",
    "table_xinfo",
    "table_list",
    "index_list",
    "index_info",
    "index_xinfo",
    "foreign_key_list",
    "foreign_key_check",
    "defer_foreign_keys",
];

pub struct Sqlite {
    path: PathBuf,
    seed: Option<String>,
    idle: Mutex<Vec<Open>>,
    seeding: Mutex<()>,
}

struct Open {
    connection: Connection,
    read_only: bool,
    file: os::FileId,
}

/// Why a call was rolled back.
struct Fault {
    message: String,
    /// SQLite could not open its journal or a temporary file.
    is_open_failure: bool,
}

impl Sqlite {
    pub fn new(path: &Path, seed: Option<String>) -> Self {
        Self { path: resolve(path), seed, idle: Mutex::default(), seeding: Mutex::default() }
    }

    pub fn address(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    pub async fn run_call(self: Arc<Self>, call: Call) -> Result<Outcome, StartError> {
        let outcome = spawn_worker()?.run_job(move || {
            let mut open = (self.take(call.plan.read_only))
                .map_err(|why| StartError::new(why, os::is_near_descriptor_limit()))?;
            let outcome = run_transaction(&mut open.connection, &call);
            // Or each idle connection would keep its own 2 MB of what the system has cached anyway.
            let _ = open.connection.release_memory();
            // Closing a connection rolls back whatever it still has open.
            let mut idle = lock(&self.idle);
            if open.connection.is_autocommit() && idle.len() < MAX_IDLE {
                idle.push(open);
            }
            outcome
        });
        outcome.await.unwrap_or_else(|_| Ok(Outcome::Unknown("The SQLite thread panicked.".into())))
    }

    pub async fn diagnose(self: Arc<Self>, statements: ByTool) -> Result<(String, ByTool), String> {
        let found = spawn_worker()?.run_job(move || {
            let connection = self.take(true)?.connection;
            let count = "select count(*) from sqlite_schema where type = 'table'";
            let tables: i64 = connection
                .query_row(count, [], |row| row.get(0))
                .map_err(|error| self.unusable(&Fault::from(error).message))?;
            let faults = statements.into_iter().filter_map(|(tool, text)| {
                Some((tool, Fault::from(connection.prepare(&text).err()?).message))
            });
            Ok((
                format!("SQLite, {} in {}", text::count(tables, "table"), self.path.display()),
                faults.collect(),
            ))
        });
        found.await.map_err(|_| "The SQLite thread panicked.")?
    }

    /// An idle connection, unless the file has been replaced since, or else a new one.
    fn take(&self, read_only: bool) -> Result<Open, String> {
        if let Some(seed) = self.seed.as_ref().filter(|_| !self.path.exists()) {
            let _turn = lock(&self.seeding);
            create(&self.path, seed).map_err(|why| {
                format!("Could not create {} from its seed: {why}.", self.path.display())
            })?;
        }
        let metadata = fs::metadata(&self.path).map_err(|error| self.unusable(&error))?;
        let file = os::file_id(&metadata);
        let mut idle = lock(&self.idle);
        idle.retain(|open| open.file == file);
        if let Some(at) = idle.iter().rposition(|open| open.read_only == read_only) {
            return Ok(idle.swap_remove(at));
        }
        drop(idle);
        let connection = connect(&self.path, read_only).map_err(|error| self.unusable(&error))?;
        Ok(Open { connection, read_only, file })
    }

    fn unusable(&self, why: &dyn std::fmt::Display) -> String {
        let path = self.path.display();
        format!("Could not open the database {path}: {why}. Check its url in the configuration.")
    }
}

fn spawn_worker() -> Result<Worker, StartError> {
    Worker::acquire_worker().map_err(|error| {
        let message = format!("Could not start a thread for SQLite: {error}.");
        StartError::new(message, os::is_resource_exhaustion(&error))
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Follows links, with the same answer before and after the file is created.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((folder, name)) => resolve(folder).join(name),
        None => path.into(),
    })
}

/// Builds the database under another name, so that no process ever sees half of it.
fn create(path: &Path, seed: &str) -> Result<(), Box<dyn std::error::Error>> {
    if path.exists() {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    os::create_private_dir(folder)?;
    let draft = tempfile::Builder::new().prefix(".seeding").tempfile_in(folder)?;
    let connection = Connection::open(draft.path())?;
    connection.execute_batch("pragma synchronous = off; pragma journal_mode = memory")?;
    connection.execute_batch(seed).map_err(|error| Fault::from(error).message)?;
    if !connection.is_autocommit() {
        return Err("it begins a transaction and never commits it".into());
    }
    connection.close().map_err(|(_, error)| error)?;
    draft.as_file().sync_all()?;
    // Our handle is closed first: closing it later would drop the locks that SQLite holds on the file.
    match draft.into_temp_path().persist_noclobber(path) {
        Err(_) if path.exists() => Ok(()),
        other => Ok(other?),
    }
}

fn connect(path: &Path, read_only: bool) -> rusqlite::Result<Connection> {
    // Even a reader opens the file for writing where it may, to undo a transaction that crashed.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.pragma_update(None, "query_only", read_only)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.authorizer(Some(|context: AuthContext| match context.action {
        AuthAction::Attach { .. } => Authorization::Deny,
        AuthAction::Pragma { pragma_name, pragma_value: Some(_) }
            if !HARMLESS_PRAGMAS.iter().any(|name| name.eq_ignore_ascii_case(pragma_name)) =>
        {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    }))?;
    Ok(connection)
}

fn run_transaction(connection: &mut Connection, call: &Call) -> Result<Outcome, StartError> {
    let report = heed(connection, &call.stop).and_then(|()| run_steps(connection, call));
    // Neither a commit nor a rollback may be interrupted.
    let _ = connection.progress_handler(0, None::<fn() -> bool>);
    let is_exhausted =
        report.as_ref().is_err_and(|fault| fault.is_open_failure) && os::is_near_descriptor_limit();
    let outcome = match report {
        Err(fault) => Outcome::Failed(call.failure(&fault.message)),
        Ok(report) if call.plan.read_only => Outcome::Done(report.into_parts()),
        Ok(_) if call.stop.is_cancelled() => Outcome::Failed(call.failure(STOPPED)),
        Ok(report) => match command(connection, "commit") {
            Ok(()) => Outcome::Done(report.into_parts()),
            // The transaction is still open after a lock or a deferred constraint has refused it.
            Err(error) if !connection.is_autocommit() => {
                Outcome::Failed(call.failure(&Fault::from(error).message))
            }
            Err(error) => Outcome::Unknown(format!("SQLite failed while committing: {error}.")),
        },
    };
    if !connection.is_autocommit() {
        let _ = command(connection, "rollback");
    }
    match outcome {
        Outcome::Failed(message) if is_exhausted => Err(StartError::ResourcesExhausted(message)),
        outcome => Ok(outcome),
    }
}

/// Makes running statements, and waits for a lock, last until `stop` and no longer.
fn heed(connection: &mut Connection, stop: &CancellationToken) -> Result<(), Fault> {
    let (running, waiting) = (stop.clone(), stop.clone());
    connection.progress_handler(STOP_CHECK_INTERVAL, Some(move || running.is_cancelled()))?;
    Ok(connection.busy_handler(Some(move |tries: i32| {
        std::thread::sleep(Duration::from_millis(tries.clamp(1, 20).unsigned_abs().into()));
        !waiting.is_cancelled()
    }))?)
}

fn command(connection: &Connection, sql: &str) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.raw_execute().map(drop)
}

fn run_steps(connection: &Connection, call: &Call) -> Result<Report, Fault> {
    command(connection, if call.plan.read_only { "begin" } else { "begin immediate" })?;
    let mut report = Report::default();
    // Unlike `changes`, this includes what an INSTEAD OF trigger writes.
    let initial_changes = connection.total_changes();
    for step in &call.plan.steps {
        let rows = run_step(connection, call, step)?;
        report.add_step(call, step, rows, &[connection.changes()])?;
    }
    report.check_rows_changed(call, connection.total_changes() != initial_changes)?;
    Ok(report)
}

fn run_step(connection: &Connection, call: &Call, step: &Step) -> Result<Rows, Fault> {
    let mut statement = connection.prepare_cached(&step.statement.text)?;
    if call.plan.read_only && !statement.readonly() {
        return Err(READ_ONLY.to_owned().into());
    }
    for (number, value) in (1_usize..).zip(call.values(step)) {
        statement.raw_bind_parameter(number, bound(value))?;
    }
    let fetch_limit = call.get_fetch_limit(step);
    // The columns are only certain after the first step, which compiles again if a table has changed.
    let mut rows = None;
    let mut cursor = statement.raw_query();
    while let Some(row) = cursor.next()? {
        let rows = rows.get_or_insert_with(|| Rows::new(row.as_ref().column_names(), call));
        let cells = || (0..).map_while(|column: usize| row.get_ref(column).ok());
        if rows.admit(cells().map(|cell| cell.as_bytes().map_or(8, <[u8]>::len)).sum()) {
            rows.push(cells().map(|cell| json(cell).to_string()));
        }
        if fetch_limit == Some(rows.seen) {
            break;
        }
    }
    drop(cursor);
    Ok(rows.unwrap_or_else(|| Rows::new(statement.column_names(), call)))
}

fn bound(value: &Value) -> SqlValue {
    match value {
        Value::Null => SqlValue::Null,
        Value::Bool(flag) => SqlValue::Integer((*flag).into()),
        Value::Number(number) => match (number.as_f64(), whole(number)) {
            (_, Some(whole)) => SqlValue::Integer(whole),
            (Some(real), None) if number.is_f64() => SqlValue::Real(real),
            // Too large for an integer, and a real would lose digits.
            _ => SqlValue::Text(number.to_string()),
        },
        Value::String(text) => SqlValue::Text(text.clone()),
        Value::Array(_) | Value::Object(_) => SqlValue::Text(value.to_string()),
    }
}

fn json(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => integer.into(),
        ValueRef::Real(real) if real.is_finite() => real.into(),
        ValueRef::Real(real) => real.to_string().into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => format!("\\x{}", hex::encode(bytes)).into(),
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { message, is_open_failure: false }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        let is_open_failure = error.sqlite_error_code() == Some(ErrorCode::CannotOpen);
        let message = match (error.sqlite_error_code(), error) {
            (Some(ErrorCode::AuthorizationForStatementDenied), _) => {
                "A tool cannot attach a database or set a pragma".into()
            }
            (Some(ErrorCode::DatabaseBusy), _) => "Another program has the database locked".into(),
            (Some(ErrorCode::OperationInterrupted), _) => STOPPED.into(),
            (_, rusqlite::Error::SqlInputError { msg, .. }) => msg,
            (_, error) => error.to_string(),
        };
        Self { message, is_open_failure }
    }
}
