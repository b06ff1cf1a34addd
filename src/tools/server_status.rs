//! The state of an MCP server, for display.

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ServerStatus {
    pub name: String,
    pub state: ServerState,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ServerState {
    Starting,
    Ready { tools: usize },
    Failed(String),
}
