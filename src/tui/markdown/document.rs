//! A Markdown text and its lines.

use std::ops::Range;

use super::{
    blocks,
    highlight::Highlights,
    line::{Body, Line, last_head},
    resume::Cut,
};
use crate::privacy::{Vault, settled_len};
use crate::tui::page::{
    LONGEST_LINE, first_piece,
    rich::{Layout, Rich, Tone},
    split_line,
    table::Table,
};

/// How much text is settled at a time, unless its lines are longer.
const STRIDE: usize = 1024;
/// Prose any wider is tiring to read. Code and tables take all the room that there is.
const WIDEST_PROSE: usize = 120;

#[derive(Default)]
pub struct Document {
    source: String,
    tone: Tone,
    /// More text may come.
    open: bool,
    stale: bool,
    lines: Vec<Line>,
    /// For text that is not Markdown, each line's bytes in `source`. `lines` is then empty.
    plain_lines: Vec<Range<usize>>,
    settled: Settled,
    /// Where parsing resumes while text is streaming: at or after `settled`. It depends on the
    /// chunking, so the text before it is parsed again when it is settled or closed.
    checkpoint: Settled,
    highlights: Highlights,
}

#[derive(Clone, Default)]
struct Settled {
    bytes: usize,
    lines: usize,
    carry: String,
    /// How many times the stride has been doubled in search of a place to cut.
    doublings: u32,
    /// The columns of a table that the cut goes through, before unsettled rows widened them.
    widths: Vec<usize>,
}

impl Settled {
    /// `cut` is from parsing the text after `self` into `lines`.
    fn advance_to(&self, cut: Cut, lines: &mut [Line]) -> Self {
        let lines = &mut lines[..cut.lines];
        measure_rows(lines, self.lines);
        Self {
            bytes: self.bytes + cut.bytes,
            lines: cut.lines,
            carry: cut.carry,
            doublings: 0,
            widths: last_table(lines).map_or_default(|table| table.widths.clone()),
        }
    }
}

impl Document {
    /// An empty document that text is pushed to. Plain prose has the look of `tone`.
    pub fn create_streaming(tone: Tone) -> Self {
        Self { tone, open: true, ..Self::default() }
    }

    /// Text that is not Markdown, such as a person's own words.
    pub fn from_plain_text(text: &str, tone: Tone) -> Self {
        let lines = text.lines().flat_map(split_line);
        let plain_lines =
            lines.filter_map(|line| text.substr_range(line)).map(Range::from).collect();
        Self { source: text.into(), tone, plain_lines, ..Self::default() }
    }

    /// Only notes the text. It is parsed by the next `refresh_blocks`.
    pub fn push_text(&mut self, text: &str) {
        self.source.push_str(text);
        self.stale = true;
    }

    /// Says whether more text may come. While it may, an ending that could yet change is held back.
    pub fn set_open(&mut self, open: bool) {
        self.stale |= self.open != open;
        self.open = open;
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn get_source(&self) -> &str {
        &self.source
    }

    /// The number of leading lines whose rows the next `refresh_blocks` cannot change.
    pub fn count_stable_lines(&self) -> usize {
        let line_count = self.get_resume_point().lines;
        // A later row can widen the columns of a table.
        last_head(&self.lines[..line_count]).unwrap_or(line_count)
    }

    fn get_resume_point(&self) -> &Settled {
        if self.open && !self.has_full_stride() { &self.checkpoint } else { &self.settled }
    }

    fn has_full_stride(&self) -> bool {
        self.source.len() - self.settled.bytes >= STRIDE << self.settled.doublings
    }

    /// Brings the lines up to date, and counts them.
    pub fn refresh_blocks(&mut self, vault: &Vault) -> usize {
        if std::mem::take(&mut self.stale) {
            self.checkpoint = self.get_resume_point().clone();
            self.lines.truncate(self.checkpoint.lines);
            if let Some(table) = last_table(&mut self.lines) {
                table.widths.clone_from(&self.checkpoint.widths);
            }
            while self.has_full_stride() {
                self.finalize_stride(vault);
                self.checkpoint = self.settled.clone();
            }
            let rest = &self.source[self.checkpoint.bytes..];
            let rest = if self.open { get_displayable_prefix(rest) } else { rest };
            let parsed =
                blocks::parse(&self.checkpoint.carry, rest, self.tone, vault, &mut self.lines);
            // Inline markup and a table's head can span the lines of a paragraph.
            if self.open
                && !parsed.last.runs_on
                && let Some(cut) = parsed.before_last_line()
            {
                self.checkpoint = self.checkpoint.advance_to(cut, &mut self.lines);
            }
            measure_rows(&mut self.lines, self.checkpoint.lines);
        }
        self.lines.len() + self.plain_lines.len()
    }

    /// Settles the next stride of text up to its last line, which what follows could still change.
    fn finalize_stride(&mut self, vault: &Vault) {
        let rest = &self.source[self.settled.bytes..];
        let stride = STRIDE << self.settled.doublings;
        let must_cut = stride >= LONGEST_LINE;
        let window = if must_cut {
            first_piece(rest)
        } else {
            &rest[..memchr::memrchr(b'\n', &rest.as_bytes()[..stride]).map_or(0, |end| end + 1)]
        };
        let parsed = blocks::parse(&self.settled.carry, window, self.tone, vault, &mut self.lines);
        let Some(cut) = parsed.before_last_line().or_else(|| must_cut.then(|| parsed.at_end()))
        else {
            self.lines.truncate(self.settled.lines);
            self.settled.doublings += 1;
            return;
        };
        self.lines.truncate(cut.lines);
        self.settled = self.settled.advance_to(cut, &mut self.lines);
    }

    pub fn layout_rows(&mut self, index: usize, layout: Layout, vault: &Vault) -> Vec<Rich> {
        if let Some(range) = self.plain_lines.get(index) {
            let mut line = Rich::default();
            line.push_revealed(&self.source[range.clone()], self.tone, vault);
            return layout.at_most(WIDEST_PROSE).rows(&line);
        }
        let Self { lines, highlights, .. } = self;
        let line = &lines[index];
        let layout =
            if let Body::Text(_) = line.body { layout.at_most(WIDEST_PROSE) } else { layout };
        layout.indented(&line.lead, |layout| match &line.body {
            Body::Text(text) => layout.rows(text),
            Body::Rule => {
                vec![Rich::new(&"─".repeat(layout.width.min(WIDEST_PROSE)), Tone::Border)]
            }
            Body::Fence(language) => {
                let name = if language.text().is_empty() { "text" } else { language.text() };
                vec![Rich::new("╭ ", Tone::Border).and(name, Tone::Muted).truncated(layout.width)]
            }
            Body::Code { fence, shown, .. } => {
                let coloured = highlights.line(lines, *fence, index);
                let code = coloured.unwrap_or(shown);
                layout.indented(&Rich::new("│ ", Tone::Border), |layout| layout.rows(code))
            }
            Body::Head(table) => table.head(layout),
            Body::Row { head, cells } => match &lines[*head].body {
                Body::Head(table) => table.row(cells, layout),
                _ => unreachable!("a row follows the head of its table"),
            },
        })
    }

    /// The text as it is displayed, unwrapped and without markup. Table cells are separated by tabs.
    fn to_plain_text(&self) -> String {
        let join =
            |cells: &[Rich]| cells.iter().map(Rich::to_plain_text).collect::<Vec<_>>().join("\t");
        let mut text = String::new();
        for Line { lead, body } in &self.lines {
            let line = match body {
                Body::Fence(_) => continue,
                Body::Code { exact, .. } => {
                    text.push_str(exact);
                    continue;
                }
                Body::Text(line) => line.to_plain_text(),
                Body::Rule => String::new(),
                Body::Head(table) => join(&table.heads),
                Body::Row { cells, .. } => join(cells),
            };
            text.extend([&lead.text().replace('▎', ">"), &line, "\n"]);
        }
        text.trim_end().into()
    }

    /// The first line of each code block.
    pub fn code_blocks(&self) -> impl Iterator<Item = usize> {
        (0..self.lines.len()).filter(|&index| matches!(self.lines[index].body, Body::Fence(_)))
    }

    /// The first line of the code block that a line is in.
    pub fn code_block_of(&self, index: usize) -> Option<usize> {
        match self.lines.get(index)?.body {
            Body::Fence(_) => Some(index),
            Body::Code { fence, .. } => Some(fence),
            _ => None,
        }
    }

    /// The text of the code block that starts at `fence`.
    pub fn get_code(&self, fence: usize) -> String {
        let lines = self.lines.iter().skip(fence + 1).map_while(|line| match &line.body {
            Body::Code { exact, .. } => Some(exact.as_str()),
            _ => None,
        });
        lines.collect()
    }
}

/// `markdown` as it is displayed, without its markup.
pub fn strip_markup(markdown: &str, vault: &Vault) -> String {
    let mut document = Document::default();
    document.push_text(markdown);
    document.refresh_blocks(vault);
    document.to_plain_text()
}

/// What can be shown of unfinished text. A last line of nothing but markers is held back, since
/// the `-` that starts a list would for a moment make a heading of the line above it.
fn get_displayable_prefix(text: &str) -> &str {
    let text = &text[..settled_len(text)];
    let words = text.trim_end_matches(['-', '=', '*', '_', '`', '~', '#', '|', ':', ' ']);
    if words.is_empty() || words.ends_with('\n') { words } else { text }
}

/// Widens the columns of tables for their rows from `first_index` on.
fn measure_rows(lines: &mut [Line], first_index: usize) {
    for index in first_index..lines.len() {
        let (earlier, rest) = lines.split_at_mut(index);
        if let Body::Row { head, cells } = &rest[0].body
            && let Body::Head(table) = &mut earlier[*head].body
        {
            table.make_room_for(cells);
        }
    }
}

fn last_table(lines: &mut [Line]) -> Option<&mut Table> {
    match &mut lines[last_head(lines)?].body {
        Body::Head(table) => Some(table),
        _ => None,
    }
}
