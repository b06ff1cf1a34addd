//! What crossed the network in recent rounds. Recording only keeps the bytes; they are read when
//! someone looks.

use std::collections::VecDeque;

use bytes::Bytes;
use ratatui::{buffer::Buffer, layout::Rect};

use super::{
    inspect::{Sheet, Tables},
    page::{Motion, figures, rich::Tone},
    theme::Theme,
};
use crate::{model::Wire, privacy::Vault, text::inert};

const MOST_ROUNDS: usize = 20;
/// Older rounds go when all together are larger than this. The newest request always stays whole.
const MOST_BYTES: usize = 8 << 20;
const MOST_RESPONSE_BYTES: usize = 4 << 20;

/// Draws with no border. Placeholders are shown as they are, since that is what the model saw.
#[derive(Default)]
pub struct WireLog {
    rounds: VecDeque<Round>,
    /// The number of the round that was chosen. `None` follows the newest.
    chosen: Option<usize>,
    sheet: Sheet,
    shows: Option<Shown>,
}

#[derive(Default)]
struct Round {
    /// Counts from 1. A retry is a round of its own.
    number: usize,
    request_head: String,
    request: Bytes,
    response_head: String,
    response: Vec<u8>,
    /// Bytes of the response that were past the limit.
    lost: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Shown {
    round: usize,
    newest: usize,
    head_length: usize,
    /// How much of the response is on the sheet, and the line of the section that it is in.
    read: usize,
    section: usize,
}

impl WireLog {
    pub fn record(&mut self, wire: &Wire) {
        match (wire, self.rounds.back_mut()) {
            (Wire::Request { head, body }, last) => {
                let number = last.map_or(1, |last| last.number + 1);
                let (request_head, request) = (head.clone(), body.clone());
                self.rounds.push_back(Round { number, request_head, request, ..Round::default() });
                while self.rounds.len() > MOST_ROUNDS
                    || (self.rounds.len() > 1
                        && self.rounds.iter().map(Round::size).sum::<usize>() > MOST_BYTES)
                {
                    self.rounds.pop_front();
                }
            }
            (Wire::Response { head }, Some(round)) => round.response_head.clone_from(head),
            (Wire::Bytes(bytes), Some(round)) => {
                let kept = bytes.len().min(MOST_RESPONSE_BYTES - round.response.len());
                round.response.extend_from_slice(&bytes[..kept]);
                round.lost += bytes.len() - kept;
            }
            (_, None) => {}
        }
    }

    pub fn render(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        if let Some(index) = self.index() {
            self.update(index);
        } else {
            self.sheet.clear();
            self.sheet.plain(
                "Nothing has been sent yet. Requests and replies will show here.",
                Tone::Muted,
            );
        }
        self.sheet.render(area, buffer, &Vault::default(), theme);
    }

    /// Reads a request once, and of a response only what is new.
    fn update(&mut self, index: usize) {
        let round = &self.rounds[index];
        let newest = self.rounds.back().map_or(0, |last| last.number);
        let fixed = (round.number, newest, round.response_head.len());
        let mut shown = match self.shows {
            Some(shown) if (shown.round, shown.newest, shown.head_length) == fixed => shown,
            earlier => {
                match earlier {
                    Some(shown) if shown.round == round.number => self.sheet.clear(),
                    _ => self.sheet = Sheet::default(),
                }
                let size = figures::abridged(round.request.len() as u64);
                self.sheet.section(
                    &format!("Request {} of {newest} · {size} bytes", round.number),
                    |sheet| {
                        sheet.plain(round.request_head.trim_end(), Tone::Muted);
                        sheet.json_or_plain(&String::from_utf8_lossy(&round.request), Tables::No);
                    },
                );
                let section = self.sheet.section("Response", |sheet| {
                    sheet.plain(round.response_head.trim_end(), Tone::Muted);
                });
                Shown { round: round.number, newest, head_length: fixed.2, read: 0, section }
            }
        };
        let unread = &round.response[shown.read..];
        let is_stream = round.response_head.contains("event-stream");
        let whole = if is_stream {
            memchr::memrchr(b'\n', unread).map_or(0, |end| end + 1)
        } else {
            unread.len()
        };
        self.sheet.extend_section(shown.section, |sheet| {
            for line in String::from_utf8_lossy(&unread[..whole]).lines() {
                sheet.plain(
                    line,
                    if line.starts_with("event:") { Tone::Keyword } else { Tone::Text },
                );
            }
            if round.lost > 0 && whole > 0 {
                sheet.plain("The rest of this response was too long to keep.", Tone::Warning);
            }
        });
        shown.read += whole;
        self.shows = Some(shown);
    }

    fn index(&self) -> Option<usize> {
        let last = self.rounds.len().checked_sub(1)?;
        Some(self.chosen.map_or(last, |number| number.saturating_sub(self.rounds[0].number)))
    }

    /// Moves the cursor, and the view with it.
    pub fn scroll(&mut self, motion: Motion) {
        self.sheet.scroll(motion);
    }

    /// Folds or opens the section, object or list at the cursor.
    pub fn toggle_fold(&mut self) {
        self.sheet.toggle_fold();
    }

    /// Shows an earlier (negative) or a later round.
    pub fn step_round(&mut self, by: isize) {
        let index = self.index().unwrap_or(0).saturating_add_signed(by);
        self.chosen = (index + 1 < self.rounds.len()).then(|| self.rounds[index].number);
    }

    /// The round on show, as it was sent and received, to copy.
    pub fn text(&self) -> String {
        let Some(round) = self.index().map(|index| &self.rounds[index]) else {
            return String::new();
        };
        let [request, response] =
            [&round.request[..], &round.response].map(String::from_utf8_lossy);
        let parts =
            [round.request_head.trim_end(), &request, round.response_head.trim_end(), &response];
        inert(&parts.join("\n\n")).into()
    }
}

impl Round {
    fn size(&self) -> usize {
        self.request.len() + self.response.len()
    }
}
