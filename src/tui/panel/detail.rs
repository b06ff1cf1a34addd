//! The lines that describe one call. Every untrusted text is spelt out and kept to its own
//! column, so that it cannot pass for a line of ours.

use std::sync::Arc;

use ratatui::{
    style::Style,
    text::{Line, Span},
};
use serde_json::Value;

use super::values::{COLUMN, Values, revealed};
use crate::{
    engine::{CallReview, Preview},
    model::{Action, ArgumentSource, Call, CallState, Source, WarningKind, block::texts},
    privacy::Vault,
    text::spelt_out,
    tui::{chrome, page::figures, theme::Theme, words, wrap},
};

/// How much of a result or a preview is shown here.
const EXCERPT_CHARS: usize = 2000;
const MAX_READINGS: usize = 20;
/// More than the panel can show of a call that it cannot scroll.
const PANEL_BYTES: usize = 32_000;
/// A longer result is shown as text, since parsing it would delay a frame.
const MAX_PARSED_BYTES: usize = 256_000;
const PANEL_ROW_BYTES: usize = 50;

struct Sheet<'a> {
    lines: Vec<Line<'static>>,
    width: usize,
    theme: &'a Theme,
}

impl Sheet<'_> {
    fn heading(&mut self, text: &str) {
        // Rows after the first are indented, as a summary quotes arguments.
        let rows = wrap::wrap_text(
            &spelt_out(text),
            self.theme.title,
            self.width.saturating_sub(4).max(1),
        );
        for (index, mut row) in rows.into_iter().enumerate() {
            if index > 0 {
                row.spans.insert(0, Span::styled("  ↳ ", self.theme.muted));
            }
            self.lines.push(row);
        }
    }

    /// The start of a result: its rows one by one, its fields, or its text.
    fn result(&mut self, text: &str, vault: &Vault) {
        let json = Some(text)
            .filter(|text| text.len() <= MAX_PARSED_BYTES)
            .and_then(|text| serde_json::from_str(text).ok());
        let json = json.unwrap_or(Value::Null);
        let json = words::unwrapped(&json);
        let start = beginning(json, &mut { PANEL_BYTES });
        let mut list = |heading: String, values: &Value| {
            self.lines.push(Line::styled(heading, self.theme.accent));
            self.lines.extend(revealed(values, vault, false, self.width, self.theme));
        };
        match json {
            Value::Array(rows) if rows.is_empty() => {
                self.fact("Result", "nothing found", self.theme.text)
            }
            Value::Array(rows) if rows[0].is_object() => {
                for (number, row) in (1..).zip(start.as_array().into_iter().flatten()) {
                    list(format!("Result {number} of {}", rows.len()), row);
                }
            }
            Value::Array(_) | Value::Object(_) => list("Result".into(), &start),
            _ => self.fact("Result", vault.reveal(&excerpt(text)).trim_end(), self.theme.text),
        }
    }

    fn fact(&mut self, label: &str, text: &str, style: Style) {
        let label_style = if style == self.theme.text { self.theme.accent } else { style };
        let value = [Span::styled(spelt_out(text), style)];
        self.lines.extend(chrome::field(
            &Span::styled(label, label_style),
            &value,
            COLUMN,
            self.width,
        ));
    }
}

pub struct PromptContent {
    pub review: Result<Arc<CallReview>, String>,
    pub preview: Option<Arc<Preview>>,
    pub note: String,
    /// The lines of a paused call's question.
    pub question: Option<Vec<Line<'static>>>,
}

/// The approval prompt, or the question about an unknown outcome. Takes time for a large call.
pub fn format_prompt(content: &PromptContent, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let mut sheet = Sheet { lines: vec![], width, theme };
    let CallReview { call, vault, review, .. } = match &content.review {
        Ok(review) => &**review,
        Err(error) => {
            sheet.fact("Blocked", error, theme.error);
            return sheet.lines;
        }
    };
    let args = Values {
        real: &call.args,
        masked: call.get_masked_args(),
        vault,
        before: None,
        exact: true,
    };
    let unknown = call.get_state() == CallState::Unknown;
    let verdict = review.verdict.as_ref();
    let grounds = if unknown { vec![] } else { review.list_grounds() };

    sheet.heading(review.summary.as_deref().unwrap_or(&call.tool));
    if let Some(question) = &content.question {
        sheet.lines.extend(question.iter().cloned());
        sheet.fact("Its call", &call.tool, theme.text);
        sheet.lines.extend(args.lines(width, theme));
        return sheet.lines;
    }
    // Warnings go above the arguments, which may run off the screen.
    if unknown {
        sheet.fact(
            "Unknown",
            "It may or may not have happened. Check, then say which.",
            theme.warning,
        );
        sheet.fact("Error", &review.error, theme.text);
    }
    append_warnings(&mut sheet, review, theme);
    let before = (*review.args != call.args).then_some(&call.args);
    sheet.lines.extend(Values { real: &review.args, before, ..args }.lines(width, theme));

    let label = match verdict.map(|verdict| verdict.action) {
        Some(Action::Deny) => "Denied by",
        Some(Action::Allow) => "Allowed by",
        _ => "Why ask",
    };
    for (index, ground) in grounds.iter().filter(|it| !it.is_from_free_text()).enumerate() {
        let numbered = ground.source.ends_with(|c: char| c.is_ascii_digit());
        let source = if numbered { format!(" ({})", ground.source) } else { String::new() };
        sheet.fact(
            if index == 0 { label } else { "" },
            &(ground.reason.clone() + &source),
            theme.text,
        );
    }
    let readings: Vec<_> = verdict
        .into_iter()
        .flat_map(|it| &it.readings)
        .take(MAX_READINGS)
        .map(ToString::to_string)
        .collect();
    if !readings.is_empty() {
        sheet.fact("Rules read", &excerpt(&readings.join(", ")), theme.text);
    }
    if !content.note.is_empty() {
        sheet.fact("Your note", &content.note, theme.text);
    }
    match content.preview.as_deref() {
        Some(Preview { tool, result: Ok(json), .. }) => {
            sheet.fact(
                &preview_label(tool, &review.args),
                &excerpt(&words::format_fields(json)),
                theme.text,
            );
        }
        Some(Preview { result: Err(error), .. }) => {
            sheet.fact("No preview", &excerpt(error), theme.warning);
        }
        None if review.has_preview => sheet.fact("Preview", "loading…", theme.muted),
        None => {}
    }
    for room in verdict.into_iter().flat_map(|verdict| &verdict.rooms) {
        sheet.fact(&room.label, &room.text, theme.text);
    }
    if !review.sources.is_empty() {
        sheet.fact("Sources", &list_sources(&review.sources), theme.text);
    }
    for (index, earlier) in review.earlier_calls.iter().enumerate() {
        sheet.fact(if index == 0 { "Earlier" } else { "" }, &excerpt(earlier), theme.text);
    }
    if !call.masked_kinds.is_empty() {
        let claim = if review.are_values_unseen {
            "the model never sees"
        } else {
            "the model may have seen"
        };
        sheet.fact("Masked", &format!("{claim} what is in ‹ ›"), theme.muted);
    }
    if unknown {
        sheet.fact("Its key", &call.idempotency_key, theme.text);
    }
    sheet.lines
}

fn append_warnings(sheet: &mut Sheet, review: &crate::engine::Review, theme: &Theme) {
    if let Some(obstacle) = &review.blocking_reason {
        sheet.fact("Blocked", obstacle, theme.error);
    }
    if let Some(status) = &review.quorum_status {
        sheet.fact("Approvals", status, theme.text);
    }
    for warning in &review.warnings {
        let label = if warning.kind == WarningKind::Repeat { "Repeat" } else { "Warning" };
        sheet.fact(label, &warning.message, theme.warning);
    }
    for source in review.sources.iter().filter(|source| source.source == Source::Text) {
        sheet.fact("Free text", &source.describe_origin(), theme.warning);
        if !source.passage.is_empty() {
            sheet.fact("", &format!("“{}”", source.passage), theme.text);
        }
    }
}

/// A call that needs nobody: its arguments, and the start of its result.
pub fn in_brief(call: &Call, vault: &Vault, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let mut sheet = Sheet { lines: vec![], width, theme };
    let look = theme.call_state(call.get_state());
    let took = call.duration_millis.map(|millis| format!(" in {}", figures::duration(millis)));
    sheet.heading(&format!("{} · {}{}", call.tool, look.word, took.unwrap_or_default()));
    let args = beginning(call.get_masked_args(), &mut { PANEL_BYTES });
    sheet.lines.extend(revealed(&args, vault, true, width, theme));
    if let Some(decision) = call.decision.as_ref().filter(|decision| decision.actor.is_user()) {
        sheet.fact("Decided by", decision.actor.get_name(), theme.text);
    }
    let result = texts(&call.result).next();
    match result.filter(|_| call.get_state() == CallState::Done) {
        None if call.reason.is_empty() => {}
        None => sheet.fact("Why", &vault.reveal(&excerpt(&call.reason)), theme.text),
        Some(text) => sheet.result(text, vault),
    }
    sheet.lines
}

/// As much of a value as `room` allows, where each part of it takes at least a row.
fn beginning(json: &Value, room: &mut usize) -> Value {
    *room = room.saturating_sub(PANEL_ROW_BYTES);
    let mut next = |json| (*room > 0).then(|| beginning(json, room));
    match json {
        Value::Array(items) => items.iter().map_while(next).collect(),
        Value::Object(fields) => {
            fields.iter().map_while(|(name, json)| Some((name, next(json)?))).collect()
        }
        Value::String(text) => {
            *room = room.saturating_sub(text.len());
            text.chars().take(PANEL_BYTES).collect::<String>().into()
        }
        other => other.clone(),
    }
}

/// As in "order_id: user, amount: field".
fn list_sources(sources: &[ArgumentSource]) -> String {
    let mut parts: Vec<_> =
        sources.iter().map(|it| format!("{}: {}", it.argument, it.source.as_str())).collect();
    parts.dedup();
    parts.join(", ")
}

/// "Order now", when the preview's tool is about the thing that an argument identifies.
fn preview_label(tool: &str, args: &Value) -> String {
    let names = args.as_object().into_iter().flat_map(|fields| fields.keys());
    let mut things = names.filter_map(|name| name.strip_suffix("_id"));
    let is_about = |thing: &&str| {
        (1..8).contains(&thing.len()) && thing.is_ascii() && tool.split('_').any(|w| w == *thing)
    };
    match things.find(is_about) {
        Some(thing) => format!("{}{} now", thing[..1].to_uppercase(), &thing[1..]),
        None => "Right now".into(),
    }
}

fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => format!("{}… (cut short here)", &text[..end]),
        None => text.into(),
    }
}
