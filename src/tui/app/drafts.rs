//! Loading and saving the draft, so that it is never lost.

use super::{
    state::{App, DirtyRegion},
    timers::Timer,
};
use crate::{
    engine::{Draft, Reply},
    model::Level,
};

impl App {
    pub(super) fn restore_draft(&mut self, draft: Draft) {
        self.composer.restore_draft(draft);
        self.timers.set(Timer::SaveDraft);
        self.mark_dirty(DirtyRegion::All);
    }

    pub(super) fn load_draft(&mut self) {
        let (id, is_stored) = (self.chat.get_id(), self.chat.get_conversation().is_stored());
        self.chat.draft_lease = None;
        self.spawn_task(self.engine.load_draft(id.clone(), is_stored), move |app, result| {
            match result {
                Ok((draft, lease)) if app.chat.get_id() == id && app.saved_draft.is_none() => {
                    if draft != Draft::default() {
                        app.restore_draft(draft.clone());
                    }
                    (app.saved_draft, app.chat.draft_lease) = (Some(draft), Some(lease));
                }
                Ok(_) => {}
                Err(error) => app.report_startup_error(error),
            }
        });
    }

    pub(super) fn save_draft(&mut self) {
        if self.saved_draft.is_none() && !self.composer.is_blank() {
            // Saving now would overwrite the stored draft, which is still being read.
            return self.timers.set(Timer::SaveDraft);
        }
        let save = self.create_draft_save();
        self.watch_draft_save(save);
    }

    pub(super) fn save_draft_before_leaving(&mut self) {
        let save = self.create_final_draft_save();
        self.watch_draft_save(save);
    }

    /// For the last save of this chat's draft, which cannot wait for the stored one to be read.
    pub(super) fn create_final_draft_save(&mut self) -> Option<Reply<()>> {
        let text = self.composer.editor.expand_text();
        match &mut self.saved_draft {
            None if self.composer.is_blank() => return None,
            None => {
                let draft = Draft {
                    attachments: self.composer.attachments.clone(),
                    ..text.as_ref().into()
                };
                return Some(self.engine.append_to_draft(self.chat.get_id(), draft));
            }
            // An earlier save may still fail, so the text is written again.
            Some(saved) if saved.text == text => saved.text.clear(),
            Some(_) => {}
        }
        self.create_draft_save()
    }

    /// Saves the parts that differ from `saved_draft`, if any.
    fn create_draft_save(&mut self) -> Option<Reply<()>> {
        let saved = self.saved_draft.as_mut()?;
        let has_failed = std::mem::take(&mut self.has_draft_save_failed);
        let (text, attachments) = (self.composer.editor.expand_text(), &self.composer.attachments);
        let text = (has_failed || saved.text != text).then(|| {
            (*text).clone_into(&mut saved.text);
            text.into_owned()
        });
        let attachments = (has_failed || saved.attachments != *attachments).then(|| {
            saved.attachments.clone_from(attachments);
            attachments.clone()
        });
        (text.is_some() || attachments.is_some())
            .then(|| self.engine.save_draft(self.chat.get_id(), text, attachments))
    }

    fn watch_draft_save(&self, save: Option<Reply<()>>) {
        let Some(save) = save else { return };
        self.spawn_task(save, |app, result| {
            let Err(error) = result else { return };
            app.has_draft_save_failed = true;
            // On a full disk, the failure of a message or a decision matters more.
            if matches!(app.notice, None | Some((Level::Info, _))) {
                app.show_warning(format!("The draft is not saved: {error}"));
            }
        });
    }
}
