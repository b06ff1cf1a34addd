//! Answering a user's question in one request that can call no tool and changes no call.

use std::time::Instant;

use super::{Driver, create_task};
use crate::{
    api,
    engine::{error::Result, messages, protocol::Activity, turn::Input},
    model::{Entry, Masked, ModelReply, ToolChoice},
};

impl Driver {
    pub(super) async fn answer_question(&mut self, text: String) -> Result<()> {
        let workspace = self.loaded.workspace.clone();
        let (client, prefix) = (workspace.get_client()?, workspace.get_prompt_prefix()?);
        let question = self.journal.write().vault.mask(&text, &prefix.sensitive);
        self.journal.append_entry(Entry::Question(question)).await?;
        let messages = messages::render_question(&self.journal.read(), &prefix);
        let (model, start) = (self.journal.read().model.clone(), Instant::now());
        let reply = self.stream_reply(client, prefix, model, messages, ToolChoice::None);
        self.set_activity(Activity::Requesting);
        self.active_request = Some(create_task(async move {
            let result = reply.await;
            let create_answer = |mut reply: api::Reply| {
                // A gateway may ignore the tool choice. Such calls are dropped, and never stored.
                reply.content.retain(|block| block["type"] == "text");
                ModelReply {
                    context_tokens: None,
                    cost: reply.cost,
                    model: reply.model,
                    content: Masked::exempt_value(reply.content),
                    paused: false,
                    usage: reply.usage,
                    millis: start.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
                }
            };
            let result = result.map(create_answer);
            async move |driver: &mut Self| driver.store_answer(result).await
        }));
        Ok(())
    }

    /// A failed request does not fail the turn, whose calls go on waiting.
    async fn store_answer(&mut self, result: Result<ModelReply, api::Error>) -> Result<()> {
        if result.is_ok() {
            self.partial_reply.take();
        }
        self.store_partial_reply().await?;
        self.handle_input(Input::Answered);
        match result {
            Ok(answer) => self.journal.append_entry(Entry::Discarded(answer)).await,
            Err(error) => {
                self.append_warning(format!("The question was not answered: {error}")).await
            }
        }
    }
}
