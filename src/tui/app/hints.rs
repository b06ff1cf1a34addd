//! The keys that the footer offers.

use super::state::{App, InboxScreen};
use crate::tui::panel::Prompt;
use crate::{
    model::CallState,
    tui::input::{
        actions::{Action, Intent, Toward},
        guard::Mode,
        key::Key,
        keys::Context,
    },
};

type Hints = Vec<(String, &'static str)>;

impl App {
    pub(super) fn list_hints(&self) -> Hints {
        if let Some(overlay) = self.overlays.last() {
            return overlay.list_hints();
        }
        if let Some(hints) = self.prompt.as_ref().and_then(Prompt::list_form_hints) {
            return hints;
        }
        match (self.guard.get_mode(), &self.inbox) {
            _ if !self.guard.has_focus() => self.list_input_hints(),
            (Mode::Browsing, Some(inbox)) => self.list_inbox_hints(inbox),
            (Mode::Browsing, None) => self.list_panel_hints(),
            (Mode::Warning(_), _) => {
                Context::Panel.hints(&[Action::ConfirmWarning, Action::Back, Action::Help])
            }
            _ => Context::Panel.hints(&[Action::Accept, Action::Back, Action::Help]),
        }
    }

    fn list_inbox_hints(&self, inbox: &InboxScreen) -> Hints {
        use Action::{
            Back, Filter, Help, Note, OpenConversation, Results, SelectAll, Sort, ToggleDetail,
            ToggleSelection,
        };
        if inbox.bulk_dialog.is_some() || inbox.view.filter_editor.is_some() {
            return vec![(Key::ENTER.to_string(), "confirm"), (Key::ESC.to_string(), "cancel")];
        }
        let mut actions = vec![Back];
        if self.prompt.is_some() {
            actions.extend([
                ToggleSelection,
                SelectAll,
                Filter,
                OpenConversation,
                Sort,
                Note,
                ToggleDetail,
            ]);
        }
        actions.extend((!self.outcomes.is_empty()).then_some(Results));
        actions.push(Help);
        Context::Inbox.hints(&actions)
    }

    fn list_panel_hints(&self) -> Hints {
        use Action::{Back, Copy, Decide, Down, Help, Inspect, Note, Up};
        let Some(prompt) = &self.prompt else {
            return Context::Panel.hints(&[Back, Up, Down, Inspect, Copy, Help]);
        };
        let call_count = self.chat.get_conversation().calls.len();
        let mut actions = vec![Back];
        if call_count > 1 {
            actions.push(if self.selected_call == Some(call_count - 1) { Up } else { Down });
        }
        let deny_all = (self.chat.count(CallState::Waiting) > 1).then_some(Intent::DenyAll);
        let is_available = |intent: &Intent| {
            prompt.get_key_context() == Context::Waiting
                && prompt.find_blocking_reason(*intent).is_none()
        };
        actions
            .extend([Intent::Grant].into_iter().chain(deny_all).filter(is_available).map(Decide));
        actions.extend([Inspect, Note, Help]);
        Context::Panel.hints(&actions)
    }

    fn list_input_hints(&self) -> Hints {
        use Action::{
            Commands, Copy, GoOn, Help, History, Inbox, Interrupt, NewLine, Review, Select, Send,
            Stop,
        };
        let chat = &self.chat;
        let mut hints = Context::Input.hints(if chat.transcript.has_selection() {
            &[Copy, Select(Toward::Older), Send, Commands]
        } else if self.prompt.is_some() {
            &[Review, Send, NewLine, Stop, Commands]
        } else if chat.is_working() {
            &[Stop, Send, NewLine, Commands]
        } else if chat.failure.is_some() {
            &[GoOn, Send, NewLine, Commands, Interrupt]
        } else {
            &[Send, NewLine, Commands, Interrupt, History]
        });
        // These are the first to be dropped on a narrow screen.
        hints.extend(Context::Input.hints(if self.other_pending_count > 0 {
            &[Inbox]
        } else {
            &[]
        }));
        if !chat.get_conversation().calls.is_empty() && self.prompt.is_none() {
            hints.extend(Review.key().map(|key| (key, "calls")));
        }
        hints.extend(Context::Input.hints(&[Help]));
        hints
    }
}
