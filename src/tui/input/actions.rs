//! What keys and commands request.

/// Whatever a key or a command can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Accept,
    Acknowledge,
    Ask,
    Attach,
    Back,
    Bottom,
    Choice,
    Commands,
    Compact,
    ConfirmWarning,
    Copy,
    CopyPlainText,
    Cost,
    Decide(Intent),
    Detach,
    Down,
    Edit(Edit),
    EditArguments,
    EndOfInput,
    Export,
    ExternalEditor,
    Filter,
    Fork,
    GoOn,
    Help,
    History,
    Inbox,
    Inspect,
    Interrupt,
    Login,
    Model,
    Mouse,
    New,
    NewLine,
    Note,
    OpenConversation,
    PageDown,
    PageUp,
    Panel,
    Quit,
    Redraw,
    Reload,
    Rename,
    Results,
    Resume,
    Retry,
    Review,
    Revoke,
    Round(Toward),
    ScrollDetail(Toward),
    Search,
    Select(Toward),
    SelectAll,
    Send,
    Sort,
    Stop,
    Suspend,
    Theme,
    Thinking,
    ToggleDetail,
    ToggleSelection,
    Tools,
    Top,
    Up,
    Wire,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
    Backspace,
    Delete,
    CutWordLeft,
    CutWordRight,
    CutToStart,
    CutToEnd,
    Yank,
    Undo,
    Redo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toward {
    Older,
    Newer,
}

/// What a decision key requests. Each takes effect only after Enter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Approve,
    /// Approve, and allow the tool for the rest of the conversation.
    Grant,
    Deny,
    DenyAll,
    DiscardEdit,
    Happened,
    DidNotHappen,
    Retry,
    GoOn,
}

impl Intent {
    pub fn starts_call(self) -> bool {
        matches!(self, Self::Approve | Self::Grant | Self::Retry)
    }

    /// Whether it is available for a blocked call, and for one that is not fully visible.
    pub fn is_always_available(self) -> bool {
        matches!(self, Self::Deny | Self::DenyAll | Self::GoOn)
    }
}
