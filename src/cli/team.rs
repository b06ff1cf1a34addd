//! `team`: creating and managing a team's database.

use std::io;

use serde_json::json;

use super::{
    exit::{Error, Exit, Result},
    options::Common,
    output::{self, Table, note},
};
use crate::{
    engine::{EngineHandle, ImportReport, PublishedChange, TeamStatus},
    model::{Member, NO_WORKER, Origin, Role, is_group_name},
    text::inert,
};

pub const EXAMPLES: &str = "\
COUNTERSIGN_TEAM_URL is a PostgreSQL URL with your own role.

Examples:
  countersign team init
  countersign team add ben --role approver --group finance
  countersign team publish --config countersign.toml";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Create or migrate the team's schema, as the database's owner, who becomes an admin
    Init,
    /// Give a PostgreSQL login role a role in the team; it keeps those that it has
    Add {
        /// An existing login role
        user: String,
        #[arg(long)]
        role: Role,
        /// A group that rules can name in `approvers`; may be repeated
        #[arg(long, value_name = "NAME", value_parser = parse_group)]
        group: Vec<String>,
    },
    /// Take away a member's roles, which voids the member's pending approvals
    Remove { user: String },
    /// List the members and the live workers
    List,
    /// Store the file of --config as the team's configuration, with ${VAR} unexpanded
    Publish,
    /// Add the calls that your local history has run to the team's limits and repeats
    Import,
}

fn parse_group(name: &str) -> std::result::Result<String, &'static str> {
    is_group_name(name)
        .then(|| name.into())
        .ok_or("use 1 to 64 letters, digits, dots, hyphens and underscores")
}

pub async fn run_team(engine: &EngineHandle, command: Command, common: &Common) -> Result {
    let is_json = common.json;
    match command {
        // The engine was started so that connecting migrates the schema.
        Command::Init => {
            let status = engine.read_team_status().await?;
            if !is_json {
                note("The team's schema is up to date. Add members with `countersign team add`.");
            }
            print_members(&status.members, is_json)?;
        }
        Command::Add { user, role, group } => {
            print_members(engine.add_member(user, role, group).await?.as_slice(), is_json)?;
        }
        Command::Remove { user } => {
            engine.remove_member(user.clone()).await?;
            print_result(
                &json!({"type": "removed", "name": user}),
                &format!("Removed {user}."),
                is_json,
            )?;
        }
        Command::List => print_status(&engine.read_team_status().await?, is_json)?,
        Command::Publish => {
            let Origin::File(path) = engine.get_home().choose(common.config.as_deref())? else {
                return Err(Error::usage("name the configuration to publish with --config FILE"));
            };
            print_change(&engine.publish_configuration(path).await?, is_json)?;
        }
        Command::Import => {
            let report = engine.import_history().await?;
            print_import(&report, is_json)?;
            if !report.skipped_counts.is_empty() {
                return Ok(Exit::Incomplete);
            }
        }
    }
    Ok(Exit::Done)
}

fn print_result(line: &serde_json::Value, sentence: &str, is_json: bool) -> io::Result<()> {
    if is_json { output::json(line) } else { output::line(inert(sentence)) }
}

fn print_members(members: &[Member], is_json: bool) -> io::Result<()> {
    if is_json {
        return members.iter().try_for_each(output::json);
    }
    let mut table = Table::new(["member", "roles", "groups"]);
    for member in members {
        let roles: Vec<_> = member.roles.iter().map(|role| role.as_str()).collect();
        table.row([&member.name, &roles.join(", "), &member.groups.join(", ")]);
    }
    table.print("The team has no members.")
}

fn print_status(
    TeamStatus { members, workers, config_version }: &TeamStatus,
    is_json: bool,
) -> io::Result<()> {
    print_members(members, is_json)?;
    if is_json {
        return workers.iter().try_for_each(output::json);
    }
    output::line(
        config_version.map_or("\nNo configuration has been published.".into(), |version| {
            format!("\nThe configuration is at version {version}.")
        }),
    )?;
    for worker in workers {
        let status = worker.error.as_deref().unwrap_or("alive");
        output::line(inert(&format!("Worker {} ({}): {status}", worker.id, worker.name)))?;
    }
    if workers.iter().all(|worker| worker.error.is_some()) {
        note(format_args!("warning: {NO_WORKER}."));
    }
    Ok(())
}

fn print_change(
    PublishedChange { version, old_text, new_text, warnings }: &PublishedChange,
    is_json: bool,
) -> io::Result<()> {
    let diff = similar::TextDiff::from_lines(old_text, new_text).unified_diff().to_string();
    let sentence = if diff.is_empty() {
        format!("Nothing has changed since version {version}.")
    } else {
        format!("{diff}Published version {version}.")
    };
    print_result(
        &json!({"type": "published", "version": version, "diff": diff}),
        &sentence,
        is_json,
    )?;
    for warning in warnings {
        note(format_args!("warning: {warning}."));
    }
    Ok(())
}

fn print_import(
    ImportReport { call_count, new_count, skipped_counts }: &ImportReport,
    is_json: bool,
) -> io::Result<()> {
    let sentence = match new_count {
        Some(new_count) => {
            format!("Imported {call_count} call(s), of which {new_count} were new to the team.")
        }
        None => format!(
            "Queued {call_count} call(s). No worker is alive; the next one counts them before it runs anything."
        ),
    };
    let line = json!({"type": "imported", "calls": call_count, "new_calls": new_count, "skipped": skipped_counts});
    print_result(&line, &sentence, is_json)?;
    for (tool, count) in skipped_counts {
        note(format_args!(
            "warning: {count} call(s) of {tool} were left out, because the published configuration has no such tool."
        ));
    }
    Ok(())
}
