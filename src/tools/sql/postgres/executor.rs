//! Running a call on PostgreSQL, with connections kept for the next.

use std::{
    env,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::{sleep, timeout};

use super::{
    fault::Fault,
    link::Link,
    transaction::{begin_transaction, roll_back, run_transaction},
};
use crate::{
    net::{
        Net,
        postgres::{Settings, open_connection},
    },
    tools::{
        outcome::{Outcome, StartError},
        sql::plan::{ByTool, Call},
    },
};

const MAX_IDLE: usize = 10;
/// How long an idle connection has to answer before it is given up for a new one.
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
const CANCEL_INTERVAL: Duration = Duration::from_millis(200);
const DIAGNOSE_TIMEOUT: Duration = Duration::from_secs(20);
/// Clears what an earlier call may have left in the session, and shows that the connection is alive.
/// Through a pooler, `reset all` restores the database's encoding rather than the client's.
const RESET: &str = "set session authorization default; reset all; set client_encoding = 'UTF8'; \
    discard temp; select pg_advisory_unlock_all()";

pub struct Postgres {
    /// The error is reported on use, so that a database that is not needed stops nothing.
    settings: Result<Settings, String>,
    net: Net,
    idle: Mutex<Vec<Link>>,
}

impl Postgres {
    pub fn new(url: &str, directory: &Path, net: Net) -> Self {
        let settings = Settings::parse_url(url, directory, &|name| env::var(name).ok())
            .map_err(|why| format!("The database's url cannot be used: {why}."));
        Self { settings, net, idle: Mutex::default() }
    }

    pub fn get_address(&self) -> String {
        self.settings.as_ref().map_or_else(|_| "postgres:".into(), Settings::format_identity)
    }

    pub fn get_password(&self) -> Option<&[u8]> {
        self.settings.as_ref().ok()?.get_password()
    }

    pub async fn run_call(&self, call: &Call) -> Result<Outcome, StartError> {
        let describe_stop =
            || StartError::Permanent(call.failure("The database had not answered yet"));
        let link = call.stop.run_until_cancelled(self.take_link()).await;
        let mut result = self.run_on_link(link.ok_or_else(describe_stop)??, call).await;
        // The driver cannot look up a new type once its lookup statements have been deallocated.
        if result.as_ref().is_err_and(|fault| fault.is_stale_statement) {
            let link = call.stop.run_until_cancelled(self.open_link()).await;
            result = self.run_on_link(link.ok_or_else(describe_stop)??, call).await;
        }
        Ok(result.unwrap_or_else(|fault| Outcome::Failed(call.failure(&fault.message))))
    }

    pub async fn diagnose_database(&self, statements: ByTool) -> Result<(String, ByTool), String> {
        let inspect = async {
            let mut link = self.open_link().await?;
            let query = "select format('PostgreSQL %s, database %s as %s, %s', \
                current_setting('server_version'), current_database(), current_user, \
                case when (select ssl from pg_stat_ssl where pid = pg_backend_pid()) \
                then 'with TLS' else 'without TLS' end)";
            let summary =
                link.client.query_typed_one(query, &[]).await.and_then(|row| row.try_get(0));
            let summary = summary.map_err(|error| Fault::from(error).message)?;
            let mut faults = Vec::new();
            for (tool, text) in statements {
                let mut result = compile_statement(&mut link, &text).await;
                if result.as_ref().is_err_and(|fault| fault.is_stale_statement) {
                    link = self.open_link().await?;
                    result = compile_statement(&mut link, &text).await;
                }
                faults.extend(result.err().map(|fault| (tool, fault.message)));
            }
            Ok((summary, faults))
        };
        let message = "The database did not answer in time. Check its url and the server.";
        timeout(DIAGNOSE_TIMEOUT, inspect).await.map_err(|_| message)?
    }

    async fn run_on_link(&self, mut link: Link, call: &Call) -> Result<Outcome, Fault> {
        let canceller = link.create_canceller();
        // A request that arrives between two statements is lost, so it is repeated.
        let cancel_on_stop = async {
            call.stop.cancelled().await;
            let repeat = async {
                loop {
                    canceller.cancel_statement().await;
                    sleep(CANCEL_INTERVAL).await;
                }
            };
            let _ = timeout(CANCEL_TIMEOUT, repeat).await;
        };
        let mut is_committing = false;
        let result = tokio::select! {
            result = run_transaction(&mut link.client, call, &mut is_committing) => Some(result),
            () = cancel_on_stop => None,
        };
        let result = result.unwrap_or_else(|| {
            if is_committing {
                Ok(Outcome::Unknown("The database did not answer the commit.".into()))
            } else {
                Err("The database stopped answering".to_owned().into())
            }
        });
        // A late request to cancel must not hit the next call.
        let is_reusable = !call.stop.is_cancelled()
            && !result.as_ref().is_err_and(|fault| fault.is_stale_statement);
        let mut idle = self.lock_idle_links();
        if is_reusable && idle.len() < MAX_IDLE {
            idle.push(link);
        }
        result
    }

    /// An idle connection that still answers, or else a new one.
    async fn take_link(&self) -> Result<Link, StartError> {
        let Some(link) = self.lock_idle_links().pop() else { return self.open_link().await };
        if matches!(timeout(PING_TIMEOUT, link.client.batch_execute(RESET)).await, Ok(Ok(()))) {
            return Ok(link);
        }
        self.lock_idle_links().clear();
        self.open_link().await
    }

    async fn open_link(&self) -> Result<Link, StartError> {
        let settings = self.settings.as_ref().map_err(|why| StartError::Permanent(why.clone()))?;
        let connection = Box::pin(open_connection(settings, &self.net)).await;
        connection
            .map(Link::new)
            .map_err(|error| StartError::new(error.message, error.is_resource_exhaustion))
    }

    fn lock_idle_links(&self) -> MutexGuard<'_, Vec<Link>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn compile_statement(link: &mut Link, sql: &str) -> Result<(), Fault> {
    let transaction = begin_transaction(&mut link.client, true).await?;
    let result = transaction.prepare(sql).await.map(drop);
    roll_back(transaction).await;
    Ok(result?)
}
