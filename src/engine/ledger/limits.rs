//! The totals behind limits, and the start times behind rates.

use std::time::Duration;

use jiff::SignedDuration;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde_json::Value;

use super::{context::join_argument_names, view::Ledger};
use crate::{
    config::Period,
    model::{CallId, ConversationId, Execution, StoredCharge},
    policy::Limit,
    store::{ExecutionRow, Result, StoredVersion},
    tools::Tool,
};

const RATE_WINDOW: SignedDuration = SignedDuration::from_mins(1);

impl Ledger<'_> {
    /// What has been charged to `bucket` of `limit`. `retried_call` is left out, since a retry
    /// takes over its charge.
    pub fn read_total(
        &self,
        limit: &Limit,
        bucket: &str,
        root_id: &ConversationId,
        retried_call: Option<&CallId>,
    ) -> Result<Decimal> {
        let mut buckets = vec![self.compute_digest(bucket)];
        buckets.extend(
            self.snapshot
                .list_foreign_digesters()?
                .iter()
                .map(|compute_digest| compute_digest(bucket)),
        );
        let conversation_rows = match limit.period() {
            Period::Conversation => Some(self.snapshot.list_conversation_executions(root_id)?),
            Period::Day => None,
        };
        let mut total = Decimal::ZERO;
        for version in self.get_versions()? {
            let is_active = match &conversation_rows {
                Some(rows) => rows.iter().any(|row| row.version == version.id),
                None => version.last_started >= self.day_start,
            };
            if !is_active {
                continue;
            }
            let Some(has_same_arguments) = self.compare_with_covered_tool(version, limit)? else {
                continue;
            };
            let get_charges = |row: &ExecutionRow| self.get_charges(limit, row, has_same_arguments);
            let sum_rows = |rows: &[ExecutionRow]| {
                let is_retried = |row: &ExecutionRow| {
                    !row.is_recovered
                        && row.execution.attempt > 0
                        && Some(&row.execution.call) == retried_call
                };
                let rows = rows.iter().filter(|row| row.version == version.id && !is_retried(row));
                let charges =
                    rows.flat_map(get_charges).filter(|charge| buckets.contains(&charge.bucket));
                charges.fold(Decimal::ZERO, |sum, charge| sum.saturating_add(charge.amount))
            };
            let account = (version.id, limit.measure(), self.day_start);
            total = total.saturating_add(match (&conversation_rows, retried_call) {
                (Some(rows), _) => sum_rows(rows),
                (None, Some(_)) => {
                    sum_rows(&self.snapshot.list_daily_executions(version.id, self.day_start)?)
                }
                (None, None) => buckets.iter().try_fold(Decimal::ZERO, |sum, bucket| {
                    let amount = self.snapshot.read_daily_total(account, bucket, &get_charges);
                    amount.map(|amount| sum.saturating_add(amount))
                })?,
            });
        }
        Ok(total)
    }

    /// The number of calls of `tool` that rules have allowed today.
    pub fn count_unasked_calls(&self, tool: &Tool) -> Result<u32> {
        let (measure, bucket) = (Execution::UNASKED_MEASURE, self.compute_digest(""));
        let get_charges =
            |row: &ExecutionRow| Vec::from_iter(row.execution.charges.get(measure).cloned());
        let mut count = Decimal::ZERO;
        for version in self.get_versions()? {
            if version.last_started >= self.day_start && self.is_version_of(version, tool)? {
                count += self.snapshot.read_daily_total(
                    (version.id, measure, self.day_start),
                    &bucket,
                    &get_charges,
                )?;
            }
        }
        Ok(count.to_u32().unwrap_or(u32::MAX))
    }

    /// How long the tool's `rate_per_minute` delays its next start, if at all.
    pub fn find_rate_delay(&self, tool: &Tool) -> Result<Option<Duration>> {
        let Some(rate) = tool.guard.rate_per_minute else { return Ok(None) };
        let now = self.snapshot.now;
        let since = now - RATE_WINDOW;
        let mut times = vec![];
        for version in self.get_versions()? {
            if version.last_started >= since && self.is_version_of(version, tool)? {
                times.extend(self.snapshot.list_start_times(version.id, since, rate)?);
            }
        }
        times.sort_unstable();
        let oldest = times.len().checked_sub(rate as usize).and_then(|index| times.get(index));
        Ok(oldest.and_then(|oldest| (RATE_WINDOW - now.duration_since(*oldest)).try_into().ok()))
    }

    /// `None` if `limit` does not count the version. Otherwise, whether its argument names are
    /// those of the tool that it has become.
    fn compare_with_covered_tool(
        &self,
        earlier: &StoredVersion,
        limit: &Limit,
    ) -> Result<Option<bool>> {
        for tool in self.context.catalogue.all().iter().filter(|tool| limit.covers(&tool.name)) {
            if self.is_version_of(earlier, tool)? {
                let names = earlier.version.argument_names.as_ref();
                return Ok(Some(names.is_none_or(|names| *names == join_argument_names(tool))));
            }
        }
        Ok(limit.covers(&earlier.version.name).then_some(true))
    }

    fn get_charges(
        &self,
        limit: &Limit,
        row: &ExecutionRow,
        has_same_arguments: bool,
    ) -> Vec<StoredCharge> {
        if let Some(charge) = row.execution.charges.get(limit.measure()) {
            return vec![charge.clone()];
        }
        // A preview has no stored arguments, and a corrupt call no readable ones.
        let call = (row.execution.attempt > 0 && !row.is_recovered)
            .then(|| self.snapshot.get_call(&row.execution.call));
        let call = call.and_then(Result::ok);
        let is_erased = call
            .as_ref()
            .is_none_or(|call| self.snapshot.get_metadata(&call.conversation).is_err());
        let evidence = call
            .as_ref()
            .and_then(|call| self.snapshot.read_evidence(call).ok())
            .unwrap_or_default();
        let args = call.map_or(Value::Null, |call| call.args);
        limit.estimate_charges(
            &row.execution,
            (&args, &evidence),
            has_same_arguments && !is_erased,
            &|text| self.compute_digest(text),
        )
    }
}
