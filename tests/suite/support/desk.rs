//! A scratch home, and the real binary run in it with a cleared environment.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    io::{Read, Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::api::get_unavailable_url;

pub const BINARY: &str = env!("CARGO_BIN_EXE_countersign");
pub const KEY: &str = "dummy-key-for-tests";
const PATIENCE: Duration = Duration::from_secs(60);

/// One person's files. The folder is `COUNTERSIGN_HOME`, `HOME` and the current folder.
pub struct Desk {
    folder: TempDir,
    env: BTreeMap<String, OsString>,
}

impl Desk {
    /// With no configuration, so the sample shop is used.
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path().to_owned();
        Self { folder, env: BTreeMap::new() }
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("LANG", "C.UTF-8")
            .env("HOME", &home)
            .env("COUNTERSIGN_HOME", &home)
            .env("ANTHROPIC_API_KEY", KEY)
            .api(get_unavailable_url())
    }

    /// With this text as `countersign.toml`.
    pub fn with_config(config: &str) -> Self {
        Self::new().file("countersign.toml", config)
    }

    pub fn api(self, url: &str) -> Self {
        self.env("ANTHROPIC_BASE_URL", url)
    }

    /// With neither a key nor an endpoint.
    pub fn offline(mut self) -> Self {
        self.env.retain(|name, _| !name.starts_with("ANTHROPIC_"));
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn home(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// The file's text; empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        text_of(&self.path(name))
    }

    /// The binary's whole environment, for those who start it another way.
    pub fn environment(&self) -> &BTreeMap<String, OsString> {
        &self.env
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).env_clear().envs(self.environment()).current_dir(self.home());
        command.stdin(Stdio::null());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.spawn(args).finish()
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Running::start(self.command(args).stdin(file)).finish()
    }
}

/// A process that is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until standard output or standard error holds `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(text, || self.has_printed(text));
    }

    pub fn has_printed(&self, text: &str) -> bool {
        [&self.stdout, &self.stderr].iter().any(|file| text_of(file.path()).contains(text))
    }

    /// Standard output so far, and then standard error.
    pub fn read_output(&self) -> String {
        text_of(self.stdout.path()) + &text_of(self.stderr.path())
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends a signal by its name, such as `INT` or `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Ends it with no chance to tidy up.
    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        wait_until("the program to exit", || self.has_exited());
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout: text_of(self.stdout.path()),
            stderr: text_of(self.stderr.path()),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a finished process left.
#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Asserts the exit status, and shows the output if it is another.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output or standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "no {text:?} in\nstdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output as JSON Lines.
    pub fn lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    /// The last line about each call, in the order in which the calls first appeared.
    pub fn calls(&self) -> Vec<Value> {
        let lines = self.lines().into_iter().filter(|line| line["type"] == "call");
        let by_id: indexmap::IndexMap<_, _> = lines.map(|l| (l["id"].to_string(), l)).collect();
        by_id.into_values().collect()
    }

    /// The last line, which must be the `end` line.
    #[track_caller]
    pub fn end(&self) -> Value {
        let last = self.lines().pop().unwrap_or_default();
        assert_eq!(last["type"], "end", "{self:#?}");
        last
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|e| panic!("{e} in {line:?}"));
    text.lines().map(parse).collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// As `wait_until`, for a test whose own tasks must run meanwhile.
pub async fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

fn text_of(path: &Path) -> String {
    let mut bytes = vec![];
    if let Ok(mut file) = fs::File::open(path) {
        file.read_to_end(&mut bytes).unwrap();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
