//! The real binary in a pseudo-terminal, and the screen that a terminal would show for it.
//!
//! The chat takes keys that arrive together for a paste. So `keys` leaves a gap first, and between
//! two keys that must count as pressed, a test waits for what the first one shows.

use std::{
    fs,
    io::{Read, Write},
    num::NonZeroU16,
    process::Command,
    sync::{Arc, Mutex},
};

use countersign::tui::input::strokes::GAP;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::desk::{BINARY, Desk, wait_until};

pub const ENTER: &str = "\r";
pub const TAB: &str = "\t";
pub const ESC: &str = "\x1b[27u";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const PAGE_UP: &str = "\x1b[5~";
pub const PAGE_DOWN: &str = "\x1b[6~";
pub const F2: &str = "\x1bOQ";
pub const F3: &str = "\x1bOR";
pub const CTRL_Q: &str = "\x11";
pub const CTRL_C: &str = "\x03";

/// The borders of the input and of the panel while they have focus.
pub const IN_INPUT: &str = "┃ > ";
pub const IN_PANEL: &str = "┏ Tool calls";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Arc<Mutex<Output>>,
}

struct Output {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    /// How many of the bytes the parser has had. It gets only whole frames.
    parsed: usize,
    closed: bool,
}

impl Output {
    fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let rest = &self.bytes[self.parsed..];
        let [begin, end] =
            [b"\x1b[?2026h", b"\x1b[?2026l"].map(|it| memchr::memmem::rfind(rest, it));
        let whole = begin.filter(|_| begin > end).unwrap_or(rest.len());
        self.parser.process(&rest[..whole]);
        self.parsed += whole;
    }
}

impl Terminal {
    /// Returns once the first frame is there.
    pub fn open(desk: &Desk, args: &[&str], size: (u16, u16)) -> Self {
        let terminal = Self::start(desk, BINARY, args, size);
        terminal.sees("┏");
        terminal
    }

    pub fn start(desk: &Desk, program: &str, args: &[&str], (cols, rows): (u16, u16)) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let child = pty.slave.spawn_command(command(desk, program, args)).unwrap();
        let parser = vt100::Parser::new(cells(rows), cells(cols), 0);
        let output =
            Arc::new(Mutex::new(Output { parser, bytes: vec![], parsed: 0, closed: false }));
        let (mut reader, shared) = (pty.master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                shared.lock().unwrap().add(&buffer[..count]);
            }
            shared.lock().unwrap().closed = true;
        });
        Self { child, keyboard: pty.master.take_writer().unwrap(), master: pty.master, output }
    }

    /// Sends these bytes at once, apart from whatever was sent before.
    pub fn keys(&mut self, keys: &str) -> &mut Self {
        // The gap counts only from when the program has begun to wait, and until it has noticed.
        wait_until("the program to wait for keys", || !self.is_reading_keys());
        std::thread::sleep(GAP * 2);
        wait_until("the program to notice the gap", || !self.is_reading_keys());
        self.write(keys)
    }

    /// Whether the thread that reads keys is at work, where the system tells.
    fn is_reading_keys(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id())).into_iter().flatten();
        let mut states =
            threads.flatten().flat_map(|it| fs::read_to_string(it.path().join("stat")));
        states.any(|state| state.contains("(terminal) R"))
    }

    fn write(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn press(&mut self, keys: &str, then_sees: &str) -> &mut Self {
        self.keys(keys).sees(then_sees);
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.keys(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Types one line in the input, and presses Enter.
    #[track_caller]
    pub fn enter(&mut self, line: &str) -> &mut Self {
        let start: String = line.chars().take(12).collect();
        self.sees(IN_INPUT);
        self.press(line, &format!("{IN_INPUT}{start}")).keys(ENTER)
    }

    /// Goes to the panel once a call there can be decided.
    #[track_caller]
    pub fn review(&mut self) -> &mut Self {
        self.sees("y approve");
        self.press(TAB, IN_PANEL)
    }

    #[track_caller]
    pub fn approve(&mut self) -> &mut Self {
        self.until("the whole prompt", |it| it.contains("y approve") && !it.contains("loading…"));
        self.press("y", "Enter to approve").keys(ENTER)
    }

    pub fn click(&mut self, text: &str) -> &mut Self {
        let (x, y) = self.position_of(text);
        self.keys(&format!("\x1b[<0;{};{}M\x1b[<0;{0};{1}m", x + 1, y + 1))
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.output.lock().unwrap().parser.set_size(cells(rows), cells(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn screen(&self) -> vt100::Screen {
        self.output.lock().unwrap().parser.screen().clone()
    }

    pub fn text(&self) -> String {
        text_of(&self.screen())
    }

    /// All that the program has written.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().bytes).into()
    }

    /// The column and row at which `text` starts.
    #[track_caller]
    pub fn position_of(&self, text: &str) -> (u16, u16) {
        let screen = self.sees(text);
        let found = screen.lines().zip(0..).find_map(|(row, y)| {
            Some((countersign::tui::wrap::width(&row[..row.find(text)?]).try_into().unwrap(), y))
        });
        found.unwrap()
    }

    /// Waits until the screen holds `text`, and returns that screen.
    #[track_caller]
    pub fn sees(&self, text: &str) -> String {
        self.until(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn sees_no(&self, text: &str) -> String {
        self.until(&format!("the end of {text}"), |screen| !screen.contains(text))
    }

    #[track_caller]
    pub fn until(&self, what: &str, condition: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        wait_until(what, || {
            let closed = self.output.lock().unwrap().closed;
            screen = self.text();
            condition(&screen) || {
                assert!(!closed, "the program ended before showing {what}");
                false
            }
        });
        screen
    }

    pub fn id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&mut self, name: &str) -> &mut Self {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    /// Whether the terminal is as a shell needs it.
    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        let modes = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && modes.contains("ICANON")
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        wait_until("the program to exit", || self.child.try_wait().unwrap().is_some());
        wait_until("its last output", || self.output.lock().unwrap().closed);
        self.child.wait().unwrap().exit_code()
    }

    /// Quits an idle chat.
    #[track_caller]
    pub fn quit(&mut self) {
        self.until("an idle chat", |it| {
            ["Ctrl+C quit", " waiting", "Attached:"].iter().any(|text| it.contains(text))
        });
        assert_eq!(self.keys(CTRL_Q).exit_code(), 0);
        assert!(self.is_restored());
    }
}

impl Drop for Terminal {
    #[expect(clippy::print_stderr, reason = "the screen explains the test's own panic")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the screen was:\n{}", self.text());
        }
        if let Ok(None) = self.child.try_wait() {
            self.signal("KILL");
            let _ = self.child.wait();
        }
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

fn text_of(screen: &vt100::Screen) -> String {
    let rows = screen.rows(0, screen.size().1.get()).map(|row| row.replace('\u{A0}', " "));
    rows.map(|row| row.trim_end().to_owned() + "\n").collect()
}

pub fn command(desk: &Desk, program: &str, args: &[&str]) -> CommandBuilder {
    let mut command = CommandBuilder::new(program);
    command.args(args);
    command.cwd(desk.home());
    command.env_clear();
    command.env("TERM", "xterm-256color");
    desk.environment().iter().for_each(|(name, value)| command.env(name, value));
    command
}
