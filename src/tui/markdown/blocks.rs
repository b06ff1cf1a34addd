//! From the parser's events to lines.
//!
//! Lines break and are spaced as in the source, and lists keep the numbers that were written:
//! in a chat, what the model wrote matters more than what a browser would make of it.

use std::ops::Range;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Modifier;

use super::{
    figures,
    inline::StandIns,
    line::{Body, Line, last_head, line_around},
    resume::{LastLine, Parsed, blank_line_before},
};
use crate::{
    privacy::Vault,
    tui::{
        page::{
            rich::{Ink, Rich, Tone},
            table::Table,
        },
        wrap,
    },
};

/// Bounds the indentation, and what each line costs, in text that nests without end.
const DEEPEST: usize = 16;

/// Adds the lines of `window`, read as if `carry` came before it.
pub fn parse(
    carry: &str,
    window: &str,
    tone: Tone,
    vault: &Vault,
    lines: &mut Vec<Line>,
) -> Parsed {
    let mut text = String::with_capacity(carry.len() + window.len());
    text.push_str(carry);
    let stand_ins = StandIns::write(window, vault, &mut text);
    let mut builder = Builder {
        text: &text,
        carried: carry.len(),
        stand_ins,
        lines,
        containers: vec![],
        leaf: Leaf::Prose,
        opener: None,
        inks: vec![tone.into()],
        links: vec![],
        span_delimiters: vec![],
        open: None,
        cells: vec![],
        covered: 0,
        seen_to: 0,
        in_paragraph: false,
        last: LastLine::default(),
    };
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(&text, options).into_offset_iter() {
        builder.event(event, range);
    }
    builder.show_definitions(text.len());
    let last = builder.last;
    Parsed { text, carried: carry.len(), lines: lines.len(), last }
}

struct Builder<'a> {
    text: &'a str,
    carried: usize,
    stand_ins: StandIns<'a>,
    lines: &'a mut Vec<Line>,
    containers: Vec<Container>,
    leaf: Leaf,
    opener: Option<Range<usize>>,
    /// One for each open quote, heading and inline style, on top of the document's own.
    inks: Vec<Ink>,
    /// The target of each open link, and where its text starts.
    links: Vec<(String, usize)>,
    /// For each open inline span, the closing delimiter to display; empty if it is markup.
    span_delimiters: Vec<&'a str>,
    open: Option<OpenLine>,
    cells: Vec<Rich>,
    /// Where the source that events have accounted for ends.
    covered: usize,
    /// Where the last line of source that began a line of the document ends.
    seen_to: usize,
    /// A line of the open paragraph has ended, and more follows.
    in_paragraph: bool,
    last: LastLine,
}

enum Container {
    Quote,
    Item { first_line: Range<usize>, marker: String, shown: bool },
}

enum Leaf {
    Prose,
    Fenced,
    Table(Vec<Alignment>),
}

struct OpenLine {
    lead: Rich,
    text: Rich,
    /// It is part of the carry.
    hidden: bool,
}

impl Builder<'_> {
    fn event(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => return self.start(tag, range),
            Event::End(tag) => return self.end(tag, range),
            Event::Text(text) | Event::Html(text) => self.words(&text, range.start, self.ink()),
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => {
                self.break_line()
            }
            Event::InlineHtml(tag) => self.words(&tag, range.start, self.ink()),
            Event::Code(_) if figures::has_literal_delimiter(self.text, &range, 1) => {
                self.words(&self.text[range.clone()].replace('\n', " "), range.start, self.ink())
            }
            Event::Code(code) => self.words(&code, range.start, self.ink().toned(Tone::Code)),
            Event::SoftBreak | Event::HardBreak => {
                self.break_line();
                self.in_paragraph = true;
            }
            Event::TaskListMarker(done) => {
                self.words(if done { "[✓] " } else { "[ ] " }, range.start, Tone::Accent.into());
            }
            Event::Rule => {
                self.start_block(range.start);
                self.begin(range.start);
                self.finish_as(|_, _| Body::Rule);
            }
            _ => {}
        }
        self.covered = self.covered.max(range.end);
    }

    fn start(&mut self, tag: Tag, range: Range<usize>) {
        let (at, ink) = (range.start, self.ink());
        match tag {
            Tag::Emphasis => self.start_span(&range, 1, Modifier::ITALIC),
            Tag::Strong => self.start_span(&range, 2, Modifier::BOLD),
            Tag::Strikethrough => {
                let length = 1 + usize::from(self.text[at..].starts_with("~~"));
                self.start_span(&range, length, Modifier::CROSSED_OUT)
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.start_style(at, ink.toned(Tone::Link));
                let start = self.begin(at).text.text().len();
                self.links.push((dest_url.into_string(), start));
            }
            Tag::TableHead | Tag::TableRow => _ = self.begin(at),
            Tag::TableCell => {}
            block => {
                self.start_block(at);
                self.open_block(block, range);
            }
        }
    }

    fn open_block(&mut self, tag: Tag, range: Range<usize>) {
        let (at, ink) = (range.start, self.ink());
        match tag {
            Tag::Heading { level, .. } => {
                let tone = if level <= HeadingLevel::H2 { Tone::Accent } else { Tone::Title };
                self.start_style(at, ink.toned(tone).with(Modifier::BOLD));
            }
            Tag::BlockQuote(_) => {
                self.containers.push(Container::Quote);
                self.inks.push(ink.toned(Tone::Quote));
            }
            Tag::Item => self.containers.push(self.item(at)),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.inks.push(ink.toned(Tone::Code)),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.opener = Some(line_around(self.text, at));
                self.words(info.split([' ', ',']).next().unwrap_or(""), at, ink);
                self.begin(at);
                self.finish_as(|this, name| Body::Fence(this.stand_ins.reveal(name)));
                self.inks.push(Tone::Text.into());
                self.leaf = Leaf::Fenced;
            }
            Tag::Table(alignments) => {
                let head = line_around(self.text, at);
                self.opener = Some(head.start..line_around(self.text, head.end).end);
                self.leaf = Leaf::Table(alignments);
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, range: Range<usize>) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {
                self.inks.pop();
                let delimiter = self.span_delimiters.pop().unwrap_or_default();
                self.words(delimiter, range.end, self.ink());
            }
            TagEnd::Link | TagEnd::Image => self.end_link(range.end),
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.begin(range.start).text);
                self.cells.push(self.stand_ins.prose(cell));
            }
            TagEnd::TableHead | TagEnd::TableRow => self.end_row(range.end),
            TagEnd::Heading(_) | TagEnd::CodeBlock => {
                self.end_leaf();
                self.inks.pop();
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.finish("");
                self.show_definitions(range.end);
                match self.containers.last() {
                    Some(Container::Item { first_line, shown: false, .. }) => {
                        self.begin(first_line.start);
                        self.finish("");
                    }
                    Some(Container::Quote) => _ = self.inks.pop(),
                    _ => {}
                }
                self.containers.pop();
            }
            TagEnd::List(_) => return,
            _ => self.end_leaf(),
        }
        self.covered = self.covered.max(range.end);
    }

    fn ink(&self) -> Ink {
        self.inks.last().copied().unwrap_or_default()
    }

    fn start_style(&mut self, at: usize, ink: Ink) {
        self.begin(at);
        self.inks.push(ink);
    }

    /// Opens an inline span whose delimiters are `delimiter_length` bytes each.
    fn start_span(&mut self, range: &Range<usize>, delimiter_length: usize, modifier: Modifier) {
        let is_literal = figures::has_literal_delimiter(self.text, range, delimiter_length);
        let delimiter = &self.text[range.start..][..if is_literal { delimiter_length } else { 0 }];
        self.span_delimiters.push(delimiter);
        self.words(delimiter, range.start, self.ink());
        self.start_style(
            range.start,
            if is_literal { self.ink() } else { self.ink().with(modifier) },
        );
    }

    fn start_block(&mut self, at: usize) {
        self.finish("");
        self.show_definitions(at);
    }

    fn end_leaf(&mut self) {
        self.finish("");
        (self.leaf, self.opener) = (Leaf::Prose, None);
    }

    /// The parser swallows `[label]: target` lines, and nothing that the model says may be hidden.
    fn show_definitions(&mut self, until: usize) {
        let mut at = self.covered;
        let skipped = self.text.get(at..until).unwrap_or("");
        if skipped.contains("]:") {
            for line in skipped.split_inclusive('\n') {
                let words = line.find('[').map_or(line, |start| &line[start..]);
                self.words(words.trim_matches([' ', '>', '\r', '\n']), at, self.ink());
                self.finish("");
                at += line.len();
            }
            self.covered = until;
        }
    }

    fn item(&self, at: usize) -> Container {
        let rest = self.text[at..].trim_start_matches([' ', '\t', '\r', '\n', '>']);
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let content = rest.get(digits + 1..).unwrap_or("").trim_start_matches([' ', '\t']);
        let start = line_around(self.text, self.text.len() - rest.len()).start;
        let marker = match digits {
            0 if figures::is_operator_marker(rest) => format!("{} ", &rest[..1]),
            0 if self.containers.iter().all(|open| matches!(open, Container::Quote)) => "• ".into(),
            0 => "◦ ".into(),
            _ => format!("{}. ", &rest[..digits]),
        };
        Container::Item { first_line: start..self.text.len() - content.len(), marker, shown: false }
    }

    /// A link's target follows its text, so that the text cannot disguise it.
    fn end_link(&mut self, at: usize) {
        self.inks.pop();
        let Some((target, start)) = self.links.pop() else { return };
        let line = &mut self.begin(at).text;
        let text = line.text().get(start..).unwrap_or("");
        if !target.is_empty() && text != target.strip_prefix("mailto:").unwrap_or(&target) {
            line.push(&format!(" ({target})"), Tone::Muted);
        }
    }

    fn end_row(&mut self, end: usize) {
        let mut cells = std::mem::take(&mut self.cells);
        // The parser drops cells that have no column.
        let spare =
            self.text.get(self.covered..end).unwrap_or("").trim_matches(['|', ' ', '\r', '\n']);
        if let Some(last) = cells.last_mut().filter(|_| !spare.is_empty()) {
            let spare = self.stand_ins.reveal(Rich::new(&format!(" | {spare}"), self.ink()));
            last.append(&spare, spare.all());
        }
        let Leaf::Table(alignments) = &mut self.leaf else { return };
        // Only the head finds the alignments still there.
        let alignments = std::mem::take(alignments);
        self.finish_as(|this, _| match last_head(this.lines) {
            Some(head) if alignments.is_empty() => Body::Row { head, cells },
            _ => Body::Head(Box::new(Table::new(&cells, alignments))),
        });
    }

    fn words(&mut self, text: &str, mut at: usize, ink: Ink) {
        for line in text.split_inclusive('\n') {
            let words = line.strip_suffix('\n');
            self.begin(at).text.push(words.map_or(line, |words| words.trim_end_matches('\r')), ink);
            if words.is_some() {
                self.break_line();
            }
            at += line.len();
        }
    }

    fn break_line(&mut self) {
        match (&self.leaf, &mut self.open) {
            (Leaf::Table(_), Some(line)) => line.text.push(" ", Tone::Text),
            _ => self.finish("\n"),
        }
    }

    /// The line being built, or a new one for the source at `at`.
    fn begin(&mut self, at: usize) -> &mut OpenLine {
        let line = self.open.take().unwrap_or_else(|| {
            let hidden = at < self.carried;
            if at >= self.seen_to && !hidden {
                self.enter_source_line(at);
            }
            let lead = match (self.containers.last(), figures::find_comparison(self.text, at)) {
                (Some(Container::Quote), Some(operator)) => {
                    self.lead(self.containers.len() - 1).and(operator, self.ink())
                }
                _ => self.lead(self.containers.len()),
            };
            for container in &mut self.containers {
                if let Container::Item { shown, .. } = container {
                    *shown = true;
                }
            }
            OpenLine { lead, text: Rich::default(), hidden }
        });
        self.open.insert(line)
    }

    /// Notes a place to cut, and keeps a blank line that comes before it.
    fn enter_source_line(&mut self, at: usize) {
        let line = line_around(self.text, at);
        self.seen_to = line.end;
        self.last.start = line.start;
        self.last.lines = self.lines.len();
        self.last.opener.clone_from(&self.opener);
        self.last.runs_on = std::mem::take(&mut self.in_paragraph);
        self.last.nested = !self.containers.is_empty();
        self.last.items.clear();
        self.last.items.extend(self.containers.iter().filter_map(|container| match container {
            Container::Item { first_line, .. } => Some(first_line.clone()),
            Container::Quote => None,
        }));
        if let Some(blank) = blank_line_before(self.text, line.start)
            && !matches!(self.leaf, Leaf::Fenced)
            && !self.lines.is_empty()
        {
            let quotes = self.containers.iter().take_while(|open| matches!(open, Container::Quote));
            let lead = self.lead(quotes.count().min(blank.matches('>').count()));
            self.lines.push(Line { lead, body: Body::Text(Rich::default()) });
        }
    }

    fn lead(&self, depth: usize) -> Rich {
        let mut lead = Rich::default();
        for container in self.containers.iter().take(depth.min(DEEPEST)) {
            match container {
                Container::Quote => lead.push("▎ ", Tone::Border),
                Container::Item { marker, shown: false, .. } => lead.push(marker, Tone::Accent),
                Container::Item { marker, .. } => lead.pad(wrap::width(marker)),
            }
        }
        lead
    }

    fn finish(&mut self, line_break: &str) {
        self.finish_as(|this, text| {
            let fence = match this.lines.last().map(|line| &line.body) {
                Some(Body::Code { fence, .. }) => Some(*fence),
                Some(Body::Fence(_)) => Some(this.lines.len() - 1),
                _ => None,
            };
            match (&this.leaf, fence) {
                (Leaf::Fenced, Some(fence)) => {
                    let exact = this.stand_ins.exact(text.text()) + line_break;
                    Body::Code { fence, shown: this.stand_ins.reveal(text), exact }
                }
                _ => Body::Text(this.stand_ins.prose(text)),
            }
        });
    }

    fn finish_as(&mut self, body: impl FnOnce(&Self, Rich) -> Body) {
        if let Some(OpenLine { lead, text, hidden: false }) = self.open.take() {
            let body = body(self, text);
            self.lines.push(Line { lead, body });
        }
    }
}
