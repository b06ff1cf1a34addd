//! The endpoint of the Messages API, and its models.

use std::{io, path::PathBuf};

use crate::{
    api::{Endpoint, Model},
    config::Home,
    engine::{
        error::Result,
        handle::{EngineHandle, Reply},
    },
    model::ConversationMetadata,
};

/// A base URL and a key that a user entered, validated.
#[derive(Clone)]
pub struct EndpointSettings(Endpoint);

impl EndpointSettings {
    pub fn new(base_url: Option<&str>, key: Option<&str>) -> Result<Self> {
        Ok(Self(Endpoint::typed(base_url, key)?))
    }

    pub fn get_label(&self) -> String {
        self.0.label()
    }

    /// Writes them to a file that only its owner can read, and returns its path.
    pub fn save_to_home(&self, home: &Home) -> io::Result<PathBuf> {
        self.0.save(home)
    }
}

impl EngineHandle {
    /// Uses `settings` from now on, whatever the environment and the configuration name.
    pub fn set_endpoint(&self, settings: EndpointSettings) {
        drop(self.run_task(async |state| {
            state.set_endpoint(settings.0);
            Ok(())
        }));
    }

    /// False if there is neither a key nor another endpoint.
    pub fn has_endpoint(&self, metadata: ConversationMetadata) -> Reply<bool> {
        self.run_task(async move |state| {
            Ok(state.load_workspace(&metadata)?.workspace.find_client()?.is_some())
        })
    }

    pub fn list_models(&self, metadata: ConversationMetadata) -> Reply<Vec<Model>> {
        self.run_cancellable(async move |state| {
            let client = state.load_workspace(&metadata)?.workspace.get_client()?;
            Ok(client.models().await?)
        })
    }

    /// The size of the model's context window, if it is known.
    pub fn find_context_tokens(
        &self,
        metadata: ConversationMetadata,
        model: String,
    ) -> Reply<Option<u64>> {
        self.run_task(async move |state| {
            Ok(state.load_workspace(&metadata)?.workspace.find_context_tokens(&model))
        })
    }
}
