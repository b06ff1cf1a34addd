//! Diagnosing a team: its database, its configuration and its workers.

use crate::{
    engine::{request::Request, team::Team},
    model::{Interface, NO_WORKER, WorkerStatus},
};

type Results = Vec<(String, Result<String, String>)>;

/// Also returns whether the database can be used.
pub(super) async fn check_team(team: &Team) -> (Results, bool) {
    let read = team.store.run_statements(|snapshot| {
        let member = snapshot.get_session_member().cloned();
        Ok((member, snapshot.list_live_workers()?))
    });
    let (member, workers) = match read.await {
        Ok(found) => found,
        Err(error) => return (vec![("team database".into(), Err(error.to_string()))], false),
    };
    let identity = member.map_or_default(|member| {
        let roles: Vec<_> = member.roles.iter().map(|role| role.as_str()).collect();
        format!("connected as {} ({})", member.name, roles.join(", "))
    });
    let mut results = vec![("team database".into(), Ok(identity))];
    results.extend(workers.iter().map(|WorkerStatus { id, name, config_version, error }| {
        let status = error
            .clone()
            .map_or_else(|| Ok(format!("alive as {name}, on version {config_version}")), Err);
        (format!("worker {id}"), status)
    }));
    if workers.iter().all(|worker| worker.error.is_some()) {
        results.push(("worker".into(), Err(NO_WORKER.into())));
        return (results, true);
    }
    match team
        .query_worker::<Results>(Request::Diagnose.create_submission(None, None, Interface::Script))
        .await
    {
        Ok(found) => results
            .extend(found.into_iter().map(|(name, result)| (format!("worker's {name}"), result))),
        Err(error) => results.push(("worker".into(), Err(error.to_string()))),
    }
    (results, true)
}
