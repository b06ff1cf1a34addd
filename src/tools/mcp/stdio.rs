//! A server that is a child process: its messages go to rmcp, and its other output to the log.

use std::{io, path::Path, sync::Arc, time::Duration};

use indexmap::IndexMap;
use memchr::memmem;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use serde_json::Value;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader, Empty},
    process::ChildStdin,
    sync::mpsc,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    log::Log,
    wire::{self, Decoder, MAX_MESSAGE_BYTES},
};
use crate::tools::{child::Child, outcome::StartError};

/// Lines are read in chunks of at most this size, so that an endless line needs bounded memory.
const CHUNK_BYTES: usize = 64 << 10;
/// How long a server has to exit by itself once one of its pipes is closed.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Process {
    child: Child,
    log: Arc<Log>,
    stdout_closed: CancellationToken,
    stderr_closed: CancellationToken,
}

pub struct StdioTransport {
    writer: AsyncRwTransport<RoleClient, Empty, ChildStdin>,
    messages: mpsc::Receiver<ServerJsonRpcMessage>,
    decoder: Decoder,
}

impl Process {
    pub fn spawn_server(
        argv: &[String],
        directory: &Path,
        env: &IndexMap<String, String>,
        log: &Arc<Log>,
    ) -> Result<(Self, StdioTransport), StartError> {
        let (child, pipes) = Child::spawn(argv, directory, env, None)?;
        log.begin();
        let decoder = Decoder::default();
        let (sender, messages) = mpsc::channel(1);
        let stdout_closed =
            spawn_reader(read_output(pipes.stdout, log.clone(), Some((decoder.clone(), sender))));
        let stderr_closed = spawn_reader(read_output(pipes.stderr, log.clone(), None));
        let writer = AsyncRwTransport::new(tokio::io::empty(), pipes.stdin);
        let process = Self { child, log: log.clone(), stdout_closed, stderr_closed };
        Ok((process, StdioTransport { writer, messages, decoder }))
    }

    pub fn get_trace(&self) -> String {
        self.child.format_record()
    }

    /// Waits until the server exits or closes its output, and describes which.
    pub async fn wait_for_exit(&mut self) -> String {
        self.stdout_closed.run_until_cancelled(self.child.wait()).await;
        let description = match timeout(EXIT_TIMEOUT, self.child.wait()).await {
            Ok(Ok(status)) => format!("It stopped ({status})."),
            _ => "It closed its standard output.".into(),
        };
        self.child.end().await;
        let _ = timeout(EXIT_TIMEOUT, self.stderr_closed.cancelled()).await;
        description + &self.log.last_words()
    }

    /// For a server whose input has been closed, which asks it to exit.
    pub async fn terminate_process(mut self) {
        let _ = timeout(EXIT_TIMEOUT, self.child.wait()).await;
        self.child.end().await;
    }
}

impl Transport<RoleClient> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.decoder.register_request(&message);
        self.writer.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}

/// The token is cancelled when `reader` ends.
fn spawn_reader(
    reader: impl Future<Output = io::Result<()>> + Send + 'static,
) -> CancellationToken {
    let finished = CancellationToken::new();
    let guard = finished.clone().drop_guard();
    tokio::spawn(async move {
        let _ = reader.await;
        drop(guard);
    });
    finished
}

/// Sends each line that is a message to `sink`, if there is one, and logs every other line.
async fn read_output(
    pipe: impl AsyncRead + Unpin,
    log: Arc<Log>,
    sink: Option<(Decoder, mpsc::Sender<ServerJsonRpcMessage>)>,
) -> io::Result<()> {
    let mut pipe = BufReader::with_capacity(CHUNK_BYTES, pipe);
    let max_bytes = if sink.is_some() { MAX_MESSAGE_BYTES } else { CHUNK_BYTES };
    while let Some((line, is_truncated)) = read_line(&mut pipe, max_bytes).await? {
        if let Some((decoder, sender)) = &sink
            && let Some(message) = decode_line(decoder, &line, is_truncated)
            && let Ok(message) = serde_json::from_value(message)
        {
            sender.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
        } else {
            log.printed(&String::from_utf8_lossy(&line[..line.len().min(CHUNK_BYTES)]));
            // Buffered lines never yield, so a flood would otherwise starve the calls.
            tokio::task::coop::consume_budget().await;
        }
    }
    Ok(())
}

fn decode_line(decoder: &Decoder, line: &[u8], is_truncated: bool) -> Option<Value> {
    // A server's own log lines may be JSON too.
    memmem::find(line, br#""jsonrpc""#)?;
    if is_truncated {
        let id = wire::find_response_id(line)?;
        return Some(wire::make_unreadable_response(id, &wire::describe_size_limit()));
    }
    decoder.decode_message(line, None)
}

/// Of a line longer than `max_bytes`, keeps the start and the end, and returns `true` with them.
async fn read_line(
    pipe: &mut (impl AsyncBufRead + Unpin),
    max_bytes: usize,
) -> io::Result<Option<(Vec<u8>, bool)>> {
    let mut line = Vec::new();
    let mut is_truncated = false;
    while !line.ends_with(b"\n")
        && pipe.take(CHUNK_BYTES as u64).read_until(b'\n', &mut line).await? > 0
    {
        is_truncated |= line.len() > max_bytes;
        if is_truncated && line.len() > 2 * CHUNK_BYTES {
            line.drain(CHUNK_BYTES..line.len() - CHUNK_BYTES);
        }
    }
    Ok((!line.is_empty()).then_some((line, is_truncated)))
}
