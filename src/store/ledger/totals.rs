//! Daily totals. `limit_totals` is a cache of the executions' charges, which each start and release
//! updates, so that a total is read in constant time.

use std::collections::HashMap;

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::{rows::ExecutionRow, workspaces::VersionId};
use crate::{
    model::{Execution, StoredCharge},
    store::{
        error::{Error, Result},
        sql::params,
        transaction::{Snapshot, Transaction},
    },
};

impl Snapshot<'_> {
    /// What the executions of `version` have charged to `bucket` of `measure` from `since` on.
    /// If that is not cached, `get_charges` gives the charges of each execution.
    pub fn read_daily_total(
        &self,
        (version, measure, since): (VersionId, &str, Timestamp),
        bucket: &str,
        get_charges: &dyn Fn(&ExecutionRow) -> Vec<StoredCharge>,
    ) -> Result<Decimal> {
        let sql =
            "select num from limit_accounts where version = ?1 and measure = ?2 and since = ?3";
        if let Some(account) = self.db.find_value(sql, params![version, measure, since])? {
            return self.read_bucket(account, bucket);
        }
        let mut totals = HashMap::<String, Decimal>::new();
        let rows = self.list_daily_executions(version, since)?;
        for charge in rows.iter().flat_map(get_charges) {
            let total = totals.entry(charge.bucket).or_default();
            *total = total.saturating_add(charge.amount);
        }
        if self.is_writable {
            self.delete_account(version, measure)?;
            let sql = "insert into limit_accounts (version, measure, since) values (?1, ?2, ?3) returning num";
            let account =
                self.db.find_value(sql, params![version, measure, since])?.unwrap_or_default();
            for (bucket, total) in &totals {
                self.write_bucket(account, bucket, *total)?;
            }
        }
        Ok(totals.remove(bucket).unwrap_or_default())
    }

    pub fn list_daily_executions(
        &self,
        version: VersionId,
        since: Timestamp,
    ) -> Result<Vec<ExecutionRow>> {
        self.select_executions(
            "counted and version = ?1 and started_at >= ?2",
            params![version, since],
        )
    }

    fn read_bucket(&self, account: i64, bucket: &str) -> Result<Decimal> {
        let sql = "select amount from limit_totals where account = ?1 and bucket = ?2";
        let amount: Option<String> = self.db.find_value(sql, params![account, bucket])?;
        let amount = amount.map_or(Ok(Decimal::ZERO), |text| text.parse());
        amount.map_err(|error| Error::Corrupt(format!("a limit total does not parse: {error}")))
    }

    fn write_bucket(&self, account: i64, bucket: &str, amount: Decimal) -> Result<()> {
        let sql = "insert into limit_totals values (?1, ?2, ?3)
                   on conflict (account, bucket) do update set amount = ?3";
        self.db.execute_statement(sql, params![account, bucket, amount.to_string()]).map(drop)
    }

    fn delete_account(&self, version: VersionId, measure: &str) -> Result<()> {
        for sql in [
            "delete from limit_totals where account in
             (select num from limit_accounts where version = ?1 and measure = ?2)",
            "delete from limit_accounts where version = ?1 and measure = ?2",
        ] {
            self.db.execute_statement(sql, params![version, measure])?;
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Applies `combine` to each cached total and the charge of `execution`. An account that cannot
    /// be updated exactly is deleted, and the next read computes it again.
    pub(super) fn update_totals(
        &self,
        version: VersionId,
        execution: &Execution,
        combine: fn(Decimal, Decimal) -> Option<Decimal>,
    ) -> Result<()> {
        let sql = "select num, measure from limit_accounts where version = ?1 and since <= ?2";
        let accounts = self.db.collect_rows(sql, params![version, execution.started], |row| {
            Ok((row.get_column::<i64>(0)?, row.get_column::<String>(1)?))
        })?;
        for (account, measure) in accounts {
            let Some(charge) = execution.charges.get(&measure) else {
                self.delete_account(version, &measure)?;
                continue;
            };
            let total = self.read_bucket(account, &charge.bucket)?;
            match combine(total, charge.amount).filter(|_| total != Decimal::MAX) {
                Some(new_total) if new_total == total => {}
                Some(new_total) => self.write_bucket(account, &charge.bucket, new_total)?,
                None => self.delete_account(version, &measure)?,
            }
        }
        Ok(())
    }
}
