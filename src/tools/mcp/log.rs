//! A server's log: capped, private, and free of secrets, personal data and terminal controls.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::{Mutex, MutexGuard},
};

use serde_json::Value;

use super::scrub::Scrubber;
use crate::{os, text};

/// A full file replaces the one before it, so a log takes at most twice this.
const MAX_FILE: u64 = 512 << 10;
const MAX_LINE_CHARS: usize = 2000;
const LAST_LINES: usize = 3;
const MAX_LAST_LINE_CHARS: usize = 300;

#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    scrubber: Scrubber,
    /// With its size. Opened by the first line, so a quiet server leaves no file.
    file: Option<(File, u64)>,
    last: VecDeque<String>,
}

impl Log {
    pub fn new(path: PathBuf, scrubber: Scrubber) -> Self {
        Self { path, state: Mutex::new(State { scrubber, file: None, last: VecDeque::new() }) }
    }

    /// Keeps a call's arguments out of the log, should the server print them.
    pub fn withhold(&self, args: &Value) {
        self.state().scrubber.learn(args);
    }

    /// Forgets the last words of an earlier process.
    pub fn begin(&self) {
        self.state().last.clear();
    }

    /// Records a line of the server's.
    pub fn printed(&self, line: &str) {
        let mut state = self.state();
        let line = state.clean(line);
        if line.is_empty() {
            return;
        }
        // A log that cannot be written is no reason to stop the server.
        let _ = self.append(&mut state, &line);
        if state.last.len() == LAST_LINES {
            state.last.pop_front();
        }
        state.last.push_back(line);
    }

    /// Records a line of ours.
    pub fn note(&self, line: &str) {
        let mut state = self.state();
        let line = format!("[countersign {:.0}] {}", jiff::Timestamp::now(), state.clean(line));
        let _ = self.append(&mut state, &line);
    }

    /// The last lines that the server printed and where to find more, to follow a sentence.
    pub fn last_words(&self) -> String {
        let state = self.state();
        if state.last.is_empty() {
            return String::new();
        }
        let lines: Vec<_> =
            state.last.iter().map(|line| text::first_chars(line, MAX_LAST_LINE_CHARS)).collect();
        format!(" It last printed: {} (see {})", lines.join(" | "), self.path.display())
    }

    fn append(&self, state: &mut State, line: &str) -> io::Result<()> {
        let line = format!("{line}\n");
        let (mut file, mut size) = state.file.take().map_or_else(|| self.open(), Ok)?;
        if size + line.len() as u64 > MAX_FILE {
            drop(file);
            fs::rename(&self.path, self.path.with_extension("log.old"))?;
            (file, size) = self.open()?;
        }
        file.write_all(line.as_bytes())?;
        state.file = Some((file, size + line.len() as u64));
        Ok(())
    }

    fn open(&self) -> io::Result<(File, u64)> {
        self.path.parent().map(os::create_private_dir).transpose()?;
        let file = os::private_file().create(true).append(true).open(&self.path)?;
        let size = file.metadata()?.len();
        Ok((file, size))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while it is held")
    }
}

impl State {
    /// Scrubs before it cuts, since half a secret would not be recognised.
    fn clean(&mut self, line: &str) -> String {
        let line = self.scrubber.scrub(line);
        text::inert(text::first_chars(&line, MAX_LINE_CHARS).trim_end()).into_owned()
    }
}
