//! `countersign history`: past conversations.

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::{
    exit::{Error, Exit, Result},
    export::{Destination, Reveal, cut_list},
    output::{self, Table},
    reconcile,
};
use crate::{
    engine::{EngineHandle, ListedConversation},
    model::{ConversationId, ListOptions},
    when::{self, When},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List conversations, the most recently used first
    #[command(after_help = "Example:\n  countersign history list --chats -n 10")]
    List(Shown),
    /// Print a conversation with its calls and decisions
    #[command(after_help = "Example:\n  countersign history show 7k2m9x4q1c --reveal")]
    Show {
        /// The conversation
        id: String,
        #[command(flatten)]
        reveal: Reveal,
    },
    /// Find a phrase in messages, arguments, results, titles and masked values
    #[command(
        after_help = "Examples:\n  countersign history search 2024-001\n  countersign history search kim@example.com"
    )]
    Search {
        /// The phrase, in any case
        #[arg(required = true)]
        text: Vec<String>,
        #[command(flatten)]
        shown: Shown,
    },
    /// Write a conversation as Markdown or JSON
    #[command(after_help = "Example:\n  countersign history export 7k2m9x4q1c --out case.md")]
    Export {
        /// The conversation
        id: String,
        /// [default: json with --json or for a file that is named so, else markdown]
        #[arg(long)]
        format: Option<Format>,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        reveal: Reveal,
    },
    /// Give a conversation a title
    #[command(after_help = "Example:\n  countersign history rename 7k2m9x4q1c \"Broken kettle\"")]
    Rename {
        /// The conversation
        id: String,
        /// Personal data in it is masked
        #[arg(required = true)]
        title: Vec<String>,
    },
    /// Copy what came before one of your messages into a new conversation
    #[command(after_help = "Example:\n  countersign history fork 7k2m9x4q1c --at 2")]
    Fork {
        /// The conversation
        id: String,
        /// The number of your message, as `history show` gives it [default: the last]
        #[arg(long, value_name = "N")]
        at: Option<usize>,
    },
    /// Erase a conversation's text and real values for good; its decisions stay in the audit
    #[command(after_help = "Example:\n  countersign history delete 7k2m9x4q1c")]
    Delete {
        /// The conversation
        id: String,
    },
    /// Delete every conversation that has not been used for some time
    #[command(after_help = "Example:\n  countersign history prune --older-than 90d --dry-run")]
    Prune {
        /// An age such as 90d, 12w or 6mo, or a date
        #[arg(long, value_name = "AGE", value_parser = parse_age)]
        older_than: When,
        /// Only list the conversations that are old enough
        #[arg(long)]
        dry_run: bool,
    },
    /// After a restore, list the high-risk calls that ran and that the history has lost
    #[command(
        after_help = "Examples:\n  countersign history reconcile\n  countersign history reconcile --confirm"
    )]
    Reconcile {
        /// You have compared them with your back end: stop warning about new calls
        #[arg(long)]
        confirm: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Debug, Args)]
pub struct Shown {
    /// The most conversations to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Leave out batch rows and tool trials
    #[arg(long)]
    chats: bool,
    #[command(flatten)]
    reveal: Reveal,
}

impl Shown {
    async fn read_conversations(
        &self,
        engine: &EngineHandle,
        search_text: Option<String>,
    ) -> Result<Vec<ListedConversation>> {
        // One more than `limit` shows whether there are more.
        let options = ListOptions { limit: self.limit.saturating_add(1), chats_only: self.chats };
        let mut conversations =
            engine.list_conversations(search_text, options, self.reveal.reveal).await?;
        cut_list(&mut conversations, self.limit);
        Ok(conversations)
    }
}

/// Someone who means six months must not lose all but the last six minutes.
fn parse_age(text: &str) -> std::result::Result<When, String> {
    match text.trim().strip_suffix('m').filter(|number| number.trim_end().parse::<u32>().is_ok()) {
        Some(number) => Err(format!("write {number}mo for months, or {number}min for minutes")),
        None => when::parse(text),
    }
}

pub async fn run_history(engine: &EngineHandle, command: Command, json: bool) -> Result {
    match command {
        Command::List(shown) => print_list(&shown.read_conversations(engine, None).await?, json)?,
        Command::Search { text, shown } => {
            print_hits(&shown.read_conversations(engine, Some(text.join(" "))).await?, json)?
        }
        Command::Show { id, reveal } => {
            let transcript = engine.read_transcript(id.into(), reveal.reveal).await?;
            if json {
                transcript.iter_json_lines().try_for_each(|line| output::json(&line))?;
            } else {
                output::write(&transcript.to_markdown())?;
            }
            transcript.check_integrity()?;
        }
        Command::Export { id, format, destination, reveal } => {
            let transcript = engine.read_transcript(id.into(), reveal.reveal).await?;
            let json = format
                .map_or(json || destination.has_extension("json"), |format| format == Format::Json);
            destination.write(|sink| {
                Ok(if json {
                    output::json_to(sink, &transcript.to_json_document())
                } else {
                    sink.write_all(transcript.to_markdown_file().as_bytes())
                }?)
            })?;
            transcript.check_integrity()?;
        }
        Command::Rename { id, title } => {
            engine.rename_conversation(id.as_str().into(), title.join(" ")).await?;
            print_result(json, "renamed", &id, &format!("Renamed {id}."))?;
        }
        Command::Fork { id, at } => fork_conversation(engine, id.into(), at, json).await?,
        Command::Delete { id } => delete_conversation(engine, &id, json).await?,
        Command::Prune { older_than, dry_run } => {
            return prune_conversations(engine, older_than, dry_run, json).await;
        }
        Command::Reconcile { confirm } => {
            return reconcile::run_reconcile(engine, confirm, json).await;
        }
    }
    Ok(Exit::Done)
}

fn print_result(json: bool, kind: &str, id: &str, message: &str) -> std::io::Result<()> {
    if json {
        output::json(&json!({"type": kind, "conversation": id}))
    } else {
        output::line(message)
    }
}

fn print_list(conversations: &[ListedConversation], json: bool) -> Result<()> {
    let mut table = Table::new(["id", "last used", "kind", "open calls", "title"]);
    for ListedConversation { hit, vault, .. } in conversations {
        let summary = &hit.conversation;
        if json {
            output::json(&vault.reveal_json(&summary.to_json_line()))?;
        } else {
            let open_count = if summary.open_call_count > 0 {
                summary.open_call_count.to_string()
            } else {
                String::new()
            };
            table.row([
                &summary.id,
                &when::show(summary.updated),
                &summary.mode,
                &open_count,
                &vault.reveal(&summary.title),
            ]);
        }
    }
    Ok(if json { Ok(()) } else { table.print("No conversations yet.") }?)
}

fn print_hits(conversations: &[ListedConversation], json: bool) -> Result<()> {
    let mut table = Table::new(["id", "last used", "title", "found"]);
    for ListedConversation { hit, vault, .. } in conversations {
        let summary = &hit.conversation;
        if json {
            let mut line = summary.to_json_line();
            line["seq"] = json!(hit.seq);
            line["snippet"] = json!(hit.snippet);
            output::json(&vault.reveal_json(&line))?;
        } else {
            table.row([
                &summary.id,
                &when::show(summary.updated),
                &vault.reveal(&summary.title),
                &vault.reveal(&hit.snippet),
            ]);
        }
    }
    Ok(if json { Ok(()) } else { table.print("Nothing found.") }?)
}

async fn fork_conversation(
    engine: &EngineHandle,
    id: ConversationId,
    message_number: Option<usize>,
    json: bool,
) -> Result<()> {
    let seqs = engine.list_fork_points(id.clone()).await?;
    if seqs.is_empty() {
        return Err(Error::failed(format!(
            "conversation {id} has no readable message to fork at; start a new conversation"
        )));
    }
    let number = message_number.unwrap_or(seqs.len());
    let Some(seq) = number.checked_sub(1).and_then(|index| seqs.get(index)) else {
        return Err(Error::usage(format!(
            "conversation {id} has no message {number}; `countersign history show {id}` numbers them"
        )));
    };
    let (fork_id, _) = engine.fork_conversation(id, *seq).await?;
    print_result(json, "forked", &fork_id, &fork_id)?;
    if !json {
        output::note(format_args!(
            "It ends before message {number}. Go on with: countersign --resume {fork_id}"
        ));
    }
    Ok(())
}

async fn delete_conversation(engine: &EngineHandle, id: &str, json: bool) -> Result<()> {
    let related_ids = engine.delete_conversation(id.into()).await?;
    print_result(
        json,
        "deleted",
        id,
        &format!("Deleted {id}. Its decisions remain in the audit."),
    )?;
    if !related_ids.is_empty() {
        output::note(format_args!(
            "Forks keep their own copy of the text that they share. To erase that too, delete: {}",
            related_ids.iter().map(|id| &**id).collect::<Vec<_>>().join(", ")
        ));
    }
    Ok(())
}

async fn prune_conversations(
    engine: &EngineHandle,
    older_than: When,
    dry_run: bool,
    json: bool,
) -> Result {
    if dry_run {
        for id in engine.list_conversations_before(older_than.start).await? {
            print_result(json, "old", &id, &id)?;
        }
        return Ok(Exit::Done);
    }
    let deletion = engine.prune_conversations(older_than.start).await?;
    if json {
        deletion.deleted.iter().try_for_each(|id| print_result(json, "deleted", id, id))?;
    } else {
        let (count, before) = (deletion.deleted.len(), when::show(older_than.start));
        output::line(format_args!("Conversations deleted, last used before {before}: {count}"))?;
    }
    deletion.rejections.iter().for_each(|error| output::note(format_args!("Kept: {error}")));
    // The status that `delete` would have for the first one that was kept.
    Ok(match deletion.rejections.first() {
        None => Exit::Done,
        Some(error) if error.is_blocked_by_open_call() => Exit::Waiting,
        Some(_) => Exit::Failed,
    })
}
