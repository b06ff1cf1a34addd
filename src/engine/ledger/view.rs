//! The tool versions and the day of one workspace, read at most once for each job.

use std::cell::OnceCell;

use jiff::{Timestamp, tz::TimeZone};

use super::{
    context::PolicyContext,
    day::{resolve_day, select_time_zone},
    lineage::{is_same_or_moved, may_be_same_tool},
};
use crate::{
    model::{Execution, WorkspaceId},
    store::{DailyPeriod, Result, Snapshot, StoredVersion, Transaction},
    tools::Tool,
};

pub struct Ledger<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub context: &'a PolicyContext,
    workspace: WorkspaceId,
    origin: String,
    /// The workspace in which this configuration last ran a tool.
    last_workspace: Option<WorkspaceId>,
    stored_period: Option<DailyPeriod>,
    period: DailyPeriod,
    /// Daily limits count the executions from this time on.
    pub(super) day_start: Timestamp,
    versions: OnceCell<Vec<StoredVersion>>,
}

impl<'a> Ledger<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>, context: &'a PolicyContext) -> Result<Self> {
        let (workspace, origin) = (context.get_workspace_id(), context.config.origin.to_string());
        let last_workspace = snapshot.find_last_workspace(&origin)?;
        let stored_period = snapshot.find_daily_period(&workspace)?;
        let mut periods = Vec::from_iter(stored_period.clone());
        if let Some(previous) = last_workspace.as_ref().filter(|last| **last != workspace) {
            periods.extend(snapshot.find_daily_period(previous)?);
        }
        let (day_start, period) =
            resolve_day(&periods, context.config.time_zone.as_ref(), snapshot.now);
        let versions = OnceCell::new();
        Ok(Self {
            snapshot,
            context,
            workspace,
            origin,
            last_workspace,
            stored_period,
            period,
            day_start,
            versions,
        })
    }

    /// The time zone of daily limits.
    pub fn get_time_zone(&self) -> TimeZone {
        select_time_zone(self.context.config.time_zone.as_ref(), &self.period.time_zone)
    }

    pub fn compute_digest(&self, text: &str) -> String {
        self.snapshot.compute_digest(&[text])
    }

    /// The versions whose executions this workspace counts.
    pub(super) fn get_versions(&self) -> Result<&[StoredVersion]> {
        if let Some(versions) = self.versions.get() {
            return Ok(versions);
        }
        let mut versions = self.snapshot.list_workspace_versions(&self.workspace)?;
        if self.is_joining_workspace() {
            let is_own = |stored: &StoredVersion| {
                is_same_or_moved(&stored.version.origin, &self.context.config.origin)
            };
            // A member whose file has left its path already explains where this configuration came from.
            let may_have_changed_workspace =
                self.last_workspace.is_some() || !versions.iter().any(is_own);
            let previous = self.last_workspace.clone().unwrap_or_default();
            let previous_members = self.snapshot.list_workspace_versions(&previous)?;
            for stored in self.snapshot.list_all_versions()? {
                let was_member = previous_members.iter().any(|member| member.id == stored.id);
                let has_same_target = || {
                    self.context
                        .catalogue
                        .all()
                        .iter()
                        .any(|tool| tool.has_target(&stored.version.target))
                };
                let is_inherited = stored.version.origin == self.origin
                    || ((may_have_changed_workspace || was_member) && is_own(&stored))
                    || (was_member && has_same_target());
                if is_inherited && versions.iter().all(|member| member.id != stored.id) {
                    versions.push(stored);
                }
            }
        }
        Ok(self.versions.get_or_init(|| versions))
    }

    pub(super) fn is_version_of(&self, earlier: &StoredVersion, tool: &Tool) -> Result<bool> {
        may_be_same_tool(self.snapshot, self.context, earlier, tool)
    }

    /// `transaction` is the one that `snapshot` belongs to.
    pub fn record_execution(
        &self,
        transaction: &Transaction,
        tool: &Tool,
        execution: Execution,
    ) -> Result<()> {
        if self.is_joining_workspace() {
            let versions = self.get_versions()?.iter().map(|stored| stored.id);
            transaction.join_workspace(&self.origin, &self.workspace, versions)?;
        }
        if self.stored_period.as_ref() != Some(&self.period) {
            transaction.set_daily_period(&self.workspace, &self.period)?;
        }
        let sibling_names = self.context.join_sibling_names(tool);
        transaction.record_execution(self.context.describe_version(tool), &sibling_names, execution)
    }

    fn is_joining_workspace(&self) -> bool {
        self.last_workspace.as_ref() != Some(&self.workspace)
    }
}
