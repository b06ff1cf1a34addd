//! The history and the audit, through the binary.

mod audit;
mod erase;
mod file;
mod formats;
mod groups;
mod history;
mod search;
mod verify;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{
    api::{MockApi, Reply},
    backend::{Backend, Deployment},
    desk::{Desk, Ran},
};

const CONFIG: &str = r#"
[privacy.patterns]
employee = 'EMP-\d{6}'

[tools.lookup]
description = "Look an order up."
risk = "low"
input_schema.properties.order_id = { type = "string" }
command = ["cat", "order.json"]
sensitive = ["name"]

[tools.refund]
description = "Refund an order."
input_schema.properties.order_id = { type = "string" }
input_schema.properties.amount = { type = "number" }
input_schema.additionalProperties = true
command = ["sh", "-c", "echo \"$(cat)\" >> ledger; cat receipt"]
identity = ["order_id"]

[[rules]]
tool = "refund"
when = "args.amount <= 20"
action = "allow"
reason = "small refunds need no sign-off"

[[rules]]
tool = "refund"
when = "args.amount > 500"
action = "deny"
reason = "too large"

[[limits]]
tool = "refund"
sum = "args.amount"
per = "day"
max = 1000
action = "deny"
"#;

/// Made up, and escaped as Python writes JSON. The item is 水壶.
const ORDER: &str = r#"{"item": "\u6c34\u58f6", "name": "Kim Madeup", "email": "kim@example.com", "phone": "(415) 555-0132"}"#;

/// A desk with a lookup and a refund, and the model that it talks to.
struct Shop {
    desk: Deployment,
    api: MockApi,
}

impl Shop {
    fn new(backend: Backend) -> Self {
        Self::with_config(backend, CONFIG)
    }

    fn with_config(backend: Backend, config: &str) -> Self {
        let api = MockApi::with(|_| Reply::say("Done."));
        let desk = Desk::with_config(config).api(api.url()).env("TZ", "UTC");
        Self {
            desk: backend
                .deploy_desk(desk.file("order.json", ORDER).file("receipt", "receipt-7731")),
            api,
        }
    }

    fn run(&self, args: &[&str]) -> Ran {
        self.desk.run(args)
    }

    /// The lines of a command that succeeds.
    #[track_caller]
    fn json(&self, args: &[&str]) -> Vec<Value> {
        self.run(&[args, &["--json"]].concat()).exits(0).lines()
    }

    /// A turn that begins with this reply. `args` end with the prompt.
    fn turn(&self, args: &[&str], reply: Reply) -> Ran {
        self.api.push(reply);
        self.run(&[&["run", "--json"], args].concat())
    }

    /// A new conversation that looks an order up. Returns its id.
    fn look_up(&self, prompt: &str, order: &str) -> String {
        let reply = Reply::new().call("lookup", json!({"order_id": order}));
        conversation(&self.turn(&[prompt], reply).exits(0))
    }

    /// A new conversation that proposes a refund. Returns the call's last line.
    fn refund(&self, order: &str, amount: f64) -> Value {
        self.turn(&["Refund it."], refund(order, amount)).calls().remove(0)
    }

    /// The ids of the conversations that a search finds.
    #[track_caller]
    fn search(&self, text: &str) -> Vec<String> {
        column(&self.json(&["history", "search", text]), "conversation")
    }

    fn refunds_made(&self) -> usize {
        self.desk.read("ledger").lines().count()
    }

    fn db(&self) -> Connection {
        Connection::open(self.desk.path("history.db")).unwrap()
    }
}

fn refund(order: &str, amount: f64) -> Reply {
    Reply::new().call("refund", json!({"order_id": order, "amount": amount}))
}

fn conversation(turn: &Ran) -> String {
    text(&turn.end()["conversation"]).into()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn column(lines: &[Value], key: &str) -> Vec<String> {
    lines.iter().map(|line| text(&line[key]).into()).collect()
}
