//! One conversation for each row of a file.
//!
//! A row's conversation is found again by the batch's key and the row's number, and the results file
//! is written from the conversations. So no kill, and nothing done to that file, can make a
//! high-risk call run twice. If the file shows a call that the history lacks, the batch does not run.

mod claim;
mod digest;
mod error;
mod evidence;
mod finished;
mod input;
mod results;
mod row;
mod tally;

use std::{io, path::Path};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use rust_decimal::Decimal;

use self::{
    claim::{Claim, Identity},
    digest::compute_digest,
    results::{Format, Results},
    row::{Opened, ShutdownTokens},
};
pub use self::{
    error::{Error, Halt},
    input::{DecimalSeparator, Input, Reading},
    results::as_number,
    tally::Tally,
};
use crate::{
    engine::{BatchSettings, EngineHandle},
    os,
    text::count,
};

/// A row's lease and API connection, and a program's pipes, marker and process handle.
const DESCRIPTORS_PER_ROW: usize = 8;
/// For the history, the results, the runtimes and MCP servers.
const RESERVED_DESCRIPTORS: usize = 48;

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub jobs: usize,
    /// US dollars for the whole batch.
    pub max_cost: Option<Decimal>,
}

pub enum Report<'a> {
    Progress(&'a Tally),
    /// From a row at work. Many rows may make the same one.
    Remark(String),
    /// A signal came.
    Stopping,
}

pub struct Batch<'a> {
    engine: &'a EngineHandle,
    settings: BatchSettings,
    input: Input,
    format: Format,
    claim: Claim,
    key: String,
}

impl<'a> Batch<'a> {
    /// Makes sure that `out` is this batch's to write, and that no other run is writing it.
    pub async fn open_batch(
        engine: &'a EngineHandle,
        input: Input,
        out: &Path,
    ) -> Result<Self, Error> {
        let format = Format::of(out, &input.columns)?;
        let settings = engine.prepare_batch().await?;
        let lost_call_count = engine.recover_batch_calls(evidence::read_started_calls(out)).await?;
        if lost_call_count > 0 {
            return Err(Error::Output(format!(
                "{} shows {} that history.db lacks, so the history was restored, replaced or removed. \
                 Nothing ran, and the file was left as it is. Run `countersign history reconcile`. Then \
                 run the batch with another --out: the calls that ran wait as repeats",
                out.display(),
                count(lost_call_count, "high-risk call")
            )));
        }
        let profile = engine.get_options().profile.as_deref().unwrap_or_default();
        // The configuration's place and not its text: raising a limit must not begin a new batch.
        let identity = Identity {
            input: input.digest.clone(),
            prompt: compute_digest(&[&input.template, &settings.tool_choice.to_string()]),
            configuration: compute_digest(&[&settings.origin.to_string(), profile]),
        };
        let claim = Claim::acquire_claim(engine, out, identity).await?;
        Ok(Self { engine, settings, input, format, key: claim.key(), claim })
    }

    /// Whether an earlier run has results for some of the rows.
    pub fn is_resumed(&self) -> bool {
        self.claim.rows() > 0
    }

    pub async fn run(
        self,
        pace: Pace,
        report: &mut dyn FnMut(Report),
    ) -> Result<(Tally, Option<Halt>), Error> {
        if let (Some(model), Some(_)) = (&self.settings.unpriced_model, pace.max_cost) {
            return Err(Error::Usage(format!(
                "--max-cost needs the price of {model}, which is unknown; add it under [prices]"
            )));
        }
        let job_count = limit_job_count(pace.jobs);
        if job_count < pace.jobs {
            report(Report::Remark(format!(
                "The limit on open files (ulimit -n) allows {job_count} rows at once."
            )));
        }
        let Self { engine, input, format, claim, key, .. } = self;
        // Rows that the results file already shows are read back even after a halt, or it would lose them.
        let shown = claim.rows();
        let results = Results::start(claim, format)?;
        let mut rows = input.read_rows()?.peekable();
        let mut tally = Tally::new(input.row_count);
        let mut halt = None;
        let tokens = ShutdownTokens::default();
        let (remark, mut remarks) = tokio::sync::mpsc::unbounded_channel();
        let mut signal = Box::pin(os::stop_signal()?);
        let mut working = FuturesUnordered::new();
        let mut held: Option<Opened> = None;
        loop {
            while working.len() < job_count {
                let is_wanted = |row: &io::Result<input::Row>| {
                    halt.is_none() || row.as_ref().is_ok_and(|row| row.number <= shown)
                };
                let opened = match held.take() {
                    Some(opened) => opened,
                    None => match rows.next_if(is_wanted) {
                        Some(Ok(row)) => {
                            match Opened::open_row(engine, &key, row, &mut tally).await {
                                Some(opened) => opened,
                                None => continue,
                            }
                        }
                        Some(Err(error)) => {
                            halt = Some(Halt::Fatal(Error::Scratch(error).to_string()));
                            break;
                        }
                        None => break,
                    },
                };
                if halt.is_none() && opened.has_work() {
                    halt = tally.over_budget(pace.max_cost);
                    if halt.is_none() && !tally.has_room(pace.max_cost, working.len()) {
                        held = Some(opened);
                        break;
                    }
                }
                if halt.is_none() || !opened.has_work() {
                    working.push(opened.run_row(&input.template, &tokens, &remark).left_future());
                } else if !opened.is_new() {
                    working.push(std::future::ready(opened.skip_row()).right_future());
                }
            }
            let finished = tokio::select! {
                biased;
                () = &mut signal => {
                    signal = Box::pin(os::stop_signal()?);
                    if tokens.request_shutdown() {
                        report(Report::Stopping);
                    }
                    halt.get_or_insert(Halt::Signal);
                    continue;
                }
                Some(text) = remarks.recv() => {
                    report(Report::Remark(text));
                    continue;
                }
                finished = working.next() => finished,
            };
            let Some(finished) = finished else { break };
            let fault = Halt::from_status(&finished.end.status);
            tally.add(&finished);
            report(Report::Progress(&tally));
            // If the results cannot be written, `finish` says why.
            if !results.add(finished) || fault.is_some() {
                halt.get_or_insert(fault.unwrap_or(Halt::Signal));
                tokens.graceful.cancel();
            }
        }
        results.finish(halt.is_none() && tally.is_repeatable()).await?;
        Ok((tally, halt))
    }
}

/// The number of rows, up to `requested`, for which the process can open enough files.
fn limit_job_count(requested: usize) -> usize {
    let limit = os::raise_descriptor_limit(RESERVED_DESCRIPTORS + requested * DESCRIPTORS_PER_ROW);
    (limit.saturating_sub(RESERVED_DESCRIPTORS) / DESCRIPTORS_PER_ROW).clamp(1, requested)
}
