//! Raw terminal input: bytes on Unix, console events on Windows.

use std::{io, time::Duration};

use crossterm::event::Event;

pub enum RawInput<'a> {
    Bytes(&'a [u8]),
    Event(Event),
    Timeout,
}

#[cfg(unix)]
pub struct InputSource {
    /// Readable after SIGWINCH.
    resize_pipe: std::os::unix::net::UnixStream,
    buffer: Vec<u8>,
}

#[cfg(unix)]
impl InputSource {
    pub fn open_input() -> io::Result<Self> {
        let (resize_pipe, writer) = std::os::unix::net::UnixStream::pair()?;
        signal_hook::low_level::pipe::register(signal_hook::consts::SIGWINCH, writer)?;
        Ok(Self { resize_pipe, buffer: vec![0; 1 << 16] })
    }

    /// Blocks for at most `timeout`. Returns an error once the terminal has closed.
    pub fn read_input(&mut self, timeout: Option<Duration>) -> io::Result<RawInput<'_>> {
        use rustix::{
            event::{PollFd, PollFlags, Timespec, poll},
            io::{read, retry_on_intr},
        };
        let stdin = io::stdin();
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let mut descriptors =
            [PollFd::new(&self.resize_pipe, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
        if retry_on_intr(|| poll(&mut descriptors, timeout.as_ref()))? == 0 {
            return Ok(RawInput::Timeout);
        }
        if !descriptors[0].revents().is_empty() {
            retry_on_intr(|| read(&self.resize_pipe, &mut self.buffer[..]))?;
            let (columns, rows) = crossterm::terminal::size()?;
            return Ok(RawInput::Event(Event::Resize(columns, rows)));
        }
        match retry_on_intr(|| read(&stdin, &mut self.buffer[..]))? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            length => Ok(RawInput::Bytes(&self.buffer[..length])),
        }
    }
}

#[cfg(windows)]
pub struct InputSource;

#[cfg(windows)]
impl InputSource {
    pub fn open_input() -> io::Result<Self> {
        crossterm::event::poll(Duration::ZERO).map(|_| Self)
    }

    /// Blocks for at most `timeout`.
    pub fn read_input(&mut self, timeout: Option<Duration>) -> io::Result<RawInput<'_>> {
        match timeout {
            Some(timeout) if !crossterm::event::poll(timeout)? => Ok(RawInput::Timeout),
            _ => crossterm::event::read().map(RawInput::Event),
        }
    }
}
