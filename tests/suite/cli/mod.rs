//! The commands, through the real binary.

mod approvals;
mod attachments;
pub mod batch;
mod check;
mod choice;
mod manual;
mod run;
mod surface;
mod tools;

use serde_json::{Value, json};

use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, Ran},
};

/// `pay` adds a line to `ledger`. It then waits while `hold` exists, and dies if `die` does.
const TILL: &str = r#"
[tools.look]
description = "Look an order up."
risk = "low"
input_schema.properties.order = { type = "string" }
command = ["cat"]

[tools.pay]
description = "Pay an order."
input_schema.properties.order = { type = "string" }
input_schema.properties.amount = { type = "number" }
input_schema.required = ["order", "amount"]
identity = ["order"]
command = ["sh", "-c", '''
args=$(cat) && test -n "$args" || exit 8
echo "$args $COUNTERSIGN_IDEMPOTENCY_KEY" >> ledger
while test -e hold; do sleep 0.02; done
test -e die && exit 9
echo paid''']

[tools.classify]
description = "Label a ticket."
risk = "low"
input_schema.properties.label = { enum = ["refund", "question"] }
input_schema.required = ["label"]
"#;

fn till(api: &MockApi) -> Desk {
    till_with(api, "")
}

fn till_with(api: &MockApi, more: &str) -> Desk {
    Desk::with_config(&format!("{TILL}\n{more}")).api(api.url())
}

fn pay(order: &str, amount: u32) -> Reply {
    Reply::new().call("pay", json!({"order": order, "amount": amount}))
}

/// Each payment's arguments and idempotency key.
fn ledger(desk: &Desk) -> Vec<(Value, String)> {
    let entry = |line: &str| {
        let (args, key) = line.rsplit_once(' ').unwrap();
        (serde_json::from_str(args).unwrap(), key.into())
    };
    desk.read("ledger").lines().map(entry).collect()
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).into()
}

fn last_call(ran: &Ran) -> Value {
    ran.calls().pop().unwrap()
}

/// Runs a turn that ends on a waiting call. Gives the ids of the call and of its conversation.
#[track_caller]
fn park(desk: &Desk) -> (String, String) {
    let call = last_call(&desk.run(&["run", "--json", "Pay it"]).exits(3));
    (text(&call["id"]), text(&call["conversation"]))
}

fn inbox(desk: &Desk) -> Vec<Value> {
    desk.run(&["approvals", "list", "--json"]).exits(0).lines()
}
