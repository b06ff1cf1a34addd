//! The parts that the transcript is made of.

use crate::{
    engine::{Conversation, Totals},
    model::{Call, CallState, Entry},
    privacy::Vault,
    text::dollars,
    tui::{
        markdown::Document,
        page::{
            figures,
            rich::{Rich, Tone},
        },
        theme::state_symbol,
    },
};

pub enum Part {
    /// A blank row. Before a message that has no text it takes no room.
    Gap,
    You,
    Assistant,
    /// What can be selected and copied.
    Message(Document),
    /// One line that hangs from a symbol.
    Remark {
        lead: Rich,
        text: Rich,
    },
    Notice {
        lead: Rich,
        text: Document,
    },
    /// Thinking or a summary: a title, with the text under it once it is opened.
    Fold {
        title: String,
        text: Document,
    },
    /// A call, by the id that the API gave it.
    Call {
        id: String,
        tool: String,
    },
    Footer(Rich),
    /// What is being waited for.
    Status,
}

impl Part {
    pub fn remark(symbol: &str, tone: Tone, text: &str, vault: &Vault) -> Self {
        let mut words = Rich::default();
        words.push_revealed(text, tone, vault);
        Self::Remark { lead: Rich::new(&format!("  {symbol} "), tone), text: words }
    }

    pub fn fold(title: impl Into<String>, text: &str) -> Self {
        let mut document = Document::create_streaming(Tone::Muted);
        document.push_text(text);
        document.set_open(false);
        Self::Fold { title: title.into(), text: document }
    }
}

/// The nearest message before `seq`, of either side.
pub fn last_message(conversation: &Conversation, seq: usize) -> Option<(usize, &Entry)> {
    let earlier = conversation.entries[..seq].iter().map(|logged| &logged.entry).enumerate();
    earlier.rev().find(|(_, entry)| {
        matches!(
            entry,
            Entry::User { .. } | Entry::Question(_) | Entry::Reply(_) | Entry::Discarded(_)
        )
    })
}

/// The figures of the turn that ends before `seq`, if the model has replied in it.
pub fn footer_before(conversation: &Conversation, seq: usize) -> Vec<Part> {
    match last_message(conversation, seq) {
        Some((_, Entry::User { .. } | Entry::Question(_))) | None => vec![],
        Some((reply, _)) => footer(&conversation.get_turn_totals(reply)).into_iter().collect(),
    }
}

fn footer(totals: &Totals) -> Option<Part> {
    let (tokens, cached) = (totals.usage.get_token_count(), totals.usage.cache_read_input_tokens);
    let time = |what, millis| (millis > 0).then(|| format!("{what} {}", figures::duration(millis)));
    let figures = [
        (tokens > 0).then(|| format!("{} tokens", figures::abridged(tokens))),
        (cached > 0).then(|| format!("{} cached", figures::abridged(cached))),
        totals.cost.is_some_and(|cost| !cost.is_zero()).then(|| dollars(totals.cost)),
        time("model", totals.model_millis),
        time("you", totals.person_millis),
        time("tools", totals.tool_millis),
    ];
    // No-break spaces keep each figure with its unit when the line wraps.
    let figures: Vec<_> =
        figures.into_iter().flatten().map(|text| text.replace(' ', "\u{A0}")).collect();
    (!figures.is_empty()).then(|| Part::Footer(Rich::new(&figures.join(" · "), Tone::Muted)))
}

/// A call's symbol, and a sentence on its state. `None` is a call that is still being written.
pub fn call_line(tool: &str, state: Option<CallState>, is_team: bool) -> (Rich, Rich) {
    let words = match state {
        None => "is being prepared",
        Some(CallState::Checked) => "is next",
        Some(CallState::Approved) => "is approved, and next",
        Some(CallState::Invalid) => "was invalid",
        Some(CallState::Denied) => "was denied",
        Some(CallState::Waiting) if is_team => "is waiting for approval",
        Some(CallState::Waiting) => "is waiting for you",
        Some(CallState::Paused) => "is waiting for your answer",
        Some(CallState::Cancelled) => "was cancelled",
        Some(CallState::Running) => "is running",
        Some(CallState::Done) => "done",
        Some(CallState::Failed) => "failed",
        Some(CallState::Unknown) => "has an unknown outcome",
    };
    let tone = Tone::State(state);
    let mut text = Rich::default();
    text.push_inert(tool, tone.into());
    (Rich::new(&format!("  {} ", state_symbol(state)), tone), text.and(" ", tone).and(words, tone))
}

/// What tells a call from others of its tool: why it went wrong, or its first argument.
pub fn call_detail(call: &Call) -> Option<&str> {
    match call.get_state() {
        CallState::Invalid | CallState::Denied | CallState::Failed => call.reason.lines().next(),
        _ => call.get_masked_args().as_object()?.values().next()?.as_str(),
    }
}
