//! The state machine between the keyboard and a decision. No I/O and no clock.
//!
//! - Only the user moves focus to the panel or the inbox.
//! - A decision takes a key and then Enter, each pressed alone, for one call as it was displayed.
//!   A call with a warning takes a third key between them.
//! - In the panel, a letter that starts a sentence goes to the input with the rest of it.
//! - In the inbox, typed text is discarded, and letters stay blocked until a non-printing key.

use std::{mem::take, time::Instant};

use super::{
    actions::{Action, Intent},
    editor::Editor,
    key::Key,
    keys::Context,
    strokes::Stroke,
};

/// The prompt as it was last drawn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisplayedPrompt {
    pub call_id: String,
    /// Changes whenever the prompt's content does.
    pub revision: u64,
    /// When this revision first reached the screen, if it has.
    pub drawn_at: Option<Instant>,
    /// `Context::Waiting` or `Context::Unknown`.
    pub context: Context,
    pub available: Vec<Intent>,
    pub has_warning: bool,
    /// The preview is being fetched again, and a confirmation waits to see that it is unchanged.
    pub is_refreshing: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Input,
    Panel,
    Inbox {
        has_selection: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub enum Mode {
    #[default]
    Browsing,
    /// A grant takes its own key and then the approval's.
    Granting,
    /// The call's warning must be confirmed before this is armed.
    Warning(Intent),
    Armed(Intent),
    /// Enter was pressed while the preview was being fetched again.
    Confirmed(Intent),
    Reason(Box<Editor>),
    Note(Box<Editor>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// The input has focus, so the stroke belongs to it.
    ForwardToInput,
    /// Focus has moved to the input, and this text belongs there.
    InsertText(String),
    /// Text was typed in the inbox, and was discarded.
    DiscardText,
    /// A key that decides nothing, such as an arrow.
    Navigate(Key),
    OpenForm,
    /// The note's editor has opened, and needs the existing note.
    OpenNote,
    SaveNote(String),
    /// A decision key was pressed for the inbox's selection.
    ConfirmSelection(Intent),
    /// Enter would now start the call.
    Armed,
    Unavailable(Intent),
    /// Enter came with nothing armed: the key before it was rejected, or has been disarmed.
    NotArmed,
    /// A letter and its Enter arrived as one burst, so they were text.
    Burst,
    Decide {
        call_id: String,
        intent: Intent,
        reason: String,
    },
}

/// Words which show that the deny key began a sentence. Its letter is `т` under a Cyrillic layout.
const SENTENCE_STARTS: &str = "nah name names need needed needs negative nein net nevermind new news \
    next night nine no nobody noo nope normal normally not note noted notes nothing notice notify \
    nov november now number numbers nvm так такой также там теперь тебе то товар тогда тоже только \
    тот точно три тут ты";
/// Without their `n` these are words too. The inbox has no input, so there they start a reason.
const AMBIGUOUS_SENTENCE_STARTS: &str = "near nearly neat never nice";

#[derive(Debug, Default)]
pub struct Guard {
    focus: Focus,
    mode: Mode,
    prompt: Option<DisplayedPrompt>,
    /// Letters that were taken as commands, and may still turn out to be text.
    letters: String,
    /// The last letter was rejected or disarmed, so it may be pressed again.
    was_disarmed: bool,
    /// The current burst began in the panel, so its final Enter sends nothing.
    is_redirecting: bool,
    are_letters_blocked: bool,
}

impl Guard {
    pub fn has_focus(&self) -> bool {
        self.focus != Focus::Input
    }

    pub fn get_focus(&self) -> Focus {
        self.focus
    }

    pub fn get_mode(&self) -> &Mode {
        &self.mode
    }

    /// The editor of the reason or the note.
    pub fn get_editor(&mut self) -> Option<&mut Editor> {
        match &mut self.mode {
            Mode::Reason(editor) | Mode::Note(editor) => Some(editor),
            _ => None,
        }
    }

    /// Only the user's own key or click may move focus away from the input.
    pub fn set_focus(&mut self, focus: Focus) {
        self.focus = focus;
    }

    /// Returns focus to the input, with the text that was typed in the panel and not used.
    pub fn release_focus(&mut self) -> String {
        let unused = self.get_editor().map_or_default(|editor| editor.get_text().to_owned());
        let typed = take(&mut self.letters) + &unused;
        self.reset();
        if take(&mut self.focus) == Focus::Panel { typed } else { String::new() }
    }

    /// For a key or click that is about something else. An open reason or note stays.
    pub fn disarm(&mut self) {
        if self.get_editor().is_none() {
            self.reset();
        }
    }

    /// For a key that cannot be part of a sentence.
    pub fn reset(&mut self) {
        self.mode = Mode::Browsing;
        self.letters.clear();
        (self.was_disarmed, self.are_letters_blocked) = (false, false);
    }

    pub fn set_prompt(&mut self, prompt: Option<DisplayedPrompt>) -> Effect {
        let previous = std::mem::replace(&mut self.prompt, prompt);
        let both = previous.as_ref().zip(self.prompt.as_ref());
        let same_call = both.filter(|(a, b)| a.call_id == b.call_id && a.context == b.context);
        let unchanged =
            same_call.filter(|(a, b)| (a.revision, a.has_warning) == (b.revision, b.has_warning));
        let is_available =
            |intent| unchanged.is_some_and(|(_, now)| now.available.contains(&intent));
        match self.mode {
            Mode::Browsing => {}
            Mode::Reason(_) | Mode::Note(_) if same_call.is_some() => {}
            Mode::Reason(_) | Mode::Note(_) => return self.redirect_text(""),
            Mode::Granting if is_available(Intent::Grant) => {}
            Mode::Armed(intent) | Mode::Warning(intent) if is_available(intent) => {}
            Mode::Confirmed(intent) if is_available(intent) => return self.confirm(intent),
            _ => (self.mode, self.was_disarmed) = (Mode::Browsing, true),
        }
        Effect::None
    }

    pub fn handle_stroke(&mut self, stroke: &Stroke, pressed_at: Instant) -> Effect {
        if matches!(stroke, Stroke::Key(_)) {
            self.is_redirecting = false;
        }
        if !self.has_focus() {
            let ends_burst = *stroke == Stroke::LineEnd && take(&mut self.is_redirecting);
            return if ends_burst { Effect::Burst } else { Effect::ForwardToInput };
        }
        match (stroke, &self.mode) {
            (_, Mode::Reason(_) | Mode::Note(_)) => self.handle_editor_stroke(stroke),
            _ if self.are_letters_blocked && (stroke.is_text() || stroke.is_enter()) => {
                Effect::DiscardText
            }
            (Stroke::Text(text), _) => self.redirect_text(text),
            (Stroke::Key(Key::ENTER), &Mode::Armed(intent)) => self.confirm(intent),
            (
                Stroke::Key(Key::ENTER) | Stroke::EnterAgain,
                Mode::Confirmed(_) | Mode::Warning(_),
            ) => Effect::None,
            (Stroke::Key(Key::ENTER), Mode::Browsing)
                if self.was_disarmed && self.prompt.is_some() =>
            {
                self.reset();
                Effect::NotArmed
            }
            (Stroke::Key(key), _) => self.handle_key(*key, pressed_at),
            (Stroke::LineEnd | Stroke::EnterAgain, _) => {
                (self.mode, self.was_disarmed) = (Mode::Browsing, true);
                if *stroke == Stroke::LineEnd { Effect::Burst } else { Effect::NotArmed }
            }
        }
    }

    fn handle_key(&mut self, key: Key, pressed_at: Instant) -> Effect {
        let letter = key.to_printable_char();
        let is_cancellation =
            key == Key::ESC && (self.are_letters_blocked || !matches!(self.mode, Mode::Browsing));
        if let Focus::Inbox { has_selection } = self.focus {
            if is_cancellation {
                self.reset();
                return Effect::None;
            }
            if let Some(Action::Decide(intent @ (Intent::Approve | Intent::Deny))) =
                Context::Waiting.action(key).filter(|_| has_selection)
            {
                self.reset();
                return Effect::ConfirmSelection(intent);
            }
            if Context::Inbox.action(key).is_some() {
                self.reset();
                return Effect::Navigate(key);
            }
        }
        let context = self.prompt.as_ref().map(|prompt| prompt.context);
        let action = context.and_then(|it| it.action(key).or(Context::Pending.action(key)));
        let is_first_letter = letter.is_none_or(|letter| {
            self.letters.is_empty() || (self.was_disarmed && self.letters.ends_with(letter))
        });
        let has_warning = self.prompt.as_ref().is_some_and(|prompt| prompt.has_warning);
        let arm = |intent: Intent| match intent {
            _ if has_warning && intent.starts_call() => Mode::Warning(intent),
            _ => Mode::Armed(intent),
        };
        let (intent, mode) = match (action, &self.mode) {
            (Some(Action::Decide(Intent::Approve)), Mode::Granting) => {
                (Intent::Grant, arm(Intent::Grant))
            }
            (Some(Action::ConfirmWarning), &Mode::Warning(intent)) => (intent, Mode::Armed(intent)),
            (Some(Action::Decide(intent)), Mode::Browsing) if is_first_letter => match intent {
                Intent::Grant => (intent, Mode::Granting),
                Intent::Deny => (intent, Mode::Reason(Box::default())),
                _ => (intent, arm(intent)),
            },
            (Some(Action::EditArguments), Mode::Browsing) if is_first_letter => {
                self.reset();
                self.letters.extend(letter);
                return Effect::OpenForm;
            }
            (Some(Action::Note), _) if is_first_letter || !matches!(self.mode, Mode::Browsing) => {
                self.letters.extend(letter);
                self.mode = Mode::Note(Box::default());
                return Effect::OpenNote;
            }
            _ => {
                if let Some(letter) = letter {
                    return self.redirect_text(&letter.to_string());
                }
                self.reset();
                return Effect::Navigate(key);
            }
        };
        // A key that was pressed before the prompt was drawn cannot be about it.
        self.was_disarmed = !self.prompt.as_ref().is_some_and(|prompt| {
            let was_visible = prompt.drawn_at.is_some_and(|drawn_at| pressed_at >= drawn_at);
            (was_visible || intent == Intent::Deny) && prompt.available.contains(&intent)
        });
        self.letters.extend(letter);
        self.are_letters_blocked = false;
        self.mode = if self.was_disarmed { Mode::Browsing } else { mode };
        match self.mode {
            Mode::Browsing => Effect::Unavailable(intent),
            Mode::Armed(intent) if intent.starts_call() => Effect::Armed,
            _ => Effect::None,
        }
    }

    fn handle_editor_stroke(&mut self, stroke: &Stroke) -> Effect {
        let is_submitted = matches!(stroke, Stroke::Key(Key::ENTER) | Stroke::LineEnd);
        match &mut self.mode {
            _ if *stroke == Stroke::Key(Key::ESC) => self.reset(),
            Mode::Note(editor) if is_submitted => {
                let note = editor.get_text().trim().into();
                self.reset();
                return Effect::SaveNote(note);
            }
            Mode::Note(editor) => _ = editor.handle_stroke(stroke),
            Mode::Reason(editor) => {
                editor.handle_stroke(stroke);
                let text = editor.get_text();
                let word_end = text.find(|c: char| !c.is_alphabetic());
                let suffix =
                    word_end.or(is_submitted.then_some(text.len())).map(|end| &text[..end]);
                let ambiguous =
                    AMBIGUOUS_SENTENCE_STARTS.split(' ').filter(|_| self.focus == Focus::Panel);
                let mut words = SENTENCE_STARTS.split(' ').chain(ambiguous);
                let letter = self.letters.chars().next_back();
                if letter.zip(suffix).is_some_and(|(letter, suffix)| {
                    words.any(|word| word.strip_prefix(letter) == Some(suffix))
                }) {
                    return self.redirect_text("");
                }
                if is_submitted {
                    return self.confirm(Intent::Deny);
                }
            }
            _ => {}
        }
        Effect::None
    }

    fn confirm(&mut self, intent: Intent) -> Effect {
        let Some(prompt) = &self.prompt else { return Effect::None };
        if prompt.is_refreshing && intent.starts_call() {
            self.mode = Mode::Confirmed(intent);
            return Effect::None;
        }
        let call_id = prompt.call_id.clone();
        let reason = self.get_editor().map_or_default(|editor| editor.get_text().trim().into());
        self.reset();
        self.prompt = None;
        Effect::Decide { call_id, intent, reason }
    }

    /// Handles `text`, which shows that the user is writing and not giving commands.
    pub fn redirect_text(&mut self, text: &str) -> Effect {
        if let Focus::Inbox { .. } = self.focus {
            self.reset();
            self.are_letters_blocked = true;
            return Effect::DiscardText;
        }
        self.is_redirecting = true;
        Effect::InsertText(self.release_focus() + text)
    }
}
