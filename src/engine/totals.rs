//! What a conversation or a turn has used: tokens, money and time.

use rust_decimal::Decimal;

use crate::model::{Call, Entry, Usage};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub usage: Usage,
    /// `None` when any price is unknown.
    pub cost: Option<Decimal>,
    pub model_millis: u64,
    pub person_millis: u64,
    pub tool_millis: u64,
}

impl Default for Totals {
    fn default() -> Self {
        Self {
            usage: Usage::default(),
            cost: Some(Decimal::ZERO),
            model_millis: 0,
            person_millis: 0,
            tool_millis: 0,
        }
    }
}

impl Totals {
    pub(super) fn add_entry(&mut self, entry: &Entry) {
        let (usage, cost, millis) = match entry {
            Entry::Reply(reply) | Entry::Discarded(reply) => {
                (reply.usage, reply.cost, reply.millis)
            }
            Entry::Compacted { usage, cost, .. } => (*usage, *cost, 0),
            _ => return,
        };
        self.usage += usage;
        self.cost = self.cost.zip(cost).map(|(sum, cost)| sum.saturating_add(cost));
        self.model_millis += millis;
    }

    pub(super) fn add_call(&mut self, call: &Call) {
        self.person_millis += person_millis(call);
        self.tool_millis += call.duration_millis.unwrap_or(0);
    }

    pub(super) fn remove_call(&mut self, call: &Call) {
        self.person_millis -= person_millis(call);
        self.tool_millis -= call.duration_millis.unwrap_or(0);
    }
}

fn person_millis(call: &Call) -> u64 {
    let decided = call.decision.as_ref().filter(|decision| decision.actor.is_user());
    decided
        .and_then(|decision| decision.at.duration_since(call.created).as_millis().try_into().ok())
        .unwrap_or(0)
}
