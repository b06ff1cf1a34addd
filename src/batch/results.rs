//! The results file: rows finish in any order, and are written in their own.
//!
//! A thread keeps finished rows in a nameless scratch file, and now and then replaces the results
//! file with all of them. The file is therefore whole at every moment, and no row waits for another.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write},
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use rust_decimal::Decimal;
use serde::Serialize;
use serde_json::Number;

use super::{
    claim::Claim,
    error::Error,
    finished::Finished,
    input::{Values, format_value},
};
use crate::{
    engine::{CallLine, EndLine},
    spreadsheet,
};

const OWN_COLUMNS: [&str; 7] =
    ["status", "answer", "error", "calls", "tokens", "cost", "conversation"];

pub enum Format {
    /// With the input's columns.
    Csv(Vec<String>),
    JsonLines,
}

impl Format {
    pub fn of(out: &Path, columns: &[String]) -> Result<Self, Error> {
        match out.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Ok(Self::Csv(columns.to_vec())),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            _ => Err(Error::Usage(format!(
                "cannot tell what to write to {}; end its name in .csv or .jsonl",
                out.display()
            ))),
        }
    }

    /// One line of JSON: the result itself, or a CSV row's cells.
    fn line(&self, finished: Finished) -> serde_json::Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Line {
            #[serde(flatten)]
            end: EndLine,
            row: u64,
            input: Values,
            calls: Vec<CallLine>,
            cost: Option<Number>,
        }
        let Finished { row, conversation, end, calls, .. } = finished;
        let (cost, end) = (end.cost, EndLine::new(conversation, end));
        let Self::Csv(columns) = self else {
            let cost = cost.and_then(as_number);
            return serde_json::to_vec(&Line {
                end,
                row: row.number,
                input: row.values,
                calls,
                cost,
            });
        };

        let call = |c: &CallLine| format!("{} {} {} {}", c.id, c.state.as_str(), c.tool, c.args);
        let mut cells = vec![row.number.to_string()];
        cells.extend(
            columns.iter().map(|name| row.values.get(name).map_or_default(|v| format_value(v))),
        );
        cells.extend([
            end.status.into(),
            end.text,
            end.error.unwrap_or_default(),
            calls.iter().map(call).collect::<Vec<_>>().join("\n"),
            end.usage.get_token_count().to_string(),
            cost.map_or("unknown".into(), |cost| cost.normalize().to_string()),
            end.conversation.unwrap_or_default().to_string(),
        ]);
        serde_json::to_vec(&cells)
    }
}

/// Dollars as a JSON number.
pub fn as_number(cost: Decimal) -> Option<Number> {
    cost.normalize().to_string().parse().ok()
}

/// An input column that has the name of one of ours gets `input_` before it.
fn header(columns: &[String]) -> Vec<String> {
    let is_ours =
        |name: &str| OWN_COLUMNS.iter().chain(&["row"]).any(|own| own.eq_ignore_ascii_case(name));
    let renamed = columns.iter().map(|column| {
        let mut name = column.clone();
        while is_ours(&name) || name != *column && columns.contains(&name) {
            name.insert_str(0, "input_");
        }
        name
    });
    ["row".into()].into_iter().chain(renamed).chain(OWN_COLUMNS.map(String::from)).collect()
}

pub struct Results {
    sender: mpsc::Sender<Finished>,
    thread: tokio::task::JoinHandle<Result<Keeper, Error>>,
}

impl Results {
    /// A new results file is written at once, so that one that cannot be is known before any request.
    pub fn start(claim: Claim, format: Format) -> Result<Self, Error> {
        let scratch = BufWriter::new(tempfile::tempfile()?);
        let mut keeper = Keeper { claim, format, scratch, length: 0, offsets: vec![] };
        if keeper.claim.rows() == 0 {
            keeper.publish(false)?;
        }
        let (sender, receiver) = mpsc::channel();
        Ok(Self { sender, thread: tokio::task::spawn_blocking(move || keeper.run(&receiver)) })
    }

    /// False once the file cannot be written.
    pub fn add(&self, finished: Finished) -> bool {
        self.sender.send(finished).is_ok()
    }

    pub async fn finish(self, is_repeatable: bool) -> Result<(), Error> {
        drop(self.sender);
        self.thread.await.map_err(io::Error::from)??.publish(is_repeatable)
    }
}

struct Keeper {
    claim: Claim,
    format: Format,
    scratch: BufWriter<File>,
    length: i64,
    /// Where each row's line starts in `scratch`, or `ABSENT`.
    offsets: Vec<i64>,
}

const ABSENT: i64 = -1;

impl Keeper {
    fn run(mut self, receiver: &mpsc::Receiver<Finished>) -> Result<Self, Error> {
        let mut pause = Duration::from_secs(1);
        while let Ok(first) = receiver.recv() {
            self.keep(first)?;
            let due = Instant::now() + pause;
            while let Some(left) = due.checked_duration_since(Instant::now()) {
                match receiver.recv_timeout(left) {
                    Ok(finished) => self.keep(finished)?,
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return Ok(self),
                }
            }
            // The file of an earlier run stays until this one has got as far. Writing takes at most
            // a 400th of the time, however long the file grows.
            if self.offsets.len() as u64 >= self.claim.rows() {
                let start = Instant::now();
                self.publish(false)?;
                pause = (start.elapsed() * 400).max(Duration::from_secs(1));
            }
        }
        Ok(self)
    }

    fn keep(&mut self, finished: Finished) -> io::Result<()> {
        let number = usize::try_from(finished.row.number).map_err(io::Error::other)?;
        self.offsets.resize(self.offsets.len().max(number), ABSENT);
        self.offsets[number - 1] = self.length;
        let mut line = self.format.line(finished)?;
        line.push(b'\n');
        self.length += i64::try_from(line.len()).map_err(io::Error::other)?;
        self.scratch.write_all(&line)
    }

    fn publish(&mut self, is_repeatable: bool) -> Result<(), Error> {
        self.scratch.rewind()?;
        let mut scratch = BufReader::with_capacity(1 << 16, self.scratch.get_ref());
        let mut position = 0;
        let mut lines = self.offsets.iter().filter(|offset| **offset != ABSENT).map(|offset| {
            let mut line = vec![];
            scratch.seek_relative(offset - position)?;
            let length = scratch.read_until(b'\n', &mut line)?;
            position = offset + i64::try_from(length).map_err(io::Error::other)?;
            io::Result::Ok(line)
        });
        self.claim.replace(self.offsets.len() as u64, is_repeatable, |file| {
            match &self.format {
                Format::JsonLines => {
                    let mut file = BufWriter::with_capacity(1 << 16, file);
                    lines.try_for_each(|line| file.write_all(&line?))?;
                    file.flush()
                }
                Format::Csv(columns) => {
                    let mut sheet = spreadsheet::Writer::new(file)?;
                    sheet.row(header(columns))?;
                    lines.try_for_each(|line| {
                        sheet.row(serde_json::from_slice::<Vec<String>>(&line?)?)
                    })?;
                    sheet.finish().map(drop)
                }
            }
        })?;
        self.scratch.seek(SeekFrom::End(0))?;
        Ok(())
    }
}
