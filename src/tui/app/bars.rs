//! The rows around the panes: the header, the strip above the input, and the footer.

use ratatui::{
    buffer::Buffer,
    layout::Margin,
    text::{Line, Span},
};

use super::state::App;
use crate::{
    engine::{Activity, Failure, ServerState},
    model::{CallState, Level, ToolChoice},
    text::{dollars, first_chars, inert},
    tui::{chrome, input::actions::Action, page::figures, words, wrap},
};

const MAX_NOTICE_ROWS: usize = 3;
const MAX_QUEUED_ROWS: usize = 3;
const MIN_TITLE_COLUMNS: usize = 16;
const SEPARATOR: &str = " · ";

impl App {
    /// On a narrow screen the title is shortened first, then the figures go, and the alerts stay.
    pub(super) fn draw_header(&self, buffer: &mut Buffer) {
        let (conversation, theme) = (self.chat.get_conversation(), &self.appearance.theme);
        let row = self.layout.header.inner(Margin::new(1, 0));
        let muted = |text: &str| Span::styled(words::gist(text), theme.muted);
        let mut left = Vec::from_iter(
            self.is_demo.then(|| Span::styled("DEMO, scripted model", theme.warning)),
        );
        left.push(muted(&self.chat.handle.get_config().get_label()));
        left.extend(conversation.metadata.profile.as_deref().map(muted));
        left.extend((!self.is_demo).then(|| muted(&conversation.model)));

        let mut right = self.list_alerts();
        let alert_count = right.len();
        let totals = conversation.get_totals();
        if totals.usage.get_token_count() > 0 {
            right.push(muted(&format!(
                "{} tokens",
                figures::abridged(totals.usage.get_token_count())
            )));
            right.extend((!self.is_demo).then(|| muted(&dollars(totals.cost))));
        }
        let title = Some(&*self.chat.title).filter(|it| !it.is_empty() && self.inbox.is_none());
        let title = title.unwrap_or("countersign");
        let measure_room = |right: &[Span]| {
            let used: usize = left.iter().chain(right).map(|span| span.width() + 3).sum();
            usize::from(row.width).saturating_sub(used)
        };
        while measure_room(&right) < wrap::width(title).min(MIN_TITLE_COLUMNS)
            && right.len() > alert_count
        {
            right.remove(alert_count);
        }
        let title = wrap::truncate(title, measure_room(&right).max(MIN_TITLE_COLUMNS));
        left.insert(0, Span::styled(title.into_owned(), theme.title));
        let join = |spans: Vec<Span<'static>>| -> Line {
            spans
                .into_iter()
                .flat_map(|span| [Span::styled(SEPARATOR, theme.muted), span])
                .skip(1)
                .collect()
        };
        chrome::draw_ends(buffer, row, join(left), join(right));
        let banner_rows = self.layout.banner.inner(Margin::new(1, 0)).rows();
        for ((text, hint), row) in self.outcomes.format_banner(theme).into_iter().zip(banner_rows) {
            chrome::draw_ends(buffer, row, text, hint);
        }
    }

    fn list_alerts(&self) -> Vec<Span<'static>> {
        let (conversation, theme) = (self.chat.get_conversation(), &self.appearance.theme);
        let mut alerts = vec![];
        for state in
            [CallState::Waiting, CallState::Unknown].into_iter().filter(|_| self.inbox.is_none())
        {
            let (count, look) = (self.chat.count(state), theme.call_state(state));
            alerts.extend(
                (count > 0).then(|| Span::styled(format!("{count} {}", look.word), look.style)),
            );
        }
        let mut add_alert =
            |text: String| alerts.push(Span::styled(words::gist(&text), theme.warning));
        if self.other_pending_count > 0 && self.inbox.is_none() {
            add_alert(format!("{} in /inbox", self.other_pending_count));
        }
        if !self.bulk_queue.is_empty() {
            add_alert(format!("{} queued", self.bulk_queue.len()));
        }
        if let granted @ [_, ..] = &conversation.list_granted_tools()[..] {
            add_alert(format!("allowed: {}", granted.join(", ")));
        }
        if conversation.tool_choice != ToolChoice::Auto {
            add_alert(format!("choice: {}", conversation.tool_choice));
        }
        for server in
            self.tools.servers.iter().filter(|it| matches!(it.state, ServerState::Failed(_)))
        {
            add_alert(format!("{} is down: /tools", server.name));
        }
        alerts
    }

    /// It holds no text of the conversation, since other programs record window titles.
    pub(super) fn format_window_title(&self) -> String {
        match self.chat.calls.open().count() + self.other_pending_count {
            0 if self.chat.is_working() => "Working · Countersign".into(),
            0 => "Countersign".into(),
            pending_count => format!("{pending_count} waiting · Countersign"),
        }
    }

    /// What affects the next message.
    pub(super) fn format_strip(&self, width: u16, is_panel_hidden: bool) -> Vec<Line<'static>> {
        let (chat, theme) = (&self.chat, &self.appearance.theme);
        let width = usize::from(width.saturating_sub(2)).max(1);
        let get_key = |action: Action| action.key().unwrap_or_default();
        let mut lines = vec![];
        let mut add_warning =
            |text: &str| lines.extend(wrap::wrap_text(text, theme.warning, width));
        if let Some(index) = self.find_subject_index().filter(|_| is_panel_hidden) {
            let call = &chat.get_conversation().calls[index];
            let (symbol, tool) =
                (theme.call_state(call.get_state()).symbol, words::gist(&call.tool));
            add_warning(&format!("{symbol} {} reviews {tool}", get_key(Action::Review)));
        }
        match chat.activity {
            Activity::BusyElsewhere => {
                add_warning(
                    "Another Countersign is working in this conversation. You can read along.",
                );
            }
            Activity::WaitingForWriteLock => {
                add_warning(
                    "The call has ended. Its outcome is stored once another process releases history.db.",
                );
            }
            _ => {}
        }
        if let Some(delay) = chat.delay() {
            add_warning(&format!(
                "The tool's rate limit holds a call back for {} s.",
                delay.as_secs() + 1
            ));
        }
        match chat.failure {
            Some(Failure::RoundCap) => {
                add_warning(&format!("Go on for more rounds? {} does.", get_key(Action::GoOn)))
            }
            Some(Failure::Unauthenticated) => {
                add_warning("The key was rejected. Enter or /login takes another.")
            }
            _ => {}
        }
        if !chat.queue.is_empty() && self.prompt.is_some() {
            let effect =
                if chat.has_waiting() { "cancel what waits" } else { "go on without settling" };
            add_warning(&format!(
                "Decide first, or {} to {effect} and send:",
                get_key(Action::GoOn)
            ));
        }
        let format_row = |text: String| {
            Line::styled(wrap::truncate(&words::gist(&text), width).into_owned(), theme.accent)
        };
        let queued = chat.queue.iter().rev().take(MAX_QUEUED_ROWS).rev();
        lines.extend(
            queued.map(|draft| format_row(format!("Queued: {}", words::gist(&draft.text)))),
        );
        if let files @ [_, ..] = &self.composer.attachments[..] {
            let names: Vec<_> = files.iter().map(|file| file.name.as_str()).collect();
            lines.push(format_row(format!("Attached: {}", names.join(", "))));
        }
        for line in &mut lines {
            line.spans.insert(0, " ".into());
        }
        lines
    }

    pub(super) fn format_notice(&self, width: u16) -> Vec<Line<'static>> {
        let Some((level, text)) = &self.notice else { return vec![] };
        let theme = &self.appearance.theme;
        let style = if *level == Level::Info { theme.accent } else { theme.warning };
        let text = inert(first_chars(text, MAX_NOTICE_ROWS * usize::from(width)));
        let mut lines = wrap::wrap_text(&text, style, width.saturating_sub(2).max(1).into());
        lines.truncate(MAX_NOTICE_ROWS);
        lines
    }

    pub(super) fn draw_footer(&self, buffer: &mut Buffer) {
        let area = self.layout.footer.inner(Margin::new(1, 0));
        let mut lines = self.format_notice(self.layout.footer.width);
        if lines.is_empty() {
            lines.push(chrome::hints(
                &self.list_hints(),
                SEPARATOR,
                area.width,
                &self.appearance.theme,
            ));
        }
        chrome::draw_lines(buffer, area, &lines);
    }
}
