//! The commands.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::{
    approvals, audit, batch, history, login, options::Common, rules, run, team, tools, worker,
};

const EXAMPLES: &str = "\
Examples:
  countersign demo                          Look around, with no key and no network
  countersign                               Chat
  countersign --continue                    Go back to the last conversation
  countersign run \"Where is ORD-2024-001?\"  One turn, for scripts
  countersign approvals list                See what needs a person
  countersign init                          Start a configuration with your own tools

Exit status: 0 done, 1 failed, 2 bad usage or configuration, 3 a call is waiting or unknown,
4 a high-risk call was not carried out.";

/// Chat with Claude, watch every tool call, and sign off the dangerous ones
#[derive(Debug, Default, Parser)]
#[command(name = "countersign", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Open the chat on the most recent conversation
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    pub latest: bool,
    /// Open the chat on this conversation
    #[arg(short, long, value_name = "ID")]
    pub resume: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

// Deferred, so that only the command that was asked for has its arguments built.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Try the chat on the sample shop, with a scripted model: no key, no network
    Demo,
    /// Run one turn with no terminal
    #[command(after_help = run::EXAMPLES)]
    Run(run::Args),
    /// See and decide the calls that need a person
    #[command(subcommand, after_help = approvals::EXAMPLES)]
    Approvals(approvals::Action),
    /// Run one conversation for each row of a file
    #[command(after_help = batch::EXAMPLES)]
    Batch(batch::Args),
    /// Find, read, export and delete past conversations
    #[command(subcommand, after_help = "Example:\n  countersign history search 2024-001")]
    History(history::Command),
    /// See and verify who decided what
    #[command(subcommand, after_help = "Example:\n  countersign audit summary --since 7d")]
    Audit(audit::Command),
    /// Test rules and limits against the recorded calls
    #[command(subcommand, after_help = rules::EXAMPLES)]
    Rules(rules::Command),
    /// List the tools, or try one with no model
    #[command(subcommand, after_help = tools::EXAMPLES)]
    Tools(tools::Action),
    /// Create and manage a team's database
    #[command(subcommand, after_help = team::EXAMPLES)]
    Team(team::Command),
    /// Run a team's tool calls, with the tools' credentials, until SIGTERM
    #[command(after_help = worker::EXAMPLES)]
    Worker(worker::Args),
    /// Log in with OAuth to a service or an MCP server
    #[command(after_help = login::EXAMPLES)]
    Login(login::Args),
    /// Delete the OAuth tokens of a service or an MCP server
    #[command(after_help = "Example:\n  countersign logout helpdesk")]
    Logout {
        /// The name of an [auth.NAME] or [mcp.NAME] table
        name: String,
    },
    /// Print what the model would see of a file
    #[command(after_help = super::mask::EXAMPLES)]
    Mask(super::mask::Args),
    /// Write a starter configuration; nothing is overwritten
    #[command(after_help = "Examples:\n  countersign init\n  countersign init ~/support-tools")]
    Init {
        /// Where to write it [default: your configuration folder]
        dir: Option<PathBuf>,
    },
    /// Find every problem with the configuration, key, model, databases and servers
    #[command(
        after_help = "Examples:\n  countersign check --config staging.toml\n  countersign check --live"
    )]
    Check {
        /// Also have the model call a harmless tool: two short, paid requests
        #[arg(long)]
        live: bool,
    },
    /// Print the configuration's JSON Schema, for editors
    #[command(after_help = "Example:\n  countersign schema > countersign.schema.json")]
    Schema,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  countersign completions bash >> ~/.bash_completion")]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  countersign man | man -l -")]
    Man,
}
