//! One call's transaction.
//!
//! A pooler in transaction mode gives the server's connection to another client afterwards, so no
//! named statement may outlive the transaction. That includes the driver's own type lookups.

use std::pin::pin;

use futures_util::TryStreamExt;
use tokio_postgres::{
    Client, Column, Transaction,
    error::{Severity, SqlState},
};

use super::{fault::Fault, values};
use crate::tools::{
    outcome::Outcome,
    sql::{
        cte::COUNT_COLUMNS,
        plan::{Call, STOPPED, Step},
        rows::{Report, Rows},
    },
};

/// Until COMMIT is sent, any fault proves that nothing happened: the server rolls back.
pub async fn run_transaction(
    client: &mut Client,
    call: &Call,
    is_committing: &mut bool,
) -> Result<Outcome, Fault> {
    let transaction = begin_transaction(client, call.plan.read_only).await?;
    let result = run_steps(&transaction, call).await;
    let report = match result {
        Ok(report) if !call.plan.read_only => report,
        result => {
            roll_back(transaction).await;
            return result.map(|report| Outcome::Done(report.into_parts()));
        }
    };
    transaction.batch_execute("deallocate all").await?;
    if call.stop.is_cancelled() {
        return Err(STOPPED.to_owned().into());
    }
    *is_committing = true;
    Ok(match transaction.commit().await {
        Ok(()) => Outcome::Done(report.into_parts()),
        Err(error) if is_refusal(&error) => {
            Outcome::Failed(call.failure(&Fault::from(error).message))
        }
        Err(error) => Outcome::Unknown(format!(
            "The commit was sent and not confirmed. {}.",
            Fault::from(error).message
        )),
    })
}

pub async fn begin_transaction(
    client: &mut Client,
    is_read_only: bool,
) -> Result<Transaction<'_>, Fault> {
    let builder = client.build_transaction();
    let transaction = if is_read_only { builder.read_only(true) } else { builder }.start().await?;
    // Another client of a pooler may have left statements with the names that the driver uses.
    // After its first query, a transaction can no longer be made read-write.
    let setup = if is_read_only { "deallocate all; select" } else { "deallocate all" };
    transaction.batch_execute(setup).await?;
    Ok(transaction)
}

pub async fn roll_back(transaction: Transaction<'_>) {
    // An aborted transaction cannot deallocate, and one query keeps a pooler on one connection.
    if transaction.batch_execute("rollback; deallocate all").await.is_ok() {
        // A transaction owns no resource, and dropping it would send a second ROLLBACK.
        std::mem::forget(transaction);
    }
}

/// An ERROR in answer to COMMIT means a rollback. A FATAL can follow a commit that took effect, and
/// the connection errors of a proxy or foreign server say nothing either way.
fn is_refusal(error: &tokio_postgres::Error) -> bool {
    error.as_db_error().is_some_and(|error| {
        error.parsed_severity() == Some(Severity::Error)
            && !error.code().code().starts_with("08")
            && *error.code() != SqlState::T_R_STATEMENT_COMPLETION_UNKNOWN
    })
}

async fn run_steps(transaction: &Transaction<'_>, call: &Call) -> Result<Report, Fault> {
    let mut report = Report::default();
    for step in &call.plan.steps {
        if call.stop.is_cancelled() {
            return Err(STOPPED.to_owned().into());
        }
        let (rows, write_counts) = run_step(transaction, call, step).await?;
        report.add_step(call, step, rows, &write_counts)?;
    }
    // A transaction gets an id with its first write.
    let query = "select txid_current_if_assigned() is not null";
    let has_procedure_written = call.plan.steps.iter().any(Step::calls_procedure)
        && transaction.query_typed_one(query, &[]).await?.try_get(0)?;
    report.check_rows_changed(call, has_procedure_written)?;
    Ok(report)
}

/// Returns the step's rows, and how many rows each of its writes changed.
async fn run_step(
    transaction: &Transaction<'_>,
    call: &Call,
    step: &Step,
) -> Result<(Rows, Vec<u64>), Fault> {
    let statement = transaction.prepare(step.get_sql()).await?;
    let portal = transaction.bind_raw(&statement, call.values(step).map(values::Argument)).await?;
    // Zero asks for every row.
    let fetch_limit = call.get_fetch_limit(step).and_then(|rows| rows.try_into().ok()).unwrap_or(0);
    let mut stream = pin!(transaction.query_portal_raw(&portal, fetch_limit).await?);

    let first_column = match &step.statement.counting_query {
        Some(query) if query.returns_rows => COUNT_COLUMNS,
        Some(_) => statement.columns().len(),
        None => 0,
    };
    let columns = &statement.columns()[first_column..];
    let mut rows = Rows::new(columns.iter().map(Column::name), call);
    let (mut kept, mut write_counts) = (Vec::new(), None);
    while let Some(row) = stream.try_next().await? {
        if first_column > 0 {
            let counts = row.try_get::<_, Vec<i64>>(0)?;
            write_counts = Some(counts.into_iter().map(i64::unsigned_abs).collect());
            if columns.is_empty() || row.try_get::<_, Option<bool>>(1)?.is_none() {
                continue;
            }
        }
        if rows.admit(row.raw_size_bytes()) {
            kept.push(row);
        }
    }
    let rows = values::fill(transaction, rows, kept, first_column).await?;
    Ok((rows, write_counts.unwrap_or_else(|| vec![stream.rows_affected().unwrap_or(0)])))
}
