//! Times commands on a large history, beside an empty one: `cargo bench --bench history -- --help`.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod fill;
mod launch;

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use clap::Parser;
use countersign::config::Home;
use jiff::{SignedDuration, Timestamp};
use launch::Launcher;
use serde::{Deserialize, Serialize};

const MESSAGES_EACH: usize = 100;

#[derive(Parser)]
struct Args {
    /// Where to keep the history, so that it is filled only once [default: a temporary folder]
    folder: Option<PathBuf>,
    /// The program to time
    #[arg(long, default_value = env!("CARGO_BIN_EXE_countersign"))]
    binary: PathBuf,
    /// How many conversations of 100 messages
    #[arg(long, default_value = "10", default_value_if("bench", "true", "10000"))]
    conversations: u32,
    /// The messages in one more conversation, the last used
    #[arg(long, default_value = "200", default_value_if("bench", "true", "10000"))]
    long: usize,
    /// How often to time each command; 0 only fills the folder
    #[arg(long, default_value = "1", default_value_if("bench", "true", "9"))]
    runs: usize,
    /// Given by `cargo bench`. `cargo test` only checks that the benchmark runs
    #[arg(long, hide = true)]
    bench: bool,
}

/// Kept beside the history.
#[derive(Serialize, Deserialize)]
struct Filled {
    conversations: u32,
    long_messages: usize,
    first: String,
    long: String,
    /// The last hundredth of the conversations is from this time on, and the rest from the year before.
    recent: Timestamp,
}

fn main() -> Result<()> {
    let (args, scratch) = (Args::parse(), tempfile::tempdir()?);
    let folder = std::path::absolute(args.folder.clone().unwrap_or(scratch.path().join("full")))?;
    let note = folder.join("filled.json");
    if !note.exists() {
        ensure!(
            !folder.join("history.db").exists(),
            "{} has a history; give a new folder",
            folder.display()
        );
        fs::write(&note, serde_json::to_vec(&fill(&Home::at(&folder), &args)?)?)?;
    }
    let filled: Filled = serde_json::from_slice(&fs::read(note)?)?;
    println!(
        "{} conversations of {MESSAGES_EACH} messages, and {} with {}: {} MB",
        filled.conversations,
        filled.long,
        filled.long_messages,
        fs::metadata(folder.join("history.db"))?.len() / 1_000_000
    );
    if args.runs > 0 {
        let launcher = Launcher::new(std::path::absolute(args.binary)?)?;
        report(&launcher, &filled, &[folder, scratch.path().join("empty")], args.runs)?;
    }
    Ok(())
}

fn fill(home: &Home, args: &Args) -> Result<Filled> {
    let mut filler = fill::Filler::new(home)?;
    let (count, now) = (args.conversations, Timestamp::now());
    let (mut first, mut recent) = (None, None);
    for left in (0..count).rev() {
        let at = if left < count.div_ceil(100) {
            *recent.get_or_insert_with(Timestamp::now)
        } else {
            now - SignedDuration::from_hours(24 + 364 * 24 * i64::from(left) / i64::from(count))
        };
        first.get_or_insert(filler.conversation(MESSAGES_EACH, at, left % 1000 == 0)?);
        if left % 1000 == 0 {
            eprintln!("{left} conversations to go");
        }
    }
    let long = filler.conversation(args.long, Timestamp::now(), false)?;
    let (first, recent) = (first.unwrap_or(long.clone()), recent.unwrap_or(now));
    Ok(Filled { conversations: count, long_messages: args.long, first, long, recent })
}

fn report(launcher: &Launcher, filled: &Filled, homes: &[PathBuf; 2], runs: usize) -> Result<()> {
    let Filled { first, long, recent, .. } = filled;
    // From the oldest conversation, so that a search has to look through all the others.
    let (order, email) = (fill::order(7), fill::email(7));
    let part = &order[4..];
    let median = |measure: &dyn Fn() -> Result<Duration>| -> Result<String> {
        // The first run warms the file cache, and makes the empty history.
        let mut times = (0..=runs).map(|_| measure()).collect::<Result<Vec<_>>>()?.split_off(1);
        times.sort();
        Ok(format!("{:.1}", times[runs / 2].as_secs_f64() * 1000.0))
    };
    println!(
        "Median of {runs} runs, in milliseconds\n{:<64}{:>10}{:>10}",
        "command", "full", "empty"
    );
    // Each with a text that it must print on the full history.
    for (command, expected) in [
        ("history list".into(), &**long),
        (format!("history search {part}"), first),
        (format!("history search {email}"), first),
        ("history search 包裹".into(), long),
        ("history search nowhere-to-be-found".into(), ""),
        (format!("history show {first}"), &order),
        (format!("history show {long}"), fill::FAREWELL),
        ("audit list".into(), "done"),
        (format!("audit list --conversation {first}"), &order),
        (format!("audit list --text {order}"), &order),
        ("audit list --state waiting".into(), "waiting"),
        (format!("audit summary --since {recent}"), "refund_order"),
        ("audit summary".into(), "refund_order"),
        ("audit verify".into(), "intact"),
        ("approvals list".into(), "waiting"),
        ("run 'Where is order ORD-2024-001?'".into(), "ORD-2024-001"),
        // The chat, until the text is on its screen.
        (String::new(), "countersign"),
        (format!("--resume {long}"), fill::FAREWELL),
    ] {
        let is_chat = command.is_empty() || command.starts_with("--");
        let time = |home, expected| {
            let launch = if is_chat { Launcher::chat } else { Launcher::command };
            median(&|| launch(launcher, home, &command, expected))
        };
        let full = time(&homes[0], expected)?;
        let needs_history = command.contains(first) || command.contains(long);
        let empty = if needs_history {
            String::new()
        } else {
            time(&homes[1], if is_chat { expected } else { "" })?
        };
        println!("{:<64}{full:>10}{empty:>10}", format!("countersign {command}"));
    }
    Ok(())
}
