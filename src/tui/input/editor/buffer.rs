//! The text of a text box, its caret and its undo history.

use std::{borrow::Cow, ops::Range};

use unicode_segmentation::UnicodeSegmentation;

use super::{pastes::Pastes, rows::Rows};
use crate::{
    text::unix_lines,
    tui::input::{
        actions::{Action, Edit},
        keys::Context,
        strokes::Stroke,
    },
};

/// Undoing it puts `removed` in place of the range `inserted`.
#[derive(Clone, Debug)]
struct Change {
    inserted: Range<usize>,
    removed: String,
}

#[derive(Clone, Debug, Default)]
pub struct Editor {
    pub(super) text: String,
    pub(super) caret: usize,
    pub(super) pastes: Pastes,
    cut: String,
    undo: Vec<Change>,
    redo: Vec<Change>,
    pub(super) rows: Rows,
}

impl Editor {
    pub fn from_text(text: &str) -> Self {
        Self { text: text.into(), caret: text.len(), ..Self::default() }
    }

    /// The text with each collapsed paste as one character.
    pub fn get_text(&self) -> &str {
        &self.text
    }

    pub fn expand_text(&self) -> Cow<'_, str> {
        self.pastes.expand_tokens(&self.text)
    }

    /// Each paste that has been collapsed, in the form that `get_text` would hold it.
    pub fn list_collapsed_pastes(&self) -> impl Iterator<Item = String> {
        self.pastes.list_pastes(&self.text)
    }

    pub fn get_caret(&self) -> usize {
        self.caret
    }

    /// Inserts `text`, which continues a paste that began at `start`, and collapses a long paste.
    pub fn continue_paste(&mut self, start: usize, text: &str) {
        let (text, earlier) = (unix_lines(text), &self.text[start..self.caret]);
        if self.pastes.append_text(earlier, &text) {
            return self.rows.forget_from(start);
        }
        match self.pastes.collapse_paste(earlier, text) {
            Ok(token) => self.replace_range(start..self.caret, &token),
            Err(text) => self.replace_range(self.caret..self.caret, &text),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Replaces everything, as one step that can be undone.
    pub fn set_text(&mut self, text: &str) {
        self.replace_range(0..self.text.len(), &unix_lines(text));
    }

    pub fn insert_text(&mut self, text: &str) {
        self.replace_range(self.caret..self.caret, &unix_lines(text));
    }

    /// Types or edits. False if the stroke means nothing to a text box.
    pub fn handle_stroke(&mut self, stroke: &Stroke) -> bool {
        if let Some(text) = stroke.typed() {
            self.insert_text(&text);
        } else if let Some(Action::Edit(edit)) =
            stroke.key().and_then(|key| Context::Editing.action(key))
        {
            self.apply_edit(edit);
        } else {
            return false;
        }
        true
    }

    pub fn apply_edit(&mut self, edit: Edit) {
        let target = self.find_target(edit);
        let range = self.caret.min(target)..self.caret.max(target);
        match edit {
            Edit::Left
            | Edit::Right
            | Edit::WordLeft
            | Edit::WordRight
            | Edit::LineStart
            | Edit::LineEnd => self.caret = target,
            Edit::Backspace | Edit::Delete => self.replace_range(range, ""),
            Edit::CutWordLeft | Edit::CutWordRight | Edit::CutToStart | Edit::CutToEnd => {
                if !range.is_empty() {
                    self.cut = self.text[range.clone()].into();
                    self.replace_range(range, "");
                }
            }
            Edit::Yank => self.insert_text(&self.cut.clone()),
            Edit::Undo => {
                let inverse =
                    self.undo.pop().map(|step| self.splice_text(step.inserted, &step.removed));
                self.redo.extend(inverse);
            }
            Edit::Redo => {
                let inverse =
                    self.redo.pop().map(|step| self.splice_text(step.inserted, &step.removed));
                self.undo.extend(inverse);
            }
        }
    }

    /// Where a movement ends, or how far a deletion reaches.
    fn find_target(&self, edit: Edit) -> usize {
        let (before, after) = self.text.split_at(self.caret);
        let is_word = |(_, word): &(usize, &str)| word.chars().any(char::is_alphanumeric);
        match edit {
            Edit::Left | Edit::Backspace => {
                before.grapheme_indices(true).next_back().map_or(0, |(at, _)| at)
            }
            Edit::Right | Edit::Delete => {
                self.caret + after.graphemes(true).next().map_or(0, str::len)
            }
            Edit::WordLeft | Edit::CutWordLeft => {
                before.split_word_bound_indices().rfind(is_word).map_or(0, |(at, _)| at)
            }
            Edit::WordRight | Edit::CutWordRight => {
                let word = after.split_word_bound_indices().find(is_word);
                self.caret + word.map_or(after.len(), |(at, word)| at + word.len())
            }
            Edit::CutToStart if before.ends_with('\n') => self.caret - 1,
            Edit::CutToEnd if after.starts_with('\n') => self.caret + 1,
            Edit::LineStart | Edit::CutToStart => before.rfind('\n').map_or(0, |at| at + 1),
            Edit::LineEnd | Edit::CutToEnd => self.caret + after.find('\n').unwrap_or(after.len()),
            Edit::Yank | Edit::Undo | Edit::Redo => self.caret,
        }
    }

    pub fn replace_range(&mut self, range: Range<usize>, text: &str) {
        if range.is_empty() && text.is_empty() {
            return;
        }
        let change = self.splice_text(range, text);
        self.redo.clear();
        // Typing is undone a word at a time.
        let in_word = change.removed.is_empty() && text.chars().all(char::is_alphanumeric);
        match self.undo.last_mut() {
            Some(last)
                if in_word
                    && last.removed.is_empty()
                    && last.inserted.end == change.inserted.start =>
            {
                last.inserted.end = change.inserted.end;
            }
            _ => self.undo.push(change),
        }
    }

    fn splice_text(&mut self, range: Range<usize>, text: &str) -> Change {
        let removed = self.text[range.clone()].to_owned();
        self.rows.forget_from(range.start);
        self.caret = range.start + text.len();
        let inserted = range.start..self.caret;
        self.text.replace_range(range, text);
        Change { inserted, removed }
    }
}
