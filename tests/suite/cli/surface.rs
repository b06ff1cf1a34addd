//! What all commands share: options, help, tables and pipes.

use std::{io::Read, process::Stdio};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use super::{TILL, inbox, pay, till};
use crate::support::{
    api::{MockApi, Reply},
    desk::{BINARY, Desk},
};

const COMMANDS: [&str; 11] = [
    "run",
    "approvals",
    "batch",
    "history",
    "audit",
    "tools",
    "init",
    "check",
    "schema",
    "completions",
    "man",
];

/// All that the command writes to a terminal of 80 columns.
pub fn on_terminal(desk: &Desk, args: &[&str]) -> String {
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(BINARY);
    command.args(args);
    command.env_clear();
    command.env("TERM", "xterm");
    command.cwd(desk.home());
    desk.environment().iter().for_each(|(name, value)| command.env(name, value));
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let mut bytes = vec![];
    pty.master.try_clone_reader().unwrap().read_to_end(&mut bytes).unwrap();
    child.wait().unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn the_common_options_go_anywhere() {
    let desk = Desk::new().offline().file("till.toml", TILL);
    let options = [
        "--config",
        "till.toml",
        "--model",
        "m",
        "--tool-choice",
        "any",
        "--max-rounds",
        "2",
        "--json",
    ];
    for at in 0..=2 {
        let (before, after) = ["tools", "list"].split_at(at);
        assert_eq!(desk.run(&[before, &options, after].concat()).exits(0).lines().len(), 3);
    }
}

#[test]
fn bad_usage_exits_with_2() {
    let desk = Desk::new();
    let cases: [&[&str]; 6] = [
        &["nosuch"],
        &["run"],
        &["run", "Hi", "--max-rounds", "0"],
        &["run", "Hi", "--config", "gone.toml"],
        &["--continue", "run", "Hi"],
        &["approvals"],
    ];
    for args in cases {
        assert_eq!(desk.run(args).exits(2).stdout, "");
    }
    desk.run(&[]).exits(2).says("needs a terminal");
    desk.run(&["demo"]).exits(2).says("needs a terminal");
}

#[test]
fn help_completions_and_the_manual_page_cover_every_command() {
    let desk = Desk::new();
    let page = desk.run(&["man"]).exits(0).stdout;
    let scripts =
        ["bash", "zsh", "fish"].map(|shell| desk.run(&["completions", shell]).exits(0).stdout);
    for command in COMMANDS {
        desk.run(&[command, "--help"]).exits(0).says("Example").says("--config");
        assert!(page.contains(&format!(".SS countersign {command}")), "{command}");
    }
    assert!(page.contains("did\\-not\\-happen"));
    assert!(scripts.iter().all(|script| script.contains("did-not-happen")));
}

#[test]
fn the_schema_accepts_a_configuration_and_refuses_a_misspelt_key() {
    let schema = serde_json::from_str(&Desk::new().run(&["schema"]).exits(0).stdout).unwrap();
    let fits = |text: &str| jsonschema::is_valid(&schema, &toml::from_str(text).unwrap());
    assert!(fits(TILL) && !fits("modle = 'x'"));
}

#[test]
fn a_table_is_aligned_and_fits_a_terminal() {
    let shown = on_terminal(&Desk::new(), &["tools", "list"]);
    let lines: Vec<_> = shown.lines().collect();
    let risk = lines[0].find("RISK").unwrap();
    for line in &lines[1..] {
        assert!(line[risk..].starts_with("low ") || line[risk..].starts_with("high "), "{shown}");
        assert!(line.chars().count() <= 80, "{shown}");
    }
    assert!(lines.len() > 5);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let api = MockApi::start([Reply::say("A long story. "), pay("A1", 5)]);
    let desk = till(&api);
    let closed = |args: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = desk.command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{args:?}");
        output.status.code().unwrap()
    };
    assert_eq!(closed(&["run", "Talk"]), 0);
    assert_eq!(closed(&["run", "Pay", "--json"]), 3);
    assert_eq!(inbox(&desk).len(), 1);
    for args in [
        &["tools", "list"][..],
        &["approvals", "list"],
        &["schema"],
        &["man"],
        &["completions", "zsh"],
    ] {
        assert_eq!(closed(args), 0);
    }
}
