//! The state of the chat pane: its view, selection and search.

use std::time::Duration;

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
};
use regex::Regex;

use super::{
    content::{Content, Place, Reader},
    live::Live,
    parts::Part,
    row::Row,
};
use crate::tui::{
    chrome::cells,
    markdown,
    page::{
        Motion,
        viewport::{Spot, Viewport},
    },
    theme::Theme,
};
use crate::{
    engine::{Activity, Conversation, Event},
    model::{Entry, Progress},
    text::spelt_out,
};

/// How often to look whether the colours for code have loaded.
const COLOURS_POLL: Duration = Duration::from_millis(20);

/// One for each conversation. It fills the area that it is given, margins included, with no border.
#[derive(Default)]
pub struct Transcript {
    pub(super) content: Content,
    pub(super) view: Viewport<Place>,
    area: Rect,
    /// As last laid out.
    rows: Vec<Row>,
    pub(super) selection: Option<Selection>,
    marked_call: Option<usize>,
    /// The view left the end only to show the marked call, and goes back when the mark does.
    on_detour: bool,
    /// Rules out entries that cannot match the search.
    pub(super) sieve: Option<Regex>,
    pub(super) found: Option<Spot<Place>>,
    /// Something has arrived since the view left the end.
    has_news: bool,
    awaits_colours: bool,
    /// The first line that the text streamed since the last layout can have changed.
    first_streamed_line: Option<Place>,
}

/// What turns the last frame of the pane into the next.
pub struct Damage {
    /// First the pane scrolls up by this many rows.
    pub scrolled_rows: u16,
    /// Then these rows are painted.
    pub area: Rect,
}

/// What was under a click.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hit {
    /// The call at this index of `Conversation::calls`.
    Call(usize),
    /// A message or a code block, which is now selected.
    Selected,
    /// Thinking or a summary, which has now been opened or folded.
    Fold,
    /// The note that there is more below. The view has gone to the end.
    More,
}

/// A whole message, or the code block in it that starts on the line `code`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Selection {
    pub message: Place,
    pub code: Option<usize>,
}

impl Transcript {
    /// Names the model's side, which otherwise goes by the model that wrote each reply.
    pub fn set_label(&mut self, label: &str) {
        self.content.label = Some(spelt_out(label).into());
    }

    /// Takes every event of the session, in order.
    pub fn apply_event(&mut self, event: &Event, conversation: &Conversation) {
        let content = &mut self.content;
        content.ending = None;
        match event {
            Event::Stream(Progress::Wire(_))
            | Event::Settings
            | Event::Queue(_)
            | Event::Unsent(_)
            | Event::Rejected(_) => {}
            Event::Call(index) => _ = content.call_excerpts.remove(index),
            Event::Stream(progress) => {
                self.has_news = true;
                if let Some(live) = &mut content.live {
                    live.hear(progress, conversation);
                    if let Progress::Text { index, .. } | Progress::Thinking { index, .. } =
                        progress
                    {
                        let (part, line) = live.reply.find_first_unstable_line(*index);
                        let line = Place { entry: conversation.entries.len(), part, line };
                        self.first_streamed_line =
                            Some(self.first_streamed_line.map_or(line, |first| first.min(line)));
                    }
                }
            }
            Event::Entry(seq) => {
                self.has_news = true;
                if let Some(Entry::Reply(_) | Entry::Discarded(_)) =
                    conversation.entries.get(*seq).map(|logged| &logged.entry)
                {
                    self.replace_live(*seq, conversation);
                } else if content.live.is_some() {
                    self.move_live_past(*seq);
                }
            }
            Event::Activity(activity) => {
                content.busy = *activity != Activity::Idle;
                content.live = Live::new(activity, conversation);
            }
            Event::Ended(_) => (content.busy, content.live) = (false, None),
        }
    }

    /// Another entry has taken the number of the reply that is forming. What points into it follows.
    fn move_live_past(&mut self, seq: usize) {
        let moved = |at: Place| Place { entry: at.entry + usize::from(at.entry == seq), ..at };
        let spots =
            self.view.top_mut().into_iter().chain(&mut self.found).map(|spot| &mut spot.line);
        for place in spots.chain(self.selection.as_mut().map(|chosen| &mut chosen.message)) {
            *place = moved(*place);
        }
        self.content.flipped = self.content.flipped.iter().copied().map(moved).collect();
    }

    /// The stored reply takes over the text that was parsed while it streamed.
    fn replace_live(&mut self, seq: usize, conversation: &Conversation) {
        let Some(live) = self.content.live.take() else { return };
        let mut reader = self.content.read(conversation);
        for (stored, streamed) in reader.parts(seq).iter_mut().zip(live.reply.parts) {
            if let (Part::Message(stored), Part::Message(mut streamed)) = (stored, streamed)
                && stored.get_source() == streamed.get_source()
            {
                streamed.set_open(false);
                *stored = streamed;
            }
        }
    }

    /// There is nothing to show, so the pane is free for suggestions.
    pub fn is_empty(&self, conversation: &Conversation) -> bool {
        conversation.entries.is_empty() && self.content.live.is_none()
    }

    /// Lays the pane out for `paint_transcript`.
    pub fn lay_out(&mut self, area: Rect, conversation: &Conversation) -> Damage {
        self.first_streamed_line = None;
        self.lay_out_streamed_text(area, conversation)
    }

    /// As `lay_out`, when only text or thinking has arrived since the last layout. The rows of
    /// earlier lines are kept.
    pub fn lay_out_streamed_text(&mut self, area: Rect, conversation: &Conversation) -> Damage {
        let has_moved = std::mem::replace(&mut self.area, area) != area;
        let first_changed =
            self.first_streamed_line.take().filter(|_| !has_moved && !self.awaits_colours);
        if has_moved {
            self.rows.clear();
        }
        if area.width < 3 || area.height == 0 {
            return Damage { scrolled_rows: 0, area };
        }
        self.content.width = usize::from(area.width - 2);
        let was_loading = markdown::colours_are_loading();
        let old_spots = self.view.shown().to_vec();
        let mut reader = self.content.read(conversation);
        let rows = first_changed
            .and_then(|line| self.view.update_last_rows(&mut reader, line))
            .unwrap_or_else(|| self.view.frame(&mut reader, area.height));
        let scrolled_rows = (old_spots.iter().take(self.rows.len()))
            .position(|spot| Some(spot) == self.view.shown().first())
            .unwrap_or(0);
        self.rows.drain(..scrolled_rows);
        let kept_count = self.view.shown().len() - rows.len();
        let old_rows = self.rows.split_off(kept_count);
        self.rows.extend(rows.into_iter().map(|(spot, text)| Row::Text {
            is_found: self.found == Some(spot) && text.has_match(),
            is_marked:
                self.selection.is_some_and(|chosen| is_within(&mut reader, chosen, spot.line))
                    || (self.marked_call.is_some() && self.marked_call == reader.call(spot.line)),
            text,
        }));
        self.rows.resize_with(area.height.into(), || Row::Blank);
        let has_more = !self.view.is_at_end();
        self.has_news &= has_more;
        if let Some(last) = self.rows.last_mut().filter(|_| has_more) {
            *last = Row::More { has_news: self.has_news };
        }
        if let (Some(first), Some(last)) = (self.view.shown().first(), self.view.shown().last()) {
            self.content.keep_around(first.line.entry, last.line.entry);
        }
        self.awaits_colours = was_loading || markdown::colours_are_loading();
        let new_rows = self.rows.iter().zip(area.rows()).skip(kept_count).enumerate();
        let changed = new_rows.filter(|(index, (row, _))| old_rows.get(*index) != Some(row));
        let changed = changed.map(|(_, (_, area))| area).reduce(Rect::union);
        Damage {
            scrolled_rows: cells(scrolled_rows),
            area: changed.unwrap_or(Rect { height: 0, ..area }),
        }
    }

    /// Paints the rows that lie in `buffer`.
    pub fn paint_transcript(&self, buffer: &mut Buffer, theme: &Theme) {
        for (row, area) in self.rows.iter().zip(self.area.rows()) {
            if area.intersects(buffer.area) {
                row.paint(buffer, area, theme);
            }
        }
    }

    /// How soon the last frame goes stale with no event: a spinner, a countdown, colours on their way.
    pub fn redraw_in(&self) -> Option<Duration> {
        let live = self.content.live.as_ref().map(Live::redraw_in);
        self.awaits_colours.then_some(COLOURS_POLL).or(live)
    }

    /// `Motion::End` also follows new text again.
    pub fn scroll_view(&mut self, motion: Motion) {
        self.on_detour = false;
        self.view.scroll(motion);
    }

    /// Marks the call at this index of `Conversation::calls`, and brings it into view.
    pub fn mark_call(&mut self, call: Option<usize>, conversation: &Conversation) {
        if std::mem::replace(&mut self.marked_call, call) == call {
            return;
        }
        let Some(entry) =
            call.and_then(|index| conversation.calls.get(index)).map(|call| call.reply)
        else {
            if self.on_detour {
                self.scroll_view(Motion::End);
            }
            return;
        };
        let mut reader = self.content.read(conversation);
        let mut lines = (0..reader.parts(entry).len()).map(|part| Place { entry, part, line: 0 });
        if let Some(line) = lines.find(|&line| reader.call(line) == call) {
            self.on_detour |= self.view.is_at_end();
            self.view.reveal(Spot { line, row: 0 });
        }
    }

    /// Opens or folds all thinking and summaries.
    pub fn toggle_thinking(&mut self) {
        self.content.folds_open = !self.content.folds_open;
        self.content.flipped.clear();
    }

    /// Acts on a click at a screen position.
    pub fn handle_click(&mut self, at: Position, conversation: &Conversation) -> Option<Hit> {
        if !self.area.contains(at) {
            return None;
        }
        if !self.view.is_at_end() && at.y + 1 == self.area.bottom() {
            self.scroll_view(Motion::End);
            return Some(Hit::More);
        }
        let top = *self.view.shown().first()?;
        let line = self.view.shown().get(usize::from(at.y - self.area.y))?.line;
        let first = Place { line: 0, ..line };
        let mut reader = self.content.read(conversation);
        match reader.parts(line.entry).get(line.part)? {
            Part::Call { .. } => reader.call(line).map(Hit::Call),
            Part::Message(text) => {
                self.selection =
                    Some(Selection { message: first, code: text.code_block_of(line.line) });
                Some(Hit::Selected)
            }
            Part::Fold { .. } => {
                if !self.content.flipped.remove(&first) {
                    self.content.flipped.insert(first);
                }
                // The title stays under the pointer, however much opens below it.
                self.view.start_at(top.min(Spot { line: first, row: 0 }), 0);
                Some(Hit::Fold)
            }
            _ => None,
        }
    }
}

fn is_within(reader: &mut Reader, selection: Selection, at: Place) -> bool {
    selection.message == Place { line: 0, ..at }
        && (selection.code.is_none()
            || reader.message(at).is_some_and(|text| text.code_block_of(at.line) == selection.code))
}
