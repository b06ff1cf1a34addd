//! What an executor receives besides the arguments.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use super::input::InputChannel;

#[derive(Clone, Debug)]
pub struct RunContext {
    pub idempotency_key: String,
    /// The operating-system user, or the rule.
    pub approver: String,
    /// Where a high-risk call writes the record that `may_be_alive` reads. Its directory exists.
    pub marker: PathBuf,
    pub cancel: CancellationToken,
    /// For a lookup that rules read: lifts `max_rows` and `max_output_bytes`, and fails the call if
    /// its result is still partial.
    pub whole_result: bool,
    /// `None` if no person can answer an MCP server's questions, which are then declined.
    pub input: Option<InputChannel>,
}
