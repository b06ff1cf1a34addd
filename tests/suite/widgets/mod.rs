//! The parts of the screen that show text, drawn into a buffer.

mod inspector;
mod markdown;
mod text;
mod themes;
mod transcript;
mod wire;

use countersign::{
    engine::{Activity, Conversation, Event},
    model::{
        Call, CallState, ConversationMetadata, Entry, LogRecord, Masked, ModelReply, Origin,
        Progress,
    },
    privacy::Vault,
    tui::{
        theme::{Colors, Theme},
        transcript::{Damage, Transcript},
        wrap,
    },
};
use jiff::Timestamp;
use ratatui::{
    buffer::{Buffer, Cell},
    layout::{Position, Rect},
};
use serde_json::{Value, json};

/// What a widget drew.
#[derive(Debug, PartialEq)]
pub struct Picture(pub Buffer);

impl Picture {
    fn of(width: u16, height: u16, draw: impl FnOnce(Rect, &mut Buffer)) -> Self {
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
        draw(buffer.area, &mut buffer);
        Self(buffer)
    }

    pub fn rows(&self) -> Vec<String> {
        let row = |cells: &[Cell]| {
            let (mut text, mut x) = (String::new(), 0);
            while let Some(cell) = cells.get(x) {
                // A linked cell has its grapheme between two OSC 8 sequences.
                let symbol =
                    cell.symbol().split('\x1b').nth(2).map_or(cell.symbol(), |it| &it[1..]);
                text.push_str(symbol);
                x += wrap::width(symbol).max(1);
            }
            text.replace('\u{A0}', " ").trim_end().to_owned()
        };
        self.0.content.chunks(self.0.area.width.max(1).into()).map(row).collect()
    }

    pub fn text(&self) -> String {
        self.rows().join("\n").trim_end().to_owned()
    }

    #[track_caller]
    fn find(&self, text: &str) -> Position {
        let found = self.rows().into_iter().zip(0..).find_map(|(row, y)| {
            Some(Position::new(wrap::width(&row[..row.find(text)?]).try_into().unwrap(), y))
        });
        found.unwrap_or_else(|| panic!("{text:?} is not in:\n{}", self.text()))
    }

    #[track_caller]
    fn cell(&self, text: &str) -> &Cell {
        &self.0[self.find(text)]
    }

    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        self.find(text);
        self
    }

    #[track_caller]
    fn lacks(&self, text: &str) -> &Self {
        assert!(!self.text().contains(text), "{text:?} is in:\n{}", self.text());
        self
    }
}

fn dark() -> Theme {
    Theme::select_automatic(false, Colors::True)
}

/// A conversation and its pane, fed as the engine feeds them.
pub struct Chat {
    pub conversation: Conversation,
    pub pane: Transcript,
    theme: Theme,
    shown: Buffer,
}

impl Chat {
    pub fn new() -> Self {
        let conversation = Conversation::new(
            ConversationMetadata::new("chat".into(), Origin::Sample, None),
            Vault::default(),
        );
        Self { conversation, pane: Transcript::default(), theme: dark(), shown: Buffer::default() }
    }

    fn event(&mut self, event: &Event) {
        self.pane.apply_event(event, &self.conversation);
    }

    fn log(&mut self, entry: Entry) -> usize {
        let seq = self.conversation.entries.len();
        self.conversation.push_entry(LogRecord { seq, at: Timestamp::UNIX_EPOCH, entry }.into());
        self.event(&Event::Entry(seq));
        seq
    }

    pub fn mask(&mut self, text: &str) -> Masked {
        self.conversation.vault.mask(text, &[])
    }

    fn say(&mut self, text: &str) -> usize {
        let text = self.mask(text);
        self.log(Entry::User { text, attachments: vec![], authorship: Masked::default() })
    }

    pub fn reply(&mut self, text: &str) -> usize {
        self.reply_with(vec![json!({"type": "text", "text": text})])
    }

    fn reply_with(&mut self, blocks: Vec<Value>) -> usize {
        self.log(Entry::Reply(ModelReply::without_usage(
            "claude-test",
            Masked::exempt_value(blocks),
        )))
    }

    pub fn start_streaming(&mut self) {
        self.event(&Event::Activity(Activity::Requesting));
        self.event(&Event::Stream(Progress::Block {
            index: 0,
            start: json!({"type": "text", "text": ""}),
        }));
    }

    pub fn stream(&mut self, text: &str) {
        self.event(&Event::Stream(Progress::Text { index: 0, text: text.into() }));
    }

    pub fn draw(&mut self, width: u16, height: u16) -> Picture {
        let damage = self.pane.lay_out(Rect::new(0, 0, width, height), &self.conversation);
        self.apply_damage(&damage, width, height)
    }

    /// For a frame that follows only streamed text.
    fn draw_streamed_text(&mut self, width: u16, height: u16) -> Picture {
        let area = Rect::new(0, 0, width, height);
        let damage = self.pane.lay_out_streamed_text(area, &self.conversation);
        self.apply_damage(&damage, width, height)
    }

    /// Asserts that scrolling and painting only `damage` gives the same picture as painting all.
    fn apply_damage(&mut self, damage: &Damage, width: u16, height: u16) -> Picture {
        let area = Rect::new(0, 0, width, height);
        let mut changed = Buffer::empty(damage.area);
        self.pane.paint_transcript(&mut changed, &self.theme);
        self.shown.content.drain(..usize::from(damage.scrolled_rows * width));
        self.shown.resize(area);
        changed.area.positions().for_each(|at| self.shown[at] = changed[at].clone());
        let picture =
            Picture::of(width, height, |_, buffer| self.pane.paint_transcript(buffer, &self.theme));
        assert_eq!(self.shown, picture.0);
        picture
    }
}

fn call(reply: usize, tool: &str, state: CallState, args: Value) -> Call {
    let mut call =
        Call::new(format!("id-{tool}").into(), "chat".into(), tool, Timestamp::UNIX_EPOCH);
    (call.reply, call.tool_use_id, call.proposed) =
        (reply, format!("toolu_{tool}"), Masked::exempt_value(args.clone()));
    (call.idempotency_key, call.attempts) = ("key".into(), 1);
    let mut stored = json!(call);
    stored["state"] = json!(state);
    call = serde_json::from_value(stored).unwrap();
    call.args = args;
    call
}
