//! Deleting and pruning.

use serde_json::json;

use super::{CONFIG, Shop, column, conversation, refund, text};
use crate::support::backend::{Backend, test_on_both_backends};
use crate::support::history::History;
use crate::support::{
    api::{Gate, Reply},
    desk::wait_until,
};

/// Those of `texts` that are in any row of a team's database, or else anywhere in the bytes of the
/// file, its log or its index of the log.
fn traces<'a>(shop: &Shop, texts: &[&'a str]) -> Vec<&'a str> {
    let bytes = if let Some(database) = &shop.desk.database {
        database.dump_rows().into_bytes()
    } else {
        // In another process, since closing a file here would drop this one's SQLite locks.
        let mut cat = std::process::Command::new("sh");
        cat.args(["-c", "cat history.db*"]).current_dir(shop.desk.home()).output().unwrap().stdout
    };
    texts
        .iter()
        .copied()
        .filter(|text| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
        .collect()
}

#[test]
fn deleted_text_leaves_the_bytes_while_the_file_is_open_elsewhere() {
    let shop = Shop::new(Backend::Sqlite);
    // Like an idle chat, it keeps the write-ahead log from being removed.
    let chat = History::open_history(shop.desk.home());
    let kept = conversation(&shop.turn(&["An unrelated question"], Reply::say("Yes.")));
    let id = shop.look_up(&"My zebra-striped kettle. ".repeat(900), "A-1");
    let args = json!({"order_id": "A-1", "amount": 5});
    shop.turn(
        &["--resume", &id, "Card 4111 1111 1111 1111"],
        Reply::new().text("A walrus!").call("refund", args),
    )
    .exits(0);
    shop.run(&["history", "rename", &id, "Quokka case"]).exits(0);
    chat.save_draft(&id, "half a thought");
    let texts =
        ["zebra", "walrus", "Quokka", "half a thought", "receipt-7731", "Madeup", "kim@example"];
    assert_eq!(traces(&shop, &texts), texts);
    let head = column(&shop.json(&["audit", "verify"]), "head").remove(0);

    shop.run(&["history", "delete", &id]).exits(0);
    chat.save_draft(&id, "half a thought");
    assert_eq!(traces(&shop, &texts), [""; 0]);
    assert_eq!(column(&shop.json(&["history", "list"]), "id"), [kept]);
    assert_eq!(shop.search("zebra"), [""; 0]);
    shop.run(&["history", "show", &id]).exits(1).says("was deleted");
    shop.run(&["run", "--resume", &id, "Hello?"]).exits(1).says("was deleted");
    shop.run(&["history", "delete", &id]).exits(0);

    shop.run(&["audit", "verify", "--head", &head]).exits(0);
    assert_eq!(column(&shop.json(&["audit", "list", "--reveal"]), "tool"), ["refund", "lookup"]);
    assert_eq!(shop.json(&["audit", "list", "--all"])[0]["type"], "deleted");
}

fn free_text_in_arguments_is_erased_while_ids_amounts_and_reasons_stay(backend: Backend) {
    let shop = Shop::new(backend);
    let args = json!({"order_id": "A-1", "amount": 50, "body": "Dear zebra keeper", "lines": ["水壶坏了"]});
    let turn = shop.turn(&["Refund it."], Reply::new().call("refund", args)).exits(3);
    let edit = r#"{"order_id": "A-1", "amount": 40, "body": "Dear walrus keeper"}"#;
    let call = &turn.calls()[0];
    shop.run(&[
        "approvals",
        "approve",
        text(&call["id"]),
        "--args",
        edit,
        "--note",
        "photo checked",
    ])
    .exits(0);
    assert_eq!(
        shop.json(&["audit", "list", "--text", "walrus k"])[0]["args"]["body"],
        "Dear walrus keeper"
    );
    let head = shop.run(&["audit", "verify"]).exits(0).stdout;

    shop.run(&["history", "delete", &conversation(&turn)]).exits(0);
    assert_eq!(traces(&shop, &["zebra", "walrus", "水壶"]), [""; 0]);
    shop.run(&["audit", "verify", "--head", &head]).exits(0);
    let line = shop.json(&["audit", "list"]).remove(0);
    assert_eq!(line["args"], json!({"order_id": "A-1", "amount": 40, "body": "[erased]"}));
    assert_eq!(line["reason"], "photo checked");
    assert_eq!(shop.refund("A-1", 5.0)["state"], "waiting");
}

fn limits_and_repeats_still_count_a_deleted_call_with_masked_arguments(backend: Backend) {
    let limit = "[[limits]]\ntool = 'refund'\nsum = 'args.amount'\nby = 'args.order_id'\nper = 'day'\nmax = 25\naction = 'deny'";
    let config = CONFIG.replace("identity =", "takes = ['email']\nidentity =");
    let shop = Shop::with_config(backend, &format!("{config}\n{limit}"));
    let first = shop.refund("kim@example.com", 15.0);
    assert_eq!(first["state"], "done");
    shop.run(&["history", "delete", text(&first["conversation"])]).exits(0);
    assert_eq!(traces(&shop, &["kim@example.com"]), [""; 0]);

    assert_eq!(shop.refund("kim@example.com", 15.0)["state"], "denied");
    let repeat = shop.refund("kim@example.com", 5.0);
    assert_eq!(repeat["state"], "waiting");
    assert!(text(&repeat["reason"]).contains(text(&first["id"])), "{repeat}");
    assert_eq!(shop.refund("lee@example.com", 15.0)["state"], "done");
}

#[test]
fn a_conversation_stays_while_a_call_is_open_or_a_turn_is_going() {
    let config = CONFIG.replace("cat receipt", "until [ -e go ]; do sleep 0.02; done; exit 9");
    let shop = Shop::with_config(Backend::Sqlite, &config);
    let call = shop.refund("A-1", 50.0);
    let (call, id) = (text(&call["id"]), text(&call["conversation"]));
    let delete = || shop.run(&["history", "delete", id]);
    delete().exits(3).says("Settle it first");

    let running = shop.desk.spawn(&["approvals", "approve", call]);
    wait_until("the refund to start", || shop.refunds_made() == 1);
    delete().exits(1).says("in use");
    shop.desk.write("go", "");
    running.finish().exits(3);
    delete().exits(3);

    let gate = Gate::new();
    shop.api.push(Reply::say("Noted.").hold(&gate));
    let streaming = shop.desk.spawn(&["approvals", "resolve", call, "--happened"]);
    gate.wait();
    delete().exits(1).says("in use");
    gate.release();
    streaming.finish().exits(0);
    delete().exits(0);
    shop.run(&["audit", "verify"]).exits(0);
}

fn pruning_takes_only_what_is_old_and_settled(backend: Backend) {
    let shop = Shop::new(backend);
    let old = shop.look_up("An old zebra", "A-1");
    let waiting = conversation(&shop.turn(&["An old walrus"], refund("B-2", 50.0)));
    shop.desk.execute_sql(&format!(
        "update conversations set updated = updated - {}",
        91 * 86_400_000_i64
    ));
    let new = conversation(&shop.turn(&["A new quokka"], Reply::say("Yes.")));

    let prune = |args: &[&str]| shop.run(&[&["history", "prune", "--older-than"], args].concat());
    prune(&["6m"]).exits(2).says("6mo");
    prune(&["6mo"]).exits(0).says(": 0");
    prune(&["90d", "--dry-run"]).exits(0).says(&old);
    assert_eq!(shop.json(&["history", "list"]).len(), 3);
    prune(&["90d"]).exits(3).says(": 1").says(&format!("Kept: conversation {waiting}"));
    assert_eq!(column(&shop.json(&["history", "list"]), "id"), [new, waiting]);
    assert_eq!(traces(&shop, &["zebra", "Madeup", "walrus", "quokka"]), ["walrus", "quokka"]);
    shop.run(&["audit", "verify"]).exits(0);
}

fn deleting_names_the_forks_that_keep_a_copy(backend: Backend) {
    let shop = Shop::new(backend);
    let id = shop.look_up("A zebra", "A-1");
    shop.run(&["run", "--resume", &id, "More"]).exits(0);
    let fork = column(&shop.json(&["history", "fork", &id]), "conversation").remove(0);
    shop.run(&["history", "delete", &id]).exits(0).says(&fork);
    shop.run(&["run", "--resume", &fork, "Still here?"]).exits(0);
    shop.run(&["history", "delete", &fork]).exits(0);
    assert_eq!(traces(&shop, &["zebra", "Madeup"]), [""; 0]);
    shop.run(&["audit", "verify"]).exits(0);
}

test_on_both_backends! {
    free_text_in_arguments_is_erased_while_ids_amounts_and_reasons_stay,
    limits_and_repeats_still_count_a_deleted_call_with_masked_arguments,
    pruning_takes_only_what_is_old_and_settled,
    deleting_names_the_forks_that_keep_a_copy,
}
