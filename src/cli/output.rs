//! Standard output and standard error. Nothing written here can act on a terminal.
//!
//! A closed pipe comes back as an error, which `?` turns into a quiet exit.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use serde::Serialize;

use crate::{
    text::{inert, inert_json, spelt_out},
    tui::wrap,
};

/// Text on standard output at once, with no line break added.
pub fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(inert(text).as_bytes())?;
    stdout.flush()
}

/// A line or a paragraph on standard output.
pub fn line(text: impl Display) -> io::Result<()> {
    write(&format!("{text}\n"))
}

/// A line on standard error. If that cannot be written there is nowhere to say so.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(inert(&format!("{text}\n")).as_bytes());
}

/// One JSON line on standard output.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    json_to(&mut io::stdout(), value)
}

pub fn json_to(sink: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let line = inert_json(serde_json::to_string(value)?) + "\n";
    sink.write_all(line.as_bytes())
}

/// Aligned under its headings on a terminal; in a pipe, whole rows with tabs between the cells.
pub struct Table<const N: usize> {
    /// The headings come first.
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(headings: [&str; N]) -> Self {
        Self { rows: vec![headings.map(str::to_uppercase)] }
    }

    pub fn row(&mut self, cells: [&str; N]) {
        self.rows.push(cells.map(|cell| spelt_out(cell).into_owned()));
    }

    /// With no rows, says `when_empty` on standard error instead.
    pub fn print(&self, when_empty: &str) -> io::Result<()> {
        if self.rows.len() == 1 {
            note(when_empty);
            return Ok(());
        }
        let mut stdout = io::BufWriter::new(io::stdout().lock());
        if io::stdout().is_terminal() {
            let widths = self.widths();
            for row in &self.rows {
                let cells: Vec<_> = row.iter().zip(widths).map(|(c, w)| fitted(c, w)).collect();
                writeln!(stdout, "{}", cells.join("  ").trim_end())?;
            }
        } else {
            for row in &self.rows[1..] {
                writeln!(stdout, "{}", row.join("\t"))?;
            }
        }
        stdout.flush()
    }

    /// Narrows the widest columns until a row fits, but never the first, which is there to be copied.
    fn widths(&self) -> [usize; N] {
        const NARROWEST: usize = 20;
        let screen = crossterm::terminal::size().ok().map(|size| usize::from(size.0));
        let screen = screen.filter(|columns| *columns > 0).unwrap_or(80);
        let widest = |i: usize| self.rows.iter().map(|row| wrap::width(&row[i])).max().unwrap_or(0);
        let mut widths: [usize; N] = std::array::from_fn(|i| widest(i).min(screen));
        while widths.iter().sum::<usize>() + 2 * (N - 1) > screen {
            match widths[1..].iter_mut().max() {
                Some(width) if *width > NARROWEST => *width -= 1,
                _ => break,
            }
        }
        widths
    }
}

/// The text, padded or cut to exactly `width` columns.
fn fitted(text: &str, width: usize) -> String {
    let cell = wrap::truncate(text, width);
    format!("{cell}{}", " ".repeat(width.saturating_sub(wrap::width(&cell))))
}
