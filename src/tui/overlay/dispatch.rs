//! The kinds of overlay, and how keys, scrolling and drawing reach each.

use std::sync::Arc;

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Position, Rect},
};

use super::{
    confirm::Confirm, conversation::ConversationView, outcome::Outcome, page::Page, picker::Picker,
    search::Search, welcome::Welcome,
};
use crate::{
    engine::{CallReview, Conversation},
    model::Call,
    privacy::Vault,
    tui::{
        chat::Chat,
        chrome,
        input::{
            actions::{Action, Toward},
            confirmation::Answer,
            keys::Context,
            strokes::Stroke,
        },
        inspect::Inspector,
        page::Motion,
        theme::Theme,
    },
};

pub enum Overlay {
    Welcome(Box<Welcome>),
    Page(Page),
    Picker(Box<Picker>),
    /// One call in full.
    Call(InspectedCall, Box<Inspector>),
    Conversation(Box<ConversationView>),
    Wire,
    Search(Box<Search>),
    Confirm(Confirm),
}

pub enum InspectedCall {
    /// An index of the displayed conversation's calls.
    InChat(usize),
    Reviewed(Arc<CallReview>),
}

impl InspectedCall {
    pub fn resolve_call<'a>(
        &'a self,
        conversation: &'a Conversation,
    ) -> Option<(&'a Arc<Call>, &'a Vault)> {
        match self {
            Self::InChat(index) => Some((conversation.calls.get(*index)?, &conversation.vault)),
            Self::Reviewed(review) => Some((&review.call, &review.vault)),
        }
    }
}

impl Overlay {
    pub fn is_loading(&self) -> bool {
        matches!(self, Self::Call(_, inspector) if inspector.is_loading())
    }

    pub fn handle_stroke(&mut self, stroke: &Stroke, chat: &mut Chat) -> Outcome {
        let find_action = |context: Context| stroke.key().and_then(|key| context.action(key));
        let list_action = find_action(Context::List);
        let mut page_action = find_action(Context::Page).or(list_action);
        match (&mut *self, list_action) {
            (Self::Welcome(welcome), _) => return welcome.stroke(stroke, list_action),
            (Self::Confirm(confirm), _) => {
                return match confirm.handle_stroke(stroke) {
                    Answer::Pending => Outcome::Stay,
                    Answer::Confirmed => Outcome::Confirmed(confirm.action.clone()),
                    Answer::Declined => Outcome::Close,
                    Answer::Typing(text) => Outcome::Typed(text),
                };
            }
            (_, Some(Action::Back)) => return Outcome::Close,
            // The Enter that opened the page may be held down.
            (Self::Page(_), Some(Action::Accept)) if *stroke != Stroke::EnterAgain => {
                return Outcome::Close;
            }
            (Self::Picker(picker), None | Some(Action::Accept)) => return picker.stroke(stroke),
            (Self::Search(search), None | Some(Action::Up | Action::Down | Action::Accept)) => {
                search.stroke(stroke, list_action, chat);
                return Outcome::Stay;
            }
            (Self::Conversation(_), None) => match find_action(Context::Inbox) {
                Some(Action::OpenConversation) => return Outcome::Close,
                action => page_action = page_action.or(action),
            },
            (Self::Call(_, inspector), Some(Action::Accept)) => inspector.toggle_fold(),
            (Self::Wire, Some(Action::Accept)) => chat.wire.toggle_fold(),
            _ => {}
        }
        let motion = match page_action {
            Some(Action::Up) => Motion::Lines(-1),
            Some(Action::Down) => Motion::Lines(1),
            Some(Action::PageUp) => Motion::Pages(-1),
            Some(Action::PageDown) => Motion::Pages(1),
            Some(Action::Top) => Motion::Top,
            Some(Action::Bottom) => Motion::End,
            Some(Action::Round(toward)) if matches!(self, Self::Wire) => {
                chat.wire.step_round(if toward == Toward::Older { -1 } else { 1 });
                return Outcome::Stay;
            }
            _ => return Outcome::Stay,
        };
        self.scroll_view(motion, chat)
    }

    pub fn scroll_view(&mut self, motion: Motion, chat: &mut Chat) -> Outcome {
        match self {
            Self::Picker(picker) => return picker.scroll(motion),
            Self::Page(page) => page.scroll(motion),
            Self::Call(_, inspector) => inspector.scroll_view(motion),
            Self::Conversation(view) => view.transcript.scroll_view(motion),
            Self::Wire => chat.wire.scroll(motion),
            Self::Search(_) => chat.transcript.scroll_view(motion),
            Self::Welcome(_) | Self::Confirm(_) => {}
        }
        Outcome::Stay
    }

    pub fn list_hints(&self) -> Vec<(String, &'static str)> {
        use Action::{Accept, Back, Copy, Down, Interrupt, OpenConversation, PageDown, Round, Up};
        let add_page_hints = |actions: &[Action]| {
            [Context::Page.hints(actions), Context::List.hints(&[PageDown, Back])].concat()
        };
        match self {
            Self::Welcome(_) => Context::List.hints(&[Up, Down, Accept, Back, Interrupt]),
            Self::Picker(_) => Context::List.hints(&[Up, Down, Accept, Back]),
            Self::Search(_) => Context::List.hints(&[Up, Down, Back]),
            Self::Page(_) => add_page_hints(&[]),
            Self::Conversation(_) => OpenConversation
                .key()
                .map(|key| (key, "back to the inbox"))
                .into_iter()
                .chain(add_page_hints(&[]))
                .collect(),
            Self::Call(..) => add_page_hints(&[Accept, Copy]),
            Self::Wire => {
                add_page_hints(&[Round(Toward::Older), Round(Toward::Newer), Accept, Copy])
            }
            Self::Confirm(confirm) => confirm.list_hints(),
        }
    }

    /// Returns the caret's cell.
    pub fn draw_overlay(
        &mut self,
        buffer: &mut Buffer,
        (body, input): (Rect, Rect),
        chat: &mut Chat,
        theme: &Theme,
    ) -> Option<Position> {
        let draw_frame = |buffer: &mut Buffer, title| {
            chrome::draw_window(buffer, body, title, theme);
            body.inner(Margin::new(1, 1))
        };
        match self {
            Self::Welcome(welcome) => return welcome.draw(buffer, body, theme),
            Self::Picker(picker) => return picker.draw(buffer, body, theme),
            Self::Search(search) => return search.draw(buffer, input, theme),
            Self::Confirm(confirm) => confirm.draw(buffer, body, theme),
            Self::Page(page) => page.draw(buffer, body, theme),
            Self::Conversation(view) => view.draw_conversation(buffer, body, theme),
            Self::Wire => chat.wire.render(draw_frame(buffer, "Wire"), buffer, theme),
            Self::Call(inspected, inspector) => {
                let (call, vault) = inspected.resolve_call(chat.get_conversation())?;
                inspector.draw_inspector(draw_frame(buffer, "Call"), buffer, call, vault, theme);
            }
        }
        None
    }
}
