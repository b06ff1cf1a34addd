//! The cache in which `sources.rs` looks up a call's arguments.

use crate::policy::SourceIndex;

/// The conversation's inputs with real values. Each is indexed once, when a call first needs it.
#[derive(Default)]
pub(super) struct InputIndex {
    pub index: SourceIndex,
    pub system_prompt: Option<String>,
    pub entry_count: usize,
    pub call_count: usize,
    /// The indices, below `call_count`, of calls that had no outcome yet.
    pub unfinished_calls: Vec<usize>,
}
