//! What each list offers, and what choosing from it does.

use super::{
    pages,
    state::{App, DirtyRegion},
};
use crate::{
    engine::{self, ListedConversation, Model, ServerState},
    model::{ConversationSummary, Entry, ListOptions},
    text::count,
    tui::{
        overlay::{Item, Overlay, Pick, Picker},
        theme::{AUTOMATIC, Theme},
        words, wrap,
    },
};

const MAX_LISTED_CONVERSATIONS: usize = 200;
/// Starts the key of a server's row. No tool's name has a space.
const SERVER_KEY_PREFIX: &str = "server ";

impl App {
    fn open_picker(&mut self, picker: Picker) {
        self.open_overlay(Overlay::Picker(Box::new(picker)));
        self.handle_picker_query();
    }

    pub(super) fn pick_conversation(&mut self, query: &str) {
        self.open_picker(Picker::new(Pick::Conversation, vec![]).with_query(query));
    }

    pub(super) fn pick_theme(&mut self) {
        let names = [AUTOMATIC.into()].into_iter().chain(Theme::list_names(self.engine.get_home()));
        let note =
            |name: &str| if name == AUTOMATIC { "dark or light, as the terminal is" } else { "" };
        let items = names.map(|name| Item::new(&name, note(&name))).collect();
        let before = self.appearance.theme_name.clone();
        self.open_picker(
            Picker::new(Pick::Theme { before: before.clone() }, items).starting_at(&before),
        );
    }

    pub(super) fn pick_choice(&mut self) {
        let mut items = vec![
            Item::new("auto", "the model decides"),
            Item::new("any", "it must call some tool"),
            Item::new("none", "no tool runs"),
        ];
        items
            .extend(self.tools.tools.iter().map(|tool| Item::new(&tool.name, "it must call this")));
        let current = self.chat.get_conversation().tool_choice.to_string();
        self.open_picker(Picker::new(Pick::Choice, items).starting_at(&current));
    }

    pub(super) fn pick_model(&mut self) {
        if !self.has_endpoint {
            return self.open_login();
        }
        let models = self.engine.list_models(self.chat.get_conversation().metadata.clone());
        let fetch = self.spawn_cancellable(models, |app, models| app.show_models(&models));
        let mut picker = Picker::new(Pick::Model { _fetch: fetch }, vec![]);
        picker.if_empty = "Asking the endpoint for its models…".into();
        self.open_picker(picker);
    }

    pub(super) fn show_models(&mut self, models: &Result<Vec<Model>, engine::Error>) {
        let current = self.chat.get_conversation().model.clone();
        let Some(picker) = self.find_picker().filter(|it| matches!(it.kind, Pick::Model { .. }))
        else {
            return;
        };
        let why = models.as_ref().err().map_or_default(|error| format!("{error}\n"));
        picker.if_empty = format!("{why}No model is listed for this. Type an id, then Enter.");
        let item = |model: &Model| {
            let note = if model.deprecated { "deprecated" } else { &model.name };
            Item::new(&model.id, if model.id == current { "in use" } else { note })
        };
        picker.fill(models.iter().flatten().map(item).collect(), Some(&current));
        self.mark_dirty(DirtyRegion::All);
    }

    /// With one of the user's messages selected in the chat, there is nothing to ask.
    pub(super) fn pick_message(&mut self) {
        let conversation = self.chat.get_conversation();
        let selected = self.chat.transcript.selected_message(conversation);
        let items = conversation.entries.iter().rev().filter_map(|record| match &record.entry {
            Entry::User { text, .. } => Some(Item {
                key: record.seq.to_string(),
                label: words::gist(&conversation.vault.reveal(text)),
                note: words::when(record.at),
            }),
            _ => None,
        });
        let items: Vec<_> = items.collect();
        match selected {
            Some(seq) => self.edit_message(seq),
            None if items.is_empty() => self.show_notice("There is no message to go back to yet."),
            None => self.open_picker(Picker::new(Pick::Message, items)),
        }
    }

    fn edit_message(&mut self, seq: usize) {
        self.fork_conversation(seq, |app, draft| {
            app.restore_draft(draft);
            app.show_notice(
                "This is a fork. The conversation that it came from is still in /history.",
            );
        });
    }

    pub(super) fn pick_tool(&mut self) {
        self.open_picker(Picker::new(Pick::Tool, vec![]));
        self.refill_tools();
    }

    pub(super) fn refill_tools(&mut self) {
        let servers = self.tools.servers.iter().map(|server| {
            let state = match server.state {
                ServerState::Starting => "starting".into(),
                ServerState::Ready { tools } => count(tools, "tool"),
                ServerState::Failed(_) => "DOWN".into(),
            };
            Item::new(
                &format!("{SERVER_KEY_PREFIX}{}", server.name),
                &format!("{state} · Enter restarts"),
            )
        });
        let tools = self.tools.tools.iter().map(|tool| {
            Item::new(&tool.name, &format!("{} · {}", tool.risk.get_label(), tool.source))
        });
        let items = servers.chain(tools).collect();
        let Some(picker) = self.find_picker().filter(|picker| matches!(picker.kind, Pick::Tool))
        else {
            return;
        };
        let selected_key = picker.key().map(String::from);
        picker.fill(items, selected_key.as_deref());
        self.handle_picker_move();
    }

    fn find_conversation_picker(&mut self) -> Option<&mut Picker> {
        self.find_picker().filter(|picker| matches!(picker.kind, Pick::Conversation))
    }

    pub(super) fn handle_picker_query(&mut self) {
        let Some(picker) = self.find_conversation_picker() else {
            return self.handle_picker_move();
        };
        let search_text = Some(picker.query().trim().to_owned()).filter(|text| !text.is_empty());
        // A batch's rows would crowd out the chats, so only a search finds them.
        let options =
            ListOptions { limit: MAX_LISTED_CONVERSATIONS, chats_only: search_text.is_none() };
        let query = self.engine.list_conversations(search_text, options, true);
        self.picker_query_task = Some(self.spawn_cancellable(query, |app, result| {
            let Some(picker) = app.find_conversation_picker() else { return };
            picker.if_empty = match &result {
                Ok(_) if picker.query().is_empty() => "There are no earlier conversations.".into(),
                Ok(_) => "No message, argument or result holds that.".into(),
                Err(error) => error.to_string(),
            };
            picker.fill(
                result.unwrap_or_default().into_iter().map(create_conversation_item).collect(),
                None,
            );
            app.handle_picker_move();
            app.mark_dirty(DirtyRegion::All);
        }));
    }

    pub(super) fn handle_picker_move(&mut self) {
        let Some(picker) = self.find_picker() else { return };
        let Some(key) = picker.key().map(String::from) else { return picker.preview.clear() };
        match picker.kind {
            Pick::Conversation => {
                let query = self.engine.read_transcript(key.into(), true);
                self.picker_preview_task = Some(self.spawn_cancellable(query, |app, result| {
                    let Some(picker) = app.find_conversation_picker() else { return };
                    picker.preview = result.as_ref().map_or_default(pages::describe_conversation);
                    app.mark_dirty(DirtyRegion::All);
                }));
            }
            Pick::Tool => {
                let preview = match key.strip_prefix(SERVER_KEY_PREFIX) {
                    Some(server) => pages::describe_server(&self.tools, server),
                    None => pages::describe_tool(&self.tools, &key),
                };
                if let Some(picker) = self.find_picker() {
                    picker.preview = preview;
                }
            }
            Pick::Theme { .. } => self.set_theme(&key),
            Pick::Choice | Pick::Message | Pick::Model { .. } | Pick::SortOrder => {}
        }
    }

    pub(super) fn handle_picker_choice(&mut self, key: &str) {
        let Some(Overlay::Picker(picker)) = self.overlays.pop() else { return };
        match picker.kind {
            Pick::Conversation => self.resume_conversation(key.into(), |_| {}),
            Pick::Choice => self.set_choice(key),
            Pick::SortOrder => self.set_sort_order(key),
            Pick::Model { .. } => self.check_model(key),
            Pick::Message => key.parse().into_iter().for_each(|seq| self.edit_message(seq)),
            Pick::Theme { .. } => self.choose_theme(key),
            Pick::Tool => {
                if let Some(server) = key.strip_prefix(SERVER_KEY_PREFIX) {
                    self.engine.restart_server(
                        self.chat.get_conversation().metadata.clone(),
                        server.into(),
                    );
                }
                self.overlays.push(Overlay::Picker(picker));
            }
        }
    }
}

fn create_conversation_item(
    ListedConversation { hit, vault, last_message }: ListedConversation,
) -> Item {
    let ConversationSummary { id, title, updated, open_call_count, root_id, mode, .. } =
        hit.conversation;
    let get_gist = |text: &str| words::gist(&vault.reveal(text));
    // A fork has its ancestor's title, so its last message tells it apart.
    let detail =
        [hit.snippet, last_message].into_iter().find(|text| !text.is_empty() && *text != title);
    let label = match detail {
        Some(detail) => {
            format!("{} · {}", wrap::truncate(&get_gist(&title), 28), get_gist(&detail))
        }
        None => get_gist(&title),
    };
    let notes = [
        root_id.map(|_| format!("fork {id}")),
        (mode == "batch").then_some(mode),
        (open_call_count > 0).then(|| format!("{open_call_count} open")),
        Some(words::when(updated)),
    ];
    Item {
        key: id.to_string(),
        label,
        note: notes.into_iter().flatten().collect::<Vec<_>>().join(" · "),
    }
}
