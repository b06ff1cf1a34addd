//! Reading a response's body without blocking the runtime's thread.

use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use super::{
    accumulate::{Accumulated, Accumulator},
    aws_event_stream::Transcoder,
    exchange::{Exchange, Failure},
    sse::StreamError,
};
use crate::model::{Progress, Wire};

/// The number of chunks that may be queued, and that are received at once.
const CHUNK_QUEUE_LENGTH: usize = 64;
/// The number of bytes that are parsed between yields, which let a cancellation through.
const YIELD_INTERVAL_BYTES: usize = 64 << 10;
/// How long the end of a body is awaited after `message_stop`.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

type ChunkReceiver = mpsc::Receiver<reqwest::Result<Bytes>>;

/// Reads the body of a 2xx response. Its content decides the format, because gateways send a
/// wrong `Content-Type`.
pub(super) struct MessageReader<'a> {
    pub exchange: &'a Exchange<'a>,
    /// Report `Progress::Wire`.
    pub trace: bool,
    pub report: &'a mut dyn FnMut(Progress),
    /// Called with the message, without its content, whenever that changes. The result is reported.
    pub on_metadata: &'a mut dyn FnMut(&Value) -> Progress,
}

impl MessageReader<'_> {
    pub async fn read_message(mut self, response: Response) -> Result<Accumulated, Failure> {
        let mut accumulator = Accumulator::default();
        let result = self.read_chunks(spawn_chunk_reader(response), &mut accumulator).await;
        self.report_progress(&mut accumulator);
        result
    }

    async fn read_chunks(
        &mut self,
        mut receiver: ChunkReceiver,
        accumulator: &mut Accumulator,
    ) -> Result<Accumulated, Failure> {
        let exchange = self.exchange;
        let describe_error = |error| exchange.describe_stream_error(&error);
        let (mut chunks, mut bytes_since_yield) = (Vec::new(), 0);
        // The body so far, kept until it proves to be a stream. The decoder limits its size.
        let (mut document, mut transcoder) = (Vec::new(), None);
        let (mut deadline, mut revision) = (Instant::now() + exchange.idle_timeout, 0);
        while timeout_at(deadline, receiver.recv_many(&mut chunks, CHUNK_QUEUE_LENGTH))
            .await
            .map_err(|_| exchange.describe_timeout())?
            > 0
        {
            for chunk in chunks.drain(..) {
                let mut chunk = chunk.map_err(|error| exchange.describe_network_error(error))?;
                if !accumulator.has_started() {
                    if document.is_empty() && Transcoder::is_event_stream(&chunk) {
                        transcoder = Some(Transcoder::default());
                    }
                    document.extend_from_slice(&chunk);
                }
                if let Some(transcoder) = &mut transcoder {
                    chunk = transcoder.transcode_chunk(&chunk).map_err(describe_error)?.into();
                }
                self.trace_chunk(&chunk);
                for slice in chunk.chunks(YIELD_INTERVAL_BYTES) {
                    if let Some(message) = accumulator.push(slice).map_err(describe_error)? {
                        spawn_drain(receiver);
                        return Ok(message);
                    }
                    bytes_since_yield += slice.len();
                    if bytes_since_yield >= YIELD_INTERVAL_BYTES {
                        bytes_since_yield = 0;
                        self.report_progress(accumulator);
                        tokio::task::yield_now().await;
                    }
                }
            }
            self.report_progress(accumulator);
            if accumulator.get_revision() != revision {
                revision = accumulator.get_revision();
                deadline = Instant::now() + exchange.idle_timeout;
            } else if Instant::now() >= deadline {
                // `timeout_at` does not fire while chunks are ready, as in a flood of pings.
                return Err(exchange.describe_timeout());
            }
        }
        match accumulator.finish_stream().map_err(describe_error)? {
            Some(message) => Ok(message),
            None if accumulator.has_started() => Err(describe_error(StreamError::Truncated)),
            None => self.read_document(&document, accumulator),
        }
    }

    /// For a body with no stream event: a whole message, an error, or a web page.
    fn read_document(
        &self,
        body: &[u8],
        accumulator: &mut Accumulator,
    ) -> Result<Accumulated, Failure> {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        if json["content"].is_array() && json["stop_reason"].is_string() {
            let result = accumulator.accept_message(&json);
            return result.map_err(|error| self.exchange.describe_stream_error(&error));
        }
        Err(self.exchange.describe_unexpected_body(&String::from_utf8_lossy(body)))
    }

    fn report_progress(&mut self, accumulator: &mut Accumulator) {
        if let Some(metadata) = accumulator.take_metadata_update() {
            (self.report)((self.on_metadata)(&metadata));
        }
        accumulator.progress().for_each(&mut *self.report);
    }

    /// Only an error can repeat a credential, so other chunks are not searched for one.
    fn trace_chunk(&mut self, chunk: &Bytes) {
        if self.trace {
            let error = str::from_utf8(chunk).ok().filter(|text| text.contains("error"));
            let bytes =
                error.map_or_else(|| chunk.clone(), |it| self.exchange.redact_secrets(it).into());
            (self.report)(Progress::Wire(Wire::Bytes(bytes)));
        }
    }
}

/// HTTP yields one small chunk at a time. A separate task queues those that arrive together, so
/// that the caller wakes once for all of them. Dropping the receiver closes the connection.
fn spawn_chunk_reader(mut response: Response) -> ChunkReceiver {
    let (sender, receiver) = mpsc::channel(CHUNK_QUEUE_LENGTH);
    tokio::spawn(async move {
        let forward = async {
            while let Some(chunk) = response.chunk().await.transpose() {
                let is_error = chunk.is_err();
                if sender.send(chunk).await.is_err() || is_error {
                    break;
                }
            }
        };
        tokio::select! {
            () = forward => {}
            () = sender.closed() => {}
        }
    });
    receiver
}

/// A connection is reused only if its body was read to the end.
fn spawn_drain(mut receiver: ChunkReceiver) {
    if !receiver.is_closed() {
        let drain = async move { while receiver.recv().await.is_some() {} };
        tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, drain));
    }
}
