//! A history that was restored, replaced or removed.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    engine::{
        error::{Error, Result},
        handle::{EngineHandle, Reply},
        ledger::Ledger,
        request::Request,
    },
    model::{CallId, Evidence, LostCall, Restore, Risk},
    store::{Durability, Snapshot},
};

impl EngineHandle {
    /// The restore that has not been reconciled, if any, with the calls that it lost.
    pub fn find_unreconciled_restore(&self) -> Reply<Option<(Restore, Vec<LostCall>)>> {
        self.run_read(|snapshot| {
            let restore = snapshot.find_restore()?.filter(|restore| !restore.is_reconciled);
            restore.map(|restore| Ok((restore, snapshot.list_lost_calls()?))).transpose()
        })
    }

    /// Ends the warning on new calls. The lost calls still count toward limits and repeats.
    pub fn reconcile_restore(&self) -> Reply<()> {
        self.run_task(async |state| {
            if let Some(team) = &state.team {
                return team
                    .query_worker(Request::Reconcile.create_submission(
                        None,
                        None,
                        state.options.interface,
                    ))
                    .await;
            }
            let user = state.get_user();
            Ok(state
                .store
                .run_write(Durability::Synced, move |transaction| {
                    transaction.reconcile_restore(&user)
                })
                .await?)
        })
    }

    /// Takes the id, tool and arguments of each call that a batch's results show as started.
    /// Returns the number of high-risk ones that the history lacks, and counts those from now on.
    pub fn recover_batch_calls(&self, mut calls: Vec<(CallId, String, Value)>) -> Reply<usize> {
        self.run_task(async move |state| {
            let context =
                state.load_workspace(&state.create_metadata()?)?.create_policy_context()?;
            calls.retain(|(_, tool, _)| {
                !context.catalogue.get_any(tool).is_ok_and(|tool| tool.guard.risk == Risk::Low)
            });
            let select_missing = move |snapshot: &Snapshot| -> Result<_> {
                let mut missing = vec![];
                for call in calls {
                    missing.extend((!snapshot.has_started_call(&call.0)?).then_some(call));
                }
                Ok(missing)
            };
            let missing = state.store.run_read(select_missing).await?;
            if missing.is_empty() {
                return Ok(0);
            }
            if state.team.is_some() {
                return Err(Error::Other(format!(
                    "the results file shows {} call(s) that ran and that the team's database lacks. Compare them with \
                     your back end, and run only the remaining rows, with a new results file",
                    missing.len()
                )));
            }
            let recovery = state.store.run_write(Durability::Synced, move |transaction| {
                let recovered_ids: HashSet<_> =
                    transaction.list_recovered_call_ids()?.into_iter().collect();
                let ledger = Ledger::new(transaction, &context)?;
                let mut new_count = 0;
                for (id, name, args) in
                    missing.iter().filter(|(id, ..)| !recovered_ids.contains(id))
                {
                    // The results hold no times, so these count as today's.
                    let (version, execution) = ledger.reconstruct_execution(id.clone(), name, (args, &Evidence::EMPTY));
                    transaction.record_lost_execution(&version, &execution)?;
                    new_count += 1;
                }
                if new_count > 0 {
                    transaction.record_restore(new_count)?;
                }
                Ok(missing.len())
            });
            recovery.await
        })
    }
}
