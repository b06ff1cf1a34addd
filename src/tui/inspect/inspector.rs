//! One call in full.

use std::sync::Arc;

use jiff::Timestamp;
use ratatui::{buffer::Buffer, layout::Rect};
use serde_json::{Value, json};

use super::{json::Tables, sheet::Sheet};
use crate::tui::{
    deferred::{Deferred, is_large_call},
    page::{Motion, figures, rich::Tone},
    theme::{Theme, state_symbol},
    wrap,
};
use crate::{
    model::{Call, CallState, Decision, Risk},
    privacy::Vault,
    text::inert_json,
    when,
};

/// Draws with no border, and follows the call that it is given as that changes.
#[derive(Default)]
pub struct Inspector {
    sheet: Option<Deferred<Sheet>>,
    shows: Option<Version>,
}

/// Enough of a call to tell that it has changed, without comparing its result.
#[derive(PartialEq)]
struct Version {
    id: String,
    state: CallState,
    attempts: u32,
    reason_length: usize,
    decided: Option<Timestamp>,
    settled: Option<Timestamp>,
}

impl Inspector {
    pub fn draw_inspector(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        call: &Arc<Call>,
        vault: &Vault,
        theme: &Theme,
    ) {
        let version = Version {
            id: call.id.to_string(),
            state: call.get_state(),
            attempts: call.attempts,
            reason_length: call.reason.len(),
            decided: call.decision.as_ref().map(|decision| decision.at),
            settled: call.resolution.as_ref().map(|decision| decision.at),
        };
        if self.shows.as_ref() != Some(&version) {
            let is_same_call =
                self.shows.replace(version).is_some_and(|shown| *shown.id == *call.id);
            let position = self.poll_sheet().filter(|_| is_same_call).map(Sheet::take_position);
            let (mut sheet, call, vault) =
                (position.unwrap_or_default(), call.clone(), vault.clone());
            self.sheet = Some(Deferred::compute_value(is_large_call(&call), move || {
                fill_sheet(&mut sheet, &call, &vault);
                sheet
            }));
        }
        match self.poll_sheet() {
            Some(sheet) => sheet.render(area, buffer, vault, theme),
            None => _ = wrap::paint(buffer, area, " Loading the call…", theme.muted),
        }
    }

    fn poll_sheet(&mut self) -> Option<&mut Sheet> {
        self.sheet.as_mut()?.poll_value()
    }

    pub fn is_loading(&self) -> bool {
        self.sheet.as_ref().is_some_and(Deferred::is_pending)
    }

    /// Moves the cursor, and the view with it.
    pub fn scroll_view(&mut self, motion: Motion) {
        if let Some(sheet) = self.poll_sheet() {
            sheet.scroll(motion);
        }
    }

    /// Folds or opens the section, object or list at the cursor.
    pub fn toggle_fold(&mut self) {
        if let Some(sheet) = self.poll_sheet() {
            sheet.toggle_fold();
        }
    }

    /// The call as indented JSON with real values, to copy.
    pub fn format_json(call: &Call, vault: &Vault) -> String {
        let text = call.get_result_text();
        let result = serde_json::from_str(&text).unwrap_or(Value::String(text));
        let mut record = vault.reveal_json(&json!({
            "id": call.id,
            "tool": call.tool,
            "risk": call.risk,
            "state": call.get_state(),
            "reason": call.reason,
            "args": null,
            "proposed": call.edited.as_ref().map(|_| &call.proposed),
            "became": call.rendered_request,
            "decision": call.decision,
            "settlement": call.resolution,
            "result": (!call.result.is_empty()).then_some(result),
            "created": call.created,
            "millis": call.duration_millis,
        }));
        record["args"] = match &call.args {
            Value::Null => vault.reveal_json(call.get_masked_args()),
            exact => exact.clone(),
        };
        inert_json(format!("{record:#}"))
    }
}

fn fill_sheet(sheet: &mut Sheet, call: &Call, vault: &Vault) {
    sheet.section(&call.tool, |sheet| {
        let state =
            format!("{} {}", state_symbol(Some(call.get_state())), call.get_state().as_str());
        sheet.field("State", &state, Tone::State(Some(call.get_state())));
        match call.risk {
            Risk::High => sheet.field("Risk", Risk::High.get_label(), Tone::HighRisk),
            Risk::Low => sheet.field("Risk", "low", Tone::Text),
        }
        if call.decision.as_ref().is_none_or(|decision| decision.note != call.reason) {
            sheet.field("Reason", &call.reason, Tone::Text);
        }
        append_decision(sheet, "Decided by", call.decision.as_ref());
        append_decision(sheet, "Settled by", call.resolution.as_ref());
        sheet.field("Repeats", call.repeat_of.as_deref().unwrap_or(""), Tone::Warning);
        if call.inherited {
            sheet.field("From", "the chat that this one was forked from", Tone::Text);
        }
    });
    let mut arguments = |heading, args: &Value| {
        sheet.section(heading, |sheet| sheet.json_or_plain(&args.to_string(), Tables::No));
    };
    if let Some(edited) = &call.edited {
        arguments("Arguments, as edited", edited);
        arguments("Arguments, as proposed", &call.proposed);
    } else {
        arguments("Arguments", &call.proposed);
    }
    if !call.result.is_empty() {
        sheet.section("Result", |sheet| {
            for block in call.result.iter() {
                if let Some(text) = block["text"].as_str() {
                    sheet.json_or_plain(text, Tables::Revealing(vault));
                } else {
                    let kind = block["source"]["media_type"].as_str().unwrap_or("unknown type");
                    sheet.plain(&format!("An image ({kind})"), Tone::Muted);
                }
            }
        });
    }
    if !call.rendered_request.is_empty() {
        sheet.section("What it became", |sheet| sheet.plain(&call.rendered_request, Tone::Code));
    }
    sheet.section("Timing and ids", |sheet| {
        sheet.field("Proposed", &when::show(call.created), Tone::Text);
        sheet.field("Started", &call.started.map_or_default(when::show), Tone::Text);
        sheet.field("Took", &call.duration_millis.map_or_default(figures::duration), Tone::Text);
        if call.attempts > 1 {
            sheet.field("Attempts", &call.attempts.to_string(), Tone::Text);
        }
        sheet.field(
            "Round",
            &format!("{} tokens", figures::abridged(call.round_tokens)),
            Tone::Text,
        );
        sheet.field("Call id", &call.id, Tone::Text);
        sheet.field("Retry key", &call.idempotency_key, Tone::Text);
    });
}

fn append_decision(sheet: &mut Sheet, label: &'static str, decision: Option<&Decision>) {
    if let Some(Decision { actor, note, at, .. }) = decision {
        sheet.field(label, &format!("{}, {}", actor.get_name(), when::show(*at)), Tone::Text);
        sheet.field("", note, Tone::Text);
    }
}
