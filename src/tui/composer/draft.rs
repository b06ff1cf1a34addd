//! The draft that is being written.

use std::{path::PathBuf, time::Instant};

use ratatui::{buffer::Buffer, layout::Rect};

use super::{
    menu::{Menu, MenuItem, parse_command_name},
    paths,
};
use crate::{
    engine::{Attached, Draft},
    model::Authorship,
    tui::{
        input::{
            commands::{COMMANDS, SlashCommand},
            editor::Editor,
            strokes::{GAP, PIECE_DELAY, Stroke},
        },
        theme::Theme,
    },
};

/// The columns taken by the frame and the prompt.
const MARGIN_COLUMNS: u16 = 6;

#[derive(Default)]
pub struct Composer {
    pub editor: Editor,
    pub attachments: Vec<Attached>,
    /// Sent messages, oldest first.
    history: Vec<String>,
    /// The index in `history` of the recalled message, and the draft that it replaced.
    recalled: Option<(usize, String)>,
    menu: Option<Menu>,
    paste_run: Option<PasteRun>,
    /// Multi-line text that was pasted, restored or recalled, and is not collapsed.
    inline_pastes: Vec<String>,
    /// The `@` mentions that have been offered as attachments.
    offered_mentions: Vec<PathBuf>,
}

/// Text that arrives in several strokes and is one paste.
struct PasteRun {
    start: usize,
    end: usize,
    /// A stroke before this instant continues the run.
    deadline: Instant,
}

pub enum SlashInput {
    Known(&'static SlashCommand, String),
    Unknown(String),
}

pub enum Completion {
    /// No menu is open.
    None,
    Inserted,
    /// An `@` mention of this file was completed.
    Mentioned(PathBuf),
}

impl Composer {
    pub fn is_blank(&self) -> bool {
        self.editor.get_text().trim().is_empty() && self.attachments.is_empty()
    }

    /// Types, pastes or edits. Returns false if `stroke` means nothing to a text box.
    pub fn handle_stroke(&mut self, stroke: &Stroke, pressed_at: Instant) -> bool {
        let caret = self.editor.get_caret();
        let run = self.paste_run.take().filter(|run| run.end == caret && pressed_at < run.deadline);
        let (start, delay) = if let Stroke::Text(text) = stroke {
            let start = run.map_or(caret, |run| run.start);
            self.editor.continue_paste(start, text);
            let pasted = self.editor.get_text()[start..self.editor.get_caret()].to_owned();
            self.inline_pastes.pop_if(|last| start < caret && pasted.starts_with(&*last));
            self.record_paste(&pasted);
            (start, PIECE_DELAY)
        } else if self.editor.handle_stroke(stroke) {
            // The first character of an unbracketed paste arrives as a key.
            (caret, GAP)
        } else {
            return false;
        };
        let run = PasteRun { start, end: self.editor.get_caret(), deadline: pressed_at + delay };
        self.paste_run = stroke.is_text().then_some(run);
        self.update_menu();
        true
    }

    /// The parts of the draft that the user did not type.
    fn list_pastes(&self) -> Vec<String> {
        let collapsed = self.editor.list_collapsed_pastes();
        collapsed.chain(self.inline_pastes.iter().cloned()).collect()
    }

    /// The files that the user has mentioned with `@` since the last call. A paste mentions none.
    pub fn take_new_mentions(&mut self) -> Vec<PathBuf> {
        let typed = self
            .inline_pastes
            .iter()
            .fold(self.editor.get_text().to_owned(), |text, paste| text.replace(paste, " "));
        let mut files = paths::find_mentioned_files(&typed);
        files.retain(|path| !self.offered_mentions.contains(path));
        self.offered_mentions.extend(files.iter().cloned());
        files
    }

    fn record_paste(&mut self, text: &str) {
        if text.trim().contains('\n') {
            self.inline_pastes.push(text.into());
        }
    }

    /// Replaces the text, as one step that can be undone.
    pub fn set_text(&mut self, text: &str) {
        self.editor.set_text(text);
        self.record_paste(text);
        (self.menu, self.paste_run) = (None, None);
    }

    pub fn insert_text(&mut self, text: &str) {
        self.editor.insert_text(text);
        self.record_paste(text);
        self.update_menu();
    }

    /// Empties the input, and keeps the text for recall.
    pub fn take_text(&mut self) -> String {
        let text = self.editor.expand_text().trim().to_owned();
        if !text.is_empty() && self.history.last() != Some(&text) {
            self.history.push(text.clone());
        }
        let replaced = self.recalled.take().map_or_default(|(_, draft)| draft);
        (self.editor, self.menu, self.paste_run) = (Editor::from_text(&replaced), None, None);
        self.inline_pastes.clear();
        self.offered_mentions.clear();
        self.record_paste(&replaced);
        text
    }

    pub fn take_draft(&mut self) -> Draft {
        let authorship = Authorship::from_pastes(self.editor.get_text(), &self.list_pastes());
        let text = self.take_text();
        Draft { text, attachments: std::mem::take(&mut self.attachments), authorship }
    }

    /// Empties the input for another conversation. Sent messages can still be recalled.
    pub fn reset_draft(&mut self) {
        *self = Self { history: std::mem::take(&mut self.history), ..Self::default() };
    }

    /// Puts `draft` in front of the current text.
    pub fn restore_draft(&mut self, draft: Draft) {
        let texts = [draft.text.as_str(), self.editor.get_text()];
        let texts: Vec<_> = texts.into_iter().filter(|text| !text.is_empty()).collect();
        self.set_text(&texts.join("\n"));
        self.record_paste(&draft.text);
        self.attachments.extend(draft.attachments);
    }

    /// Puts stored messages, oldest first, before those of this process.
    pub fn prepend_history(&mut self, mut messages: Vec<String>) {
        messages.retain(|text| !self.history.contains(text));
        messages.dedup();
        if let Some((index, _)) = &mut self.recalled {
            *index += messages.len();
        }
        self.history.splice(0..0, messages);
    }

    /// Moves up or down through the menu, the draft's rows, or sent messages.
    pub fn move_vertically(&mut self, offset: isize) {
        if let Some(Menu { items, selected, .. }) = &mut self.menu {
            *selected = (*selected + items.len()).saturating_add_signed(offset) % items.len();
        } else if !self.editor.move_caret_by_rows(offset) {
            self.recall_message(offset);
        }
    }

    fn recall_message(&mut self, offset: isize) {
        let (index, mut draft) =
            self.recalled.take().unwrap_or((self.history.len(), String::new()));
        let current = self.editor.expand_text();
        if self.history.get(index).is_none_or(|text| *text != current) {
            draft = [draft.as_str(), &current].join("\n").trim_start_matches('\n').into();
        }
        let target = index.saturating_add_signed(offset);
        let text = self.history.get(target).unwrap_or(&draft).clone();
        self.set_text(&text);
        self.recalled = (target < self.history.len()).then_some((target, draft));
    }

    fn update_menu(&mut self) {
        self.menu = Menu::find_menu(self.editor.get_text(), self.editor.get_caret());
    }

    pub fn has_menu(&self) -> bool {
        self.menu.is_some()
    }

    /// A half-typed command is removed with its menu.
    pub fn close_menu(&mut self) {
        if self.menu.take().is_some_and(|menu| menu.start == 0) {
            self.set_text("");
        }
    }

    /// Whether the menu offers a path other than the one that is typed.
    pub fn has_incomplete_path(&self) -> bool {
        self.menu.as_ref().is_some_and(|menu| match &menu.items[menu.selected] {
            MenuItem::Path(path) => {
                self.editor.get_text().get(menu.start..self.editor.get_caret()) != Some(path)
            }
            MenuItem::Command(_) => false,
        })
    }

    /// Inserts the menu's selected item.
    pub fn complete_selection(&mut self) -> Completion {
        let Some(Menu { items, selected, start }) = self.menu.take() else {
            return Completion::None;
        };
        let is_mention = self.editor.get_text()[..start].ends_with('@');
        let (range, mut completion) = (start..self.editor.get_caret(), Completion::Inserted);
        match &items[selected] {
            MenuItem::Command(command) => self.editor.set_text(&format!("/{} ", command.name)),
            MenuItem::Path(path) if is_mention => {
                let quote = if path.contains(char::is_whitespace) { "\"" } else { "" };
                let mut text = format!("{quote}{path}");
                if !path.ends_with('/') {
                    text.extend([quote, " "]);
                    self.offered_mentions.push(paths::parse_path(path));
                    completion = Completion::Mentioned(paths::parse_path(path));
                }
                self.editor.replace_range(range, &text);
            }
            MenuItem::Path(path) => self.editor.replace_range(range, path),
        }
        self.update_menu();
        completion
    }

    /// The command that the input holds, if it starts with `/` and a name.
    pub fn parse_command(&self) -> Option<SlashInput> {
        if let Some(menu) = &self.menu
            && let MenuItem::Command(command) = menu.items[menu.selected]
        {
            return Some(SlashInput::Known(command, String::new()));
        }
        let text = self.editor.get_text();
        let (word, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let name = parse_command_name(word)?;
        Some(match COMMANDS.iter().find(|command| command.name == name) {
            Some(command) => {
                let argument =
                    self.editor.expand_text()[text.len() - argument.len()..].trim().into();
                SlashInput::Known(command, argument)
            }
            None => SlashInput::Unknown(name.into()),
        })
    }

    /// The height of its frame.
    pub fn measure_height(&mut self, width: u16, max_rows: u16) -> u16 {
        self.editor.measure_height(width.saturating_sub(MARGIN_COLUMNS).max(1), max_rows.max(1)) + 2
    }

    pub fn draw_menu(&self, buffer: &mut Buffer, above: Rect, theme: &Theme) {
        if let Some(menu) = &self.menu {
            menu.draw_menu(buffer, above, theme);
        }
    }
}
