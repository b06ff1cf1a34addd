//! `countersign rules`: testing rules and limits against the record.

use clap::Subcommand;
use serde::Serialize;

use super::{
    exit::{Exit, Result},
    output::{self, Table},
};
use crate::{
    engine::EngineHandle,
    model::{Action, BacktestReport, RecordedOutcome, Tally},
    text::count,
    when::{self, When},
};

pub const EXAMPLES: &str = "Example:\n  countersign rules backtest --config draft.toml --since 30d";

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Replay the recorded calls through a configuration's rules and limits; no tool runs
    #[command(after_help = EXAMPLES)]
    Backtest {
        /// Only calls from this date, time or age on
        #[arg(long, value_name = "WHEN", value_parser = when::parse)]
        since: Option<When>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "backtest")]
struct ReportLine<'a> {
    #[serde(flatten)]
    report: &'a BacktestReport,
}

pub async fn run_command(engine: &EngineHandle, command: Command, json: bool) -> Result {
    let Command::Backtest { since } = command;
    let report = engine.run_backtest(since.map(|since| since.start)).await?;
    if json {
        output::json(&ReportLine { report: &report })?;
    } else {
        print_totals(&report)?;
        print_changes(&report)?;
    }
    Ok(Exit::Done)
}

fn print_totals(
    BacktestReport { recorded, draft, incomplete, missing_values, .. }: &BacktestReport,
) -> std::io::Result<()> {
    let rows = [
        ("Allowed", &recorded.allowed, &draft.allowed),
        ("Asked", &recorded.asked, &draft.asked),
        ("Denied", &recorded.denied, &draft.denied),
    ];
    let rows =
        rows.map(|(label, recorded, draft)| (label, format_tally(recorded), format_tally(draft)));
    let heading = ("", "Recorded".to_owned(), "Draft".to_owned());
    let width = rows
        .iter()
        .map(|(_, recorded, _)| recorded.chars().count())
        .max()
        .unwrap_or(0)
        .max(heading.1.len());
    for (label, recorded, draft) in std::iter::once(heading).chain(rows) {
        output::line(format_args!("{label:9}{recorded:width$}   {draft}"))?;
    }
    if incomplete.call_count > 0 {
        let causes: Vec<_> =
            missing_values.iter().map(|(value, calls)| format!("{value} ({calls})")).collect();
        let (tally, causes) = (format_tally(incomplete), causes.join(", "));
        output::line(format_args!(
            "\nNot replayed: {tally}. The draft or the record lacks {causes}."
        ))?;
    }
    Ok(())
}

fn print_changes(report: &BacktestReport) -> std::io::Result<()> {
    if report.changes.is_empty() {
        return output::line("\nNo verdict changes.");
    }
    output::line(format_args!(
        "\nThe verdict changes for {}:",
        count(report.changes.len(), "call")
    ))?;
    let mut table = Table::new(["id", "time", "was", "draft", "call"]);
    for change in &report.changes {
        let action = match change.draft {
            Action::Allow => "allow",
            Action::Ask => "ask",
            Action::Deny => "deny",
        };
        table.row([
            &change.id,
            &when::show_to_the_minute(change.created_at),
            describe_outcome(change.recorded),
            &format!("{action} ({})", change.by),
            &format!("{} {}", change.tool, *change.args),
        ]);
    }
    table.print("")
}

fn describe_outcome(outcome: RecordedOutcome) -> &'static str {
    match outcome {
        RecordedOutcome::DeniedByPerson => "denied by a person",
        RecordedOutcome::EditedByPerson => "edited by a person",
        RecordedOutcome::DeniedByPolicy => "denied",
        RecordedOutcome::Undecided => "asked",
        RecordedOutcome::ApprovedByPerson => "approved",
        RecordedOutcome::AllowedByPolicy => "allowed",
    }
}

/// As in "3 calls, 59.90, 20.00 EUR".
fn format_tally(Tally { call_count, amount, currencies }: &Tally) -> String {
    let format_amount = |amount: &rust_decimal::Decimal| {
        let amount = amount.normalize();
        format!("{amount:.*}", amount.scale().max(2) as usize)
    };
    let mut parts = vec![count(call_count, "call")];
    parts.extend((!amount.is_zero()).then(|| format_amount(amount)));
    parts.extend(
        currencies.iter().map(|(currency, amount)| format!("{} {currency}", format_amount(amount))),
    );
    parts.join(", ")
}
