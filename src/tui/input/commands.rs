//! The table of slash commands. It drives dispatch, the menu, the help screen and `docs/keys.md`.

use super::actions::Action;

pub struct SlashCommand {
    pub name: &'static str,
    /// In square brackets when it may be left out.
    pub argument: &'static str,
    pub action: Action,
    pub help: &'static str,
}

impl SlashCommand {
    pub fn format_label(&self) -> String {
        format!("/{} {}", self.name, self.argument).trim_end().into()
    }

    pub fn needs_argument(&self) -> bool {
        !self.argument.is_empty() && !self.argument.starts_with('[')
    }
}

const fn create_command(
    name: &'static str,
    argument: &'static str,
    action: Action,
    help: &'static str,
) -> SlashCommand {
    SlashCommand { name, argument, action, help }
}

#[rustfmt::skip]
pub const COMMANDS: &[SlashCommand] = &[
    create_command("help", "", Action::Help, "Show every key and command"),
    create_command("new", "", Action::New, "Start a new conversation"),
    create_command("clear", "", Action::New, "Start a new conversation; this one stays in /history"),
    create_command("resume", "[ID|TEXT]", Action::Resume, "Resume a conversation by its id, or pick one"),
    create_command("history", "[TEXT]", Action::History, "Find and resume an earlier conversation"),
    create_command("inbox", "", Action::Inbox, "Review the calls that wait, in every conversation"),
    create_command("ask", "TEXT", Action::Ask, "Put a question to the model; no tool runs, and calls go on waiting"),
    create_command("dismiss", "", Action::Acknowledge, "Acknowledge the calls that failed after approval"),
    create_command("search", "[TEXT]", Action::Search, "Search this conversation"),
    create_command("copy", "[text]", Action::Copy, "Copy the last reply or the selection, as Markdown or plain text"),
    create_command("attach", "FILE", Action::Attach, "Add a text file, image or PDF to the next message"),
    create_command("detach", "", Action::Detach, "Take the attachments off again"),
    create_command("retry", "", Action::Retry, "Ask for the last reply again, in a fork"),
    create_command("edit", "", Action::Fork, "Change an earlier message, in a fork"),
    create_command("fork", "", Action::Fork, "Branch off from an earlier message"),
    create_command("continue", "", Action::GoOn, "Go on after a stop, an error or the cap on rounds"),
    create_command("rename", "TITLE", Action::Rename, "Name this conversation"),
    create_command("export", "[FILE]", Action::Export, "Save this conversation as Markdown, or as .json"),
    create_command("tools", "", Action::Tools, "List tools and servers; restart a server"),
    create_command("revoke", "[TOOL]", Action::Revoke, "Ask again for tools allowed in this conversation"),
    create_command("model", "[ID]", Action::Model, "Choose the model"),
    create_command("login", "", Action::Login, "Enter another API key or endpoint"),
    create_command("choice", "[auto|any|none|TOOL]", Action::Choice, "Say whether the model must use a tool"),
    create_command("cost", "", Action::Cost, "Show tokens, cost, time and context"),
    create_command("compact", "", Action::Compact, "Summarise the conversation to free context"),
    create_command("reload", "", Action::Reload, "Read the configuration again"),
    create_command("theme", "[NAME]", Action::Theme, "Choose the colours"),
    create_command("thinking", "", Action::Thinking, "Show or fold the model's thinking"),
    create_command("panel", "[auto|wide|hide]", Action::Panel, "Widen or hide the panel"),
    create_command("mouse", "", Action::Mouse, "Switch the mouse off, to select text, or on again"),
    create_command("wire", "", Action::Wire, "See the exact requests and streams"),
    create_command("quit", "", Action::Quit, "Leave; calls that wait go on waiting"),
    create_command("exit", "", Action::Quit, "Leave, as /quit does"),
];
