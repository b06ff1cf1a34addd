//! Sending one request, and forwarding its progress to the front end.

use std::{rc::Rc, sync::Arc};

use super::Driver;
use crate::{
    api::{self, Client, Message, Request},
    engine::{protocol::Event, workspace::PromptPrefix},
    model::ToolChoice,
};

impl Driver {
    pub(super) fn stream_reply(
        &self,
        client: Rc<Client>,
        prefix: Arc<PromptPrefix>,
        model: String,
        messages: Vec<Message>,
        tool_choice: ToolChoice,
    ) -> impl Future<Output = Result<api::Reply, api::Error>> + use<> {
        let (config, trace) =
            (self.loaded.workspace.config.clone(), self.state.options.is_interactive);
        let (emit_event, partial_reply) =
            (self.journal.create_emitter(), self.partial_reply.clone());
        async move {
            let request = Request {
                model: &model,
                system: &prefix.system,
                tools: prefix.get_tool_definitions(),
                messages: &messages,
                tool_choice: &tool_choice,
                parallel_calls: config.parallel_calls,
                max_tokens: config.max_tokens,
                effort: config.effort,
                thinking: config.thinking,
                trace,
            };
            let mut report_progress = |progress| {
                partial_reply.borrow_mut().record_progress(&progress);
                emit_event(Event::Stream(progress));
            };
            client.send(&request, &mut report_progress).await
        }
    }
}
