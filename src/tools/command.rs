//! Running a program: arguments as JSON on its input, the result on its output.

use std::{
    fmt::Write,
    fs::File,
    io::{self, Seek, Write as _},
    path::PathBuf,
    pin::pin,
    process::ExitStatus,
    time::Duration,
};

use futures_util::{FutureExt, future::FusedFuture};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::Notify,
    time::timeout,
};

use super::{
    child::{self, Child, IDEMPOTENCY_KEY_VARIABLE},
    context::RunContext,
    marker::Marker,
    outcome::{MAX_RAW_BYTES, Outcome, Part, StartError},
    worker::off_thread_if_large,
};
use crate::{config::Command, model::Risk, os};

/// How long output is awaited after the program has ended, in case a descendant holds the pipe.
const LINGER: Duration = Duration::from_millis(250);
const MAX_STDERR_BYTES: usize = 1 << 20;

pub struct CommandTool {
    pub command: Command,
    pub folder: PathBuf,
    pub risk: Risk,
}

enum Ending {
    Exited(ExitStatus),
    Stopped,
    /// A low-risk program was stopped for printing more than can be held.
    Flooded,
    Lost(io::Error),
}

/// All that was seen of one run.
struct Run {
    ending: Ending,
    stdout: Captured,
    stderr: Captured,
    left_processes: bool,
}

#[derive(Default)]
struct Captured {
    bytes: Vec<u8>,
    overflowed: bool,
}

impl CommandTool {
    pub fn describe(&self) -> String {
        let words = self.command.argv.iter().map(String::as_str);
        // Quoting could respell a secret so that it is no longer recognised.
        let quoted = words.map(|word| {
            if word.is_empty() || word.contains(char::is_whitespace) {
                format!("'{word}'")
            } else {
                word.into()
            }
        });
        quoted.collect::<Vec<_>>().join(" ")
    }

    /// What would keep the program from starting.
    pub fn obstacle(&self) -> Option<String> {
        child::obstacle(self.command.argv.first()?, &self.folder, &self.command.env)
    }

    pub async fn run_call(
        &self,
        args: &Value,
        context: &RunContext,
    ) -> Result<Outcome, StartError> {
        let marker = (self.risk == Risk::High).then(|| Marker::create_marker(&context.marker));
        let marker = match marker.transpose() {
            Ok(marker) => marker,
            // That an earlier attempt is at work proves the opposite of "nothing happened".
            Err(StartError::Permanent(why)) if context.marker.exists() => {
                return Ok(Outcome::Unknown(why));
            }
            Err(error) => return Err(error),
        };
        let run = self.watch(args, context, marker.as_ref()).await;
        match (marker, &run) {
            // A call that is done is never settled or retried, whatever still holds its marker.
            (Some(marker), Ok(Run { ending: Ending::Exited(status), .. })) if status.success() => {
                marker.clear()
            }
            (Some(marker), _) => marker.release(),
            (None, _) => {}
        }
        let run = run?;
        if context.whole_result && self.risk == Risk::Low && run.stdout.overflowed {
            let limit = MAX_RAW_BYTES >> 20;
            return Ok(Outcome::Failed(format!("The program printed more than {limit} MiB.")));
        }
        let command = self.command.clone();
        let size = run.stdout.bytes.len() + run.stderr.bytes.len();
        Ok(off_thread_if_large(size, move || run.judge(&command)).await)
    }

    async fn watch(
        &self,
        args: &Value,
        context: &RunContext,
        marker: Option<&Marker>,
    ) -> Result<Run, StartError> {
        if context.cancel.is_cancelled() {
            return Err(StartError::Permanent("It was not started.".into()));
        }
        let mut variables = self.command.env.clone();
        variables.insert(IDEMPOTENCY_KEY_VARIABLE.into(), context.idempotency_key.clone());
        variables.insert("COUNTERSIGN_APPROVER".into(), context.approver.clone());
        let input = create_input_file(args).map_err(|error| {
            let message = format!("Could not create the program's input: {error}.");
            StartError::new(message, os::is_resource_exhaustion(&error))
        })?;
        let (mut child, out, err) = Child::spawn_with_stdin(
            &self.command.argv,
            &self.folder,
            &variables,
            marker,
            input.into(),
        )?;

        let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
        let flood = Notify::new();
        let (ending, left_processes) = {
            let talk = async {
                tokio::join!(stdout.keep_start(out, &flood), stderr.keep_end(err));
            };
            let mut talk = pin!(talk.fuse());
            let ending = loop {
                tokio::select! {
                    biased;
                    status = child.wait() => break status.map_or_else(Ending::Lost, Ending::Exited),
                    () = context.cancel.cancelled() => break Ending::Stopped,
                    // Printing too much is no reason to kill a payment halfway.
                    () = flood.notified(), if self.risk == Risk::Low => break Ending::Flooded,
                    () = &mut talk => {}
                }
            };
            if matches!(ending, Ending::Exited(_)) && !talk.is_terminated() {
                let _ = timeout(LINGER, &mut talk).await;
            }
            let left_processes = child.end().await;
            if !talk.is_terminated() {
                let _ = timeout(LINGER, &mut talk).await;
            }
            (ending, left_processes)
        };
        Ok(Run { ending, stdout, stderr, left_processes })
    }
}

/// The arguments as a file. Unlike a pipe, it is complete before the program starts, and stays
/// complete if this process is killed.
fn create_input_file(args: &Value) -> io::Result<File> {
    let mut file = os::create_anonymous_file()?;
    file.write_all(format!("{args}\n").as_bytes())?;
    file.rewind()?;
    Ok(file)
}

impl Captured {
    async fn keep_start(&mut self, mut pipe: impl AsyncRead + Unpin, flood: &Notify) {
        while self.read(&mut pipe).await {
            if self.bytes.len() > MAX_RAW_BYTES {
                self.bytes.truncate(MAX_RAW_BYTES);
                self.overflowed = true;
                flood.notify_one();
            }
        }
    }

    /// Drops whole lines from the start, so that no secret is left in part.
    async fn keep_end(&mut self, mut pipe: impl AsyncRead + Unpin) {
        let mut mid_line = false;
        while self.read(&mut pipe).await {
            if self.bytes.len() > 2 * MAX_STDERR_BYTES {
                self.bytes.drain(..MAX_STDERR_BYTES);
                (self.overflowed, mid_line) = (true, true);
            }
            if mid_line {
                let line_end = memchr::memchr(b'\n', &self.bytes);
                self.bytes.drain(..line_end.unwrap_or(self.bytes.len()));
                mid_line = line_end.is_none();
            }
        }
    }

    async fn read(&mut self, pipe: &mut (impl AsyncRead + Unpin)) -> bool {
        self.bytes.reserve(16 << 10);
        let read = pipe.read_buf(&mut self.bytes).await;
        // A pipe that never runs dry must not keep the screen waiting.
        tokio::task::yield_now().await;
        read.is_ok_and(|count| count > 0)
    }
}

impl Run {
    /// Only a declared exit status proves that a program that has started did nothing.
    fn judge(self, command: &Command) -> Outcome {
        let program = &command.argv[0];
        match &self.ending {
            Ending::Exited(status) => match status.code() {
                Some(0) => self.result(),
                Some(code) if command.refusal_exits.contains(&code) => {
                    Outcome::Failed(self.error(format!("{program} refused (exit status {code}).")))
                }
                Some(code) => Outcome::Unknown(
                    self.error(format!("{program} ended with exit status {code}.")),
                ),
                None => Outcome::Unknown(self.error(format!("{program} was killed by {status}."))),
            },
            Ending::Flooded => self.result(),
            Ending::Stopped => Outcome::Unknown(self.error(format!("{program} was stopped."))),
            Ending::Lost(error) => {
                Outcome::Unknown(self.error(format!("How {program} ended is not known: {error}.")))
            }
        }
    }

    fn result(&self) -> Outcome {
        let text = String::from_utf8_lossy(&self.stdout.bytes);
        let flooded = matches!(self.ending, Ending::Flooded);
        let notes = [
            (flooded, "[The program printed more than 32 MB and was stopped before it finished.]"),
            (!flooded && self.stdout.overflowed, "[Output past the first 32 MB was discarded.]"),
            (
                matches!(text, std::borrow::Cow::Owned(_)) && !self.stdout.overflowed,
                "[The output was not valid UTF-8: \u{fffd} stands for the bytes that were not.]",
            ),
            (
                !flooded && self.left_processes,
                "[The program left processes running when it ended. They were stopped.]",
            ),
        ];
        let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into());
        Outcome::Done(std::iter::once(text.into_owned()).chain(notes).map(Part::Text).collect())
    }

    fn error(&self, mut sentence: String) -> String {
        for captured in [&self.stdout, &self.stderr] {
            let text = String::from_utf8_lossy(&captured.bytes);
            if !text.trim().is_empty() {
                let _ = write!(sentence, "\n{}", text.trim());
            }
        }
        sentence
    }
}
