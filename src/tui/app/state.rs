//! The chat's state. It changes through `handle_input`, `receive_messages` and `run_timers`.

use std::{
    collections::{HashMap, VecDeque},
    fmt::Display,
    sync::{Arc, mpsc},
};

use ratatui::layout::Position;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::DropGuard;

use super::{
    appearance::Appearance,
    layout::Layout,
    pages,
    timers::{Timer, Timers},
};
use crate::{
    config::Config,
    engine::{self, DecisionRequest, Draft, EngineHandle, Reply, ToolList, WritePause},
    model::{CallId, ConversationId, InboxItem, Level},
    tui::{
        chat::Chat,
        composer::Composer,
        inbox::{BulkDialog, InboxList, InboxView, Outcomes},
        input::guard::Guard,
        overlay::Overlay,
        panel::{CallDraft, Prompt},
    },
};

/// Applies a finished task's result to the app.
pub type TaskResult = Box<dyn FnOnce(&mut App)>;

#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub struct App {
    pub(super) engine: EngineHandle,
    pub(super) has_endpoint: bool,
    pub(super) is_demo: bool,
    pub(super) has_switched_chat: bool,
    /// The configuration whose `[ui]` settings are applied.
    pub(super) config: Arc<Config>,
    pub(super) chat: Chat,
    /// Conversations that are not displayed and are still working.
    pub(super) background: Vec<Chat>,
    pub(super) composer: Composer,
    /// The chat's draft as the history has it, once that has been read.
    pub(super) saved_draft: Option<Draft>,
    /// The last save failed, so the next one writes every part.
    pub(super) has_draft_save_failed: bool,
    pub(super) has_loaded_messages: bool,
    pub(super) overlays: Vec<Overlay>,
    /// Replaces the hints until the next key.
    pub(super) notice: Option<(Level, String)>,

    pub(super) guard: Guard,
    pub(super) prompt: Option<Prompt>,
    pub(super) call_drafts: HashMap<CallId, CallDraft>,
    /// An index of the conversation's calls, while the panel has focus.
    pub(super) selected_call: Option<usize>,
    /// The selection has advanced to the next call by itself, and no key has been pressed since.
    pub(super) has_advanced: bool,
    pub(super) inbox: Option<InboxScreen>,
    pub(super) inbox_list: InboxList,
    /// The number of pending calls in other conversations.
    pub(super) other_pending_count: usize,
    pub(super) outcomes: Outcomes,
    /// The confirmed decisions that are still to be sent, and the call of the last one sent.
    pub(super) bulk_queue: VecDeque<(Arc<InboxItem>, DecisionRequest)>,
    pub(super) last_bulk_call: Option<CallId>,

    pub(super) appearance: Appearance,
    /// The layout of the last frame.
    pub(super) layout: Layout,
    pub(super) caret: Option<Position>,
    pub(super) dirty_region: DirtyRegion,
    /// False also if the terminal does not report focus.
    pub(super) has_terminal_focus: bool,
    pub(super) timers: Timers,
    pub(super) picker_query_task: Option<DropGuard>,
    pub(super) picker_preview_task: Option<DropGuard>,
    /// The chat's tools and servers, once they have been loaded.
    pub(super) tools: ToolList,
    pub(super) tool_watch: Option<DropGuard>,
    pub(super) history_watch: Option<DropGuard>,
    pub(super) task_results: (UnboundedSender<TaskResult>, UnboundedReceiver<TaskResult>),
    pub(super) requests: Vec<Request>,
    pub(super) exit: Option<anyhow::Result<Exit>>,
}

/// The inbox while it is open.
#[derive(Default)]
pub(super) struct InboxScreen {
    pub view: InboxView,
    /// With the task that reviews its calls.
    pub bulk_dialog: Option<(BulkDialog, DropGuard)>,
    pub load_task: Option<DropGuard>,
    /// The history changed during the running load.
    pub needs_reload: bool,
}

/// What only the owner of the terminal can do.
pub enum Request {
    Ring,
    Notify(String),
    Copy(String),
    Mouse(bool),
    Refresh,
    Suspend,
    /// The reader thread pauses until `reader_pause` is dropped.
    Edit {
        text: String,
        reader_pause: mpsc::Sender<()>,
    },
}

pub enum Exit {
    Quit,
    ToDemo,
}

/// The part of the screen that is out of date. Typing and streaming redraw only their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DirtyRegion {
    None,
    Input,
    /// The end of the transcript.
    StreamedText,
    Chat,
    All,
}

impl App {
    /// Does only what the first frame needs. `Timer::WarmUp` does the rest.
    pub async fn open_chat(
        engine: EngineHandle,
        id: Option<ConversationId>,
        is_demo: bool,
    ) -> engine::Result<Box<Self>> {
        let handle = engine.open_conversation(id).await?;
        let has_endpoint = engine.has_endpoint(handle.get_conversation().metadata.clone()).await?;
        let mut app = Box::new(Self {
            engine,
            has_endpoint,
            is_demo,
            has_switched_chat: false,
            config: handle.get_config().clone(),
            chat: Chat::new(handle, is_demo),
            background: vec![],
            composer: Composer::default(),
            saved_draft: None,
            has_draft_save_failed: false,
            has_loaded_messages: false,
            overlays: vec![],
            notice: None,
            guard: Guard::default(),
            prompt: None,
            call_drafts: HashMap::new(),
            selected_call: None,
            has_advanced: false,
            inbox: None,
            inbox_list: InboxList::default(),
            other_pending_count: 0,
            outcomes: Outcomes::default(),
            bulk_queue: VecDeque::new(),
            last_bulk_call: None,
            appearance: Appearance::detect_appearance(),
            layout: Layout::default(),
            caret: None,
            dirty_region: DirtyRegion::All,
            has_terminal_focus: false,
            timers: Timers::default(),
            picker_query_task: None,
            picker_preview_task: None,
            tools: ToolList::default(),
            tool_watch: None,
            history_watch: None,
            task_results: unbounded_channel(),
            requests: vec![],
            exit: None,
        });
        app.apply_ui_settings();
        if !has_endpoint && !app.chat.get_conversation().is_stored() {
            app.open_login();
        }
        app.update_prompt();
        app.timers.set(Timer::WarmUp);
        Ok(app)
    }

    pub fn pause_writes(&self) -> Reply<WritePause> {
        self.engine.pause_writes()
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }

    pub fn take_exit(&mut self) -> Option<anyhow::Result<Exit>> {
        self.exit.take()
    }

    /// Further keys must wait until the event loop has handled a request or an exit.
    pub fn needs_terminal(&self) -> bool {
        !self.requests.is_empty() || self.exit.is_some()
    }

    pub fn is_dirty(&self) -> bool {
        self.dirty_region != DirtyRegion::None
    }

    pub(super) fn list_chats(&self) -> impl Iterator<Item = &Chat> {
        self.background.iter().chain([&self.chat])
    }

    pub(super) fn mark_dirty(&mut self, region: DirtyRegion) {
        let is_only_region = [DirtyRegion::None, region].contains(&self.dirty_region);
        self.dirty_region = if is_only_region { region } else { DirtyRegion::All };
    }

    pub(super) fn push_request(&mut self, request: Request) {
        self.requests.push(request);
        self.mark_dirty(DirtyRegion::All);
    }

    pub(super) fn show_notice(&mut self, text: impl Display) {
        self.notice = Some((Level::Info, text.to_string()));
        self.mark_dirty(DirtyRegion::All);
    }

    pub(super) fn show_warning(&mut self, text: impl Display) {
        self.notice = Some((Level::Warning, text.to_string()));
        self.mark_dirty(DirtyRegion::All);
    }

    /// An unusable configuration or history ends the program if the first chat finds it.
    pub(super) fn report_startup_error(&mut self, error: engine::Error) {
        if self.has_switched_chat {
            self.report_error::<()>(Err(error));
        } else {
            self.exit = Some(Err(error.into()));
        }
    }

    /// Shows the error, on a page of its own if it has several lines.
    pub(super) fn report_error<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => format!("{error:#}"),
        };
        if error.trim_end().contains('\n') {
            self.open_overlay(Overlay::Page(pages::create_error_page(&error)));
        } else {
            self.show_warning(error);
        }
        None
    }
}
