//! The prompt's footer: the decision keys, or what Enter is about to do.

use ratatui::text::Line;

use crate::tui::{
    chrome,
    input::{
        actions::{Action, Intent},
        guard::{Focus, Guard, Mode},
        keys::Context,
    },
    theme::Theme,
    words, wrap,
};

#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct FooterState<'a> {
    pub tool: &'a str,
    pub context: Context,
    pub is_loaded: bool,
    pub is_edited: bool,
    /// The call is paused at its server's question.
    pub has_question: bool,
    pub awaits_preview: bool,
    /// The decisions that are unavailable, each with the reason.
    pub blocked: Vec<(Intent, &'a str)>,
}

pub fn format_footer(
    state: &FooterState,
    guard: &Guard,
    width: u16,
    theme: &Theme,
) -> Vec<Line<'static>> {
    let tool = words::gist(state.tool);
    let sentence = match guard.get_mode() {
        Mode::Browsing if guard.get_focus() == (Focus::Inbox { has_selection: true }) => {
            "y approves and n denies the selection".into()
        }
        Mode::Browsing if !state.is_loaded => return vec![],
        Mode::Browsing => return format_keys(state, width, theme),
        Mode::Reason(_) if state.has_question => "Enter declines to answer:".into(),
        Mode::Armed(Intent::Approve) if state.has_question => "Enter to send the answer".into(),
        Mode::Reason(_) => "Reason (optional), Enter denies:".into(),
        Mode::Note(_) => "Note for the decision, Enter keeps it:".into(),
        Mode::Granting => format!("Allow {tool} for this conversation? y, then Enter"),
        Mode::Warning(_) => "It has a warning. c confirms that you have read it".into(),
        Mode::Confirmed(_) => "Checking the preview once more…".into(),
        Mode::Armed(intent) => match intent {
            Intent::Approve if state.awaits_preview => "Enter to approve, preview or not".into(),
            Intent::Approve if state.is_edited => "Enter to approve as edited".into(),
            Intent::Approve => "Enter to approve".into(),
            Intent::Grant => format!("Enter to approve, and allow {tool} from now on"),
            Intent::Deny | Intent::DenyAll => {
                "Enter to deny all that wait in this conversation".into()
            }
            Intent::DiscardEdit => "Enter to discard your edit".into(),
            Intent::Happened => "Enter to record that it happened".into(),
            Intent::DidNotHappen => "Enter to record that it did not happen".into(),
            Intent::Retry => "Enter to run it again with the same key".into(),
            Intent::GoOn => "Enter to go on and settle it later".into(),
        },
    };
    wrap::wrap_text(&sentence, theme.waiting, usize::from(width).max(1))
}

fn format_keys(state: &FooterState, width: u16, theme: &Theme) -> Vec<Line<'static>> {
    use Intent::{Approve, Deny, DidNotHappen, DiscardEdit, GoOn, Happened, Retry};
    let find_reason =
        |intent| state.blocked.iter().find(|(blocked, _)| *blocked == intent).map(|it| it.1);
    let format_row = |intents: &[Intent], other: &[Action]| {
        let available = intents.iter().filter(|intent| find_reason(**intent).is_none());
        let actions: Vec<_> =
            available.map(|it| Action::Decide(*it)).chain(other.iter().copied()).collect();
        chrome::hints(&state.context.hints(&actions), "   ", width, theme)
    };
    let (main_intent, mut rows) = match state.context {
        _ if state.has_question => {
            let actions = [Action::Decide(Approve), Action::Decide(Deny), Action::EditArguments];
            let hints =
                state.context.hints(&actions).into_iter().zip(["send", "decline", "fill in"]);
            let hints: Vec<_> = hints.map(|((key, _), label)| (key, label)).collect();
            (Approve, vec![chrome::hints(&hints, "   ", width, theme)])
        }
        Context::Unknown => (
            Happened,
            vec![format_row(&[Happened, DidNotHappen], &[]), format_row(&[Retry, GoOn], &[])],
        ),
        _ => (
            Approve,
            vec![
                format_row(&[Approve, Deny], &[Action::EditArguments]),
                format_row(&[DiscardEdit], &[]),
            ],
        ),
    };
    rows.retain(|row| row.width() > 0);
    if let Some(reason) = find_reason(main_intent) {
        let lines = wrap::wrap_text(&words::gist(reason), theme.warning, usize::from(width).max(1));
        rows.splice(0..0, lines.into_iter().take(2));
    }
    rows
}
