//! `SqlConnection` for tokio-postgres, which runs on the store thread's own runtime.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    future::poll_fn,
    ops::ControlFlow,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures_util::{
    FutureExt, TryStreamExt,
    future::{BoxFuture, try_join_all},
};
use tokio::{runtime::Runtime, task::AbortHandle};
use tokio_postgres::{AsyncMessage, Client, Statement, error::SqlState, types::Type};

use super::values::{DecodedRow, get_type};
use crate::{
    net::{
        Net, describe_cause,
        postgres::{Connection, Settings, open_connection},
    },
    store::{
        error::{Error, Result},
        notifications::Notifications,
        sql::{RowVisitor, SqlConnection, SqlValue},
    },
};

/// After this long without a response, the connection is taken for lost.
const RESPONSE_TIMEOUT: Duration = Duration::from_mins(1);
const FIRST_FETCH_ROW_COUNT: usize = 128;
const MAX_FETCH_ROW_COUNT: usize = 4096;

type DriverResult<T> = std::result::Result<T, tokio_postgres::Error>;

/// By SQL text, a prepared statement for each list of parameter types.
type StatementCache = HashMap<String, Vec<(Vec<Type>, Statement)>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TransactionState {
    None,
    Open,
    /// A statement has failed, so the server would turn `commit` into a rollback.
    Aborted,
}

pub(super) struct PostgresConnection {
    client: Arc<Client>,
    driver: AbortHandle,
    /// `None` behind a pooler, where a statement's name may be another client's.
    statements: Option<RefCell<StatementCache>>,
    /// Commands that are sent with the next statement, which saves their round trips.
    queued_commands: RefCell<Vec<BoxFuture<'static, DriverResult<()>>>>,
    transaction_state: Cell<TransactionState>,
    has_timed_out: Cell<bool>,
    /// Names each cursor, since a visitor may open another.
    cursor_count: Cell<u32>,
    pub runtime: Runtime,
}

impl PostgresConnection {
    pub fn open_connection(
        settings: &Settings,
        net: &Net,
        notifications: Arc<Notifications>,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::TeamUnreachable(error.to_string()))?;
        let Connection { client, mut driver, .. } =
            runtime.block_on(open_connection(settings, net)).map_err(|error| {
                Error::TeamUnreachable(
                    error
                        .message
                        .replace("the database's url", "COUNTERSIGN_TEAM_URL (or team_url)"),
                )
            })?;
        let driver = runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| driver.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    notifications.wake_subscribers(Some(notification.payload()));
                }
            }
            notifications.set_listening(false);
        });
        Ok(Self {
            client: Arc::new(client),
            driver: driver.abort_handle(),
            statements: None,
            queued_commands: RefCell::default(),
            transaction_state: Cell::new(TransactionState::None),
            has_timed_out: Cell::default(),
            cursor_count: Cell::default(),
            runtime,
        })
    }

    pub fn enable_prepared_statements(&mut self) {
        self.statements = Some(RefCell::default());
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed() || self.has_timed_out.get()
    }

    pub fn is_in_transaction(&self) -> bool {
        self.transaction_state.get() != TransactionState::None && !self.is_closed()
    }

    /// `commands` start with `begin`.
    pub fn queue_begin(&self, commands: &'static str) {
        let client = self.client.clone();
        self.queued_commands
            .borrow_mut()
            .push(async move { client.batch_execute(commands).await }.boxed());
        self.transaction_state.set(TransactionState::Open);
    }

    /// Sends `rollback` and does not wait for the response.
    pub fn abandon_transaction(&self) {
        self.transaction_state.set(TransactionState::None);
        // If `begin` is still queued, no statement has run.
        if self.queued_commands.take().is_empty() {
            let _ = self.client.batch_execute("rollback").now_or_never();
        }
    }

    pub fn execute_script(&self, sql: &str) -> Result<()> {
        self.wait_for_response(self.client.batch_execute(sql))
    }

    fn wait_for_response<T>(&self, request: impl Future<Output = DriverResult<T>>) -> Result<T> {
        if self.is_closed() {
            return Err(Error::TeamUnreachable("the connection was lost".into()));
        }
        let queued = try_join_all(self.queued_commands.take());
        // The client sends requests in the order in which they are first polled.
        let responses = futures_util::future::try_join(queued, request);
        let result = self
            .runtime
            .block_on(async { tokio::time::timeout(RESPONSE_TIMEOUT, responses).await });
        let error = match result {
            Ok(Ok((_, value))) => return Ok(value),
            Ok(Err(error)) => Error::from(error),
            Err(_) => {
                self.has_timed_out.set(true);
                Error::TeamUnreachable(format!(
                    "it did not answer within {} s",
                    RESPONSE_TIMEOUT.as_secs()
                ))
            }
        };
        if self.is_in_transaction() {
            self.transaction_state.set(TransactionState::Aborted);
        }
        Err(error)
    }

    /// Returns the rows, and the number of changed rows.
    fn run_statement(
        &self,
        sql: &str,
        params: &[SqlValue],
        is_reused: bool,
    ) -> Result<(Vec<tokio_postgres::Row>, u64)> {
        let statement = match self.statements.as_ref().filter(|_| is_reused) {
            Some(cache) => Some(self.prepare_statement(cache, sql, params)?),
            None => None,
        };
        self.wait_for_response(async {
            let stream = if let Some(statement) = &statement {
                self.client.query_raw(statement, params).await?
            } else {
                let params = params.iter().map(|value| (value, get_type(value)));
                self.client.query_typed_raw(&sql.replace('?', "$"), params).await?
            };
            let (mut stream, mut rows) = (pin!(stream), vec![]);
            while let Some(row) = stream.try_next().await? {
                rows.push(row);
            }
            Ok((rows, stream.rows_affected().unwrap_or(0)))
        })
    }

    fn prepare_statement(
        &self,
        cache: &RefCell<StatementCache>,
        sql: &str,
        params: &[SqlValue],
    ) -> Result<Statement> {
        let types: Vec<_> = params.iter().map(get_type).collect();
        if let Some(variants) = cache.borrow().get(sql)
            && let Some((_, statement)) =
                variants.iter().find(|(cached_types, _)| *cached_types == types)
        {
            return Ok(statement.clone());
        }
        let statement =
            self.wait_for_response(self.client.prepare_typed(&sql.replace('?', "$"), &types))?;
        cache.borrow_mut().entry(sql.into()).or_default().push((types, statement.clone()));
        Ok(statement)
    }

    fn control_transaction(&self, sql: &str) -> Result<()> {
        if sql == "commit" && self.transaction_state.get() == TransactionState::Aborted {
            return Err(Error::Team(
                "a statement failed, so the transaction was not committed".into(),
            ));
        }
        let result = self.execute_script(sql);
        match sql {
            "commit" | "rollback" => self.transaction_state.set(TransactionState::None),
            _ if result.is_ok() => self.transaction_state.set(TransactionState::Open),
            _ => {}
        }
        result
    }
}

impl Drop for PostgresConnection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn visit_rows(rows: &[tokio_postgres::Row], visit: &mut RowVisitor) -> Result<ControlFlow<()>> {
    for row in rows {
        if visit(&DecodedRow::new(row)?)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

impl SqlConnection for PostgresConnection {
    fn execute_statement(&self, sql: &str, params: &[SqlValue]) -> Result<u64> {
        if ["commit", "rollback", "savepoint", "release"].iter().any(|word| sql.starts_with(word)) {
            return self.control_transaction(sql).map(|()| 0);
        }
        Ok(self.run_statement(sql, params, true)?.1)
    }

    fn query_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()> {
        visit_rows(&self.run_statement(sql, params, true)?.0, visit).map(drop)
    }

    /// The cursor ends with the transaction.
    fn scan_rows(&self, sql: &str, params: &[SqlValue], visit: &mut RowVisitor) -> Result<()> {
        self.cursor_count.update(|count| count.wrapping_add(1));
        let cursor = format!("scan_{}", self.cursor_count.get());
        self.run_statement(&format!("declare {cursor} no scroll cursor for {sql}"), params, false)?;
        let mut row_count = FIRST_FETCH_ROW_COUNT;
        loop {
            let (rows, _) =
                self.run_statement(&format!("fetch {row_count} from {cursor}"), &[], false)?;
            if visit_rows(&rows, visit)?.is_break() || rows.len() < row_count {
                return Ok(());
            }
            row_count = MAX_FETCH_ROW_COUNT.min(row_count * 2);
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    /// The server's detail may quote a row, so only its message is kept.
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(server_error) = error.as_db_error() else {
            return Self::TeamUnreachable(describe_cause(&error));
        };
        let (code, message) = (server_error.code(), server_error.message().to_owned());
        match *code {
            SqlState::RAISE_EXCEPTION => Self::Refused(message),
            SqlState::INSUFFICIENT_PRIVILEGE => Self::Refused(format!(
                "your role in the team does not allow this ({message}). An admin gives roles with `countersign team add`"
            )),
            SqlState::LOCK_NOT_AVAILABLE | SqlState::T_R_DEADLOCK_DETECTED => {
                Self::TeamBusy(message)
            }
            SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT => Self::TeamUnreachable(message),
            // A lost connection, and a server that is stopping or starting.
            _ if code.code().starts_with("08") || code.code().starts_with("57P") => {
                Self::TeamUnreachable(message)
            }
            _ => Self::Team(message),
        }
    }
}
