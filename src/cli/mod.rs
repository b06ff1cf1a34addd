//! The command line: each command sends the engine commands and prints its events.

mod approvals;
mod args;
mod audit;
mod batch;
mod batch_input;
mod chat;
mod check;
mod exit;
mod export;
mod history;
mod import;
mod init;
mod input_request;
mod login;
mod manual;
mod mask;
mod options;
mod output;
mod reconcile;
mod review;
mod rules;
mod run;
mod team;
mod tools;
mod turn;
mod worker;

use std::process::ExitCode;

use args::{Cli, Command};
use clap::Parser;
use exit::{Error, Result, until_signal};

use crate::{
    config::{Home, TeamLink},
    engine::{ConnectionPurpose, EngineHandle, Options},
};

pub fn main() -> ExitCode {
    // The bare command is the one that people wait for, and has nothing to parse.
    let cli = if std::env::args_os().len() == 1 { Cli::default() } else { Cli::parse() };
    start(cli).unwrap_or_else(Error::report).into()
}

fn start(cli: Cli) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let is_interactive = matches!(cli.command, None | Some(Command::Demo));
    let home = Home::find()?;
    let team = match find_connection_purpose(cli.command.as_ref()) {
        Some(purpose) => {
            TeamLink::find_link(&home, cli.common.config.as_deref())?.map(|link| (link, purpose))
        }
        None => None,
    };
    let engine = EngineHandle::start_engine(
        home,
        Options { team, ..cli.common.create_options(is_interactive) },
    )?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, dispatch_command(&engine, cli));
    engine.shutdown_engine();
    // A name look-up that is still blocked must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// `None` for a command that does the same in a team as outside one.
fn find_connection_purpose(command: Option<&Command>) -> Option<ConnectionPurpose> {
    match command {
        Some(Command::Worker(_)) => Some(ConnectionPurpose::Worker),
        Some(Command::Team(team::Command::Init)) => Some(ConnectionPurpose::Migration),
        Some(
            Command::Demo
            | Command::Init { .. }
            | Command::Login(_)
            | Command::Logout { .. }
            | Command::Schema
            | Command::Completions { .. }
            | Command::Man,
        ) => None,
        _ => Some(ConnectionPurpose::Member),
    }
}

async fn dispatch_command(engine: &EngineHandle, cli: Cli) -> Result {
    let json = cli.common.json;
    match cli.command {
        None => chat::run_chat(engine, &cli).await,
        Some(_) if cli.latest || cli.resume.is_some() => Err(Error::usage(
            "--continue and --resume open the chat, so no command can follow; for one turn, use \
             `run --resume ID`",
        )),
        Some(Command::Demo) => chat::run_demo(engine).await,
        Some(Command::Run(args)) => run::run_prompt(engine, args, &cli.common).await,
        Some(Command::Approvals(action)) => {
            approvals::run_approvals(engine, action, &cli.common).await
        }
        Some(Command::Batch(args)) => batch::run_batch(engine, args, json).await,
        Some(Command::Tools(action)) => tools::run_tools(engine, action, json).await,
        Some(Command::Team(command)) => {
            until_signal(team::run_team(engine, command, &cli.common)).await
        }
        Some(Command::Worker(args)) => worker::run_worker(engine, args).await,
        Some(Command::Init { dir }) => init::run(engine.get_home(), dir, json),
        Some(Command::Check { live }) => until_signal(check::run_check(engine, live, json)).await,
        Some(Command::Login(args)) => {
            until_signal(login::run_login(engine.get_home(), args, &cli.common)).await
        }
        Some(Command::Logout { name }) => {
            login::run_logout(engine.get_home(), &name, &cli.common).await
        }
        Some(Command::Mask(ref args)) => mask::run_mask(engine, args, &cli.common).await,
        Some(Command::Rules(command)) => {
            until_signal(rules::run_command(engine, command, json)).await
        }
        Some(Command::Schema) => manual::schema(json),
        Some(Command::History(command)) => history::run_history(engine, command, json).await,
        Some(Command::Audit(command)) => audit::run_audit(engine, command, json).await,
        Some(Command::Completions { shell }) => manual::completions(shell),
        Some(Command::Man) => manual::man(),
    }
}
