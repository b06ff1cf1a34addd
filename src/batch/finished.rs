//! The result of one row, for the tally and the results file.

use rust_decimal::Decimal;

use super::input::Row;
use crate::{
    engine::{CallLine, TurnEnd},
    model::ConversationId,
};

pub struct Finished {
    pub row: Row,
    pub conversation: Option<ConversationId>,
    /// Its usage and cost are those of the whole conversation.
    pub end: TurnEnd,
    pub calls: Vec<CallLine>,
    /// The part of the cost that this run added.
    pub new_cost: Option<Decimal>,
    /// It has a high-risk call, whatever became of it.
    pub has_high_risk_call: bool,
}
