//! `batch`: its options, its progress bar and its summary.

use std::{collections::HashSet, path::PathBuf, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use rust_decimal::Decimal;
use serde_json::json;

use super::{
    batch_input::InputArgs,
    exit::{Error, Exit, Result},
    output::{self, note},
};
use crate::{
    batch::{self, Batch, Halt, Input, Pace, Report, Tally},
    engine::EngineHandle,
    text::{count, dollars, spelt_out},
};

pub const EXAMPLES: &str = "\
Examples:
  countersign batch orders.csv --prompt \"Check order {{ order_id }}\" --dry-run
  countersign batch orders.csv --prompt \"Check order {{ order_id }}\" --out results.csv --jobs 8
  countersign batch tickets.jsonl --prompt \"{{ text }}\" --tool-choice classify --out labels.jsonl

The same command again carries on after a stop, tries failed rows again, and picks up approvals.";

const DRY_RUN_ROWS: usize = 5;
const MOST_REMARKS: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// CSV, TSV, .xlsx, JSON, JSON Lines or one value a line; `-` reads standard input
    file: PathBuf,
    /// What to say for each row, with {{ column }} for its values
    #[arg(short, long, value_name = "TEMPLATE", allow_hyphen_values = true)]
    prompt: String,
    /// Where the results go: a .csv or .jsonl file
    #[arg(short, long, value_name = "RESULTS", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// How many rows to work on at once
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// Start no more rows once the batch has cost this many US dollars, earlier runs included
    #[arg(long, value_name = "USD", value_parser = amount)]
    max_cost: Option<Decimal>,
    /// Check the whole file and show the first prompts; send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub async fn run_batch(engine: &EngineHandle, args: Args, json: bool) -> Result {
    let input = Input::read_input(&args.file, &args.prompt, &args.input.into())?;
    input.remarks.iter().for_each(note);
    let Some(out) = args.out.filter(|_| !args.dry_run) else { return dry_run(&input, json) };

    let bar = progress_bar(input.row_count);
    let batch = Batch::open_batch(engine, input, &out).await?;
    if batch.is_resumed() {
        note("Carrying on: finished rows keep their answers. To ask afresh, choose another --out.");
    }
    let pace = Pace { jobs: args.jobs.into(), max_cost: args.max_cost };
    bar.enable_steady_tick(Duration::from_millis(250));
    let mut said = HashSet::new();
    let mut show = |report: Report| match report {
        Report::Progress(_) if bar.is_hidden() => {}
        Report::Progress(tally) => {
            bar.set_position(tally.finished());
            bar.set_message(format!(
                "{} waiting · {} incomplete · {} failed · {}",
                tally.waiting,
                tally.incomplete,
                tally.failed,
                dollars(tally.cost)
            ));
        }
        Report::Remark(text) => {
            if said.len() < MOST_REMARKS && said.insert(text.clone()) {
                bar.suspend(|| note(text));
            }
        }
        Report::Stopping => bar.suspend(|| {
            note("Stopping. Running high-risk calls may finish; Ctrl+C again stops them too.");
        }),
    };
    let outcome = batch.run(pace, &mut show).await;
    bar.finish_and_clear();
    let (tally, halt) = outcome?;

    let (left, out) = (tally.rows - tally.finished(), out.to_string_lossy());
    let Tally { rows, done, waiting, incomplete, failed, .. } = tally;
    let exit = match &halt {
        Some(Halt::Setup(_)) => Exit::Usage,
        _ if failed > 0 || left > 0 => Exit::Failed,
        _ if waiting > 0 => Exit::Waiting,
        _ if incomplete > 0 => Exit::Incomplete,
        _ => Exit::Done,
    };
    if json {
        let _ = output::json(&json!({
            "type": "batch", "rows": rows, "done": done, "waiting": waiting, "failed": failed,
            "incomplete": incomplete, "left": left, "cost": tally.cost.and_then(batch::as_number), "out": out,
            "cache_hit_rate": tally.get_cache_hit_rate().and_then(batch::as_number),
        }));
    }
    let cache_part = (tally.get_cache_hit_rate()).map_or_default(|rate| {
        format!(" · {}% cache hits", (rate * Decimal::ONE_HUNDRED).normalize())
    });
    let incomplete_part =
        if incomplete > 0 { format!(" {incomplete} incomplete,") } else { String::new() };
    note(format_args!(
        "{}: {done} done,{incomplete_part} {waiting} waiting, {failed} failed, {left} not started · {}{cache_part} · {out}",
        count(rows, "row"),
        dollars(tally.cost)
    ));
    match (halt, &tally.first_error) {
        (Some(halt), _) if !matches!(exit, Exit::Done | Exit::Incomplete) => {
            note(format_args!("Stopped: {halt}"))
        }
        (_, Some((row, error))) => note(format_args!("Row {row} failed: {error}")),
        _ => {}
    }
    if let Some((row, message)) = &tally.first_incomplete {
        note(spelt_out(&format!("Row {row} is incomplete: {message}")));
    }
    if waiting > 0 {
        note("Decide the calls with `countersign approvals list`, or in the chat's inbox.");
    }
    if !matches!(exit, Exit::Done | Exit::Incomplete) {
        note("The same command carries on from here, and brings the results up to date.");
    }
    Ok(exit)
}

fn dry_run(input: &Input, json: bool) -> Result {
    let rows = input.read_rows()?.filter(|row| !row.as_ref().is_ok_and(|row| row.is_skipped));
    for row in rows.take(DRY_RUN_ROWS) {
        let row = row?;
        match (&row.prompt, json) {
            (Ok(text), true) => {
                output::json(&json!({"type": "prompt", "row": row.number, "text": text}))
            }
            (Err(error), true) => {
                output::json(&json!({"type": "prompt", "row": row.number, "error": error}))
            }
            (Ok(text), false) => output::line(format_args!("Row {}: {text}", row.number)),
            (Err(error), false) => {
                output::line(format_args!("Row {} would fail: {error}", row.number))
            }
        }?;
    }
    note(format_args!("{} in all. Nothing was sent.", count(input.row_count, "row")));
    Ok(Exit::Done)
}

/// Hidden unless standard error is a terminal.
fn progress_bar(rows: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{wide_bar} {pos}/{len} · {rate} · {eta} left · {msg}");
    let rate = |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
        let _ = write!(out, "{:.1}/s", state.per_sec());
    };
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(rows).with_style(style.with_key("rate", rate))
}

fn amount(text: &str) -> std::result::Result<Decimal, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount.filter(|amount| *amount > Decimal::ZERO).ok_or("give an amount above zero, such as 2.50")
}

impl From<batch::Error> for Error {
    fn from(error: batch::Error) -> Self {
        match error {
            batch::Error::Usage(message) => Self::usage(message),
            batch::Error::Engine(error) => error.into(),
            other => Self::failed(other),
        }
    }
}
