//! The call that is put to the user, and how much of it has been displayed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    text::Line,
};
use serde_json::Value;
use tokio_util::sync::DropGuard;

use super::{
    detail::{PromptContent, format_prompt},
    footer::{FooterState, format_footer},
    form::Form,
    input_form::{InputForm, InputFormEffect},
};
use crate::{
    engine::{Approval, CallReview, Command, DecisionRequest, Preview, Review},
    model::{CallContext, CallId, CallState, ConversationId, InputResponse, Money},
    tui::{
        chrome::{self, cells},
        deferred::{Deferred, drop_in_background, is_large},
        input::{
            actions::Intent,
            editor::draw_box,
            guard::{DisplayedPrompt, Focus, Guard},
            keys::Context,
            strokes::Stroke,
        },
        page::Motion,
        theme::Theme,
        words, wrap,
    },
};

/// With less room than this, a call that does not fit whole cannot be approved.
const MIN_ROWS: usize = 6;
const MIN_COLUMNS: u16 = 26;
/// Always reserved, so that the footer's text cannot change what fits.
const FOOTER_ROWS: u16 = 3;
/// An older preview is fetched again before an approval.
const PREVIEW_MAX_AGE: Duration = Duration::from_secs(2);

/// Identifies the call of a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PromptSubject {
    pub call_id: CallId,
    pub conversation: ConversationId,
    pub state: CallState,
}

/// What the user has prepared for a call, and has not yet decided.
#[derive(Clone, Debug, Default)]
pub struct CallDraft {
    pub edit: Option<Arc<Value>>,
    pub note: String,
}

pub struct Prompt {
    pub subject: PromptSubject,
    pub form: Option<Form>,
    /// The question of a paused call's server, and its number.
    input: Option<(InputForm, u32)>,
    /// Why the call exists. Only the inbox loads it.
    pub context: Option<CallContext>,
    /// Dropping a task's guard cancels it.
    pub review_task: Option<DropGuard>,
    pub preview_task: Option<DropGuard>,
    pub context_task: Option<DropGuard>,
    draft: CallDraft,
    /// `None` until the review of the current arguments has arrived.
    review: Option<Result<Arc<CallReview>, String>>,
    preview: Option<Arc<Preview>>,
    previewed_at: Instant,
    /// Counts the changes to what is being decided.
    revision: u64,
    /// The lines of this revision, and their width.
    layout: Option<(u16, Deferred<Vec<Line<'static>>>)>,
    /// Replaces `layout` once it is ready, after a change that does not affect the decision.
    next_layout: Option<Deferred<Vec<Line<'static>>>>,
    is_layout_stale: bool,
    top: usize,
    page_rows: usize,
    /// When this revision was first drawn with enough room.
    drawn_at: Option<Instant>,
    has_enough_room: bool,
}

/// Whether two reviews ask for the same decision. Limit totals and the states of earlier calls
/// may differ: they change whenever another call runs. Takes time for a large call.
pub fn is_same_decision(old: &Review, new: &Review) -> bool {
    let normalize = |review: &Review| {
        let mut review = review.clone();
        review.earlier_calls.fill(String::new());
        review.verdict.iter_mut().for_each(|verdict| verdict.rooms.clear());
        review
    };
    normalize(old) == normalize(new)
}

impl Prompt {
    pub fn new(subject: PromptSubject, draft: CallDraft) -> Self {
        Self {
            subject,
            form: None,
            input: None,
            context: None,
            review_task: None,
            preview_task: None,
            context_task: None,
            draft,
            review: None,
            preview: None,
            previewed_at: Instant::now(),
            revision: 0,
            layout: None,
            next_layout: None,
            is_layout_stale: false,
            top: 0,
            page_rows: 1,
            drawn_at: None,
            has_enough_room: true,
        }
    }

    pub fn get_review(&self) -> Option<&Arc<CallReview>> {
        self.review.as_ref()?.as_ref().ok()
    }

    pub fn get_draft(&self) -> &CallDraft {
        &self.draft
    }

    pub fn is_preview_stale(&self) -> bool {
        self.previewed_at.elapsed() > PREVIEW_MAX_AGE
    }

    pub fn is_layout_pending(&self) -> bool {
        self.next_layout.is_some()
            || self.layout.as_ref().is_some_and(|(_, lines)| lines.is_pending())
    }

    pub fn set_review(&mut self, review: Result<Arc<CallReview>, String>, is_same_decision: bool) {
        let is_same_error =
            matches!((&self.review, &review), (Some(Err(old)), Err(new)) if old == new);
        let is_display_equal =
            self.get_review().zip(review.as_ref().ok()).is_some_and(|(old, new)| {
                (&old.review.verdict, &old.review.earlier_calls, &old.review.quorum_status)
                    == (&new.review.verdict, &new.review.earlier_calls, &new.review.quorum_status)
            });
        if let Ok(CallReview { call, .. }) = review.as_deref()
            && let Some(request) = call.get_input_request()
            && self.input.as_ref().is_none_or(|(_, number)| *number != call.question_count)
        {
            self.input = Some((InputForm::new(request.clone()), call.question_count));
            self.increment_revision();
        }
        drop_in_background(self.review.replace(review));
        self.review_task = None;
        self.is_layout_stale |= !is_display_equal;
        if !is_same_decision && !is_same_error {
            self.increment_revision();
        }
    }

    /// Nothing can be approved until `set_review` gives the review of the new arguments.
    pub fn discard_review(&mut self) {
        drop_in_background((self.review.take(), self.preview.take()));
        (self.form, self.review_task, self.preview_task) = (None, None, None);
        self.increment_revision();
    }

    pub fn set_draft(&mut self, draft: CallDraft) {
        drop_in_background(std::mem::replace(&mut self.draft, draft));
        self.is_layout_stale = true;
    }

    /// A result that differs from the displayed one is a change. A further failure is not.
    pub fn set_preview(&mut self, preview: Option<Preview>) {
        let get_digest =
            |preview: &Option<Arc<Preview>>| preview.as_ref().and_then(|it| it.digest.clone());
        let old = std::mem::replace(&mut self.preview, preview.map(Arc::new));
        (self.preview_task, self.previewed_at) = (None, Instant::now());
        self.is_layout_stale |= self.preview.is_some();
        if get_digest(&old) != get_digest(&self.preview) {
            self.increment_revision();
        }
        drop_in_background(old);
    }

    /// Opens the editor of the arguments, or of a paused call's answer.
    pub fn open_form(&mut self) {
        match &mut self.input {
            Some((form, _)) => form.open_form(),
            None => self.form = self.get_review().map(|it| Form::new(it.review.args.clone())),
        }
    }

    pub fn close_form(&mut self) {
        self.form = None;
        self.input.iter_mut().for_each(|(form, _)| form.close_form());
    }

    pub fn list_form_hints(&self) -> Option<Vec<(String, &'static str)>> {
        let input_form = self.input.as_ref().filter(|(form, _)| form.is_open());
        input_form
            .map(|(form, _)| form.list_hints())
            .or_else(|| Some(self.form.as_ref()?.list_hints()))
    }

    /// `None` unless the form of a paused call is open.
    pub fn handle_input_form_stroke(&mut self, stroke: &Stroke) -> Option<InputFormEffect> {
        let (form, _) = self.input.as_mut().filter(|(form, _)| form.is_open())?;
        let effect = form.handle_stroke(stroke);
        self.increment_revision();
        Some(effect)
    }

    pub fn create_answer(&self, response: InputResponse) -> Option<Command> {
        let request = DecisionRequest::Answer { question_number: self.input.as_ref()?.1, response };
        Some(Command::Decide { call: self.subject.call_id.clone(), request })
    }

    fn increment_revision(&mut self) {
        self.revision += 1;
        self.drawn_at = None;
        self.discard_layout();
    }

    pub fn discard_layout(&mut self) {
        (self.layout, self.next_layout) = (None, None);
    }

    /// Something else is on the screen in its place.
    pub fn mark_hidden(&mut self) {
        self.drawn_at = None;
    }

    pub fn get_key_context(&self) -> Context {
        if self.subject.state == CallState::Unknown { Context::Unknown } else { Context::Waiting }
    }

    /// Why the user cannot decide this way at present.
    pub fn find_blocking_reason(&self, intent: Intent) -> Option<&str> {
        let review = match &self.review {
            _ if intent == Intent::DiscardEdit => {
                return self.draft.edit.is_none().then_some("The call has not been edited.");
            }
            _ if intent.is_always_available() => return None,
            None => return Some("The call is still loading."),
            Some(Err(error)) => return intent.starts_call().then_some(error),
            Some(Ok(review)) => &review.review,
        };
        match &review.blocking_reason {
            _ if review.is_process_alive => Some("Its process may still be at work."),
            Some(reason) if intent.starts_call() => Some(reason),
            _ if !self.has_enough_room => Some("The screen is too small to show the call."),
            _ if let Some((form, _)) = &self.input => match intent {
                Intent::Approve => form.get_validation_error(),
                _ => Some("The call has started, and waits for an answer."),
            },
            _ if intent == Intent::Grant && !review.is_grantable => Some(
                "A rule, limit or warning asks about this call, so its tool cannot be allowed.",
            ),
            _ => None,
        }
    }

    pub fn describe_display(&self) -> DisplayedPrompt {
        let is_available = |&intent: &Intent| {
            self.find_blocking_reason(intent).is_none()
                && (self.drawn_at.is_some() || intent.is_always_available())
        };
        DisplayedPrompt {
            call_id: self.subject.call_id.to_string(),
            revision: self.revision,
            drawn_at: self.drawn_at,
            context: self.get_key_context(),
            available: self.get_key_context().intents().filter(is_available).collect(),
            has_warning: self.input.is_none()
                && self.get_review().is_some_and(|it| !it.review.warnings.is_empty()),
            is_refreshing: self.preview_task.is_some() && self.preview.is_some(),
        }
    }

    /// The command for a decision that the guard has confirmed, with any warning.
    pub fn create_command(&self, intent: Intent, reason: String) -> Option<Command> {
        let create_confirmation = || Some(self.get_review()?.review.create_confirmation(true));
        let note = self.draft.note.clone();
        let request = match intent {
            Intent::DiscardEdit => return None,
            Intent::Approve if let Some((form, _)) = &self.input => {
                return self.create_answer(InputResponse::Accept(form.get_values().clone()));
            }
            Intent::Deny if self.input.is_some() => {
                return self.create_answer(InputResponse::Decline);
            }
            Intent::DenyAll => return Some(Command::DenyAll { reason }),
            Intent::GoOn => return Some(Command::SkipPendingCalls),
            Intent::Approve | Intent::Grant => DecisionRequest::Approve(Approval {
                edit: self.draft.edit.as_deref().cloned(),
                note,
                confirmation: create_confirmation()?,
                grant: intent == Intent::Grant,
            }),
            Intent::Deny => {
                DecisionRequest::Deny { reason: if reason.is_empty() { note } else { reason } }
            }
            Intent::Happened => DecisionRequest::Resolve { happened: true, note },
            Intent::DidNotHappen => DecisionRequest::Resolve { happened: false, note },
            Intent::Retry => DecisionRequest::Retry(create_confirmation()?),
        };
        Some(Command::Decide { call: self.subject.call_id.clone(), request })
    }

    /// The summary and the amount, for the list of results.
    pub fn summarize_call(&self) -> (String, Option<Money>) {
        let Some(CallReview { call, review, .. }) = self.get_review().map(Arc::as_ref) else {
            return (format!("call {}", self.subject.call_id), None);
        };
        let format_call = || format!("{} ({})", call.tool, words::brief(&review.args).join(", "));
        (review.summary.as_deref().map_or_else(format_call, words::gist), review.money.clone())
    }

    pub fn scroll(&mut self, motion: Motion) {
        self.top = motion.apply_motion(self.top, self.page_rows);
    }

    /// `None` while the review or its layout is pending.
    fn poll_lines(&mut self, width: u16, theme: &Theme) -> Option<&[Line<'static>]> {
        if self.layout.as_ref().is_some_and(|(layout_width, _)| *layout_width != width) {
            self.discard_layout();
        }
        if std::mem::take(&mut self.is_layout_stale) || self.layout.is_none() {
            let review = self.review.clone()?;
            let is_large = review
                .as_ref()
                .is_ok_and(|it| is_large(&it.review.args) || is_large(&it.call.args))
                || self.preview.as_ref().is_some_and(|it| it.result.as_ref().is_ok_and(is_large));
            let content = PromptContent {
                review,
                preview: self.preview.clone(),
                note: self.draft.note.clone(),
                question: self
                    .input
                    .as_ref()
                    .map(|(form, _)| form.format_request(width.into(), theme)),
            };
            let theme = theme.clone();
            let lines = Deferred::compute_value(is_large, move || {
                format_prompt(&content, width.into(), &theme)
            });
            match self.layout {
                Some(_) => self.next_layout = Some(lines),
                None => self.layout = Some((width, lines)),
            }
        }
        if let Some(lines) = self.next_layout.take_if(|lines| lines.poll_value().is_some()) {
            self.layout = Some((width, lines));
        }
        self.layout.as_mut()?.1.poll_value().map(|lines| &lines[..])
    }

    /// The rows that would show all of it.
    pub fn measure_height(&mut self, width: u16, theme: &Theme) -> u16 {
        cells(self.poll_lines(width, theme).map_or(MIN_ROWS, <[_]>::len))
            .saturating_add(FOOTER_ROWS)
    }

    /// `appendix` scrolls with the prompt. Returns the caret's cell, if something is being typed.
    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        appendix: &[Line<'static>],
        guard: &mut Guard,
        theme: &Theme,
    ) -> Option<Position> {
        if let Some(form) = &mut self.form {
            self.drawn_at = None;
            return form.draw(buffer, area, theme);
        }
        if let Some((form, _)) = self.input.as_mut().filter(|(form, _)| form.is_open()) {
            self.drawn_at = None;
            return form.draw_form(buffer, area, theme);
        }
        let prompt_rows = self.poll_lines(area.width, theme).map(<[_]>::len);
        let room = usize::from(area.height.saturating_sub(FOOTER_ROWS));
        self.has_enough_room =
            area.width >= MIN_COLUMNS && room >= prompt_rows.unwrap_or(0).min(MIN_ROWS);
        let is_visible = self.has_enough_room && prompt_rows.is_some();
        self.drawn_at = is_visible.then(|| self.drawn_at.unwrap_or_else(Instant::now));

        let footer =
            format_footer(&self.describe_footer(prompt_rows.is_some()), guard, area.width, theme);
        let editor_rows = guard
            .get_editor()
            .map_or(0, |it| it.measure_height(area.width.saturating_sub(2).max(1), 3));
        let row_count = prompt_rows.map_or(1, |rows| rows + appendix.len());
        // On a tall screen the keys stay close to what they decide.
        let (area, _) = chrome::split_top(
            area,
            cells(row_count + 2 + footer.len()).saturating_add(editor_rows),
        );
        let (area, editor_area) = chrome::split_bottom(area, editor_rows);
        let (area, footer_area) = chrome::split_bottom(area, cells(footer.len()));
        let (body, status_area) = chrome::split_bottom(area, 1);
        if prompt_rows.is_some() {
            self.page_rows = usize::from(body.height).max(1);
            self.top = self.top.min(row_count.saturating_sub(self.page_rows));
        }
        let top = self.top;
        match self.poll_lines(area.width, theme).filter(|_| prompt_rows.is_some()) {
            Some(lines) => {
                let visible = lines.iter().chain(appendix).skip(top).take(body.height.into());
                chrome::draw_lines(buffer, body, &visible.cloned().collect::<Vec<_>>());
                let below = row_count.saturating_sub(top + usize::from(body.height));
                let is_call_cut = top > 0 || below > appendix.len();
                let style = if is_call_cut { theme.warning } else { theme.muted };
                wrap::paint(
                    buffer,
                    status_area,
                    &format_scroll_status(top, below, guard.get_focus()),
                    style,
                );
            }
            None => _ = wrap::paint(buffer, body, "Loading the call…", theme.muted),
        }
        chrome::draw_lines(buffer, footer_area, &footer);
        draw_box(buffer, editor_area, guard.get_editor()?, theme)
    }

    fn describe_footer(&self, is_loaded: bool) -> FooterState<'_> {
        let review = self.get_review();
        let context = self.get_key_context();
        FooterState {
            tool: review.map_or("", |review| &review.call.tool),
            context,
            is_loaded,
            is_edited: self.draft.edit.is_some(),
            has_question: self.input.is_some(),
            awaits_preview: self.preview.is_none()
                && review.is_some_and(|it| it.review.has_preview),
            blocked: context
                .intents()
                .filter_map(|it| Some((it, self.find_blocking_reason(it)?)))
                .collect(),
        }
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        drop_in_background((self.review.take(), self.preview.take(), self.draft.edit.take()));
    }
}

fn format_scroll_status(above: usize, below: usize, focus: Focus) -> String {
    let (up_key, down_key) = match focus {
        Focus::Input => ("PgUp", "Tab, PgDn"),
        Focus::Panel => ("PgUp", "PgDn"),
        Focus::Inbox { .. } => ("K", "J, or Tab to zoom"),
    };
    match (above, below) {
        (0, 0) if focus == Focus::Input => "Press Tab to decide:".into(),
        (0, 0) => String::new(),
        (_, 0) => format!("↑ {above} more above · {up_key}"),
        _ => format!("↓ {below} more below · {down_key}"),
    }
}
