//! What an overlay asks of the app after a key.

use super::confirm::ConfirmedAction;
use crate::engine::EndpointSettings;

pub enum Outcome {
    Stay,
    Close,
    /// A picker's query has changed.
    Queried,
    /// A picker's selection has changed.
    Moved,
    Chosen(String),
    Confirmed(ConfirmedAction),
    /// This text was typed instead of an answer.
    Typed(String),
    Demo,
    Connect {
        endpoint: Box<EndpointSettings>,
        save: bool,
    },
}
