//! Workspaces, and the tool versions whose executions each one counts.

use jiff::Timestamp;

use crate::{
    model::{Risk, ToolVersion, WorkspaceId},
    store::{
        error::Result,
        sql::{Row, params},
        transaction::{Snapshot, Transaction},
    },
};

pub type VersionId = i64;

const SELECT: &str = "select num, last_started, tool_versions.workspace, origin, name, target,
                      high_risk, argument_names, identity_names from tool_versions";

#[derive(Clone, Debug)]
pub struct StoredVersion {
    pub id: VersionId,
    /// No execution of it started later. Rounded up by at most an hour.
    pub last_started: Timestamp,
    pub version: ToolVersion,
}

/// A workspace's default time zone, and the day in which its latest execution started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DailyPeriod {
    /// An IANA name, a POSIX rule or an offset.
    pub time_zone: String,
    pub start: Timestamp,
    pub end: Timestamp,
}

fn read_version(row: &dyn Row) -> Result<StoredVersion> {
    let version = ToolVersion {
        workspace: row.get_column(2)?,
        origin: row.get_column(3)?,
        name: row.get_column(4)?,
        target: row.get_column(5)?,
        risk: if row.get_column(6)? { Risk::High } else { Risk::Low },
        argument_names: row.get_column(7)?,
        identity_names: row.get_column(8)?,
    };
    Ok(StoredVersion { id: row.get_column(0)?, last_started: row.get_column(1)?, version })
}

impl Snapshot<'_> {
    pub fn list_workspace_versions(&self, workspace: &WorkspaceId) -> Result<Vec<StoredVersion>> {
        let sql = format!(
            "{SELECT} join workspace_versions member on member.version = num where member.workspace = ?1"
        );
        self.db.collect_rows(&sql, params![workspace], read_version)
    }

    pub fn list_all_versions(&self) -> Result<Vec<StoredVersion>> {
        self.db.collect_rows(SELECT, &[], read_version)
    }

    pub(super) fn find_version(&self, id: VersionId) -> Result<Option<ToolVersion>> {
        let sql = format!("{SELECT} where num = ?1");
        Ok(self.db.find_row(&sql, params![id], read_version)?.map(|stored| stored.version))
    }

    /// Whether the configuration had a tool `name` beside the version `id` when that last ran.
    pub fn had_sibling_tool(&self, id: VersionId, name: &str) -> Result<bool> {
        let sql = "select sibling_names from tool_versions where num = ?1";
        let names: Option<String> = self.db.find_value(sql, params![id])?;
        Ok(names.is_some_and(|names| names.lines().any(|sibling| sibling == name)))
    }

    /// The workspace in which the configuration `origin` last ran a tool.
    pub fn find_last_workspace(&self, origin: &str) -> Result<Option<WorkspaceId>> {
        self.db
            .find_value("select workspace from configurations where origin = ?1", params![origin])
    }

    pub fn find_daily_period(&self, workspace: &WorkspaceId) -> Result<Option<DailyPeriod>> {
        let sql = "select time_zone, day_start, day_end from workspaces where name = ?1";
        self.db.find_row(sql, params![workspace], |row| {
            Ok(DailyPeriod {
                time_zone: row.get_column(0)?,
                start: row.get_column(1)?,
                end: row.get_column(2)?,
            })
        })
    }
}

impl Transaction<'_> {
    pub fn set_daily_period(&self, workspace: &WorkspaceId, period: &DailyPeriod) -> Result<()> {
        self.db.execute_statement(
            "insert into workspaces values (?1, ?2, ?3, ?4)
             on conflict (name) do update set time_zone = ?2, day_start = ?3, day_end = ?4",
            params![workspace, period.time_zone, period.start, period.end],
        )?;
        Ok(())
    }

    /// Records that the configuration `origin` is in `workspace`, and brings `versions` along.
    pub fn join_workspace(
        &self,
        origin: &str,
        workspace: &WorkspaceId,
        versions: impl IntoIterator<Item = VersionId>,
    ) -> Result<()> {
        self.db.execute_statement(
            "insert into configurations values (?1, ?2)
             on conflict (origin) do update set workspace = ?2",
            params![origin, workspace],
        )?;
        versions.into_iter().try_for_each(|id| self.add_workspace_version(workspace, id))
    }

    /// Inserts `version` if it is new. `sibling_names` are joined by line breaks.
    pub(in crate::store) fn register_version(
        &self,
        version: &ToolVersion,
        sibling_names: Option<&str>,
        started: Timestamp,
    ) -> Result<VersionId> {
        let key = self.compute_digest(&[&serde_json::to_string(version)?]);
        let sql = "select num, last_started, sibling_names from tool_versions where key = ?1";
        let stored = self.db.find_row(sql, params![key], |row| {
            let has_same_siblings =
                sibling_names.is_none_or(|names| row.get_text(2).ok() == Some(names));
            Ok((row.get_column(0)?, row.get_column::<Timestamp>(1)?, has_same_siblings))
        })?;
        // Rounded up, so that most starts need not write this row.
        let last_started = crate::model::add_hours(started, 1.0);
        let id =
            match stored {
                Some((id, stored_time, true)) if stored_time >= started => id,
                Some((id, stored_time, _)) => {
                    self.db.execute_statement(
                        "update tool_versions set last_started = ?2,
                     sibling_names = coalesce(?3, sibling_names) where num = ?1",
                        params![id, last_started.max(stored_time), sibling_names],
                    )?;
                    id
                }
                None => {
                    let ToolVersion {
                        workspace,
                        origin,
                        name,
                        target,
                        risk,
                        argument_names,
                        identity_names,
                    } = version;
                    let id = self.db.find_value(
                    "insert into tool_versions (key, workspace, origin, name, target, high_risk,
                     argument_names, identity_names, last_started, sibling_names)
                     values (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) returning num",
                    params![
                        key, workspace, origin, name, target, *risk == Risk::High, argument_names,
                        identity_names, last_started, sibling_names
                    ],
                )?;
                    let id = id.unwrap_or_default();
                    self.add_workspace_version(workspace, id)?;
                    id
                }
            };
        Ok(id)
    }

    fn add_workspace_version(&self, workspace: &WorkspaceId, id: VersionId) -> Result<()> {
        let sql = "insert into workspace_versions values (?1, ?2) on conflict do nothing";
        self.db.execute_statement(sql, params![workspace, id]).map(drop)
    }
}
