//! What became of each decision made in this process. A failure stays until it is acknowledged.

use indexmap::IndexMap;
use ratatui::text::Line;

use crate::{
    model::{Call, CallId, CallState, ConversationId, InboxItem, Money, MoneyTotals},
    tui::{
        input::actions::Action,
        overlay::Row,
        theme::{Theme, state_symbol},
        words, wrap,
    },
};

const MAX_BANNER_ROWS: usize = 3;
const MAX_LISTED_OUTCOMES: usize = 1000;

#[derive(Default)]
pub struct Outcomes(IndexMap<CallId, Outcome>);

struct Outcome {
    conversation: ConversationId,
    summary: String,
    money: Option<Money>,
    /// `Done` for an approval, and `Denied` for a denial.
    expected_state: CallState,
    progress: Progress,
    is_acknowledged: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It is part of a bulk decision, and has not been sent to the engine.
    Queued,
    Sent,
    /// The call's state, and the reason if that is not the expected one.
    Ended(CallState, String),
}

impl Outcome {
    fn is_failure(&self) -> bool {
        matches!(&self.progress, Progress::Ended(state, _) if *state != self.expected_state)
    }

    fn get_label(&self) -> (&'static str, &'static str) {
        match self.progress {
            Progress::Queued => ("○", "queued"),
            Progress::Sent => ("●", "running"),
            Progress::Ended(CallState::Waiting, _) => ("!", "not run"),
            Progress::Ended(state, _) => (state_symbol(Some(state)), state.as_str()),
        }
    }

    fn format_reason(&self) -> String {
        match &self.progress {
            Progress::Ended(_, reason) if self.is_failure() && !reason.is_empty() => {
                format!(": {reason}")
            }
            _ => String::new(),
        }
    }
}

impl Outcomes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Starts tracking a decision, as `Progress::Queued`. It replaces an earlier one on that call.
    pub fn add_decision(
        &mut self,
        (conversation, call_id): (ConversationId, CallId),
        (summary, money): (&str, Option<Money>),
        expected_state: CallState,
    ) {
        let (summary, progress) = (words::gist(summary), Progress::Queued);
        let outcome = Outcome {
            conversation,
            summary,
            money,
            expected_state,
            progress,
            is_acknowledged: false,
        };
        self.0.insert(call_id, outcome);
    }

    fn get_progress(&self, call_id: &CallId) -> Option<&Progress> {
        self.0.get(call_id).map(|outcome| &outcome.progress)
    }

    pub fn set_progress(&mut self, call_id: &CallId, progress: Progress) {
        if let Some(outcome) = self.0.get_mut(call_id) {
            outcome.progress = progress;
        }
    }

    /// Records the state that `call` has reached since the engine answered the decision on it.
    pub fn record_state(&mut self, call: &Call, reason: &str) {
        let Some(outcome) = self.0.get_mut(&call.id) else { return };
        let progress = match call.get_state() {
            CallState::Checked | CallState::Approved | CallState::Running => Progress::Sent,
            state if matches!(outcome.progress, Progress::Ended(old, _) if old == state) => return,
            state => Progress::Ended(state, words::gist(reason)),
        };
        outcome.progress = progress;
    }

    pub fn is_in_progress(&self, call_id: &CallId) -> bool {
        matches!(self.get_progress(call_id), Some(Progress::Queued | Progress::Sent))
    }

    /// Whether a decision has overtaken `item`, which was read earlier.
    pub fn has_decided(&self, item: &InboxItem) -> bool {
        self.get_progress(&item.id).is_some_and(|progress| match progress {
            Progress::Ended(state, _) => state.is_final(),
            Progress::Queued | Progress::Sent => true,
        })
    }

    /// The calls in the banner that are still waiting or unknown.
    pub fn list_pending_failures(&self) -> impl Iterator<Item = &CallId> {
        let is_pending =
            |it: &Outcome| matches!(it.progress, Progress::Ended(state, _) if !state.is_final());
        self.0
            .iter()
            .filter(move |(_, it)| is_pending(it) && !it.is_acknowledged)
            .map(|(call_id, _)| call_id)
    }

    /// The calls of `conversation` whose outcome can still change.
    pub fn list_unfinished_calls(&self, conversation: &ConversationId) -> Vec<CallId> {
        let outcomes = self.0.iter().filter(|(_, outcome)| {
            outcome.conversation == *conversation
                && match outcome.progress {
                    Progress::Queued => false,
                    Progress::Sent => true,
                    Progress::Ended(state, _) => !state.is_final(),
                }
        });
        outcomes.map(|(call_id, _)| call_id.clone()).collect()
    }

    pub fn acknowledge_call(&mut self, call_id: &CallId) {
        if let Some(outcome) = self.0.get_mut(call_id) {
            outcome.is_acknowledged = true;
        }
    }

    /// Acknowledges the failures that the banner shows. Returns false if there are none.
    pub fn acknowledge_banner(&mut self) -> bool {
        let failures = self.0.values_mut().filter(|it| it.is_failure() && !it.is_acknowledged);
        failures.take(MAX_BANNER_ROWS).map(|outcome| outcome.is_acknowledged = true).count() > 0
    }

    /// The failures that have not been acknowledged, oldest first.
    fn list_failures(&self) -> impl Iterator<Item = String> {
        let failures = self.0.values().filter(|it| it.is_failure() && !it.is_acknowledged);
        failures.map(|outcome| {
            let (symbol, word) = outcome.get_label();
            format!("{symbol} {word}: {}{}", outcome.summary, outcome.format_reason())
        })
    }

    /// One row for each of the first failures. The last row also names the key.
    pub fn format_banner(&self, theme: &Theme) -> Vec<(Line<'static>, Line<'static>)> {
        let mut failures = self.list_failures();
        let format = |text: String| (Line::styled(text, theme.error), Line::default());
        let mut rows: Vec<_> = failures.by_ref().take(MAX_BANNER_ROWS).map(format).collect();
        if let Some((_, hint)) = rows.last_mut() {
            let key = Action::Acknowledge.key().unwrap_or_default();
            let text = match failures.count() {
                0 => format!("{key} acknowledge"),
                hidden_count => format!("{key} acknowledge, {hidden_count} more"),
            };
            *hint = Line::styled(text, theme.key);
        }
        rows
    }

    /// "48 done (2,875.20) · 1 failed (59.90)".
    fn format_totals(&self) -> String {
        let mut groups = IndexMap::<_, Vec<_>>::from_iter([("done", vec![])]);
        for outcome in self.0.values() {
            groups.entry(outcome.get_label().1).or_default().push(outcome.money.as_ref());
        }
        let parts = groups.iter().map(|(word, amounts)| {
            let totals: MoneyTotals = amounts.iter().copied().flatten().collect();
            let money = (!totals.is_empty()).then(|| format!(" ({totals})"));
            format!("{} {word}{}", amounts.len(), money.unwrap_or_default())
        });
        parts.collect::<Vec<_>>().join(" · ")
    }

    /// The totals and then each call, failures first.
    pub fn list_rows(&self) -> Vec<Row> {
        let (failures, others): (Vec<_>, Vec<_>) = self.0.values().partition(|it| it.is_failure());
        let rows = failures.into_iter().chain(others).take(MAX_LISTED_OUTCOMES).map(|outcome| {
            let (symbol, word) = outcome.get_label();
            let text = format!("{}{}", outcome.summary, outcome.format_reason());
            Row::field(format!("{symbol} {word}"), wrap::truncate(&text, 400))
        });
        [Row::Heading(self.format_totals())].into_iter().chain(rows).collect()
    }
}
