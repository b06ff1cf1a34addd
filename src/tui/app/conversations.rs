//! Opening, switching, forking and leaving conversations.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use super::state::{App, DirtyRegion};
use crate::{
    engine::{self, Command, Draft, Event, Failure, Transcript},
    model::{ConversationId, Entry},
    os,
    tui::{chat::Chat, composer::paths::parse_path, words},
};

/// Longer than the engine gives a tool to stop.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_EXPORT_NUMBER: u32 = 1000;

impl App {
    /// What the first request would otherwise wait for.
    pub(super) fn warm_up(&mut self) {
        self.load_draft();
        self.watch_tools();
        self.watch_history();
        self.load_title();
    }

    pub(super) fn load_title(&mut self) {
        let id = self.chat.get_id();
        self.spawn_task(self.engine.read_title(id.clone()), move |app, title| {
            if let (Ok(title), Some(chat)) = (title, app.find_chat(&id)) {
                chat.title = words::gist(&title);
                app.mark_dirty(DirtyRegion::All);
            }
        });
    }

    /// Resumes the conversation whose id is `text`, or else searches for `text`.
    pub(super) fn resume_or_pick(&mut self, text: &str) {
        let text = text.to_owned();
        self.spawn_task(self.engine.read_title(text.as_str().into()), |app, title| match title {
            Ok(_) => app.resume_conversation(text.into(), |_| {}),
            Err(_) => app.pick_conversation(&text),
        });
    }

    pub(super) fn find_chat(&mut self, id: &ConversationId) -> Option<&mut Chat> {
        self.background.iter_mut().chain([&mut self.chat]).find(|chat| chat.get_id() == *id)
    }

    pub(super) fn start_conversation(&mut self) {
        self.spawn_query(self.engine.open_conversation(None), |app, handle| {
            app.switch_to(Chat::new(handle, app.is_demo))
        });
    }

    /// Calls `on_open` once the conversation is on the screen.
    pub(super) fn resume_conversation(
        &mut self,
        id: ConversationId,
        on_open: impl FnOnce(&mut Self) + 'static,
    ) {
        if let Some(index) = self.background.iter().position(|chat| chat.get_id() == id) {
            let chat = self.background.remove(index);
            self.switch_to(chat);
        }
        if self.chat.get_id() == id {
            return on_open(self);
        }
        self.spawn_query(self.engine.open_conversation(Some(id.clone())), |app, handle| {
            if app.find_chat(&id).is_none() {
                app.background.push(Chat::new(handle, app.is_demo));
            }
            app.resume_conversation(id, on_open);
        });
    }

    fn switch_to(&mut self, chat: Chat) {
        self.focus_input();
        self.save_draft_before_leaving();
        let old = std::mem::replace(&mut self.chat, chat);
        self.background.extend(old.is_unfinished().then_some(old));
        self.composer.reset_draft();
        (self.saved_draft, self.has_switched_chat) = (None, true);
        self.warm_up();
        self.update_prompt();
        self.mark_dirty(DirtyRegion::All);
    }

    /// Switches to a fork that ends before the message at `seq`, and gives `on_open` that message.
    pub(super) fn fork_conversation(
        &mut self,
        seq: usize,
        on_open: impl FnOnce(&mut Self, Draft) + 'static,
    ) {
        self.spawn_query(
            self.engine.fork_conversation(self.chat.get_id(), seq),
            |app, (id, draft)| {
                app.resume_conversation(id, |app| on_open(app, draft));
            },
        );
    }

    pub(super) fn retry_reply(&mut self) {
        if self.chat.is_working() {
            return self.show_warning("Wait for this reply, or stop it with Esc.");
        }
        // No reply came, so there is none to keep apart in a fork.
        if matches!(
            self.chat.failure,
            Some(Failure::Request | Failure::Fatal | Failure::Setup | Failure::Unauthenticated)
        ) {
            return self.chat.send(Command::Continue);
        }
        let conversation = self.chat.get_conversation();
        let last =
            conversation.entries.iter().rposition(|it| matches!(it.entry, Entry::User { .. }));
        let Some(seq) = last else { return self.show_notice("There is no reply to retry yet.") };
        self.fork_conversation(seq, |app, draft| app.chat.send(Command::Send(draft)));
    }

    /// The conversation's id, if there is anything in it. If not, the user is told.
    fn get_stored_id(&mut self) -> Option<ConversationId> {
        let id = self.chat.get_conversation().is_stored().then(|| self.chat.get_id());
        self.report_error(id.ok_or("This conversation has no messages yet."))
    }

    pub(super) fn rename_conversation(&mut self, title: &str) {
        let Some(id) = self.get_stored_id() else { return };
        let notice = format!("This conversation is now called {title}.");
        self.spawn_query(self.engine.rename_conversation(id, title.into()), |app, ()| {
            app.show_notice(notice);
            app.load_title();
        });
    }

    pub(super) fn export_conversation(&mut self, name: &str) {
        let Some(id) = self.get_stored_id() else { return };
        let path =
            if name.is_empty() { format!("countersign-{id}.md").into() } else { parse_path(name) };
        self.spawn_query(
            self.engine.read_transcript(id, false),
            move |app, transcript: Transcript| {
                let is_json = path
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
                let text = if is_json {
                    format!("{:#}\n", transcript.to_json_document())
                } else {
                    transcript.to_markdown_file()
                };
                match write_new_file(&path, &text) {
                    Ok(path) => app.show_notice(format!(
                        "Saved as {}, with personal data masked.",
                        path.display()
                    )),
                    Err(error) => app.show_warning(format!(
                        "Cannot create {}: {error}. Try /export FILE.",
                        path.display()
                    )),
                }
            },
        );
    }

    /// Stops what is running, and keeps as drafts the messages that were not sent.
    /// The error holds any text that could not be kept, so that it is printed rather than lost.
    pub async fn leave(&mut self) -> anyhow::Result<()> {
        self.focus_input();
        let mut saves = Vec::from_iter(
            self.create_final_draft_save()
                .map(|save| (save, self.composer.editor.expand_text().into_owned())),
        );
        let mut chats: Vec<_> = self.background.iter_mut().chain([&mut self.chat]).collect();
        for chat in &mut chats {
            if chat.is_unfinished() {
                chat.send(Command::Shutdown);
            }
            chat.handle.close_conversation();
        }
        let receive_unsent_messages = async {
            for chat in chats {
                while let Some(event) = chat.handle.receive_event().await {
                    if let Event::Unsent(draft) = event {
                        saves.push((
                            self.engine.append_to_draft(chat.get_id(), draft.clone()),
                            draft.text,
                        ));
                    }
                }
            }
        };
        tokio::time::timeout(SHUTDOWN_TIMEOUT, receive_unsent_messages).await.ok();
        let mut failures: Vec<(engine::Error, String)> = vec![];
        for (save, text) in saves {
            failures.extend(
                save.await.err().filter(|_| !text.trim().is_empty()).map(|error| (error, text)),
            );
        }
        let Some((error, _)) = failures.first() else { return Ok(()) };
        let texts: Vec<_> = failures.iter().map(|(_, text)| text.as_str()).collect();
        anyhow::bail!("{error}\nWhat you typed could not be saved:\n{}", texts.join("\n"))
    }
}

/// Writes `path`, or `NAME-2.EXT` and so on if it exists. Returns the path that was written.
fn write_new_file(path: &Path, text: &str) -> io::Result<PathBuf> {
    let stem = path.file_stem().unwrap_or_default().display().to_string();
    let add_number = |number| {
        path.with_file_name(format!("{stem}-{number}"))
            .with_added_extension(path.extension().unwrap_or_default())
    };
    for candidate in [path.into()].into_iter().chain((2..=MAX_EXPORT_NUMBER).map(add_number)) {
        match os::private_file().write(true).create_new(true).open(&candidate) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && !candidate.is_dir() => {}
            file => return file?.write_all(text.as_bytes()).map(|()| candidate),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
