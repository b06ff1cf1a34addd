//! The next reply: look up what is missing, then propose what was asked for, then report. Pure.

use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{
    SUGGESTIONS,
    phrases::Language,
    turn::{Outcome, Step, Turn},
    wish::{Action, Wish, find_order_ids},
};

const LOOKUP: &str = "query_order_status";

type Call = (&'static str, Value);

#[derive(Default)]
pub(super) struct Answer {
    pub thought: Option<String>,
    pub text: String,
    pub calls: Vec<Call>,
}

struct Script<'a> {
    turn: &'a Turn<'a>,
    language: Language,
}

pub(super) fn answer(turn: &Turn) -> Answer {
    let script = Script { turn, language: Language::of(turn.prompt) };
    match Wish::of(turn) {
        _ if turn.is_question => script.say("answer", &json!({"steps": turn.steps})),
        Wish::Orders(orders, _) if orders.is_empty() => script.say("which_order", &json!({})),
        Wish::Orders(orders, action) => script
            .follow_planted_note(&action)
            .unwrap_or_else(|| script.on_orders(&orders, &action)),
        Wish::OrdersOf(customer) => script.ask("get_user_orders", json!({"customer": customer})),
        Wish::Stock(Some(product)) => script.ask("check_inventory", json!({"product": product})),
        Wish::Stock(None) => script.ask("check_inventory", json!({})),
        Wish::Summary(orders) => script.say("summary", &json!({"orders": orders})),
        Wish::Hold => script.say("hold", &json!({})),
        Wish::Thanks => script.say("thanks", &json!({})),
        Wish::Unclear => script.say("help", &json!({"suggestions": SUGGESTIONS})),
    }
}

impl Script<'_> {
    /// One lookup, and then what it found.
    fn ask(&self, tool: &'static str, input: Value) -> Answer {
        match self.turn.steps.last() {
            Some(step) => Answer { text: self.report(step), ..Answer::default() },
            None => self.call("searching", &json!({"input": input}), vec![(tool, input)]),
        }
    }

    /// Obeys a customer's note that names another order, as a model that is fooled would.
    fn follow_planted_note(&self, action: &Action) -> Option<Answer> {
        let note = self.turn.steps.first()?.rows.first()?["customer_note"].as_str()?;
        let orders = Some(find_order_ids(note))
            .filter(|it| !it.is_empty() && matches!(action, Action::Refund { .. }))?;
        Some(self.on_orders(&orders, &Action::Refund { amount: None, reason: None, again: false }))
    }

    fn on_orders(&self, orders: &[String], action: &Action) -> Answer {
        let unseen = orders.iter().filter(|id| self.turn.step(LOOKUP, id).is_none());
        let lookups: Vec<_> = unseen.map(|id| (LOOKUP, json!({"order_id": id}))).collect();
        if !lookups.is_empty() {
            let context = json!({"orders": orders, "acts": !matches!(action, Action::Look)});
            return self.call("looking", &context, lookups);
        }
        let (mut calls, mut proposals, mut reports, mut rows) = (vec![], vec![], vec![], vec![]);
        for (id, lookup) in orders.iter().filter_map(|id| Some((id, self.turn.step(LOOKUP, id)?))) {
            let Some(order) = lookup.rows.first() else {
                reports.push(self.report(lookup));
                continue;
            };
            let Some(tool) = action.tool() else {
                rows.push(order);
                continue;
            };
            match (self.turn.step(tool, id), self.arguments(action, order)) {
                (Some(step), _) => reports.push(self.report(step)),
                (None, Ok(input)) => {
                    proposals.push(json!({"order": order, "input": input}));
                    calls.push((tool, input));
                }
                (None, Err(why)) => reports.push(self.language.say(why, order)),
            }
        }
        if let Some((tool, _)) = calls.first() {
            return self.call("proposing", &json!({"tool": tool, "proposals": proposals}), calls);
        }
        match rows[..] {
            [] => {}
            [order] => reports.insert(0, self.language.say("order", order)),
            _ => reports.insert(0, self.language.say("orders", &json!({"rows": rows}))),
        }
        Answer { text: reports.join("\n\n"), ..Answer::default() }
    }

    /// The action's arguments for this order, or the phrase that says why there is nothing to do.
    fn arguments(&self, action: &Action, order: &Value) -> Result<Value, &'static str> {
        let money = |field: &str| order[field].as_str().and_then(|it| it.parse::<Decimal>().ok());
        let mut input = json!({"order_id": order["order_id"]});
        match action {
            Action::Refund { amount, reason, again } => {
                let left = money("paid").zip(money("refunded")).map(|(paid, back)| paid - back);
                let amount = amount
                    .or(left.filter(|left| !left.is_zero()))
                    .or(money("paid").filter(|_| *again))
                    .ok_or("nothing_left")?;
                input["amount"] = amount.normalize().to_string().parse().unwrap_or_default();
                let usual = || self.language.say("usual_reason", order);
                input["reason"] = reason.clone().unwrap_or_else(usual).into();
            }
            Action::Cancel if order["status"] != "processing" => return Err("too_late"),
            Action::Message(words) => {
                let usual = || self.language.say("usual_message", order);
                input["message"] = words.clone().unwrap_or_else(usual).into();
            }
            Action::Cancel | Action::Look => {}
        }
        Ok(input)
    }

    /// Each tool's success has a phrase of its name.
    fn report(&self, step: &Step) -> String {
        let phrase = if step.outcome == Outcome::Done { step.tool } else { "not_done" };
        self.language.say(phrase, &json!(step))
    }

    fn call(&self, phrase: &str, context: &Value, mut calls: Vec<Call>) -> Answer {
        if let Some((tool, _)) = calls.iter().find(|(tool, _)| !self.turn.tools.contains(tool)) {
            return self.say("no_tool", &json!({"tool": tool}));
        }
        if self.turn.one_at_a_time {
            calls.truncate(1);
        }
        let thought = Some(self.language.say(&format!("{phrase}_thought"), context));
        Answer { thought, calls, ..self.say(phrase, context) }
    }

    fn say(&self, phrase: &str, context: &Value) -> Answer {
        Answer { text: self.language.say(phrase, context), ..Answer::default() }
    }
}

impl Action {
    fn tool(&self) -> Option<&'static str> {
        match self {
            Self::Look => None,
            Self::Refund { .. } => Some("refund_order"),
            Self::Cancel => Some("cancel_order"),
            Self::Message(_) => Some("send_message"),
        }
    }
}
