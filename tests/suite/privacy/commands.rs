//! `mask`, `check`, attachments and `takes`, through the binary.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::media::{make_images, make_pdf};
use crate::remote::web::{self, Web};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
    terminal::Terminal,
};

const CONFIG: &str = r#"
[databases.notes]
url = "sqlite:notes.db"
seed = "notes.sql"

[tools.find_branch]
description = "Find a branch."
risk = "low"
input_schema.properties.zip = { type = "string" }
command = ["cat", "branch.json"]
unmasked = ["address"]

[tools.add_note]
description = "Add a note."
input_schema.properties.body = { type = "string" }
sql = { database = "notes", query = "insert into notes values (:body)" }

[tools.add_private_note]
description = "Add a note."
input_schema.properties.body = { type = "string" }
takes = ["*"]
sql = { database = "notes", query = "insert into notes values (:body)" }

[[rules]]
tool = "add_*"
action = "allow"
"#;

fn create_desk(api: &MockApi) -> Desk {
    (Desk::with_config(CONFIG).api(api.url()))
        .file("notes.sql", "create table notes (body text)")
        .file("branch.json", r#"{"address": "1 Mill Lane"}"#)
}

#[test]
fn mask_prints_what_the_model_would_see() {
    let desk = create_desk(&MockApi::start([]));
    desk.run(&["mask", "branch.json"]).exits(0).says(r#"{"address": "[ADDRESS_"#);
    desk.run(&["mask", "--tool", "find_branch", "branch.json"]).exits(0).says("1 Mill Lane");
    desk.run(&["mask", "--tool", "missing", "branch.json"]).exits(2);
    desk.run(&["mask", "missing.txt"]).exits(2);
    assert!(!desk.path("history.db").exists());
}

#[test]
fn an_unmasked_field_reaches_the_model() {
    let api = MockApi::start([Reply::new().call("find_branch", json!({})), Reply::say("Done.")]);
    create_desk(&api).run(&["run", "Where?"]).exits(0);
    assert!(api.request(1).contains("1 Mill Lane"));
}

#[test]
fn an_sql_write_of_a_masked_value_needs_takes() {
    let api = MockApi::with(|request| match request.prompt().split_once(' ') {
        Some((tool, body)) if request.results().is_empty() => {
            Reply::new().call(tool, json!({"body": body}))
        }
        _ => Reply::say("Done."),
    });
    let desk = create_desk(&api);
    desk.run(&["run", "add_note nothing personal"]).exits(0);
    desk.run(&["run", "add_note call Ingrid Solheim"]).exits(3);
    desk.run(&["run", "add_private_note call Ingrid Solheim"]).exits(0);
}

#[test]
fn check_names_the_tools_that_need_takes() {
    let api = MockApi::start([]);
    let report =
        create_desk(&api).run(&["check"]).says(r#"takes = ["address"]"#).says("add_note waits");
    assert!(!report.stdout.contains("add_private_note"));
    let desk = Desk::with_config(&CONFIG.replace(r#"["*"]"#, r#"["shoe_size"]"#));
    assert!(desk.run(&["tools", "list"]).exits(2).stderr.contains("not a kind of masked value"));
}

#[test]
fn a_pdf_is_sent_as_masked_text_unless_it_is_a_scan() {
    let api = MockApi::start([Reply::say("Done.")]);
    let desk = create_desk(&api);
    let page = "BT /F 10 Tf (Order A-77 for kim@example.com) Tj ET";
    fs::write(desk.path("text.pdf"), make_pdf(&[page], "")).unwrap();
    fs::write(desk.path("scan.pdf"), make_pdf(&[""], "")).unwrap();
    let run = desk.run(&["run", "--attach", "text.pdf", "--attach", "scan.pdf", "Read."]).exits(0);
    assert!(run.stderr.contains("scan.pdf") && !run.stderr.contains("text.pdf"));
    let request = api.request(0);
    assert!(request.contains("Order A-77 for [EMAIL_"));
    assert_eq!(request.body.to_string().matches("application/pdf").count(), 1);
}

#[test]
fn a_tool_image_is_withheld_unless_the_tool_sets_send_images() {
    let [(image, without_metadata), ..] = make_images();
    for send_images in [None, Some(false), Some(true)] {
        let web = Web::replying([web::Reply::new(200, &[], &image)]);
        let api = MockApi::start([Reply::new().call("get_photo", json!({})), Reply::say("Done.")]);
        let setting = send_images.map_or_default(|value| format!("send_images = {value}"));
        let config = format!(
            "[tools.get_photo]\ndescription = 'Get a photo.'\nrisk = 'low'\n{setting}\nhttp.url = '{}/'",
            web.url
        );
        Desk::with_config(&config).api(api.url()).run(&["run", "Look."]).exits(0);
        let (request, is_sent) = (api.request(1), send_images == Some(true));
        assert_eq!(request.contains("An image was withheld"), !is_sent);
        assert_eq!(request.contains(&BASE64_STANDARD.encode(&without_metadata)), is_sent);
        assert_eq!(request.body.to_string().contains("image/jpeg"), is_sent);
    }
}

#[test]
fn the_prompt_does_not_claim_that_a_sent_value_was_hidden() {
    for (prompt, claim) in [("Hello.", "never sees"), ("It is blue heron.", "may have seen")] {
        let mut step = 0;
        let api = MockApi::with(move |request| {
            step += 1;
            let arguments = json!({"values": super::channels::list_placeholders(request)});
            Reply::new().call(if step == 1 { "find" } else { "pay" }, arguments)
        });
        let desk = Desk::with_config(super::channels::ALIAS_CONFIG)
            .api(api.url())
            .file("found", "alias: blue heron");
        let mut terminal = Terminal::open(&desk, &[], (160, 40));
        terminal.enter(prompt).review().sees(claim);
    }
}
