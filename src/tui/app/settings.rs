//! The theme, the mouse, the model and the configuration, as they are changed from the chat.

use std::{fs, time::Duration};

use super::{
    appearance::PanelMode,
    pages,
    state::{App, DirtyRegion, Request},
};
use crate::{
    config::did_you_mean,
    engine::{Command, EndpointSettings, Failure},
    model::ToolChoice,
    tui::{
        overlay::{ConfirmedAction, Overlay},
        theme::{AUTOMATIC, Theme},
    },
};

/// The file, in the data directory, that remembers what `/theme` chose.
const THEME_FILE: &str = "theme";
/// An endpoint that lists no models within this time is taken to have the requested one.
const MODEL_LIST_TIMEOUT: Duration = Duration::from_secs(3);

impl App {
    pub(super) fn apply_ui_settings(&mut self) {
        self.config = self.chat.handle.get_config().clone();
        let ui = self.config.ui.clone();
        self.appearance.captures_mouse = ui.mouse;
        self.push_request(Request::Mouse(ui.mouse));
        let chosen = || fs::read_to_string(self.engine.get_home().data_dir.join(THEME_FILE)).ok();
        if let Some(name) = ui.theme.or_else(chosen) {
            self.set_theme(name.trim());
        }
    }

    /// Sets the theme for later runs too.
    pub(super) fn choose_theme(&mut self, name: &str) {
        self.set_theme(name);
        if self.appearance.theme_name != name {
            return;
        }
        if self.chat.handle.get_config().ui.theme.is_some() {
            return self
                .show_notice("This lasts until you quit, as the configuration names a theme.");
        }
        let saved = fs::write(self.engine.get_home().data_dir.join(THEME_FILE), name);
        self.report_error(
            saved.map_err(|error| format!("The choice of theme is not saved: {error}")),
        );
    }

    pub(super) fn set_theme(&mut self, name: &str) {
        let theme = match name {
            AUTOMATIC => Ok(Theme::select_automatic(
                self.appearance.has_light_background,
                self.appearance.colors,
            )),
            _ => Theme::load_theme(name, self.engine.get_home(), self.appearance.colors),
        };
        match theme {
            Ok(theme) => (self.appearance.theme, self.appearance.theme_name) = (theme, name.into()),
            Err(error) => return self.show_warning(error),
        }
        self.chat.calls.forget_colours();
        if let Some(prompt) = &mut self.prompt {
            prompt.discard_layout();
        }
        self.mark_dirty(DirtyRegion::All);
    }

    pub(super) fn set_background(&mut self, light: bool) {
        let was_light = std::mem::replace(&mut self.appearance.has_light_background, light);
        if light != was_light && self.appearance.theme_name == AUTOMATIC {
            self.set_theme(AUTOMATIC);
        }
    }

    pub(super) fn toggle_mouse(&mut self) {
        self.appearance.captures_mouse = !self.appearance.captures_mouse;
        self.push_request(Request::Mouse(self.appearance.captures_mouse));
        self.show_notice(if self.appearance.captures_mouse {
            "The mouse is on: it scrolls and selects."
        } else {
            "The mouse is off, so the terminal can select text. /mouse switches it on again."
        });
    }

    /// With no `name`, goes to the next mode.
    pub(super) fn set_panel_mode(&mut self, name: &str) {
        let (mode, notice) = match (name, self.appearance.panel_mode) {
            ("wide", _) | ("", PanelMode::Auto) => (PanelMode::Wide, "The panel is wide."),
            ("hide", _) | ("", PanelMode::Wide) => {
                (PanelMode::Hidden, "The panel is hidden. Tab shows it.")
            }
            ("auto" | "", _) => (PanelMode::Auto, "The panel shows once there is a call."),
            _ => return self.show_warning(format!("/panel takes auto, wide or hide, not {name}.")),
        };
        self.appearance.panel_mode = mode;
        self.show_notice(notice);
    }

    /// Sets the model, and asks first if the endpoint lists its models and `id` is not among them.
    pub(super) fn check_model(&mut self, id: &str) {
        let (id, models) =
            (id.to_owned(), self.engine.list_models(self.chat.get_conversation().metadata.clone()));
        self.spawn_task(tokio::time::timeout(MODEL_LIST_TIMEOUT, models), move |app, result| {
            let models = result.ok().and_then(Result::ok).unwrap_or_default();
            let ids = models.iter().map(|model| model.id.as_str());
            // An alias is a listed id without its date.
            let is_date =
                |suffix: &str| suffix.len() == "-YYYYMMDD".len() && suffix.parse::<i32>().is_ok();
            let is_listed = |listed: &str| {
                listed.strip_prefix(&id).is_some_and(|it| it.is_empty() || is_date(it))
            };
            if models.is_empty() || ids.clone().any(is_listed) {
                return app.set_model(&id);
            }
            let question = format!(
                "The endpoint does not list {id}: {}. Use it anyway?",
                did_you_mean(&id, ids).trim_end_matches(['.', '?'])
            );
            app.ask_confirmation(question, ConfirmedAction::SetModel(id));
        });
    }

    pub(super) fn show_cost(&mut self) {
        let conversation = self.chat.get_conversation();
        let query = self
            .engine
            .find_context_tokens(conversation.metadata.clone(), conversation.model.clone());
        self.spawn_query(query, |app, context_tokens| {
            let page = pages::create_cost_page(&app.chat.handle, &app.tools, context_tokens);
            app.open_overlay(Overlay::Page(page));
        });
    }

    pub(super) fn set_model(&mut self, id: &str) {
        self.chat.send(Command::SetModel(id.into()));
        self.show_notice(format!("The next request goes to {id}."));
    }

    pub(super) fn set_choice(&mut self, name: &str) {
        let Ok(choice) = name.parse();
        let names = self.tools.tools.iter().map(|tool| tool.name.as_str());
        if matches!(choice, ToolChoice::Tool(_)) && !names.clone().any(|tool| tool == name) {
            return self.show_warning(format!(
                "There is no tool named {name}: {}",
                did_you_mean(name, names)
            ));
        }
        self.chat.send(Command::SetToolChoice(choice));
        self.show_notice(format!("The tool choice is now {name}."));
    }

    pub(super) fn reload_config(&mut self) {
        self.spawn_task(self.engine.reload_configs(), |app, result| {
            let result = result
                .map_err(|error| format!("The last good configuration stays in use.\n\n{error}"));
            if app.report_error(result).is_some() {
                app.chat.send(Command::RefreshSettings);
                let has_endpoint =
                    app.engine.has_endpoint(app.chat.get_conversation().metadata.clone());
                app.spawn_query(has_endpoint, |app, has_endpoint| app.has_endpoint = has_endpoint);
                app.show_notice("The configuration has been read again.");
                app.refresh_prompt();
            }
        });
    }

    /// Starts the chat's servers, and keeps `tools` current.
    pub(super) fn watch_tools(&mut self) {
        let lists = self.engine.watch_tools(self.chat.get_conversation().metadata.clone());
        self.tool_watch = Some(self.spawn_subscription(lists, |app, list| match list {
            Ok(list) => {
                app.tools = list;
                app.refill_tools();
                app.request_review();
                app.mark_dirty(DirtyRegion::All);
            }
            Err(error) => app.report_startup_error(error),
        }));
    }

    pub(super) fn connect_endpoint(&mut self, endpoint: EndpointSettings, save: bool) {
        match save.then(|| endpoint.save_to_home(self.engine.get_home())) {
            None => self.show_notice(format!("Using {} until you quit.", endpoint.get_label())),
            Some(Ok(path)) => {
                self.show_notice(format!("Saved in {}, which only you can read.", path.display()))
            }
            Some(Err(error)) => {
                self.show_warning(format!("It works until you quit, but was not saved: {error}"))
            }
        }
        self.engine.set_endpoint(endpoint);
        self.has_endpoint = true;
        if self.chat.failure == Some(Failure::Unauthenticated) {
            self.chat.send(Command::Continue);
        }
    }
}
