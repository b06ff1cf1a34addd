//! Back-testing a configuration against the recorded calls.

use jiff::{SignedDuration, Timestamp};

use super::team::read_publication;
use crate::{
    config::Draft,
    engine::{
        error::Result,
        handle::{EngineHandle, Reply},
        ledger::Ledger,
        request::Request,
        state::EngineState,
    },
    model::BacktestReport,
    policy::{Backtest, Policy},
    store::Snapshot,
};

/// Calls this long before `since` may count toward the same daily limit.
const LONGEST_DAY: SignedDuration = SignedDuration::from_hours(26);

impl EngineHandle {
    /// Uses the configuration of new conversations. Starts no server and runs no tool.
    pub fn run_backtest(&self, since: Option<Timestamp>) -> Reply<BacktestReport> {
        self.run_cancellable(async move |state| {
            let Some(team) = &state.team else { return replay_calls(&state, None, since).await };
            // Only a worker can read every member's calls.
            let read_draft = |path| read_publication(path, &state.home).map(|(text, _)| text);
            let draft = state.options.config.as_deref().map(read_draft).transpose()?;
            team.query_worker(Request::Backtest { draft, since }.create_submission(
                None,
                None,
                state.options.interface,
            ))
            .await
        })
    }
}

/// `draft` is the text of a configuration that replaces the team's. It gets no variable of the worker.
pub(in crate::engine) async fn replay_calls(
    state: &EngineState,
    draft: Option<String>,
    since: Option<Timestamp>,
) -> Result<BacktestReport> {
    let loaded = state.load_workspace(&state.create_metadata()?)?;
    loaded.workspace.validate_config()?;
    let mut context = loaded.create_policy_context()?;
    if let Some(text) = draft {
        context.config = Draft::check_publication("draft", &text, |_| vec![])?.into();
        context.policy = Policy::new(&context.config)?.into();
    }
    let since = since.unwrap_or(Timestamp::MIN);
    let job = move |snapshot: &Snapshot| -> Result<_> {
        let time_zone = Ledger::new(snapshot, &context)?.get_time_zone();
        let mut backtest = Backtest::new(&context.policy, &context.config, time_zone, since);
        let earliest = since.checked_sub(LONGEST_DAY).unwrap_or(since);
        snapshot.visit_recorded_calls(&context.get_workspace_id(), earliest, |call| {
            backtest.replay_call(call)
        })?;
        Ok(backtest.into_report())
    };
    // A worker's own connection must stay free for calls.
    let side_store = state.team.as_ref().map(|team| team.open_side_store(state.clock.clone()));
    side_store.as_ref().unwrap_or(&state.store).run_read(job).await
}
