//! Managing a team: its members, its configuration, and importing a local history.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    config::{Config, Draft, Home, MAX_CONFIG_BYTES, Problems, read_text},
    engine::{
        error::{Error, Result},
        handle::{EngineHandle, Reply},
        request::{ImportedCall, Request},
        state::open_store,
        workspace::find_compile_errors,
    },
    model::{Member, Origin, Role, WorkerStatus},
    store::{Snapshot, sqlite::FILE_NAME},
};

/// Bounds the time for which one import holds the workers' write lock.
const IMPORT_CHUNK_SIZE: usize = 500;

pub struct TeamStatus {
    pub members: Vec<Member>,
    pub workers: Vec<WorkerStatus>,
    /// `None` if nothing has been published.
    pub config_version: Option<i64>,
}

pub struct PublishedChange {
    pub version: i64,
    /// Empty for the first version. If it equals `new_text`, nothing was stored.
    pub old_text: String,
    pub new_text: String,
    /// Rules whose approvals the present members cannot give.
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct ImportReport {
    pub call_count: usize,
    /// How many of those the team's history lacked. `None` if no worker is alive to count them yet.
    pub new_count: Option<usize>,
    /// The number of calls of each tool that the team's configuration lacks.
    pub skipped_counts: BTreeMap<String, usize>,
}

impl EngineHandle {
    pub fn read_team_status(&self) -> Reply<TeamStatus> {
        self.run_task(async |state| {
            let status = state.get_team()?.store.run_statements(|snapshot| {
                Ok(TeamStatus {
                    members: snapshot.list_members()?,
                    workers: snapshot.list_live_workers()?,
                    config_version: snapshot.find_publication_stamp()?.map(|stamp| stamp.version),
                })
            });
            Ok(status.await?)
        })
    }

    /// Whether this is a team in which no worker takes requests.
    pub fn is_worker_absent(&self) -> Reply<bool> {
        self.run_task(async |state| {
            Ok(state.team.is_some() && !state.store.has_live_worker().await?)
        })
    }

    /// Returns the member, who keeps earlier roles and groups.
    pub fn add_member(
        &self,
        name: String,
        role: Role,
        groups: Vec<String>,
    ) -> Reply<Option<Member>> {
        self.run_task(async move |state| {
            let member = state.get_team()?.store.run_statements(move |snapshot| {
                snapshot.add_member(&name, role, &groups)?;
                Ok(snapshot.find_members([name.as_str()])?.pop())
            });
            Ok(member.await?)
        })
    }

    pub fn remove_member(&self, name: String) -> Reply<()> {
        self.run_task(async move |state| {
            Ok(state
                .get_team()?
                .store
                .run_statements(move |snapshot| snapshot.remove_member(&name))
                .await?)
        })
    }

    pub fn publish_configuration(&self, path: PathBuf) -> Reply<PublishedChange> {
        self.run_task(async move |state| {
            let store = &state.get_team()?.store;
            let (new_text, config) = read_publication(&path, &state.home)?;
            let change = store.run_statements(move |snapshot| {
                let stamp = snapshot.find_publication_stamp()?;
                let old = stamp.map(|stamp| snapshot.read_publication(stamp)).transpose()?.flatten();
                let (mut version, old_text) = old.map_or_default(|old| (old.stamp.version, old.text));
                let is_admin = snapshot.get_session_member().is_some_and(|member| member.has_role(Role::Admin));
                // The database refuses anyone else.
                if old_text != new_text || version == 0 || !is_admin {
                    version += 1;
                    snapshot.publish_configuration(version, &new_text)?;
                }
                let members = snapshot.list_members()?;
                let warnings = config.rules.iter().zip(1..).filter_map(|(rule, number)| {
                    let (requirement, count) = (&rule.requirement, rule.requirement.count as usize);
                    let eligible_count = members.iter().filter(|member| requirement.includes_member(member)).count();
                    let is_explicit = count > 1 || !requirement.groups.is_empty();
                    (is_explicit && eligible_count < count).then(|| {
                        format!("rule {number} needs {count} approval(s), and only {eligible_count} member(s) can give one")
                    })
                });
                Ok(PublishedChange { version, old_text, new_text, warnings: warnings.collect() })
            });
            Ok(change.await?)
        })
    }

    /// Importing again adds only what is new. The sample shop's calls are left out.
    pub fn import_history(&self) -> Reply<ImportReport> {
        self.run_task(async |state| {
            let team = state.get_team()?;
            let context =
                state.load_workspace(&state.create_metadata()?)?.create_policy_context()?;
            let directory = &state.home.data_dir;
            if !directory.join(FILE_NAME).exists() {
                return Err(Error::Other(format!(
                    "there is no {FILE_NAME} in {} to import",
                    directory.display()
                )));
            }
            let mut calls =
                open_store(directory, state.clock.clone()).run_read(read_executed_calls).await?;
            let mut report = ImportReport { new_count: Some(0), ..ImportReport::default() };
            // A worker that has not listed its servers' tools yet will know theirs.
            let is_known = |name: &str| {
                context.catalogue.get_any(name).is_ok()
                    || context
                        .config
                        .mcp
                        .keys()
                        .any(|server| name.starts_with(&format!("{server}__")))
            };
            for call in calls.extract_if(.., |call| !is_known(&call.tool)) {
                *report.skipped_counts.entry(call.tool).or_default() += 1;
            }
            report.call_count = calls.len();
            for chunk in calls.chunks(IMPORT_CHUNK_SIZE) {
                let submission = Request::Import(chunk.to_vec()).create_submission(
                    None,
                    None,
                    state.options.interface,
                );
                let count: Option<usize> = team.try_query_worker(submission).await?;
                report.new_count = report.new_count.zip(count).map(|(total, count)| total + count);
            }
            Ok(report)
        })
    }
}

/// Reads and checks a configuration that is meant for the workers.
pub(super) fn read_publication(path: &Path, home: &Home) -> Result<(String, Config)> {
    let text = read_text(path, MAX_CONFIG_BYTES)
        .map_err(|error| Problems::unreadable(path, &error))?
        .replace("\r\n", "\n");
    let config = Draft::check_publication(&path.display().to_string(), &text, |config| {
        find_compile_errors(config, home)
    })?;
    Ok((text, config))
}

fn read_executed_calls(snapshot: &Snapshot) -> Result<Vec<ImportedCall>> {
    let list = snapshot.list_executed_calls(&Origin::Sample)?;
    if let Some((_, conversation)) = list.corrupt.into_iter().next() {
        return Err(crate::store::Error::CorruptConversation(conversation).into());
    }
    let calls = list.calls.into_iter().filter(|call| !call.inherited && call.may_have_effect());
    let convert_call = |call: crate::model::Call| {
        let evidence = snapshot.read_evidence(&call)?;
        Ok(ImportedCall {
            started: call.started.unwrap_or(call.created),
            id: call.id,
            tool: call.tool,
            args: call.args,
            evidence,
        })
    };
    calls.map(convert_call).collect()
}
