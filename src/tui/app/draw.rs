//! Draws the app. A frame covers only the dirty region.

use std::{io, time::Duration};

use ratatui::{buffer::Buffer, layout::Position};

use super::{
    state::{App, DirtyRegion},
    timers::Timer,
};
use crate::{
    demo,
    model::Origin,
    tui::{
        chrome,
        inbox::format_context,
        input::editor::draw_box,
        overlay::{self, Overlay, Row},
        panel::Prompt,
        screen::Screen,
        words, wrap,
    },
};

const LAYOUT_POLL_INTERVAL: Duration = Duration::from_millis(20);
const COUNTDOWN_INTERVAL: Duration = Duration::from_millis(250);
/// The inbox shows ages in minutes.
const AGE_INTERVAL: Duration = Duration::from_secs(30);

impl App {
    pub fn draw(&mut self, screen: &mut Screen) -> io::Result<()> {
        let (area, grid) = (screen.grid.get_area(), &mut screen.grid);
        let region = std::mem::replace(&mut self.dirty_region, DirtyRegion::None);
        // Streamed text changes neither the layout, the window's title nor the prompt.
        let is_streamed_text = region == DirtyRegion::StreamedText;
        let layout = if is_streamed_text { self.layout } else { self.compute_layout(area) };
        let is_stable = layout == self.layout && !layout.is_covered && self.inbox.is_none();
        self.layout = layout;
        let base = self.appearance.theme.screen;
        match region {
            DirtyRegion::Input if is_stable => {
                self.caret = grid.paint_area(chrome::inside(layout.input), base, |buffer| {
                    self.draw_draft(buffer)
                })?;
            }
            DirtyRegion::StreamedText | DirtyRegion::Chat
                if is_stable && !self.is_transcript_empty() =>
            {
                let (area, conversation) =
                    (layout.get_transcript_area(), self.chat.handle.get_conversation());
                let transcript = &mut self.chat.transcript;
                let damage = if is_streamed_text {
                    transcript.lay_out_streamed_text(area, conversation)
                } else {
                    transcript.lay_out(area, conversation)
                };
                grid.scroll_up(area, damage.scrolled_rows)?;
                grid.paint_area(damage.area, base, |buffer| {
                    transcript.paint_transcript(buffer, &self.appearance.theme)
                })?;
            }
            _ => {
                self.caret = grid.paint_area(area, base, |buffer| self.draw_all(buffer))?;
                self.timers.reset_timer(Timer::Redraw, self.find_redraw_delay());
            }
        }
        if !is_streamed_text {
            screen.set_title(&self.format_window_title());
        }
        screen.present(self.caret)?;
        if !(is_streamed_text && is_stable) {
            self.update_guard();
        }
        self.timers.reset_timer(Timer::Animate, self.chat.transcript.redraw_in());
        Ok(())
    }

    fn find_redraw_delay(&self) -> Option<Duration> {
        let is_prompt_pending = self.prompt.as_ref().is_some_and(Prompt::is_layout_pending);
        if (is_prompt_pending && !self.layout.detail.is_empty())
            || self.overlays.last().is_some_and(Overlay::is_loading)
        {
            return Some(LAYOUT_POLL_INTERVAL);
        }
        self.chat.delay().map(|_| COUNTDOWN_INTERVAL).or(self.inbox.as_ref().map(|_| AGE_INTERVAL))
    }

    /// Returns the caret's cell.
    fn draw_all(&mut self, buffer: &mut Buffer) -> Option<Position> {
        let layout = self.layout;
        self.draw_header(buffer);
        let mut caret =
            if self.inbox.is_some() { self.draw_inbox(buffer) } else { self.draw_chat(buffer) };
        let theme = &self.appearance.theme;
        if let Some(overlay) = self.overlays.last_mut() {
            caret =
                overlay.draw_overlay(buffer, (layout.body, layout.input), &mut self.chat, theme);
        }
        chrome::clear(buffer, layout.footer, theme);
        self.draw_footer(buffer);
        let has_dialog = self.inbox.as_ref().is_some_and(|inbox| inbox.bulk_dialog.is_some());
        if let Some(prompt) = &mut self.prompt
            && (layout.detail.is_empty() || !self.overlays.is_empty() || has_dialog)
        {
            prompt.mark_hidden();
        }
        caret
    }

    fn draw_inbox(&mut self, buffer: &mut Buffer) -> Option<Position> {
        let (layout, theme, inbox) = (self.layout, &self.appearance.theme, self.inbox.as_mut()?);
        let is_edited = |id: &_| self.call_drafts.get(id).is_some_and(|draft| draft.edit.is_some());
        let mut caret =
            inbox.view.draw_inbox(buffer, layout.chat, &self.inbox_list, is_edited, theme);
        if let Some(prompt) = &mut self.prompt {
            let title = words::gist(prompt.get_review().map_or("", |review| &review.title));
            let title = wrap::truncate(&title, layout.panel.width.saturating_sub(4).into());
            chrome::frame(buffer, layout.panel, &title, false, theme);
            let is_beside = !layout.context.is_empty();
            let area = if is_beside {
                chrome::frame(buffer, layout.context, "Context", false, theme)
            } else {
                layout.detail
            };
            let context =
                prompt.context.as_ref().map(|it| format_context(it, area.width.into(), theme));
            let mut context = context.unwrap_or_default();
            if is_beside {
                chrome::draw_clipped_lines(
                    buffer,
                    area,
                    &std::mem::take(&mut context),
                    "Tab shows the rest",
                    theme,
                );
            }
            caret = caret.or(prompt.draw(buffer, layout.detail, &context, &mut self.guard, theme));
        } else {
            chrome::frame(buffer, layout.panel, "Results · l lists them all", false, theme);
            overlay::draw_rows(buffer, layout.detail, &self.outcomes.list_rows(), theme);
        }
        match &mut inbox.bulk_dialog {
            Some((dialog, _)) => dialog.draw_dialog(buffer, layout.body, theme),
            None => caret,
        }
    }

    fn draw_chat(&mut self, buffer: &mut Buffer) -> Option<Position> {
        let layout = self.layout;
        chrome::frame(buffer, layout.chat, "Chat", false, &self.appearance.theme);
        if self.is_transcript_empty() {
            overlay::draw_rows(
                buffer,
                chrome::inside(layout.chat),
                &self.list_suggestions(),
                &self.appearance.theme,
            );
        } else {
            self.chat
                .transcript
                .lay_out(layout.get_transcript_area(), self.chat.handle.get_conversation());
            self.chat.transcript.paint_transcript(buffer, &self.appearance.theme);
        }
        chrome::draw_lines(
            buffer,
            layout.strip,
            &self.format_strip(layout.strip.width, layout.panel.is_empty()),
        );
        chrome::frame(buffer, layout.input, "", !self.guard.has_focus(), &self.appearance.theme);
        let caret = self.draw_panel(buffer).or(self.draw_draft(buffer));
        if self.shows_menu() {
            self.composer.draw_menu(
                buffer,
                layout.chat.union(layout.strip),
                &self.appearance.theme,
            );
        }
        caret
    }

    fn is_transcript_empty(&self) -> bool {
        self.chat.transcript.is_empty(self.chat.get_conversation())
    }

    fn list_suggestions(&self) -> Vec<Row> {
        let origin = &self.chat.get_conversation().metadata.origin;
        let introduction = match origin {
            Origin::File(_) | Origin::Team => {
                "Ask for something that your tools can do. /tools lists them."
            }
            Origin::Sample if self.is_demo => {
                "This is a demo. The model is a script and the shop is made up; the tools, rules \
                 and approvals are real. Nothing is kept."
            }
            Origin::Sample => {
                "This is the sample shop, with made-up orders. To use your own tools, run \
                 `countersign init`."
            }
        };
        let mut rows = vec![Row::Heading("Welcome".into()), Row::Text(introduction.into())];
        if self.is_demo {
            rows.push(Row::Heading("Press F2 for the inbox".into()));
            let text = "A batch of claims waits there. One is a duplicate, and one obeys a planted instruction.";
            rows.push(Row::Text(text.into()));
        }
        if *origin == Origin::Sample {
            rows.push(Row::Heading("Try".into()));
            rows.extend(demo::SUGGESTIONS.iter().map(|text| Row::field("›", *text)));
        }
        rows
    }

    fn draw_draft(&mut self, buffer: &mut Buffer) -> Option<Position> {
        let (area, theme) = (chrome::inside(self.layout.input), &self.appearance.theme);
        draw_box(buffer, area, &mut self.composer.editor, theme).filter(|_| !self.guard.has_focus())
    }

    fn draw_panel(&mut self, buffer: &mut Buffer) -> Option<Position> {
        let (layout, has_focus, theme) =
            (self.layout, self.guard.has_focus(), &self.appearance.theme);
        let conversation = self.chat.handle.get_conversation();
        chrome::frame(buffer, layout.panel, "Tool calls", has_focus, theme);
        if !layout.list.is_empty() {
            let subject = (self.find_subject_index(), self.selected_call.is_some());
            self.chat.calls.draw(buffer, layout.list, conversation, subject, theme);
            if !layout.detail.is_empty() {
                chrome::divider(buffer, layout.panel, layout.list.bottom(), has_focus, theme);
            }
        }
        match &mut self.prompt {
            _ if layout.detail.is_empty() => {}
            Some(prompt) => return prompt.draw(buffer, layout.detail, &[], &mut self.guard, theme),
            None if self.chat.calls.height() == 0 => {
                let text = "Each tool call shows here as it forms. A high-risk one stops until you decide.";
                let lines = wrap::wrap_text(text, theme.muted, layout.detail.width.into());
                chrome::draw_lines(buffer, layout.detail, &lines);
            }
            None => self.chat.calls.draw_detail(
                buffer,
                layout.detail,
                conversation,
                self.selected_call,
                theme,
            ),
        }
        None
    }
}
