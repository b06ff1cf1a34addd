//! Rules and limits, from the text of a configuration to a verdict.

mod backtest;
mod commands;
mod limits;
mod lookups;
mod mistakes;
mod negatives;
mod rules;
mod source_evaluation;
mod sources;

use countersign::{
    config::{Config, Problems},
    model::{Evidence, Risk},
    policy::{Facts, Policy},
};
use serde_json::Value;

/// Ten lines, so whatever is added starts on line 11.
const TOOLS: &str = r#"[tools.refund]
description = "Refund an order."
input_schema.properties = { amount = {}, fee = {}, order = {}, note = {} }
input_schema.allOf = [{ properties.items.items.properties = { price = {}, qty = {} } }]
command = ["refund"]
[tools.look]
description = "Look an order up."
risk = "low"
input_schema.properties.order = {}
command = ["look"]
"#;

fn compile(added: &str) -> Result<Policy, Problems> {
    Policy::new(&Config::parse_with(&format!("{TOOLS}{added}"), "c.toml".as_ref(), &|_| None)?)
}

#[track_caller]
fn policy(added: &str) -> Policy {
    compile(added).unwrap_or_else(|problems| panic!("{problems}"))
}

fn rule(when: &str, action: &str) -> String {
    format!("[[rules]]\ntool = 'refund'\nwhen = '''{when} '''\naction = '{action}'\n")
}

/// A high-risk call with nothing else to its name.
fn refund(args: &Value) -> Facts<'_> {
    Facts {
        tool: "refund",
        risk: Risk::High,
        input_schema: &Value::Null,
        args,
        evidence: const { &Evidence::EMPTY },
        spent: &[],
        repeat: None,
        undeclared_kinds: &[],
        granted_by: None,
        message_queued: false,
        in_batch: false,
        unasked_today: 0,
        undeclared_arguments: &[],
        doubts: &[],
    }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}
