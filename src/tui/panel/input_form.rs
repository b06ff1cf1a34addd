//! An MCP server's request for input: its text, and the form in which the user fills in its fields.
//!
//! The form sends no values. They return to the prompt, where sending is a guarded decision.

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    text::{Line, Span},
};
use serde_json::{Map, Value};

use crate::{
    model::{FieldKind, InputField, InputKind, InputRequest},
    text::spelt_out,
    tui::{
        chrome::{self, cells},
        input::{
            actions::Action,
            editor::{Editor, draw_box},
            key::Key,
            keys::Context,
            strokes::Stroke,
        },
        theme::Theme,
        wrap,
    },
};

pub struct InputForm {
    request: InputRequest,
    fields: Vec<InputField>,
    values: Map<String, Value>,
    /// An index into `fields`. One past the last is the row that cancels the request.
    selected: usize,
    mode: Mode,
    /// Why the typed text is no value of its field.
    error: Option<String>,
    validation_error: Option<String>,
}

enum Mode {
    Closed,
    /// `has_moved` shows that the form was opened on purpose, and not by the start of a sentence.
    Fields {
        has_moved: bool,
    },
    Text(Box<Editor>),
    /// The index of the highlighted option.
    Options(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub enum InputFormEffect {
    None,
    /// Text was typed with no field selected, so the key that opened the form began a sentence.
    StrayText,
    Cancelled,
}

impl InputForm {
    pub fn new(request: InputRequest) -> Self {
        let fields = request.list_fields();
        let defaults = fields.iter().filter_map(|it| Some((it.name.clone(), it.default.clone()?)));
        let values = defaults.collect();
        let mut form = Self {
            request,
            fields,
            values,
            selected: 0,
            mode: Mode::Closed,
            error: None,
            validation_error: None,
        };
        form.validate_values();
        form
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.mode, Mode::Closed)
    }

    pub fn open_form(&mut self) {
        self.mode = Mode::Fields { has_moved: false };
    }

    pub fn close_form(&mut self) {
        self.validate_values();
        (self.mode, self.error) = (Mode::Closed, None);
    }

    pub fn get_values(&self) -> &Map<String, Value> {
        &self.values
    }

    /// Why the values cannot be sent yet.
    pub fn get_validation_error(&self) -> Option<&str> {
        self.validation_error.as_deref()
    }

    fn validate_values(&mut self) {
        self.validation_error = self.request.complete_content(self.values.clone()).err();
    }

    /// The server, its message, and the whole URL or the current values.
    pub fn format_request(&self, width: usize, theme: &Theme) -> Vec<Line<'static>> {
        let heading = format!("The MCP server {} asks:", self.request.server);
        let mut lines = wrap::wrap_text(&heading, theme.waiting, width);
        let message = Span::styled(self.request.message.clone(), theme.text);
        lines.extend(chrome::quote_text(&[message], width, theme));
        if let InputKind::Url { url } = &self.request.kind {
            let advice = "If you trust it, open this URL in a browser, and then continue:";
            lines.extend(wrap::wrap_text(advice, theme.muted, width));
            lines.extend(wrap::wrap_text(url, theme.text, width));
        }
        for field in &self.fields {
            lines.extend(wrap::wrap(&self.format_field(field, theme), width));
        }
        lines
    }

    pub fn handle_stroke(&mut self, stroke: &Stroke) -> InputFormEffect {
        if let Mode::Text(editor) = &mut self.mode {
            match stroke.key().and_then(|key| Context::Input.action(key)) {
                Some(Action::Stop) => self.show_fields(),
                Some(Action::Send) => {
                    let text = editor.expand_text().into_owned();
                    self.submit_text(&text);
                }
                _ => _ = editor.handle_stroke(stroke),
            }
            return InputFormEffect::None;
        }
        if let Some(text) = stroke.typed() {
            match self.mode {
                Mode::Fields { has_moved: false } => return InputFormEffect::StrayText,
                Mode::Fields { .. } if self.selected < self.fields.len() => {
                    self.open_field(Some(&text));
                }
                _ => {}
            }
            return InputFormEffect::None;
        }

        let action = stroke.key().and_then(|key| Context::List.action(key));
        let (option_count, field_count) = (self.get_options().len(), self.fields.len());
        let move_index = |index: usize, count: usize| match action {
            Some(Action::Up) => (index + count - 1) % count,
            Some(Action::Down) => (index + 1) % count,
            _ => index,
        };
        match (&self.mode, action) {
            (&Mode::Options(index), Some(Action::Accept)) => self.toggle_option(index),
            (Mode::Options(_), Some(Action::Back)) => self.show_fields(),
            (&Mode::Options(index), _) => {
                self.mode = Mode::Options(move_index(index, option_count))
            }
            (_, Some(Action::Back)) => self.close_form(),
            (_, Some(Action::Accept)) if self.selected < field_count => self.open_field(None),
            // Only an Enter that was pressed alone, after a deliberate move, cancels.
            (Mode::Fields { has_moved: true }, Some(Action::Accept))
                if *stroke == Stroke::Key(Key::ENTER) =>
            {
                self.close_form();
                return InputFormEffect::Cancelled;
            }
            (_, Some(Action::Up | Action::Down)) => {
                self.selected = move_index(self.selected, field_count + 1);
                self.show_fields();
            }
            _ => {}
        }
        InputFormEffect::None
    }

    pub fn list_hints(&self) -> Vec<(String, &'static str)> {
        let accept = if matches!(self.mode, Mode::Text(_)) { "set" } else { "choose" };
        vec![(Key::ENTER.to_string(), accept), (Key::ESC.to_string(), "back")]
    }

    pub fn draw_form(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        theme: &Theme,
    ) -> Option<Position> {
        let field = self.fields.get(self.selected);
        let description = field.map_or("", |field| &field.description);
        let note = match &self.error {
            Some(error) => wrap::wrap_text(error, theme.error, area.width.into()),
            None => wrap::wrap_text(description, theme.muted, area.width.into()),
        };
        let (heading, body) = chrome::split_top(area, 1);
        let (body, footer) = chrome::split_bottom(body, 1);
        let (body, note_area) = chrome::split_bottom(body, cells(note.len().min(3)));
        chrome::draw_lines(buffer, note_area, &note);
        let hints = chrome::hints(&self.list_hints(), "   ", area.width, theme);
        chrome::draw_lines(buffer, footer, &[hints]);
        let subject = match (&self.mode, field) {
            (Mode::Text(_) | Mode::Options(_), Some(field)) => spelt_out(&field.title),
            _ => "which field? ↑↓".into(),
        };
        wrap::paint(
            buffer,
            heading,
            &format!("{} asks: {subject}", self.request.server),
            theme.title,
        );

        let (rows, selected): (Vec<Line>, _) = match self.mode {
            Mode::Text(ref mut editor) => return draw_box(buffer, body, editor, theme),
            Mode::Options(index) => {
                let format_option = |(value, label): &(Value, String)| {
                    let mark = if self.is_chosen(value) { "[x]" } else { "[ ]" };
                    Line::styled(format!("{mark} {}", spelt_out(label)), theme.text)
                };
                (self.get_options().iter().map(format_option).collect(), index)
            }
            _ => {
                let rows = self.fields.iter().map(|field| self.format_field(field, theme).into());
                let cancel = Line::styled("Cancel the request", theme.warning);
                (rows.chain([cancel]).collect(), self.selected)
            }
        };
        let top = chrome::follow(0, selected, rows.len(), body.height);
        for (row, (index, line)) in body.rows().zip(rows.into_iter().enumerate().skip(top)) {
            chrome::draw_choice(buffer, row, (line, Line::default()), index == selected, theme);
        }
        None
    }

    fn format_field(&self, field: &InputField, theme: &Theme) -> Vec<Span<'static>> {
        let value = match self.values.get(&field.name) {
            Some(value) => {
                Span::styled(spelt_out(&field.format_value(value)).into_owned(), theme.text)
            }
            None if field.is_required => Span::styled("(required)", theme.warning),
            None => Span::styled("(optional)", theme.muted),
        };
        vec![Span::styled(format!("{}  ", spelt_out(&field.title)), theme.muted), value]
    }

    fn get_options(&self) -> &[(Value, String)] {
        self.fields.get(self.selected).map_or(&[], InputField::get_options)
    }

    fn is_chosen(&self, option: &Value) -> bool {
        self.values.get(&self.fields[self.selected].name).is_some_and(|value| {
            value == option || value.as_array().is_some_and(|items| items.contains(option))
        })
    }

    fn show_fields(&mut self) {
        (self.mode, self.error) = (Mode::Fields { has_moved: true }, None);
    }

    fn open_field(&mut self, typed_text: Option<&str>) {
        let field = &self.fields[self.selected];
        let options = field.get_options();
        self.mode = if options.is_empty() {
            let current = self.values.get(&field.name).map_or_default(|it| field.format_value(it));
            Mode::Text(Box::new(Editor::from_text(typed_text.unwrap_or(&current))))
        } else {
            Mode::Options(options.iter().position(|(it, _)| self.is_chosen(it)).unwrap_or(0))
        };
    }

    /// Empty text restores the field's default.
    fn submit_text(&mut self, text: &str) {
        let field = &self.fields[self.selected];
        let value = match field.kind {
            _ if text.is_empty() => Ok(field.default.clone()),
            FieldKind::Text => Ok(Some(text.into())),
            FieldKind::Number => (text.trim().parse().map(|number| Some(Value::Number(number))))
                .map_err(|_| "Type a number, such as 12.50.".to_owned()),
            _ => serde_json::from_str(text).map_err(|error| format!("Not valid JSON: {error}.")),
        };
        match value {
            Ok(Some(value)) => _ = self.values.insert(field.name.clone(), value),
            Ok(None) => _ = self.values.shift_remove(&field.name),
            Err(error) => return self.error = Some(error),
        }
        self.show_fields();
    }

    fn toggle_option(&mut self, index: usize) {
        let field = &self.fields[self.selected];
        let option = field.get_options()[index].0.clone();
        if matches!(field.kind, FieldKind::Choice(_)) {
            self.values.insert(field.name.clone(), option);
            return self.show_fields();
        }
        let options = field.get_options().iter().map(|(value, _)| value);
        let chosen = options.filter(|value| self.is_chosen(value) != (**value == option));
        let chosen = chosen.cloned().collect();
        self.values.insert(field.name.clone(), chosen);
    }
}
