//! Runs the `console` blocks of the README and of the pages under `docs/`.
//!
//! Each page gets a scratch home, the sample shop and the demo's model, and its `$` lines run there
//! in order. A command must exit with 0, or with the status in a closing comment such as `# exits 3`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc,
    time::Duration,
};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::support::desk::{BINARY, Desk, Ran, Running};

#[test]
fn every_console_example_runs() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let is_page = |path: &PathBuf| path.exists() && path.extension().is_some_and(|it| it == "md");
    let url = demo_model();
    let (mut count, mut failures) = (0, vec![]);
    for page in docs.chain([root.join("README.md")]).filter(is_page) {
        let commands = commands(&fs::read_to_string(&page).unwrap());
        count += commands.len();
        let ran = shell(&url, &commands);
        if ran.code != Some(0) {
            failures.push(format!("{}:\n{}", page.display(), ran.stderr));
        }
    }
    assert!(count > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

/// One shell runs them all, so that a variable can carry an id from one to the next.
fn shell(url: &str, commands: &[String]) -> Ran {
    let checked = commands.iter().map(|command| {
        let status = command.rsplit_once("# exits ").map_or("0", |(_, rest)| &rest[..1]);
        let shown = shlex::try_quote(command).unwrap();
        format!(
            "{command}\ntest $? = {status} || {{ echo wrong exit status: {shown} >&2; exit 1; }}\n"
        )
    });
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let built = Path::new(BINARY).parent().unwrap().to_owned();
    let path = std::env::join_paths([built].into_iter().chain(std::env::split_paths(&inherited)));
    let desk = Desk::new().api(url).env("PATH", path.unwrap());
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(checked.collect::<String>()).stdin(std::process::Stdio::null());
    Running::start(shell.env_clear().envs(desk.environment()).current_dir(desk.home())).finish()
}

/// A line that does not start with `$ ` continues the command above it.
fn commands(markdown: &str) -> Vec<String> {
    let (mut text, mut is_console) = (String::from("\n"), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                is_console = &*info == "console"
            }
            Event::End(TagEnd::CodeBlock) => is_console = false,
            Event::Text(lines) if is_console => text.push_str(&lines),
            _ => {}
        }
    }
    text.split("\n$ ").skip(1).map(|command| command.trim_end().into()).collect()
}

fn demo_model() -> String {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        tokio::task::LocalSet::new().block_on(&runtime, async {
            sender.send(countersign::demo::serve_paced(Duration::ZERO).await.unwrap()).unwrap();
            std::future::pending::<()>().await;
        });
    });
    receiver.recv().unwrap()
}

#[test]
fn every_message_of_the_troubleshooting_page_is_one_of_the_programs() {
    let page = include_str!("../../../docs/troubleshooting.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let messages: Vec<_> = rows.flat_map(|(first_cell, _)| first_cell.split("`, `")).collect();
    let program = std::fs::read(crate::support::desk::BINARY).unwrap();
    let is_missing = |message: &&&str| memchr::memmem::find(&program, message.as_bytes()).is_none();
    let missing: Vec<_> = messages.iter().filter(is_missing).collect();
    assert!(messages.len() > 30 && missing.is_empty(), "{missing:?}");
}
