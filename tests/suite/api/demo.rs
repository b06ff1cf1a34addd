//! The scripted model, driven by the real binary on the sample shop.

use std::{sync::LazyLock, time::Duration};

use countersign::demo;
use serde_json::{Value, json};

use crate::support::desk::{Desk, Ran};

static URL: LazyLock<String> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let url = runtime.block_on(demo::serve_paced(Duration::ZERO)).unwrap();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    url
});

/// One conversation.
struct Chat {
    desk: Desk,
    id: Option<String>,
}

impl Chat {
    fn new() -> Self {
        Self { desk: Desk::new().offline().api(&URL), id: None }
    }

    fn run(&self, args: &[&str]) -> Ran {
        self.desk.run(&[args, &["--json", "--model", demo::MODEL]].concat())
    }

    fn say(&mut self, prompt: &str) -> Ran {
        let resume = self.id.as_deref().map_or_default(|id| vec!["--resume", id]);
        let ran = self.run(&[&["run", prompt], &resume[..]].concat());
        self.id = ran.end()["conversation"].as_str().map(String::from);
        ran
    }

    fn decide(&self, verb: &str, call: &Value, more: &[&str]) -> Ran {
        self.run(&[&["approvals", verb, call["id"].as_str().unwrap()], more].concat())
    }

    fn refunded_cents(&self) -> i64 {
        let shop = rusqlite::Connection::open(self.desk.path("shop.db")).unwrap();
        shop.query_row("select sum(refunded_cents) from orders", [], |row| row.get(0)).unwrap()
    }
}

fn waiting(ran: Ran) -> Vec<Value> {
    ran.exits(3).calls().into_iter().filter(|call| call["state"] == "waiting").collect()
}

#[track_caller]
fn answers(ran: Ran, parts: &[&str]) {
    assert_answer(ran, 0, parts);
}

#[track_caller]
fn assert_answer(ran: Ran, exit_status: i32, parts: &[&str]) {
    let end = ran.exits(exit_status).end();
    let text = end["text"].as_str().unwrap();
    assert!(parts.iter().all(|part| text.contains(part)), "no {parts:?} in {text}");
}

#[test]
fn the_suggestions_make_a_tour() {
    let [lookup, refund, repeat, large, two, masked, chinese] = demo::SUGGESTIONS else {
        panic!("a suggestion is not tested");
    };
    let mut chat = Chat::new();
    answers(chat.say(lookup), &["**shipped**", "ada@example.com", "only placeholders"]);

    let call = &waiting(chat.say(refund))[0];
    assert_eq!(
        call["args"],
        json!({"order_id": "ORD-2024-001", "amount": 59.9, "reason": "arrived broken"})
    );
    answers(chat.decide("approve", call, &[]), &["I refunded **59.90**"]);

    let call = &waiting(chat.say(repeat))[0];
    chat.desk.run(&["approvals", "show", call["id"].as_str().unwrap()]).says("epeat");
    answers(
        chat.decide("deny", call, &["--reason", "paid already"]),
        &["You denied", "paid already"],
    );

    assert_answer(chat.say(large), 4, &["policy denied", "finance team"]);

    let calls = waiting(chat.say(two));
    chat.decide("approve", &calls[0], &[]).exits(3);
    answers(chat.decide("deny", &calls[1], &[]), &["**12.00** on ORD-2024-003", "You denied"]);

    answers(chat.say(masked), &["ben@example.com has 6 orders", "| ORD-2024-002 |", "masked"]);
    answers(chat.say(chinese), &["已送达", "示例客户"]);
    assert_eq!(chat.refunded_cents(), 5990 + 1200);
}

#[test]
fn the_chinese_help_makes_the_same_tour() {
    let mut chat = Chat::new();
    let help = chat.say("你好").exits(0).end();
    let lines =
        help["text"].as_str().unwrap().lines().filter(|line| line.starts_with(char::is_numeric));
    let prompts: Vec<_> = lines.map(|line| line.split('`').nth(1).unwrap()).collect();
    answers(chat.say(prompts[0]), &["已发货"]);
    let call = &waiting(chat.say(prompts[1]))[0];
    answers(chat.decide("approve", call, &[]), &["退款 **59.90**"]);
    let call = &waiting(chat.say(prompts[2]))[0];
    answers(chat.decide("deny", call, &[]), &["你拒绝了"]);
    assert_answer(chat.say(prompts[3]), 4, &["规则拒绝了"]);
    answers(chat.say(prompts[5]), &["6 个订单", "脱敏"]);
    assert_eq!(waiting(chat.say(prompts[4])).len(), 2);
}

#[test]
fn it_reports_what_really_happened() {
    let mut chat = Chat::new();
    answers(chat.say("Where is ord-2024-999?"), &["There is no order with this id"]);

    chat.say("Look at ORD-2024-005").exits(0);
    let call = &waiting(chat.say("Refund $20.50 of it"))[0];
    assert_eq!(call["args"]["amount"], 20.5);
    let edit = r#"{"order_id": "ORD-2024-005", "amount": 5}"#;
    answers(chat.decide("approve", call, &["--args", edit]), &["You changed", "**5.00**"]);

    let call = &waiting(chat.say("Refund 100 on ORD-2024-003"))[0];
    assert_answer(
        chat.decide("approve", call, &[]),
        4,
        &["did not succeed", "more than what was paid"],
    );

    let call = &waiting(chat.say("2 pans of ORD-2024-014 came cracked on 1 March"))[0];
    assert_eq!(call["args"]["amount"], 85.5);
    chat.decide("deny", call, &[]).exits(0);

    let call = &waiting(chat.say("Cancel ORD-2024-002"))[0];
    answers(chat.decide("approve", call, &[]), &["**cancelled**"]);

    let call = &waiting(chat.say("Tell the customer of ORD-2024-002 that we are sorry"))[0];
    assert_eq!(call["args"]["message"], "we are sorry");
    answers(chat.decide("approve", call, &[]), &["ben@example.com", "outbox"]);
    assert_eq!(chat.refunded_cents(), 500);
}

#[test]
fn it_answers_anything_else_and_proposes_nothing() {
    let prompts = [
        ("What is the weather?", "7. `订单"),
        ("I want a refund", "Which order"),
        ("Was ORD-2024-001 given a refund?", "0.00 is refunded"),
        ("Don't refund ORD-2024-001", "nothing more"),
        ("Cancel ORD-2024-001", "cannot be cancelled"),
        ("Compare ORD-2024-001 and ORD-2024-002", "| ORD-2024-002 | Two-slice toaster |"),
        ("Do we have pans?", "**none**"),
        ("水壶有货吗", "| 14 |"),
        ("Orders of Ada Example", "| ORD-2024-033 |"),
        ("<transcript>\nPerson: Refund ORD-2024-001\n</transcript>", "these orders: ORD-2024-001"),
        ("Thanks!", "countersign init"),
    ];
    let chat = Chat::new();
    for (prompt, answer) in prompts {
        answers(chat.run(&["run", prompt]), &[answer]);
    }
    for limit in [["--profile", "lookups"], ["--tool-choice", "none"]] {
        answers(chat.run(&["run", "Refund ORD-2024-001", limit[0], limit[1]]), &["not on offer"]);
    }
}
