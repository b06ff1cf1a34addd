//! Real programs for the binary to talk to, and short ways to drive it.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use regex::Regex;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::desk::{Desk, Ran, wait_until};

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// `PATH`, with the programs that `.ci/install` installs in front.
pub fn installed_path() -> OsString {
    let installed =
        ["target/ci/python/bin", "target/ci/node/node_modules/.bin", "target/ci/conda/env/bin"]
            .map(in_project);
    assert!(installed.iter().all(|folder| folder.is_dir()), "run .ci/install first");
    let system = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(installed.into_iter().chain(std::env::split_paths(&system))).unwrap()
}

/// A program that serves on loopback until it is dropped.
pub struct Served {
    pub url: String,
    child: Child,
}

impl Served {
    /// Starts `argv` in the desk's environment, and waits for it to print its address.
    pub fn start(desk: &Desk, argv: &[&str]) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = output.reopen().unwrap();
        let mut command = Command::new(argv[0]);
        command.args(&argv[1..]).env_clear().envs(desk.environment()).current_dir(desk.home());
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let mut served = Self { url: String::new(), child: command.spawn().unwrap() };
        let address = Regex::new(r"(http://127\.0\.0\.1:\d+)\s").unwrap();
        wait_until("the server's address", || {
            let text = fs::read_to_string(output.path()).unwrap();
            assert!(served.child.try_wait().unwrap().is_none(), "{argv:?} ended: {text}");
            address.captures(&text).map(|found| served.url = found[1].into()).is_some()
        });
        served
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// `tools call`, with JSON output.
#[expect(clippy::needless_pass_by_value, reason = "it is always a literal")]
pub fn call(desk: &Desk, tool: &str, args: Value) -> Ran {
    desk.run(&["tools", "call", tool, "--args", &args.to_string(), "--json"])
}

/// The result of a call that needs no person.
#[track_caller]
pub fn result(desk: &Desk, tool: &str, args: Value) -> String {
    call(desk, tool, args).exits(0).end()["text"].as_str().unwrap().into()
}

/// Asserts the state of the last call, and gives its id.
#[track_caller]
pub fn last_call(ran: &Ran, state: &str) -> String {
    let call = ran.calls().pop().unwrap_or_default();
    assert_eq!(call["state"], state, "{ran:#?}");
    call["id"].as_str().unwrap().into()
}

/// Makes a call that must wait for a person, and approves it.
#[track_caller]
pub fn approved(desk: &Desk, tool: &str, args: Value) -> Ran {
    let id = last_call(&call(desk, tool, args).exits(3), "waiting");
    desk.run(&["approvals", "approve", &id, "--json"])
}
