//! `worker`: runs a team's calls, and prints its log.

use std::{pin::pin, time::Duration};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    exit::{Error, Exit, Result},
    output,
};
use crate::{
    engine::{EngineHandle, WorkerSettings},
    os,
};

pub const EXAMPLES: &str = "\
It uses its own environment and the current directory. SIGTERM or Ctrl+C lets running calls end
first, and a second signal does not.

Example:
  COUNTERSIGN_TEAM_URL=postgres://worker@db/support STRIPE_KEY=… countersign worker";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// After how long without a sign of life this worker's running calls become unknown
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=3600))]
    lease: u64,
    /// The most requests to handle at once, about half of them for any one member
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
}

pub async fn run_worker(engine: &EngineHandle, args: Args) -> Result {
    let ((lines, mut receiver), drain) = (mpsc::unbounded_channel(), CancellationToken::new());
    let mut signal = Box::pin(os::stop_signal()?);
    let settings = WorkerSettings {
        lease: Duration::from_secs(args.lease),
        max_requests: args.jobs.into(),
        lines,
        drain: drain.clone(),
    };
    let mut worker = pin!(engine.run_worker(settings));
    // A log that cannot be written must not stop calls that are running.
    let print_line = |line| drop(output::json(&line));
    let result = loop {
        tokio::select! {
            biased;
            Some(line) = receiver.recv() => print_line(line),
            () = &mut signal => {
                if drain.is_cancelled() {
                    return Err(Error::failed("interrupted; the calls that were running become unknown"));
                }
                drain.cancel();
                signal = Box::pin(os::stop_signal()?);
            }
            result = &mut worker => break result,
        }
    };
    while let Ok(line) = receiver.try_recv() {
        print_line(line);
    }
    Ok(result.map(|()| Exit::Done)?)
}
