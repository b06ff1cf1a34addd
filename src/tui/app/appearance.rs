//! The display settings that the user can change from the chat.

use crate::tui::theme::{AUTOMATIC, Colors, Theme};

pub struct Appearance {
    pub theme: Theme,
    pub theme_name: String,
    pub colors: Colors,
    pub has_light_background: bool,
    pub captures_mouse: bool,
    pub panel_mode: PanelMode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PanelMode {
    /// Shown once the conversation has a call.
    Auto,
    Wide,
    /// Shown only while it has focus.
    Hidden,
}

impl Appearance {
    pub fn detect_appearance() -> Self {
        let colors = Colors::detect();
        Self {
            theme: Theme::select_automatic(false, colors),
            theme_name: AUTOMATIC.into(),
            colors,
            has_light_background: false,
            captures_mouse: false,
            panel_mode: PanelMode::Auto,
        }
    }
}
