//! What a batch needs to know before its first row.

use crate::{
    engine::handle::{EngineHandle, Reply},
    model::{Origin, ToolChoice, Usage},
};

pub struct BatchSettings {
    pub origin: Origin,
    pub tool_choice: ToolChoice,
    /// The model, if its price is unknown.
    pub unpriced_model: Option<String>,
}

impl EngineHandle {
    /// Validates the configuration. From now on a 429 delays a request rather than failing it.
    pub fn prepare_batch(&self) -> Reply<BatchSettings> {
        self.run_task(async |state| {
            let workspace = state.load_workspace(&state.create_metadata()?)?.workspace;
            workspace.validate_config()?;
            state.queues_requests.set(true);
            let (options, config) = (&state.options, &workspace.config);
            let model = options.model.as_ref().unwrap_or(&config.model);
            let client = workspace.find_client().ok().flatten();
            let is_unpriced =
                client.is_some_and(|client| client.cost(model, &Usage::default()).is_none());
            Ok(BatchSettings {
                origin: config.origin.clone(),
                tool_choice: options.tool_choice.as_ref().unwrap_or(&config.tool_choice).clone(),
                unpriced_model: is_unpriced.then(|| model.clone()),
            })
        })
    }

    pub fn count_erased_batch_rows(&self, batch_key: String) -> Reply<usize> {
        self.run_read(move |snapshot| Ok(snapshot.count_erased_batch_rows(&batch_key)?))
    }
}
