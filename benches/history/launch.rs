//! Starts the program with a cleared environment, against the demo's scripted model.

use std::{
    ffi::OsStr,
    io::{Read, Write},
    num::NonZeroU16,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use countersign::demo;
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

const ROWS: NonZeroU16 = NonZeroU16::new(40).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(120).unwrap();
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Launcher {
    binary: PathBuf,
    model_url: String,
}

impl Launcher {
    pub fn new(binary: PathBuf) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let model_url = runtime.block_on(demo::serve_paced(Duration::ZERO))?;
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        Ok(Self { binary, model_url })
    }

    fn environment<'a>(&'a self, home: &'a Path) -> [(&'static str, &'a OsStr); 4] {
        [
            ("COUNTERSIGN_HOME", home.as_os_str()),
            ("ANTHROPIC_BASE_URL", self.model_url.as_ref()),
            ("ANTHROPIC_API_KEY", "dummy".as_ref()),
            ("TERM", "xterm-256color".as_ref()),
        ]
    }

    /// From launch to exit.
    pub fn command(&self, home: &Path, args: &str, expected: &str) -> Result<Duration> {
        let mut command = Command::new(&self.binary);
        command.args(shlex::Shlex::new(args)).env_clear().envs(self.environment(home));
        let start = Instant::now();
        let output = command.output()?;
        let time = start.elapsed();
        ensure!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
        ensure!(
            String::from_utf8_lossy(&output.stdout).contains(expected),
            "{args}: no {expected}"
        );
        Ok(time)
    }

    /// From launch until `expected` is on the screen.
    pub fn chat(&self, home: &Path, args: &str, expected: &str) -> Result<Duration> {
        let size = PtySize { rows: ROWS.get(), cols: COLUMNS.get(), ..PtySize::default() };
        let terminal = native_pty_system().openpty(size)?;
        let mut command = CommandBuilder::new(&self.binary);
        command.args(shlex::Shlex::new(args));
        command.env_clear();
        for (name, value) in self.environment(home) {
            command.env(name, value);
        }
        let (mut output, mut input) =
            (terminal.master.try_clone_reader()?, terminal.master.take_writer()?);
        let (shown, seen) = mpsc::channel();
        let sought = expected.to_owned();
        std::thread::spawn(move || {
            let (mut screen, mut bytes) = (vt100::Parser::new(ROWS, COLUMNS, 0), vec![0; 1 << 16]);
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                screen.process(&bytes[..count]);
                // Every terminal answers this question, and a program may wait for it.
                if memchr::memmem::find(&bytes[..count], b"\x1b[c").is_some() {
                    let _ = input.write_all(b"\x1b[?62c");
                }
                if screen.screen().contents().contains(&sought) {
                    let _ = shown.send(Instant::now());
                }
            }
        });
        let start = Instant::now();
        let mut child = terminal.slave.spawn_command(command)?;
        drop(terminal.slave);
        let end = seen.recv_timeout(PATIENCE);
        child.kill()?;
        child.wait()?;
        Ok(end.with_context(|| format!("the chat never showed {expected}"))? - start)
    }
}
