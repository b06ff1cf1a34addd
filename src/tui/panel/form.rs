//! Editing a call's arguments, one field at a time. It decides nothing: the result is reviewed again.

use std::sync::Arc;

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    text::{Line, Span},
};
use serde_json::Value;

use crate::tui::{
    chrome::{self, cells},
    deferred::is_large,
    input::{
        actions::Action,
        editor::{Editor, draw_box},
        key::Key,
        keys::Context,
        strokes::Stroke,
    },
    theme::Theme,
    words, wrap,
};

pub struct Form {
    args: Arc<Value>,
    /// The field's index. One past the last field stands for all of them as JSON.
    selected: usize,
    /// The selection has been moved, which shows that the form was opened on purpose.
    has_moved: bool,
    editor: Option<Editor>,
    error: Option<String>,
}

pub enum FormEffect {
    None,
    /// Text was typed with no field open, so the `e` that opened the form began a sentence.
    StrayText,
    Closed,
    Edited(FieldEdit),
}

/// A new value for one argument, or for all of them.
pub struct FieldEdit {
    args: Arc<Value>,
    name: Option<String>,
    value: Value,
}

impl FieldEdit {
    pub fn is_large(&self) -> bool {
        is_large(&self.args) || is_large(&self.value)
    }

    /// The edited arguments, or `None` if they equal `original`. Takes time if `is_large`.
    pub fn apply_edit(self, original: &Value) -> Option<Arc<Value>> {
        let args = match self.name {
            Some(name) => {
                let mut args = Value::clone(&self.args);
                args[name] = self.value;
                args
            }
            None => self.value,
        };
        (args != *original).then(|| args.into())
    }
}

impl Form {
    pub fn new(args: Arc<Value>) -> Self {
        Self { args, selected: 0, has_moved: false, editor: None, error: None }
    }

    pub fn list_hints(&self) -> Vec<(String, &'static str)> {
        let accept = if self.editor.is_some() { "review it" } else { "change" };
        let mut hints = Context::Input.hints(&[Action::ExternalEditor]);
        hints.insert(0, (Key::ENTER.to_string(), accept));
        hints.push((Key::ESC.to_string(), "back"));
        hints
    }

    fn list_fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.args.as_object().into_iter().flatten()
    }

    fn count_rows(&self) -> usize {
        self.args.as_object().map_or(0, serde_json::Map::len) + 1
    }

    fn get_selected_value(&self) -> &Value {
        self.list_fields().nth(self.selected).map_or(&self.args, |(_, value)| value)
    }

    /// The text of the selected field, with what has been typed into it.
    pub fn get_field_text(&self) -> String {
        match (&self.editor, self.get_selected_value()) {
            (Some(editor), _) => editor.get_text().into(),
            (None, Value::String(text)) => text.clone(),
            (None, other) => format!("{other:#}"),
        }
    }

    /// Takes the selected field's new text. If it is invalid, the field stays open with the error.
    pub fn submit_text(&mut self, text: &str) -> FormEffect {
        match self.parse_field(text) {
            Ok(edit) => return FormEffect::Edited(edit),
            Err(error) => self.error = Some(error),
        }
        self.editor.take_if(|editor| editor.get_text() != text);
        self.editor.get_or_insert_with(|| Editor::from_text(text));
        FormEffect::None
    }

    pub fn handle_stroke(&mut self, stroke: &Stroke) -> FormEffect {
        let Some(editor) = &mut self.editor else { return self.handle_list_stroke(stroke) };
        match stroke.key().and_then(|key| Context::Input.action(key)) {
            Some(Action::Stop) => (self.editor, self.error) = (None, None),
            Some(Action::Send) if *stroke != Stroke::EnterAgain => {
                return self.submit_text(&self.get_field_text());
            }
            Some(Action::NewLine) => editor.insert_text("\n"),
            Some(Action::Up) => _ = editor.move_caret_by_rows(-1),
            Some(Action::Down) => _ = editor.move_caret_by_rows(1),
            _ => _ = editor.handle_stroke(stroke),
        }
        FormEffect::None
    }

    fn handle_list_stroke(&mut self, stroke: &Stroke) -> FormEffect {
        match stroke.typed() {
            Some(text) if self.has_moved => self.editor = Some(Editor::from_text(&text)),
            Some(_) => return FormEffect::StrayText,
            None => self.has_moved = true,
        }
        let row_count = self.count_rows();
        self.error = None;
        match stroke.key().and_then(|key| Context::List.action(key)) {
            Some(Action::Up) => self.selected = (self.selected + row_count - 1) % row_count,
            Some(Action::Down) => self.selected = (self.selected + 1) % row_count,
            Some(Action::Back) => return FormEffect::Closed,
            Some(Action::Accept) if is_large(self.get_selected_value()) => {
                self.error = Some("It is too large to edit here. Ctrl+G opens your editor.".into());
            }
            Some(Action::Accept) => self.editor = Some(Editor::from_text(&self.get_field_text())),
            _ => {}
        }
        FormEffect::None
    }

    fn parse_field(&self, text: &str) -> Result<FieldEdit, String> {
        let parse =
            || serde_json::from_str(text).map_err(|error| format!("Not valid JSON: {error}."));
        let field = self.list_fields().nth(self.selected);
        let value = match field.map(|(_, value)| value) {
            None => Some(parse()?).filter(Value::is_object).ok_or("It must be a JSON object.")?,
            Some(Value::String(_)) => text.into(),
            Some(Value::Number(_)) => parse().map_err(|_| "Type a number, such as 12.50.")?,
            Some(_) => parse()?,
        };
        Ok(FieldEdit { args: self.args.clone(), name: field.map(|(name, _)| name.clone()), value })
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, theme: &Theme) -> Option<Position> {
        let error =
            self.error.as_ref().map(|it| wrap::wrap_text(it, theme.error, area.width.into()));
        let error = error.unwrap_or_default();
        let (heading, body) = chrome::split_top(area, 1);
        let (body, footer) = chrome::split_bottom(body, 1);
        let (body, error_area) = chrome::split_bottom(body, cells(error.len()));
        chrome::draw_lines(
            buffer,
            footer,
            &[chrome::hints(&self.list_hints(), "   ", area.width, theme)],
        );
        chrome::draw_lines(buffer, error_area, &error);

        let name = self.list_fields().nth(self.selected).map(|(name, _)| words::name(name));
        if let Some(editor) = &mut self.editor {
            let title = format!("Edit {}", name.as_deref().unwrap_or("all"));
            wrap::paint(buffer, heading, &title, theme.title);
            return draw_box(buffer, body, editor, theme);
        }
        wrap::paint(buffer, heading, "Edit which argument? ↑↓", theme.title);
        let top = chrome::follow(0, self.selected, self.count_rows(), body.height);
        let fields = self.list_fields().skip(top);
        let rows = fields
            .map(|(name, value)| (words::name(name), words::format_value_start(value)))
            .chain([("all".into(), "as JSON, to add or remove a field".into())]);
        for ((row, (name, value)), index) in body.rows().zip(rows).zip(top..) {
            let name = Span::styled(format!("{name:<9} "), theme.muted);
            let line = Line::from(vec![name, Span::styled(value, theme.text)]);
            chrome::draw_choice(
                buffer,
                row,
                (line, Line::default()),
                index == self.selected,
                theme,
            );
        }
        None
    }
}
