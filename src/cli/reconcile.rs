//! `history reconcile`: the calls that a restored, replaced or removed history has lost.

use super::{
    exit::{Exit, Result},
    output::{self, Table, note},
};
use crate::{engine::EngineHandle, text::count, when};

pub async fn run_reconcile(engine: &EngineHandle, confirm: bool, json: bool) -> Result {
    let Some((restore, lost_calls)) = engine.find_unreconciled_restore().await? else {
        note("There is nothing to reconcile.");
        return Ok(Exit::Done);
    };
    let mut table = Table::new(["call", "started", "tool", "amount"]);
    for call in &lost_calls {
        if json {
            output::json(call)?;
        } else {
            let amount = call.amount.map_or_default(|amount| amount.to_string());
            table.row([&call.id, &when::show(call.started), &call.tool, &amount]);
        }
    }
    if !json {
        table.print("No calls are listed.")?;
    }
    let lost = count(restore.lost_call_count, "high-risk call");
    if confirm {
        engine.reconcile_restore().await?;
        note(format_args!(
            "Reconciled {lost}. Limits and repeats still count them; rules apply as usual again."
        ));
        return Ok(Exit::Done);
    }
    let task = match restore.lost_call_count {
        0 => "may lack decisions, and calls that no log names. Compare the audit since the backup"
            .into(),
        _ => format!("lacks {lost} that ran, and their outcomes. Compare them"),
    };
    note(format_args!(
        "The history {task} with your back end, and deny any call in `countersign approvals list` that \
         has already run. Until you run `countersign history reconcile --confirm`, every high-risk call \
         asks and has a warning."
    ));
    Ok(Exit::Waiting)
}
