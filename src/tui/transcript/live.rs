//! The reply that is forming, and what is being waited for meanwhile.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{parts::Part, reply::ReplyParts};
use crate::{
    engine::{Activity, Conversation},
    model::Progress,
    tui::page::rich::{Rich, Tone},
};

const SPINNER: [&str; 8] = ["⣾", "⣽", "⣻", "⢿", "⡿", "⣟", "⣯", "⣷"];
const TICK: Duration = Duration::from_millis(125);
/// A stream that is silent for this long says so.
const STALL: Duration = Duration::from_secs(3);

pub struct Live {
    pub reply: ReplyParts,
    wait: Wait,
    /// When the wait began, or the last block started.
    since: Instant,
}

enum Wait {
    For(&'static str),
    Retry { attempt: u32, until: Instant, cause: String },
    Streaming { heard: Instant },
}

impl Live {
    /// `None` for activities that show elsewhere.
    pub fn new(activity: &Activity, conversation: &Conversation) -> Option<Self> {
        let mut reply = ReplyParts::new(conversation, conversation.entries.len());
        let words = match activity {
            Activity::Requesting => "Waiting for the reply",
            Activity::StartingServers => "Starting the tool servers",
            Activity::Compacting => "Summarising earlier messages",
            _ => return None,
        };
        reply.parts.push(Part::Status);
        Some(Self { reply, wait: Wait::For(words), since: Instant::now() })
    }

    pub fn hear(&mut self, progress: &Progress, conversation: &Conversation) {
        let now = Instant::now();
        match progress {
            Progress::Wire(_) | Progress::Charge(_) => return,
            Progress::Retrying { attempt, wait, cause } => {
                self.reply = ReplyParts::new(conversation, conversation.entries.len());
                self.reply.parts.push(Part::Status);
                self.wait =
                    Wait::Retry { attempt: *attempt, until: now + *wait, cause: cause.clone() };
                self.since = now + *wait;
                return;
            }
            Progress::Block { index, start } => self.start(*index, start, conversation),
            Progress::Text { index, text } | Progress::Thinking { index, text } => {
                if self.reply.document(*index).is_none() {
                    let kind =
                        if let Progress::Text { .. } = progress { "text" } else { "thinking" };
                    self.start(*index, &json!({ "type": kind }), conversation);
                }
                if let Some(document) = self.reply.document(*index) {
                    document.push_text(text);
                }
            }
            Progress::Input { .. } => {}
        }
        self.wait = Wait::Streaming { heard: now };
    }

    fn start(&mut self, index: usize, block: &serde_json::Value, conversation: &Conversation) {
        let status = self.reply.parts.pop();
        self.reply.start(index, block, &conversation.vault);
        self.reply.parts.extend(status);
        self.since = Instant::now();
    }

    /// Whether the last block is thinking, whose own title shows that it is alive.
    fn is_thinking(&self) -> bool {
        matches!(&self.reply.parts[..], [.., Part::Fold { text, .. }, _] if text.is_open())
    }

    /// The spinner and the words of the status line, if there is anything to say.
    pub fn status(&self, now: Instant) -> Option<(Rich, Rich)> {
        let text = match &self.wait {
            Wait::Retry { attempt, until, cause } if now < *until => {
                let seconds = (*until - now).as_millis().div_ceil(1000);
                let mut text =
                    Rich::new(&format!("Retry {attempt} in {seconds} s: "), Tone::Warning);
                text.push_inert(cause, Tone::Warning.into());
                text
            }
            Wait::Retry { .. } => timed("Trying again", self.since, now),
            Wait::For(words) => timed(words, self.since, now),
            Wait::Streaming { heard } if now < *heard + STALL || self.is_thinking() => return None,
            Wait::Streaming { heard } => timed("Waiting for more", *heard, now),
        };
        Some((self.spinner(now), text))
    }

    pub fn thinking(&self, now: Instant) -> Rich {
        let (mut title, words) = (self.spinner(now), timed("Thinking", self.since, now));
        title.append(&words, words.all());
        title
    }

    fn spinner(&self, now: Instant) -> Rich {
        let elapsed = now
            .saturating_duration_since(self.since)
            .max(self.since.saturating_duration_since(now));
        let tick = usize::try_from(elapsed.as_millis() / TICK.as_millis()).unwrap_or(0);
        Rich::new(SPINNER[tick % SPINNER.len()], Tone::Accent).and(" ", Tone::Accent)
    }

    pub fn redraw_in(&self) -> Duration {
        match self.wait {
            Wait::Streaming { heard } if !self.is_thinking() => {
                STALL.saturating_sub(heard.elapsed()).max(TICK)
            }
            _ => TICK,
        }
    }
}

fn timed(words: &str, since: Instant, now: Instant) -> Rich {
    match now.saturating_duration_since(since).as_secs() {
        0 => Rich::new(&format!("{words}…"), Tone::Muted),
        seconds => Rich::new(&format!("{words}… {seconds} s"), Tone::Muted),
    }
}
