//! The table of keys, and what is made from it.

use std::fmt::Write;

use countersign::tui::input::{commands::COMMANDS, keys::Context};

use super::chat;

const MARK: &str =
    "<!-- The rest is made from src/tui/input/keys.rs: UPDATE_DOCS=1 cargo test chat::keys -->\n";

fn tables() -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    for (context, heading) in Context::ALL {
        writeln!(text, "\n## {heading}\n\n| Key | Does |\n|---|---|")?;
        for binding in context.bindings() {
            writeln!(text, "| {} | {} |", binding.label(), binding.help)?;
        }
    }
    writeln!(text, "\n## Commands\n\n| Command | Does |\n|---|---|")?;
    for command in COMMANDS {
        writeln!(text, "| `{}` | {} |", command.format_label().replace('|', "\\|"), command.help)?;
    }
    Ok(text)
}

#[test]
fn the_docs_list_every_key_and_command() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
    let docs = std::fs::read_to_string(path).unwrap();
    let (introduction, listed) = docs.split_once(MARK).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, [introduction, MARK, &tables().unwrap()].concat()).unwrap();
    }
    assert_eq!(listed, tables().unwrap());
}

#[test]
fn no_key_has_two_meanings_in_one_place() {
    use Context::{Anywhere, Chat, Editing, Inbox, Input, List, Panel, Pending, Unknown, Waiting};
    let places: [&[Context]; 6] = [
        &[Anywhere, Editing, Input, Chat],
        &[Anywhere, Waiting, Pending, Panel, Chat],
        &[Anywhere, Unknown, Pending, Panel, Chat],
        &[Anywhere, Waiting, Pending, Inbox],
        &[Anywhere, Unknown, Pending, Inbox],
        &[Anywhere, List, Editing],
    ];
    for place in places {
        let keys: Vec<_> =
            place.iter().flat_map(|it| it.bindings()).flat_map(|it| it.keys).collect();
        for (index, key) in keys.iter().enumerate() {
            assert!(!keys[..index].contains(key), "{key} in {place:?}");
        }
    }
}

#[test]
fn help_shows_every_key_and_command() {
    let (mut terminal, _desk, _api) = chat([], (120, 170));
    let screen = terminal.keys("\x1bOP").sees("/exit");
    let keys = Context::ALL.iter().flat_map(|(context, _)| context.bindings()).map(|it| it.help);
    for help in keys.chain(COMMANDS.iter().map(|command| command.help)) {
        assert!(screen.contains(&help[..help.len().min(60)]), "{help}");
    }
}
