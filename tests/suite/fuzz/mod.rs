//! Seeded mutation fuzzers for the parsers written here.
//!
//! Each runs a short, fixed list of cases. With `COUNTERSIGN_FUZZ_SECONDS` it goes on for that
//! long, from `COUNTERSIGN_FUZZ_SEED` if that is set. A failing input is shrunk and printed.

mod api_errors;
mod bedrock;
mod markdown;
mod masking;
mod media;
mod openapi;
mod partial_json;
mod sources;
mod sql;
mod sse;
mod token_response;
mod tool_response;
mod workbook;

use std::{
    panic::catch_unwind,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use fastrand::Rng;

/// One case that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(120);

/// Panics if the input breaks an invariant.
type Check = fn(&[u8], &mut Rng);

struct Fuzzer {
    cases: u64,
    /// Sound inputs, to start from and to splice in.
    samples: Vec<String>,
    /// Pieces that mean something to the parser.
    tokens: &'static [&'static str],
    /// The most changes to one sample, and the most bytes that one change repeats a token for.
    changes: usize,
    run_bytes: usize,
    check: Check,
}

impl Fuzzer {
    fn run(self) {
        let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
        let (seconds, first) =
            (number("COUNTERSIGN_FUZZ_SECONDS"), number("COUNTERSIGN_FUZZ_SEED"));
        let (first, start, check) = (first.unwrap_or(0), Instant::now(), self.check);
        // The cases run on another thread, so that one that hangs can be named.
        let ((inputs, waiting), (verdicts, given)) =
            (mpsc::channel::<(Vec<u8>, u64)>(), mpsc::channel());
        std::thread::spawn(move || {
            waiting.iter().try_for_each(|(input, seed)| verdicts.send(passes(check, &input, seed)))
        });
        let goes_on = |seed: &u64| {
            seconds.map_or(seed - first < self.cases, |seconds| start.elapsed().as_secs() < seconds)
        };
        let run_case = |seed| {
            let input = self.input(&mut Rng::with_seed(seed));
            inputs.send((input.clone(), seed)).unwrap();
            match given.recv_timeout(PATIENCE) {
                Ok(true) => {}
                Ok(false) => {
                    panic!("seed {seed} fails, as does {:?}", text(&shrunk(check, input, seed)))
                }
                Err(RecvTimeoutError::Timeout) => panic!("seed {seed} hangs on {:?}", text(&input)),
                Err(RecvTimeoutError::Disconnected) => unreachable!("panics are caught"),
            }
        };
        let cases = (first..u64::MAX).take_while(goes_on).map(run_case).count();
        #[expect(clippy::print_stdout, reason = "a long run reports how far it got")]
        {
            println!("{cases} cases in {} s", start.elapsed().as_secs());
        }
    }

    fn input(&self, random: &mut Rng) -> Vec<u8> {
        let mut bytes = random.choice(&self.samples).unwrap().clone().into_bytes();
        // Few changes are as likely as many, so that most inputs stay nearly sound.
        let most = random.usize(1..=self.changes);
        for _ in 0..random.usize(..=most) {
            let token = random.choice(self.tokens).unwrap();
            let piece = match random.u8(..40) {
                0 => token.repeat(random.usize(..=self.run_bytes) / token.len()).into_bytes(),
                1..3 => vec![random.u8(..)],
                3..8 => vec![],
                8..14 => {
                    let other = random.choice(&self.samples).unwrap().as_bytes();
                    other[span(other, 200, random)].to_vec()
                }
                _ => token.as_bytes().to_vec(),
            };
            let longest = random.choice([0, 0, 3, 30]).unwrap();
            bytes.splice(span(&bytes, longest, random), piece);
        }
        bytes
    }
}

fn span(bytes: &[u8], longest: usize, random: &mut Rng) -> std::ops::Range<usize> {
    let start = random.usize(..=bytes.len());
    start..bytes.len().min(start + random.usize(..=longest))
}

fn passes(check: Check, input: &[u8], seed: u64) -> bool {
    catch_unwind(|| check(input, &mut Rng::with_seed(seed))).is_ok()
}

/// Takes ever smaller pieces out where what is left still fails, for up to half a minute.
fn shrunk(check: Check, mut input: Vec<u8>, seed: u64) -> Vec<u8> {
    let start = Instant::now();
    for size in (0..=input.len().max(1).ilog2()).rev().map(|power| 1 << power) {
        let mut at = 0;
        while at + size <= input.len() && start.elapsed().as_secs() < 30 {
            let shorter = [&input[..at], &input[at + size..]].concat();
            if passes(check, &shorter, seed) { at += size } else { input = shorter }
        }
    }
    input
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn samples(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}
