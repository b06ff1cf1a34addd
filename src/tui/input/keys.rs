//! The table of keys. It drives dispatch, the hint line, the help screen and `docs/keys.md`.

use crossterm::event::{KeyCode, KeyModifiers};

use super::{
    actions::{Action, Edit, Intent, Toward},
    key::{
        Key, create_alt_key, create_ctrl_key, create_key, create_letter_key, create_modified_key,
    },
};

/// Where a key has its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Input,
    Panel,
    Inbox,
    Waiting,
    Unknown,
    Pending,
    Chat,
    Anywhere,
    List,
    Page,
    Editing,
}

impl Context {
    pub const ALL: [(Self, &str); 11] = [
        (Self::Input, "In the input"),
        (Self::Panel, "In the panel"),
        (Self::Inbox, "In the inbox"),
        (Self::Waiting, "On a call that is waiting"),
        (Self::Unknown, "On a call whose outcome is unknown"),
        (Self::Pending, "On either"),
        (Self::Chat, "In the input or the panel"),
        (Self::Anywhere, "Anywhere"),
        (Self::List, "In a list or a page"),
        (Self::Page, "In a page"),
        (Self::Editing, "Wherever you type"),
    ];

    pub fn bindings(self) -> impl Iterator<Item = &'static Binding> {
        BINDINGS.iter().filter(move |binding| binding.context == self)
    }

    pub fn action(self, key: Key) -> Option<Action> {
        let key = key.to_latin();
        self.bindings().find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
    }

    /// The decisions that have a key here.
    pub fn intents(self) -> impl Iterator<Item = Intent> {
        self.bindings().filter_map(|binding| match binding.action {
            Action::Decide(intent) => Some(intent),
            _ => None,
        })
    }

    /// "Tab review · Enter send", for the given actions.
    pub fn hints(self, actions: &[Action]) -> Vec<(String, &'static str)> {
        let find = |action: &Action| {
            let all = self.bindings().chain(BINDINGS);
            all.into_iter().find(|binding| binding.action == *action)
        };
        let found = actions.iter().filter_map(find);
        found.map(|binding| (binding.keys[0].to_string(), binding.hint)).collect()
    }
}

impl Action {
    /// The first key that asks for it, as a person would name it.
    pub fn key(self) -> Option<String> {
        let binding = BINDINGS.iter().find(|binding| binding.action == self)?;
        Some(binding.keys[0].to_string())
    }
}

pub struct Binding {
    pub context: Context,
    pub keys: &'static [Key],
    pub action: Action,
    /// A word or two for the hint line.
    pub hint: &'static str,
    pub help: &'static str,
}

impl Binding {
    pub fn label(&self) -> String {
        self.keys.iter().map(Key::to_string).collect::<Vec<_>>().join(", ")
    }
}

const fn bind(
    context: Context,
    keys: &'static [Key],
    action: Action,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { context, keys, action, hint, help }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Action as A;
    use Context::{Anywhere, Chat, Editing, Inbox, Input, List, Page, Panel, Pending, Unknown, Waiting};
    use KeyCode::{BackTab, Backspace, Delete, Down, End, Enter, F, Home, Insert, Left, PageDown, PageUp, Right, Up};
    const CTRL: KeyModifiers = KeyModifiers::CONTROL;
    const ALT: KeyModifiers = KeyModifiers::ALT;
    const SHIFT: KeyModifiers = KeyModifiers::SHIFT;
    &[
        bind(Input, &[Key::TAB], A::Review, "review", "Complete a command or path, or go to the first call that waits"),
        bind(Input, &[Key::ENTER], A::Send, "send", "Send the message; while the model is busy it is queued"),
        bind(Input, &[Key::LINE_FEED, create_modified_key(ALT, Enter), create_modified_key(SHIFT, Enter)], A::NewLine, "new line", "Start a new line"),
        bind(Input, &[Key::ESC], A::Stop, "stop", "Stop the reply; asks first if a call waits or a high-risk call runs"),
        bind(Input, &[create_letter_key('/')], A::Commands, "commands", "List the commands, when typed first"),
        bind(Input, &[create_key(Up)], A::Up, "earlier", "Go up a line, then to earlier messages"),
        bind(Input, &[create_key(Down)], A::Down, "later", "Go down a line, then to later messages"),
        bind(Input, &[create_ctrl_key('g')], A::ExternalEditor, "editor", "Edit the message, or the open argument, in $VISUAL or $EDITOR"),
        bind(Input, &[create_ctrl_key('d')], A::EndOfInput, "quit", "Quit if the input is empty, else delete forwards"),

        bind(Panel, &[create_key(Up)], A::Up, "previous", "Select the call above"),
        bind(Panel, &[create_key(Down)], A::Down, "next", "Select the call below"),
        bind(Panel, &[create_key(Right)], A::Inspect, "details", "Open the call: arguments, result, decision, timing"),
        bind(Panel, &[Key::ENTER], A::Accept, "confirm", "Confirm what you chose, or open a finished call"),
        bind(Panel, &[Key::ESC, Key::TAB, create_key(BackTab)], A::Back, "back", "Go back to the input"),

        bind(Inbox, &[create_letter_key('j'), create_key(Down)], A::Down, "down", "Go to the next call"),
        bind(Inbox, &[create_letter_key('k'), create_key(Up)], A::Up, "up", "Go to the previous call"),
        bind(Inbox, &[create_key(PageDown)], A::PageDown, "page", "Go down a page of calls"),
        bind(Inbox, &[create_key(PageUp)], A::PageUp, "page up", "Go up a page of calls"),
        bind(Inbox, &[create_key(Home)], A::Top, "first", "Go to the first call"),
        bind(Inbox, &[create_key(End)], A::Bottom, "last", "Go to the last call"),
        bind(Inbox, &[create_letter_key(' '), create_key(Insert)], A::ToggleSelection, "select", "Select or deselect the call; y or n then decides the selection"),
        bind(Inbox, &[create_letter_key('a'), create_ctrl_key('a')], A::SelectAll, "all", "Select every listed call that has no mark"),
        bind(Inbox, &[create_letter_key('/'), create_ctrl_key('f')], A::Filter, "filter", "Filter the list"),
        bind(Inbox, &[create_letter_key('s'), create_ctrl_key('s')], A::Sort, "sort", "Choose the order"),
        bind(Inbox, &[create_letter_key('o'), create_ctrl_key('t')], A::OpenConversation, "conversation", "Read the call's conversation, and return from it"),
        bind(Inbox, &[create_letter_key('l')], A::Results, "results", "List what became of your decisions"),
        bind(Inbox, &[create_key(Right)], A::Inspect, "details", "Open the call in full"),
        bind(Inbox, &[create_letter_key('J'), create_modified_key(SHIFT, Down), create_ctrl_key('d')], A::ScrollDetail(Toward::Newer), "scroll", "Scroll the details down"),
        bind(Inbox, &[create_letter_key('K'), create_modified_key(SHIFT, Up), create_ctrl_key('u')], A::ScrollDetail(Toward::Older), "scroll up", "Scroll the details up"),
        bind(Inbox, &[Key::TAB], A::ToggleDetail, "zoom", "Give the details the whole screen, or restore the list"),
        bind(Inbox, &[Key::ESC], A::Back, "back", "Clear the selection or the filter, or close the inbox"),

        bind(Waiting, &[create_letter_key('y'), create_key(F(5))], A::Decide(Intent::Approve), "approve", "Approve it, then Enter"),
        bind(Waiting, &[create_letter_key('n'), create_key(F(6))], A::Decide(Intent::Deny), "deny", "Deny it: a reason if you like, then Enter"),
        bind(Waiting, &[create_letter_key('e'), create_key(F(7))], A::EditArguments, "edit", "Change its arguments, then review it again"),
        bind(Waiting, &[create_letter_key('u'), create_key(F(9))], A::Decide(Intent::DiscardEdit), "discard edit", "Discard your edit, then Enter"),
        bind(Waiting, &[create_letter_key('A')], A::Decide(Intent::Grant), "allow for this chat", "Approve it and allow the tool for this conversation, then y and Enter"),
        bind(Waiting, &[create_letter_key('D')], A::Decide(Intent::DenyAll), "deny all", "Deny all that wait in its conversation, then Enter"),

        bind(Unknown, &[create_letter_key('h'), create_key(F(5))], A::Decide(Intent::Happened), "happened", "Record that it happened, then Enter"),
        bind(Unknown, &[create_letter_key('d'), create_key(F(6))], A::Decide(Intent::DidNotHappen), "did not happen", "Record that it did not happen, then Enter"),
        bind(Unknown, &[create_letter_key('r'), create_key(F(7))], A::Decide(Intent::Retry), "retry", "Run it again with the same idempotency key, then Enter"),
        bind(Unknown, &[create_letter_key('g'), create_key(F(9))], A::Decide(Intent::GoOn), "go on", "Go on and settle it later, then Enter"),

        bind(Pending, &[create_letter_key('c'), create_key(F(8))], A::ConfirmWarning, "confirm", "Confirm its warning, between y or r and Enter"),
        bind(Pending, &[create_letter_key('#'), create_key(F(4))], A::Note, "note", "Write a note that is recorded with the approval or settlement"),

        bind(Chat, &[create_key(PageUp)], A::PageUp, "scroll up", "Scroll the chat up, or the call that you are reviewing"),
        bind(Chat, &[create_key(PageDown)], A::PageDown, "scroll", "Scroll it down"),
        bind(Chat, &[create_modified_key(CTRL, Home)], A::Top, "top", "Go to its start"),
        bind(Chat, &[create_modified_key(CTRL, End)], A::Bottom, "latest", "Go to its end"),
        bind(Chat, &[create_ctrl_key('x')], A::GoOn, "go on", "Go on after a stop; with a message queued, cancel calls that wait and send it"),
        bind(Chat, &[create_ctrl_key('f')], A::Search, "search", "Search this conversation"),
        bind(Chat, &[create_ctrl_key('r')], A::History, "history", "Find an earlier conversation"),
        bind(Chat, &[create_modified_key(ALT, Up), create_modified_key(SHIFT, Up)], A::Select(Toward::Older), "select", "Select an earlier message or code block"),
        bind(Chat, &[create_modified_key(ALT, Down), create_modified_key(SHIFT, Down)], A::Select(Toward::Newer), "select", "Select a later one"),
        bind(Chat, &[create_ctrl_key('t')], A::Thinking, "thinking", "Show or fold the model's thinking"),
        bind(Chat, &[create_ctrl_key('p')], A::Panel, "panel", "Widen, hide or restore the panel"),

        bind(Anywhere, &[create_key(F(1))], A::Help, "help", "Show every key and command"),
        bind(Anywhere, &[create_key(F(2))], A::Inbox, "inbox", "Open or close the inbox"),
        bind(Anywhere, &[create_key(F(3))], A::Acknowledge, "acknowledge", "Acknowledge the calls that failed after approval"),
        bind(Anywhere, &[create_ctrl_key('c')], A::Interrupt, "quit", "Close what is open, stop the reply, clear the draft, or quit"),
        bind(Anywhere, &[create_ctrl_key('q')], A::Quit, "quit", "Quit and keep the draft"),
        bind(Anywhere, &[create_ctrl_key('o')], A::Copy, "copy", "Copy the selection, the last reply, or the selected call as JSON"),
        bind(Anywhere, &[create_alt_key('o')], A::CopyPlainText, "copy text", "Copy the selection or the last reply as plain text"),
        bind(Anywhere, &[create_ctrl_key('z')], A::Suspend, "suspend", "Suspend; `fg` comes back"),
        bind(Anywhere, &[create_ctrl_key('l')], A::Redraw, "redraw", "Draw the screen again"),

        bind(List, &[create_key(Up), create_ctrl_key('p'), create_key(BackTab)], A::Up, "previous", "Go up"),
        bind(List, &[create_key(Down), create_ctrl_key('n'), Key::TAB], A::Down, "next", "Go down"),
        bind(List, &[create_key(PageUp)], A::PageUp, "page up", "Go up a page"),
        bind(List, &[create_key(PageDown)], A::PageDown, "page down", "Go down a page"),
        bind(List, &[Key::ENTER], A::Accept, "choose", "Choose"),
        bind(List, &[Key::ESC], A::Back, "close", "Close"),

        bind(Page, &[create_key(Home)], A::Top, "start", "Go to its start"),
        bind(Page, &[create_key(End)], A::Bottom, "end", "Go to its end"),
        bind(Page, &[Key::ENTER], A::Accept, "fold", "Fold or open the section or JSON value at the cursor"),
        bind(Page, &[create_key(Left)], A::Round(Toward::Older), "earlier", "In the wire view, show the request before"),
        bind(Page, &[create_key(Right)], A::Round(Toward::Newer), "later", "Show the one after"),

        bind(Editing, &[create_key(Left), create_ctrl_key('b')], A::Edit(Edit::Left), "", "Back a character"),
        bind(Editing, &[create_key(Right)], A::Edit(Edit::Right), "", "Forward a character"),
        bind(Editing, &[create_modified_key(CTRL, Left), create_modified_key(ALT, Left), create_alt_key('b')], A::Edit(Edit::WordLeft), "", "Back a word"),
        bind(Editing, &[create_modified_key(CTRL, Right), create_modified_key(ALT, Right), create_alt_key('f')], A::Edit(Edit::WordRight), "", "Forward a word"),
        bind(Editing, &[create_key(Home), create_ctrl_key('a')], A::Edit(Edit::LineStart), "", "To the start of the line"),
        bind(Editing, &[create_key(End), create_ctrl_key('e')], A::Edit(Edit::LineEnd), "", "To the end of the line"),
        bind(Editing, &[create_key(Backspace), create_ctrl_key('h'), create_modified_key(SHIFT, Backspace)], A::Edit(Edit::Backspace), "", "Delete the character before"),
        bind(Editing, &[create_key(Delete)], A::Edit(Edit::Delete), "", "Delete the character after"),
        bind(Editing, &[create_ctrl_key('w'), create_modified_key(ALT, Backspace), create_modified_key(CTRL, Backspace)], A::Edit(Edit::CutWordLeft), "", "Cut the word before"),
        bind(Editing, &[create_alt_key('d'), create_modified_key(CTRL, Delete)], A::Edit(Edit::CutWordRight), "", "Cut the word after"),
        bind(Editing, &[create_ctrl_key('u')], A::Edit(Edit::CutToStart), "", "Cut to the start of the line"),
        bind(Editing, &[create_ctrl_key('k')], A::Edit(Edit::CutToEnd), "", "Cut to the end of the line"),
        bind(Editing, &[create_ctrl_key('y')], A::Edit(Edit::Yank), "", "Put back what was cut"),
        bind(Editing, &[create_alt_key('z'), create_ctrl_key('7'), create_ctrl_key('-')], A::Edit(Edit::Undo), "undo", "Undo"),
        bind(Editing, &[create_alt_key('y')], A::Edit(Edit::Redo), "", "Redo"),
    ]
};
