//! The named styles of a theme.

use ratatui::style::Style;

use super::colors::Colors;
use crate::model::CallState;

/// Declares each style once, as a field and as a key of the theme file.
macro_rules! styles {
    ($($(#[$doc:meta])* $style:ident,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct Theme {
            pub name: String,
            $($(#[$doc])* pub $style: Style,)*
        }

        impl Theme {
            /// Every style, with its key in a theme file.
            pub fn list_styles(&mut self) -> Vec<(&'static str, &mut Style)> {
                vec![$((stringify!($style), &mut self.$style)),*]
            }
        }
    };
}

styles! {
    /// Goes under the whole screen, and again under anything that is cleared.
    screen,
    text,
    muted,
    accent,
    /// Titles of panes and headings.
    title,
    border,
    border_focused,
    /// The selected row of a list. Its text takes this colour too.
    selection,
    /// A key in a hint, and what it does.
    key,
    hint,
    success,
    warning,
    error,
    /// The HIGH RISK badge.
    high_risk,
    /// A real value that the model sees only as a placeholder.
    masked,
    /// The labels of the two speakers.
    you,
    assistant,
    running,
    waiting,
    done,
    /// Also an invalid call.
    failed,
    denied,
    unknown,
    /// A search match, and the one that the view is on.
    found,
    found_current,
    link,
    quote,
    code,
    keyword,
    string,
    number,
    comment,
    /// Also types, and the keys of JSON.
    function,
}

/// How a call's state is shown. The symbol is one column wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateLook {
    pub symbol: &'static str,
    pub word: &'static str,
    pub style: Style,
}

impl Theme {
    /// `None` is a call whose arguments are still streaming.
    pub fn call_state(&self, state: impl Into<Option<CallState>>) -> StateLook {
        let state = state.into();
        let style = match state {
            None | Some(CallState::Approved | CallState::Running) => self.running,
            Some(CallState::Checked | CallState::Cancelled) => self.muted,
            Some(CallState::Invalid | CallState::Failed) => self.failed,
            Some(CallState::Denied) => self.denied,
            Some(CallState::Waiting | CallState::Paused) => self.waiting,
            Some(CallState::Done) => self.done,
            Some(CallState::Unknown) => self.unknown,
        };
        let word = state.map_or("streaming", CallState::as_str);
        StateLook { symbol: state_symbol(state), word, style }
    }

    pub(super) fn fit_colors(mut self, colors: Colors) -> Self {
        for (name, style) in self.list_styles() {
            *style = if name == "screen" { colors.fit_colors(*style) } else { colors.fit(*style) };
        }
        self
    }
}

pub fn state_symbol(state: Option<CallState>) -> &'static str {
    match state {
        None => "…",
        Some(CallState::Checked | CallState::Approved) => "○",
        Some(CallState::Invalid) => "!",
        Some(CallState::Denied) => "⊘",
        Some(CallState::Waiting | CallState::Paused) => "▶",
        Some(CallState::Cancelled) => "–",
        Some(CallState::Running) => "●",
        Some(CallState::Done) => "✓",
        Some(CallState::Failed) => "✗",
        Some(CallState::Unknown) => "?",
    }
}
