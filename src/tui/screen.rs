//! The terminal: its modes, and frames that each leave in one write.

use std::{
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use crossterm::{
    clipboard::CopyToClipboard,
    cursor::{Hide, MoveTo, Show},
    event::{
        DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste,
        EnableFocusChange, EnableMouseCapture, KeyboardEnhancementFlags,
        PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
    },
    queue,
    terminal::{
        self, BeginSynchronizedUpdate, DisableLineWrap, EnableLineWrap, EndSynchronizedUpdate,
        EnterAlternateScreen, LeaveAlternateScreen,
    },
};
use ratatui::layout::Position;
use tokio::sync::Notify;

use super::{grid::Grid, words};

/// Whether the terminal is in our modes. The panic hook needs to know.
static TAKEN: AtomicBool = AtomicBool::new(false);
static PANICKED: Notify = Notify::const_new();

const ASK_BACKGROUND: &[u8] = b"\x1b]11;?\x1b\\";
/// Mouse capture also reports every movement, which would wake an idle screen.
const NO_MOTION_REPORTS: &[u8] = b"\x1b[?1003l\x1b[?1002h";

const PUSH_TITLE: &[u8] = b"\x1b[22;2t";
/// Clears the title first, for terminals that have no title stack.
const POP_TITLE: &[u8] = b"\x1b]2;\x1b\\\x1b[23;2t";

pub struct Screen {
    pub grid: Grid,
    /// What goes out with the next frame.
    pending: Vec<u8>,
    caret: Option<Position>,
    mouse: bool,
    title: String,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            PANICKED.notify_one();
        }));
        let mut screen = Self {
            grid: Grid::default(),
            pending: vec![],
            caret: None,
            mouse: false,
            title: String::new(),
        };
        screen.take()?;
        if supports_osc() && std::env::var_os("TERM").is_some() {
            screen.pending.extend(ASK_BACKGROUND);
        }
        Ok(screen)
    }

    /// False once a panic on any thread has handed the terminal back.
    pub fn is_taken() -> bool {
        TAKEN.load(Ordering::SeqCst)
    }

    /// Ends once a panic has been reported, so that an idle chat does not sit on a cooked terminal.
    pub async fn lost() {
        PANICKED.notified().await;
    }

    fn take(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        TAKEN.store(true, Ordering::SeqCst);
        queue!(
            self.pending,
            EnterAlternateScreen,
            DisableLineWrap,
            EnableBracketedPaste,
            EnableFocusChange
        )?;
        self.pending.extend(PUSH_TITLE);
        self.title.clear();
        // This lets Shift+Enter through where the terminal can; elsewhere it is ignored or refused.
        // Alternate keys give the base layout's key for Ctrl and Alt under a non-Latin layout.
        let flags = KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES
            | KeyboardEnhancementFlags::REPORT_ALTERNATE_KEYS;
        queue!(self.pending, PushKeyboardEnhancementFlags(flags)).ok();
        self.capture_mouse(self.mouse)?;
        self.refresh()
    }

    /// Hands the terminal back as it was found, for as long as `work` takes.
    pub async fn lend<T>(&mut self, work: impl Future<Output = T>) -> io::Result<T> {
        restore();
        let result = work.await;
        self.take()?;
        Ok(result)
    }

    /// Forgets what is shown, so that the next frame draws all of it.
    pub fn refresh(&mut self) -> io::Result<()> {
        let (width, height) = terminal::size()?;
        self.caret = None;
        self.grid.clear_screen(width, height)
    }

    pub fn capture_mouse(&mut self, on: bool) -> io::Result<()> {
        if on {
            queue!(self.pending, EnableMouseCapture)?;
            self.pending.extend(NO_MOTION_REPORTS);
        } else if self.mouse {
            queue!(self.pending, DisableMouseCapture)?;
        }
        self.mouse = on;
        Ok(())
    }

    pub fn ring(&mut self) {
        self.pending.push(b'\x07');
    }

    pub fn set_title(&mut self, title: &str) {
        if self.title != title {
            self.title = title.into();
            self.queue_osc(&format!("2;{title}"));
        }
    }

    /// Sends a desktop notification. A terminal that supports neither sequence ignores it.
    pub fn send_notification(&mut self, text: &str) {
        let term = std::env::var("TERM").unwrap_or_default();
        if term.starts_with("rxvt")
            || term.starts_with("foot")
            || std::env::var_os("VTE_VERSION").is_some()
        {
            self.queue_osc(&format!("777;notify;Countersign;{text}"));
        } else {
            self.queue_osc(&format!("9;Countersign: {text}"));
        }
    }

    fn queue_osc(&mut self, payload: &str) {
        if supports_osc() {
            self.pending.extend(format!("\x1b]{}\x1b\\", words::gist(payload)).bytes());
        }
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        queue!(self.pending, CopyToClipboard::to_clipboard_from(text))
    }

    /// Sends the frame, and leaves the terminal's own cursor at `caret`, where input methods look for it.
    pub fn present(&mut self, caret: Option<Position>) -> io::Result<()> {
        if !self.grid.output.is_empty() || caret != self.caret {
            queue!(self.pending, BeginSynchronizedUpdate, Hide)?;
            self.pending.append(&mut self.grid.output);
            if let Some(Position { x, y }) = caret {
                queue!(self.pending, MoveTo(x, y), Show)?;
            }
            queue!(self.pending, EndSynchronizedUpdate)?;
            self.caret = caret;
        }
        let mut out = io::stdout().lock();
        out.write_all(&self.pending)?;
        self.pending.clear();
        out.flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// The Linux console prints an OSC sequence that it does not know.
fn supports_osc() -> bool {
    std::env::var_os("TERM").is_none_or(|name| name != "linux")
}

/// Errors are ignored: the terminal may be gone, and each step is worth trying anyway.
fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let mut out = io::stdout();
        queue!(out, PopKeyboardEnhancementFlags).ok();
        queue!(out, DisableMouseCapture, DisableFocusChange).ok();
        if supports_osc() {
            out.write_all(POP_TITLE).ok();
        }
        queue!(out, DisableBracketedPaste, EnableLineWrap, LeaveAlternateScreen, Show).ok();
        out.flush().ok();
        terminal::disable_raw_mode().ok();
    }
}
