//! `countersign audit`: who decided what.

use std::collections::HashMap;

use clap::{Args, Subcommand, ValueEnum};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    exit::{Exit, Result},
    export::{Destination, Reveal, cut_list},
    output::{self, Table},
};
use crate::{
    engine::{EngineHandle, RevealedLinks},
    model::{
        CallState, ConversationId, Decision,
        audit::{self, Event, Link},
    },
    privacy::Vault,
    spreadsheet,
    text::inert,
    when::{self, When},
};

/// The fields of a line, in the order of a spreadsheet's columns.
const COLUMNS: [&str; 32] = [
    "time",
    "type",
    "id",
    "conversation",
    "tool",
    "risk",
    "state",
    "amount",
    "args",
    "proposed",
    "by",
    "by_person",
    "reason",
    "decided",
    "started",
    "settled_by",
    "settled",
    "excerpt",
    "millis",
    "attempts",
    "round_tokens",
    "config",
    "seq",
    "hash",
    "via",
    "grounds",
    "settled_via",
    "settled_reason",
    "readings",
    "requester",
    "approvals",
    "editors",
];
const MAX_PRINTED_VIOLATIONS: usize = 20;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List calls and their decisions, newest first
    #[command(
        after_help = "Example:\n  countersign audit list --tool 'refund_*' --state denied --since yesterday"
    )]
    List {
        #[command(flatten)]
        records: Records,
        /// The most lines to show
        #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
        limit: usize,
    },
    /// Total counts and amounts by day, tool and decider
    #[command(after_help = "Example:\n  countersign audit summary --since 7d")]
    Summary {
        #[command(flatten)]
        filter: Filter,
        /// The argument to add up; a nested one as payment.total
        #[arg(long, value_name = "ARGUMENT", default_value = "amount")]
        sum: String,
    },
    /// Check that no record has been changed, removed or moved, and print the head hash
    #[command(after_help = "Example:\n  countersign audit verify --head \"$(cat kept-head.txt)\"")]
    Verify {
        /// A head that was printed earlier, which the chain must still contain
        #[arg(long, value_name = "HASH", value_parser = parse_head)]
        head: Option<String>,
    },
    /// Write calls and their decisions as JSON Lines or CSV, oldest first
    #[command(
        after_help = "Example:\n  countersign audit export --since 2026-03-01 --out march.csv"
    )]
    Export {
        #[command(flatten)]
        records: Records,
        /// [default: csv for a file that is named so, else jsonl]
        #[arg(long)]
        format: Option<Format>,
        #[command(flatten)]
        destination: Destination,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "json")]
    Jsonl,
    Csv,
}

#[derive(Debug, Args)]
pub struct Filter {
    /// Only this tool; * matches any text
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only calls in this state, such as done, denied, waiting, failed or unknown
    #[arg(long, value_parser = parse_state)]
    state: Option<CallState>,
    /// Only this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// From this date, time or age on
    #[arg(long, value_name = "WHEN", value_parser = when::parse)]
    since: Option<When>,
    /// Up to this time or age, or to the end of this date
    #[arg(long, value_name = "WHEN", value_parser = when::parse)]
    until: Option<When>,
    /// Only calls with this in their arguments, decider, reason or excerpt
    #[arg(long)]
    text: Option<String>,
}

#[derive(Debug, Args)]
pub struct Records {
    #[command(flatten)]
    filter: Filter,
    /// Every record: each step of each call, and previews, web searches, grants and deletions
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    reveal: Reveal,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "total")]
struct TotalLine<'a> {
    #[serde(flatten)]
    group: &'a audit::Group,
    #[serde(flatten)]
    totals: &'a audit::Totals,
}

fn parse_state(word: &str) -> serde_json::Result<CallState> {
    serde_json::from_value(word.into())
}

/// Also takes all that `audit verify` printed, since that is what people keep.
fn parse_head(text: &str) -> std::result::Result<String, &'static str> {
    let hash = text.split(|c: char| !c.is_ascii_hexdigit()).find(|word| word.len() == 64);
    hash.map(str::to_ascii_lowercase)
        .ok_or("give the 64 hexadecimal digits that `audit verify` printed")
}

impl Filter {
    fn create_query(self, all_records: bool) -> audit::Filter {
        let Self { tool, state, conversation, since, until, text } = self;
        let (since, before) = (since.map(|when| when.start), until.map(|when| when.end));
        let conversation = conversation.map(ConversationId::from);
        audit::Filter { tool, state, conversation, since, before, text, all_records }
    }
}

impl Records {
    /// Newest first.
    async fn read_links(self, engine: &EngineHandle, limit: usize) -> Result<RevealedLinks> {
        let filter = self.filter.create_query(self.all);
        // One more than `limit` shows whether there are more.
        let mut result =
            engine.list_audit_records(filter, limit.saturating_add(1), self.reveal.reveal).await?;
        cut_list(&mut result.links, limit);
        Ok(result)
    }
}

pub async fn run_audit(engine: &EngineHandle, command: Command, json: bool) -> Result {
    match command {
        Command::List { records, limit } => {
            list_records(records.read_links(engine, limit).await?, json)?
        }
        Command::Summary { filter, sum } => print_summary(engine, filter, &sum, json).await?,
        Command::Verify { head } => return verify_audit(engine, head, json).await,
        Command::Export { records, format, destination } => {
            let is_csv =
                format.map_or(destination.has_extension("csv"), |format| format == Format::Csv);
            export_records(records.read_links(engine, usize::MAX).await?, &destination, is_csv)?;
        }
    }
    Ok(Exit::Done)
}

/// A record as one flat object.
fn create_line(link: &Link, vaults: &HashMap<ConversationId, Vault>) -> Value {
    let mut fields = match &link.record.event {
        Event::Call(call) => {
            let (decision, resolution) = (call.decision.as_ref(), call.resolution.as_ref());
            // An undecided call has no result, so its excerpt says why it waits or is invalid.
            let reason = decision.map(Decision::get_reason).or(link.excerpt.as_deref());
            json!({
                "type": "call", "id": call.id, "tool": call.tool, "risk": call.risk, "state": call.state,
                "amount": call.get_args()["amount"], "args": call.get_args(), "proposed": call.proposed,
                "reason": reason,
                "grounds": decision.map(|decision| &decision.grounds).filter(|grounds| !grounds.is_empty()),
                "by": decision.map(|decision| decision.actor.get_name()),
                "by_person": decision.map(|decision| decision.actor.is_person()),
                "via": decision.and_then(|decision| decision.actor.get_channel()),
                "decided": decision.map(|decision| decision.at),
                "settled_by": resolution.map(|resolution| resolution.actor.get_name()),
                "settled_via": resolution.and_then(|resolution| resolution.actor.get_channel()),
                "settled_reason": resolution.map(Decision::get_reason),
                "settled": resolution.map(|resolution| resolution.at),
                "started": call.started, "millis": call.duration_millis, "attempts": call.attempts,
                "round_tokens": call.round_tokens, "readings": call.readings,
                "requester": call.requester, "editors": call.editors,
                "approvals": call.votes.iter().map(|vote| json!({"by": vote.by, "at": vote.at, "kind": vote.kind})).collect::<Value>(),
            })
        }
        Event::Preview { call, tool, args, by } => {
            json!({"type": "preview", "id": call, "tool": tool, "args": args, "by": by})
        }
        Event::ServerTool { tool, args } => {
            json!({"type": "server_tool", "tool": tool, "args": args})
        }
        Event::Granted { tool, by } => json!({"type": "granted", "tool": tool, "by": by}),
        Event::Revoked { tool, by } => json!({"type": "revoked", "tool": tool, "by": by}),
        Event::Erased { by } => json!({"type": "deleted", "by": by}),
        Event::Restored { lost_call_count } => {
            json!({"type": "restored", "reason": format!("high-risk calls lost: {lost_call_count}")})
        }
        Event::Reconciled { by } => json!({"type": "reconciled", "by": by}),
        Event::MemberAdded { by, name, role, groups } => {
            let reason = format!("{name} as {} {}", role.as_str(), groups.join(" "));
            json!({"type": "member_added", "by": by, "member": name, "role": role, "groups": groups, "reason": reason.trim_end()})
        }
        Event::MemberRemoved { by, name } => {
            json!({"type": "member_removed", "by": by, "member": name, "reason": name})
        }
        Event::Published { by, version, digest } => {
            json!({"type": "published", "by": by, "version": version, "digest": digest, "reason": format!("version {version}")})
        }
        Event::LateOutcome { call, attempt, outcome } => {
            json!({"type": "late_outcome", "id": call, "reason": format!("attempt {attempt} reported `{outcome}`")})
        }
        Event::Imported { by, call_count } => {
            json!({"type": "imported", "by": by, "reason": format!("calls imported: {call_count}")})
        }
    };
    fields["excerpt"] = json!(link.excerpt);
    fields["time"] = json!(link.record.at);
    fields["conversation"] = json!(link.record.conversation);
    fields["config"] = json!(link.record.config);
    fields["seq"] = json!(link.seq);
    fields["hash"] = json!(link.hash);
    match vaults.get(&link.record.conversation) {
        Some(vault) => vault.reveal_json(&fields),
        None => fields,
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A spreadsheet reads a time as one only if it has no zone.
fn sheet_cell(column: &str, value: &Value) -> String {
    let text = cell(value);
    let is_time = matches!(column, "time" | "decided" | "started" | "settled");
    text.parse().ok().filter(|_| is_time).map_or_else(|| inert(&text).into_owned(), when::show)
}

fn list_records(RevealedLinks { links, vaults }: RevealedLinks, json: bool) -> Result<()> {
    let mut table = Table::new(["call", "time", "tool", "state", "by", "arguments", "why"]);
    for link in links {
        let flat = create_line(&link, &vaults);
        if json {
            output::json(&flat)?;
        } else {
            let state = if link.record.event.get_call().is_some() { "state" } else { "type" };
            let [id, tool, state, by, args, why] =
                ["id", "tool", state, "by", "args", "reason"].map(|key| cell(&flat[key]));
            let readings = flat["readings"].as_array().into_iter().flatten().map(cell);
            let why = std::iter::once(why).chain(readings).collect::<Vec<_>>().join("; ");
            table.row([&id, &when::show(link.record.at), &tool, &state, &by, &args, &why]);
        }
    }
    Ok(if json { Ok(()) } else { table.print("No calls match.") }?)
}

fn export_records(
    RevealedLinks { links, vaults }: RevealedLinks,
    destination: &Destination,
    is_csv: bool,
) -> Result<()> {
    let mut lines = links.into_iter().rev().map(|link| create_line(&link, &vaults));
    destination.write(|sink| {
        if !is_csv {
            return lines.try_for_each(|line| Ok(output::json_to(sink, &line)?));
        }
        let mut sheet = spreadsheet::Writer::new(sink)?;
        sheet.row(COLUMNS)?;
        for line in lines {
            sheet.row(COLUMNS.map(|column| sheet_cell(column, &line[column])))?;
        }
        sheet.finish()?;
        Ok(())
    })
}

async fn print_summary(
    engine: &EngineHandle,
    filter: Filter,
    field: &str,
    json: bool,
) -> Result<()> {
    let groups = engine.compute_audit_totals(filter.create_query(false), field.into()).await?;
    let mut table = Table::new(["day", "tool", "by", "calls", "outcomes", field, "in doubt"]);
    for (group, totals) in &groups {
        if json {
            output::json(&TotalLine { group, totals })?;
            continue;
        }
        let states: Vec<_> =
            totals.states.iter().map(|(state, count)| format!("{count} {state}")).collect();
        let currency = group.currency.as_deref().unwrap_or_default();
        let [amount, in_doubt] = [totals.amount, totals.amount_in_doubt]
            .map(|sum| sum.map_or_default(|sum| format!("{sum} {currency}").trim_end().to_owned()));
        let (day, by) = (group.day.to_string(), group.by.as_deref().unwrap_or_default());
        table.row([
            &day,
            &group.tool,
            by,
            &totals.call_count.to_string(),
            &states.join(", "),
            &amount,
            &in_doubt,
        ]);
    }
    if !json {
        table.print("No calls match.")?;
    }
    let unsummed: u64 = groups.values().map(|totals| totals.unsummed_count).sum();
    if unsummed > 0 {
        output::note(format_args!(
            "Calls left out of the sums, because `{field}` is masked or not a number: {unsummed}"
        ));
    }
    Ok(())
}

async fn verify_audit(engine: &EngineHandle, earlier_head: Option<String>, json: bool) -> Result {
    let audit::Verification { record_count, head, violations } =
        engine.verify_audit(earlier_head).await?;
    let is_intact = violations.is_empty();
    if json {
        output::json(
            &json!({"type": "verified", "ok": is_intact, "records": record_count, "head": head, "faults": violations}),
        )?;
    } else if is_intact {
        output::line(format_args!("The audit is intact. Records: {record_count}\nHead: {head}"))?;
    } else {
        violations.iter().take(MAX_PRINTED_VIOLATIONS).try_for_each(output::line)?;
        output::note(format_args!(
            "error: the audit has been altered or is incomplete (faults: {}; --json lists all). Keep a \
             copy of the database, and compare it with a backup",
            violations.len()
        ));
    }
    Ok(if is_intact { Exit::Done } else { Exit::Failed })
}
