//! Every call of a conversation, by round, from the moment it starts to stream.

use std::collections::BTreeSet;

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::{Line, Span},
};
use serde_json::Value;

use super::{detail, streaming::StreamingCall};
use crate::{
    engine::{Activity, Conversation, Event},
    model::{Call, CallState, Entry, Progress, Risk},
    text::count,
    tui::{
        chrome::{self, cells},
        page::figures,
        theme::Theme,
        words, wrap,
    },
};

const RISK: &str = Risk::High.get_label();
const TOOL_COLUMNS: usize = 18;
/// How much of a call's first value is worth more than its time, and how little is worth nothing.
const TELLING_COLUMNS: usize = 20;
const LEAST_COLUMNS: usize = 6;

enum Row {
    Round(String),
    /// An index of `Conversation::calls`.
    Call(usize),
    /// A tool that ran on the API's side, such as web search.
    Server {
        tool: String,
        brief: Vec<String>,
        state: CallState,
    },
}

#[derive(Default)]
pub struct CallList {
    rows: Vec<Row>,
    forming: Vec<StreamingCall>,
    /// How many entries and calls have their rows.
    listed: (usize, usize),
    rounds: usize,
    last_round_size: usize,
    /// The calls that need a person.
    open: BTreeSet<usize>,
    /// The first row on the screen.
    top: usize,
    /// The call that is shown in brief, the width, and its lines.
    detail: Option<(usize, u16, Vec<Line<'static>>)>,
}

impl CallList {
    /// True if a call has begun to need a person.
    pub fn apply(&mut self, event: &Event, conversation: &Conversation) -> bool {
        match event {
            Event::Stream(Progress::Block { index, start }) if is_call(start) => {
                let tool = words::gist(start["name"].as_str().unwrap_or_default());
                self.forming.push(StreamingCall::new(*index, tool));
            }
            Event::Stream(Progress::Input { index, json }) => {
                if let Some(call) = self.forming.iter_mut().rfind(|call| call.block_index == *index)
                {
                    call.append_json(json);
                }
            }
            Event::Stream(Progress::Retrying { .. })
            | Event::Activity(Activity::Requesting)
            | Event::Ended(_) => self.forming.clear(),
            Event::Entry(seq) => {
                let entry = conversation.entries.get(*seq).map(|logged| &logged.entry);
                if matches!(entry, Some(Entry::Reply(_) | Entry::Discarded(_))) {
                    self.forming.clear();
                }
                return self.catch_up(conversation);
            }
            Event::Call(index) => {
                self.detail = None;
                return self.catch_up(conversation) | self.track(*index, conversation);
            }
            _ => {}
        }
        false
    }

    /// Adds rows for what is new. True if any of it needs a person.
    pub fn catch_up(&mut self, conversation: &Conversation) -> bool {
        let first_new = self.listed.1;
        for logged in conversation.entries.iter().skip(self.listed.0) {
            let Entry::Reply(reply) = &logged.entry else { continue };
            let calls = conversation.calls[self.listed.1..].iter();
            let end = self.listed.1 + calls.take_while(|call| call.reply <= logged.seq).count();
            let mut rows = server_rows(&reply.content, conversation);
            rows.extend((self.listed.1..end).map(Row::Call));
            self.listed.1 = end;
            self.add_round(rows);
        }
        self.add_round((self.listed.1..conversation.calls.len()).map(Row::Call).collect());
        self.listed = (conversation.entries.len(), conversation.calls.len());
        (first_new..self.listed.1).fold(false, |any, index| self.track(index, conversation) | any)
    }

    fn add_round(&mut self, rows: Vec<Row>) {
        if rows.is_empty() {
            return;
        }
        self.rounds += 1;
        // Among rounds of one call each, headings would say nothing.
        if rows.len() > 1 || self.last_round_size > 1 {
            let size = count(rows.len(), "call");
            self.rows.push(Row::Round(format!("Round {} · {size}", self.rounds)));
        }
        self.last_round_size = rows.len();
        self.rows.extend(rows);
    }

    fn track(&mut self, index: usize, conversation: &Conversation) -> bool {
        if conversation.calls.get(index).is_some_and(|call| call.is_pending()) {
            return self.open.insert(index);
        }
        self.open.remove(&index);
        false
    }

    /// The calls that need a person, oldest first.
    pub fn open(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.open.iter().copied()
    }

    pub fn height(&self) -> u16 {
        cells(self.rows.len() + self.forming.len())
    }

    /// The call on this row of the list as it was last drawn.
    pub fn call_at(&self, row: u16) -> Option<usize> {
        match self.rows.get(self.top + usize::from(row))? {
            Row::Call(index) => Some(*index),
            _ => None,
        }
    }

    pub fn forget_colours(&mut self) {
        self.detail = None;
    }

    /// Keeps `subject` in view, or else the newest call.
    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        conversation: &Conversation,
        (subject, selected): (Option<usize>, bool),
        theme: &Theme,
    ) {
        let count = self.rows.len() + self.forming.len();
        let is_subject = |row: &Row| matches!(row, Row::Call(index) if Some(*index) == subject);
        let at = subject.and_then(|_| self.rows.iter().rposition(is_subject));
        let from = if selected { self.top } else { count };
        self.top = chrome::follow(from, at.unwrap_or(count.saturating_sub(1)), count, area.height);
        for (index, row) in (self.top..count).zip(area.rows()) {
            let entry = match self.rows.get(index) {
                Some(Row::Round(heading)) => {
                    wrap::paint(buffer, row, heading, theme.muted);
                    continue;
                }
                Some(Row::Call(index)) => Listed::of(&conversation.calls[*index]),
                Some(Row::Server { tool, brief, state }) => {
                    Listed { tool, brief: brief.clone(), state: Some(*state), ..Listed::default() }
                }
                None => {
                    let call = &self.forming[index - self.rows.len()];
                    let brief = words::brief(&conversation.vault.reveal_json(&call.parse_head()));
                    Listed { tool: &call.tool, brief, ..Listed::default() }
                }
            };
            entry.draw(buffer, row, selected && at == Some(index), theme);
        }
    }

    /// The selected call in brief, or else the newest.
    pub fn draw_detail(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        conversation: &Conversation,
        selected: Option<usize>,
        theme: &Theme,
    ) {
        let width = usize::from(area.width);
        if let (None, Some(call)) = (selected, self.forming.last()) {
            call.draw_call(buffer, area, &conversation.vault, theme);
        } else if let Some(index) = selected.or(conversation.calls.len().checked_sub(1)) {
            self.detail.take_if(|(of, at_width, _)| (*of, *at_width) != (index, area.width));
            let (.., lines) = self.detail.get_or_insert_with(|| {
                let call = &conversation.calls[index];
                (index, area.width, detail::in_brief(call, &conversation.vault, width, theme))
            });
            let keys = if selected.is_some() { "Enter" } else { "Tab, then Enter," };
            chrome::draw_clipped_lines(buffer, area, lines, &format!("{keys} shows it all"), theme);
        }
    }
}

fn is_call(block: &Value) -> bool {
    block["type"].as_str().is_some_and(|kind| kind.ends_with("tool_use"))
}

fn server_rows(content: &[Value], conversation: &Conversation) -> Vec<Row> {
    let uses = content.iter().filter(|block| is_call(block) && block["type"] != "tool_use");
    let rows = uses.map(|block| {
        let result = content.iter().find(|result| result["tool_use_id"] == block["id"]);
        let failed = result.is_some_and(|result| result["content"]["error_code"].is_string());
        Row::Server {
            tool: words::gist(block["name"].as_str().unwrap_or_default()),
            brief: words::brief(&conversation.vault.reveal_json(&block["input"])),
            state: if failed { CallState::Failed } else { CallState::Done },
        }
    });
    rows.collect()
}

/// One row of a list of calls.
#[derive(Default)]
pub(super) struct Listed<'a> {
    pub tool: &'a str,
    pub brief: Vec<String>,
    pub state: Option<CallState>,
    pub millis: Option<u64>,
    pub warn_of_risk: bool,
}

impl<'a> Listed<'a> {
    pub(super) fn of(call: &'a Call) -> Self {
        Self {
            tool: &call.tool,
            brief: words::brief(&call.args),
            state: Some(call.get_state()),
            millis: call.duration_millis.filter(|_| call.get_state() == CallState::Done),
            warn_of_risk: call.risk == Risk::High && !call.get_state().is_final(),
        }
    }

    pub(super) fn draw(&self, buffer: &mut Buffer, row: Rect, selected: bool, theme: &Theme) {
        let look = theme.call_state(self.state);
        let tool = words::gist(self.tool);
        let risk = if self.warn_of_risk { RISK.len() + 1 } else { 0 };
        let room = usize::from(row.width).saturating_sub(look.word.len() + 4);
        let tool = wrap::truncate(&tool, room.saturating_sub(risk));
        let mut room = room.saturating_sub(wrap::width(&tool) + risk);

        // Beside the badge a scrap would be clutter, and the prompt has every value in full.
        let is_scrap = |first: &String| self.warn_of_risk && wrap::width(first) > room;
        let brief = if self.brief.first().is_some_and(is_scrap) { &[] } else { &self.brief[..] };
        // The first value says which call this is. The time, and then alignment, get what it leaves.
        let first = brief.first().map_or(0, |first| wrap::width(first).min(TELLING_COLUMNS));
        let mut take = |text: String| match room.checked_sub(text.len()) {
            Some(left) if left >= first => {
                room = left;
                text
            }
            _ => String::new(),
        };
        let time = self.millis.filter(|_| row.width >= 40).map(figures::duration);
        let time = take(time.map_or_default(|time| format!(" {time}")));
        let column = if row.width >= 40 { TOOL_COLUMNS } else { 0 };
        let padding = take(" ".repeat(column.saturating_sub(wrap::width(&tool)))) + " ";

        let mut start = vec![
            Span::styled(format!("{} ", look.symbol), look.style),
            Span::styled(tool, theme.text),
            padding.into(),
        ];
        let badge = cells(start.iter().map(Span::width).sum());
        if self.warn_of_risk {
            start.extend([Span::styled(RISK, theme.high_risk), " ".into()]);
        }
        start.push(Span::styled(fitted(brief, room), theme.muted));
        let end = vec![Span::styled(look.word, look.style), Span::styled(time, theme.muted)];
        chrome::draw_ends(buffer, row, start.into(), end.into());
        if selected {
            let margin = Rect { x: row.x.saturating_sub(1), width: row.width + 2, ..row };
            wrap::paint(buffer, margin, "›", theme.selection);
            buffer.set_style(margin, theme.selection);
            let badge = Rect { x: row.x + badge, width: cells(risk.saturating_sub(1)), ..row };
            buffer.set_style(badge.intersection(row), theme.high_risk);
        }
    }
}

/// As many whole values as fit: half an amount would mislead. If not even the first does, an id
/// keeps its end, which is what tells it from the others.
fn fitted(values: &[String], room: usize) -> String {
    let mut lists = (1..=values.len()).rev().map(|count| values[..count].join(", "));
    match (lists.find(|list| wrap::width(list) <= room), values.first()) {
        (Some(list), _) => list,
        (None, Some(first)) if room >= LEAST_COLUMNS => {
            if first.is_ascii() && !first.contains([' ', '@']) {
                format!("…{}", &first[first.len() + 1 - room..])
            } else {
                wrap::truncate(first, room).into()
            }
        }
        (None, _) => String::new(),
    }
}
