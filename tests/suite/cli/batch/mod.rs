pub mod input;
mod results;
mod resume;
mod stops;

use serde_json::Value;

use crate::support::{
    api::{Reply, Request},
    desk::{Desk, json_lines},
};

const BATCH: [&str; 6] = ["batch", "in.csv", "--prompt", "{{ order }}", "--out", "out.jsonl"];

/// Lets small payments run unasked in a batch.
const ALLOWED: &str = "
[[rules]]
tool = 'pay'
when = 'args.amount <= 20'
action = 'allow'
reason = 'small'

[[limits]]
tool = 'pay'
per = 'day'
max = 1000
";

fn batch_with<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&BATCH, more].concat()
}

/// Orders `A1`, `A2` and so on.
fn orders(count: usize) -> String {
    (1..=count).fold("order\n".into(), |file, number| format!("{file}A{number}\n"))
}

fn echo(request: &Request) -> Reply {
    Reply::say(&format!("Saw {}", request.prompt()))
}

/// Pays the order, and then repeats the result.
fn payer(request: &Request) -> Reply {
    match request.results().first() {
        Some(result) => Reply::say(&result.text),
        None => super::pay(&request.prompt(), 5),
    }
}

/// One field of every result.
fn column(desk: &Desk, field: &str) -> Vec<Value> {
    json_lines(&desk.read("out.jsonl")).iter().map(|line| line[field].clone()).collect()
}
