//! The completion menu above the input: slash commands or file paths.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::{Line, Span},
};

use super::paths;
use crate::tui::{
    chrome::{self, cells},
    fuzzy,
    input::commands::{COMMANDS, SlashCommand},
    theme::Theme,
    words,
};

const MAX_VISIBLE_ROWS: usize = 12;

pub struct Menu {
    /// Never empty.
    pub items: Vec<MenuItem>,
    pub selected: usize,
    /// The offset in the draft of the text that an item replaces.
    pub start: usize,
}

pub enum MenuItem {
    Command(&'static SlashCommand),
    Path(String),
}

impl Menu {
    /// The menu for a draft whose caret is at `caret`, if anything can be completed there.
    pub fn find_menu(text: &str, caret: usize) -> Option<Self> {
        let (start, items): (_, Vec<_>) = if let Some(name) = parse_command_name(text) {
            let indices = fuzzy::rank_matches(name, COMMANDS.iter().map(|command| command.name));
            (0, indices.into_iter().map(|index| MenuItem::Command(&COMMANDS[index])).collect())
        } else {
            let start = paths::find_path_start(&text[..caret])?;
            (
                start,
                paths::list_completions(&text[start..caret])
                    .into_iter()
                    .map(MenuItem::Path)
                    .collect(),
            )
        };
        (!items.is_empty()).then_some(Self { items, selected: 0, start })
    }

    pub fn draw_menu(&self, buffer: &mut Buffer, above: Rect, theme: &Theme) {
        let item_count = self.items.len();
        let area = chrome::split_bottom(above, cells(item_count.min(MAX_VISIBLE_ROWS) + 2)).1;
        chrome::clear(buffer, area, theme);
        let kind = if self.start == 0 { "Commands" } else { "Files" };
        let title = format!("{kind} {}/{item_count}", self.selected + 1);
        let inner = chrome::frame(buffer, area, &title, false, theme);
        let top = chrome::follow(0, self.selected, item_count, inner.height);
        for ((index, item), row) in self.items.iter().enumerate().skip(top).zip(inner.rows()) {
            let line = match item {
                MenuItem::Command(command) => Line::from(vec![
                    Span::styled(format!("/{:<9}", command.name), theme.key),
                    Span::styled(command.help, theme.hint),
                ]),
                MenuItem::Path(path) => Line::styled(words::gist(path), theme.text),
            };
            chrome::draw_choice(
                buffer,
                row,
                (line, Line::default()),
                index == self.selected,
                theme,
            );
        }
    }
}

/// The letters after the `/`, if `text` holds nothing else.
pub fn parse_command_name(text: &str) -> Option<&str> {
    text.strip_prefix('/')
        .filter(|name| name.len() < 20 && name.bytes().all(|it| it.is_ascii_alphabetic()))
}
