//! An established connection, and the handler of the server's own requests and notifications.

use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{
        ClientCapabilities, ClientConfig, CustomRequest, CustomResult, ErrorCode, Implementation,
        ProtocolVersion,
    },
    service::{NotificationContext, RequestContext, RunningService},
};
use serde_json::json;
use tokio::sync::{Notify, oneshot, watch};

use super::{
    router::{QuestionRouter, ServerQuestion},
    wire::ELICITATION_METHOD,
};

#[derive(Debug)]
pub struct Connection {
    pub service: RunningService<RoleClient, Handler>,
    /// Describes the server's process, if it is a child.
    pub trace: Option<String>,
    /// Each call in flight holds a receiver.
    pub calls: watch::Sender<()>,
}

impl Connection {
    pub fn get_handler(&self) -> &Handler {
        self.service.service()
    }

    pub fn get_revision(&self) -> String {
        self.service.peer_info().map_or_default(|info| info.protocol_version.to_string())
    }

    pub fn mark_list_stale(&self) {
        self.get_handler().list_stale.notify_one();
    }
}

/// Offers the server elicitation, and neither roots nor sampling.
#[derive(Debug, Default)]
pub struct Handler {
    /// Notified when the tool list may have changed.
    pub list_stale: Notify,
    pub router: QuestionRouter,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let capabilities: ClientCapabilities =
            serde_json::from_value(json!({ "elicitation": { "form": {}, "url": {} } }))
                .expect("the capabilities are valid");
        ClientConfig::new(capabilities, name)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _context: NotificationContext<RoleClient>) {
        self.list_stale.notify_one();
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<CustomResult, ErrorData> {
        if request.method != ELICITATION_METHOD {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        }
        let (responder, receiver) = oneshot::channel();
        let params = request.params.unwrap_or_default();
        self.router.submit_question(ServerQuestion { params, responder });
        let response = context.ct.run_until_cancelled(receiver).await.and_then(Result::ok);
        Ok(CustomResult(response.unwrap_or_else(|| json!({ "action": "cancel" }))))
    }
}
