//! Finding the earlier execution that a call repeats.

use std::collections::BTreeSet;

use serde_json::Value;

use super::view::Ledger;
use crate::{
    model::{CallId, CallState, Evidence, Execution, StoredCharge, ToolVersion, add_hours},
    policy::{self, CallIdentity, Limit, SchemaChange},
    store::{ExecutionRow, Result},
    tools::Tool,
};

impl Ledger<'_> {
    /// For a high-risk call that ran outside this history. It counts as starting now.
    pub fn reconstruct_execution(
        &self,
        call: CallId,
        name: &str,
        (args, evidence): (&Value, &Evidence),
    ) -> (ToolVersion, Execution) {
        let tool = self.context.catalogue.get_any(name).ok();
        let identity = tool.map(|tool| self.compute_identity(tool, args));
        let (fingerprint, identity) =
            identity.map(|identity| (identity.fingerprint, identity.digest)).unzip();
        let charges = self.context.policy.limits_on(name).map(|limit| {
            let charge = limit.compute_charge(args, evidence);
            let bucket = self.compute_digest(&charge.bucket);
            (limit.measure().into(), StoredCharge { bucket, amount: charge.amount, max: None })
        });
        let execution = Execution {
            call,
            attempt: 1,
            started: self.snapshot.now,
            fingerprint: fingerprint.unwrap_or_default(),
            identity,
            charges: charges.collect(),
        };
        (
            tool.map_or_else(
                || self.context.describe_unknown_tool(name),
                |tool| self.context.describe_version(tool),
            ),
            execution,
        )
    }

    pub fn compute_identity(&self, tool: &Tool, args: &Value) -> CallIdentity {
        self.compute_identity_with(tool, args, &|text| self.compute_digest(text))
    }

    fn compute_identity_with(
        &self,
        tool: &Tool,
        args: &Value,
        compute_digest: &dyn Fn(&str) -> String,
    ) -> CallIdentity {
        let is_summed = self.context.policy.limits_on(&tool.name).any(Limit::has_sum);
        CallIdentity::new(args, tool.guard.identity.as_deref(), is_summed, compute_digest)
    }

    /// The latest match within `repeat_days`, or at any age if it is running or unknown.
    pub fn find_duplicate_execution(
        &self,
        (tool, args): (&Tool, &Value),
        identity: &CallIdentity,
        own_id: Option<&CallId>,
    ) -> Result<Option<ExecutionRow>> {
        let mut row = self.find_matching_execution((tool, args), identity, own_id, &|text| {
            self.compute_digest(text)
        })?;
        for compute_digest in self.snapshot.list_foreign_digesters()? {
            let identity = self.compute_identity_with(tool, args, &compute_digest);
            row = row.or(self.find_matching_execution(
                (tool, args),
                &identity,
                own_id,
                &compute_digest,
            )?);
        }
        Ok(row)
    }

    fn find_matching_execution(
        &self,
        (tool, args): (&Tool, &Value),
        identity: &CallIdentity,
        own_id: Option<&CallId>,
        compute_digest: &dyn Fn(&str) -> String,
    ) -> Result<Option<ExecutionRow>> {
        let current = self.context.describe_version(tool);
        let mut versions = vec![];
        for earlier in self.get_versions()? {
            if self.is_version_of(earlier, tool)? {
                versions.push((earlier, compare_schemas(&earlier.version, &current)));
            }
        }
        if versions.is_empty() {
            return Ok(None);
        }
        let needs_subsets = !identity.has_declared_names()
            || versions.iter().any(|(_, change)| *change == SchemaChange::Arguments);
        let subset_digests = if needs_subsets {
            identity.list_subset_digests(compute_digest)
        } else {
            BTreeSet::new()
        };
        // Format 1's own digest still matches a call whose real values were erased before migration.
        let format_1_digest =
            versions.iter().any(|(earlier, _)| earlier.version.argument_names.is_none()).then(
                || compute_digest(&policy::format_identity(args, tool.guard.identity.as_deref())),
            );

        let mut digests = BTreeSet::from([identity.digest.as_str()]);
        digests.extend(subset_digests.iter().chain(&format_1_digest).map(String::as_str));
        digests.extend(self.snapshot.find_rarest_digest(&identity.list_compared_digests())?);
        let since = add_hours(self.snapshot.now, -24.0 * tool.guard.repeat_days);
        let mut candidates = vec![];
        for digest in digests {
            candidates.extend(self.snapshot.find_executions_by_digest(digest, since)?);
        }
        candidates.retain(|row| {
            let Some((_, change)) = versions.iter().find(|(earlier, _)| earlier.id == row.version)
            else {
                return false;
            };
            (row.is_recovered || Some(&row.execution.call) != own_id)
                && (identity.is_repeat_of(&row.execution, *change, &subset_digests)
                    || (format_1_digest.is_some() && row.execution.identity == format_1_digest))
        });
        Ok(candidates
            .into_iter()
            .max_by_key(|row| (row.state != Some(CallState::Done), row.execution.started)))
    }
}

fn compare_schemas(earlier: &ToolVersion, current: &ToolVersion) -> SchemaChange {
    match &earlier.argument_names {
        None => SchemaChange::Identity,
        names if *names != current.argument_names => SchemaChange::Arguments,
        _ if earlier.identity_names != current.identity_names => SchemaChange::Identity,
        _ => SchemaChange::None,
    }
}
