//! Computes the layout of a frame.

use ratatui::layout::Rect;

use super::{appearance::PanelMode, layout::Layout, state::App};
use crate::tui::chrome::{self, cells, split_bottom, split_right, split_top};

/// Below this width the panel replaces the chat while it has focus, and is hidden otherwise.
const MIN_WIDTH_FOR_PANEL: u16 = 72;
/// From this width the inbox shows a call's context beside its prompt.
const MIN_WIDTH_FOR_CONTEXT: u16 = 110;
/// The rows that the inbox's list leaves to the details, where the screen allows.
const MIN_DETAIL_ROWS: u16 = 12;

impl App {
    pub(super) fn compute_layout(&mut self, screen: Rect) -> Layout {
        let (header, rest) = split_top(screen, 1);
        let banner_rows = cells(self.outcomes.format_banner(&self.appearance.theme).len());
        let (banner, rest) = split_top(rest, banner_rows.min(rest.height / 4));
        let (body, footer) =
            split_bottom(rest, cells(self.format_notice(screen.width).len().max(1)));
        // A long notice covers the panel's last rows. Taking rows from it could disable approval.
        let body = if self.guard.has_focus() { split_bottom(rest, 1).0 } else { body };
        let is_covered = !self.overlays.is_empty() || self.shows_menu();
        let layout = Layout { header, banner, body, footer, is_covered, ..Layout::default() };
        if self.inbox.is_some() { self.arrange_inbox(layout) } else { self.arrange_chat(layout) }
    }

    fn arrange_inbox(&self, mut layout: Layout) -> Layout {
        let (body, list) = (layout.body, &self.inbox_list);
        let list_rows = match &self.inbox {
            Some(inbox) if self.prompt.is_some() && inbox.view.is_zoomed => 0,
            Some(inbox) if self.prompt.is_some() => {
                let max_rows =
                    (body.height / 2).min(body.height.saturating_sub(MIN_DETAIL_ROWS)).max(5);
                inbox.view.measure_height(list).min(max_rows)
            }
            Some(inbox) if !self.outcomes.is_empty() => inbox.view.measure_height(list),
            _ => body.height,
        };
        (layout.chat, layout.panel) = split_top(body, list_rows);
        if body.width >= MIN_WIDTH_FOR_CONTEXT && self.prompt.is_some() && list_rows > 0 {
            (layout.panel, layout.context) = split_right(layout.panel, body.width / 2);
        }
        layout.detail = chrome::inside(layout.panel);
        layout
    }

    fn arrange_chat(&mut self, mut layout: Layout) -> Layout {
        let (body, has_focus) = (layout.body, self.guard.has_focus());
        let panel_width = match self.appearance.panel_mode {
            _ if body.width < MIN_WIDTH_FOR_PANEL => {
                if has_focus {
                    body.width
                } else {
                    0
                }
            }
            PanelMode::Wide => body.width / 3 * 2,
            PanelMode::Hidden if !has_focus => 0,
            PanelMode::Auto if self.chat.calls.height() == 0 => 0,
            _ => (body.width / 7 * 3).clamp(38, 96),
        };
        let (left, panel) = split_right(body, panel_width);
        layout.panel = panel;
        (layout.list, layout.detail) = self.split_panel(chrome::inside(panel));
        if !left.is_empty() {
            let (above, input) =
                split_bottom(left, self.composer.measure_height(left.width, left.height / 3));
            let strip_rows =
                cells(self.format_strip(left.width, panel.is_empty()).len()).min(above.height / 2);
            (layout.chat, layout.strip) = split_bottom(above, strip_rows);
            layout.input = input;
        }
        layout
    }

    pub(super) fn shows_menu(&self) -> bool {
        !self.guard.has_focus() && self.composer.has_menu()
    }

    /// The prompt gets the rows that it needs first. A divider lies between the list and the detail.
    fn split_panel(&mut self, inner: Rect) -> (Rect, Rect) {
        let max_list_rows = match &mut self.prompt {
            _ if inner.is_empty() => return (Rect::ZERO, Rect::ZERO),
            Some(prompt) => {
                let prompt_rows = prompt.measure_height(inner.width, &self.appearance.theme);
                let spare_rows = inner.height.saturating_sub(prompt_rows.saturating_add(1));
                spare_rows.max(if inner.height >= 16 { 2 } else { 1 })
            }
            None => inner.height / 2,
        };
        let (list, rest) = split_top(inner, self.chat.calls.height().min(max_list_rows));
        (list, split_top(rest, u16::from(!list.is_empty())).1)
    }
}
