//! Personal data, planted in every way into a conversation, through the binary.

use std::{fs, path::Path};

use fastrand::Rng;
use regex::Regex;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::samples;
use crate::support::{
    api::{MockApi, Reply, Request},
    desk::{Desk, json_lines},
};

const CONFIG: &str = r#"
[privacy.patterns]
employee = 'EMP-\d{6}'

[tools.lookup]
description = "Look a customer up."
risk = "low"
command = ["cat", "in/result"]
sensitive = ["address"]

[tools.broken]
description = "Fails."
risk = "low"
command = ["sh", "-c", "cat in/error >&2; exit 1"]

[tools.balance]
description = "The preview."
risk = "low"
command = ["cat", "in/preview"]

[tools.pay]
description = "Pay."
input_schema.additionalProperties = true
command = ["sh", "-c", "tee -a in/paid; echo >> in/paid"]
preview = { tool = "balance", args = {} }

[tools.crash]
description = "Dies halfway."
command = ["sh", "-c", "cat in/crash >&2; exit 9"]

[tools.weather]
description = "The weather in a city."
input_schema.additionalProperties = true
risk = "low"
command = ["tee", "-a", "in/asked"]

[tools.mail]
description = "Look an address up."
input_schema.additionalProperties = true
risk = "low"
takes = ["email"]
command = ["tee", "-a", "in/asked"]
"#;

pub const ALIAS_CONFIG: &str = r#"
[tools.pay]
description = "Pay."
input_schema.additionalProperties = true
command = ["tee", "-a", "paid"]

[tools.find]
description = "Find."
risk = "low"
input_schema.additionalProperties = true
command = ["cat", "found"]
sensitive = ["alias"]
"#;

pub fn list_placeholders(request: &Request) -> Vec<String> {
    let (form, text) =
        (Regex::new(r"\[[A-Z_]+_(?:[a-z]\d){3,}\]").unwrap(), request.body["messages"].to_string());
    let all: indexmap::IndexSet<_> =
        form.find_iter(&text).map(|found| found.as_str().to_owned()).collect();
    all.into_iter().collect()
}

/// Every cell of every table but the one for real values.
fn tables(desk: &Desk) -> String {
    let db = Connection::open(desk.path("history.db")).unwrap();
    let sql = "select name from sqlite_schema where type = 'table' and name != 'real_values'";
    let mut names = db.prepare(sql).unwrap();
    let mut cells = Vec::new();
    for name in names.query_map([], |row| row.get::<_, String>(0)).unwrap() {
        let mut select = db.prepare(&format!("select * from {}", name.unwrap())).unwrap();
        let (width, mut rows) = (select.column_count(), select.raw_query());
        while let Some(row) = rows.next().unwrap() {
            cells.extend(
                (0..width).flat_map(|n| row.get_ref_unwrap(n).as_bytes().unwrap_or_default()),
            );
        }
    }
    String::from_utf8_lossy(&cells).into()
}

/// Every file but the database and the test's own, which are under `in`.
fn other_files(folder: &Path) -> String {
    let read = |entry: fs::DirEntry| match entry.file_name().to_str().unwrap() {
        "in" | "history.db" => String::new(),
        _ if entry.path().is_dir() => other_files(&entry.path()),
        _ => String::from_utf8_lossy(&fs::read(entry.path()).unwrap()).into(),
    };
    fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap())).collect()
}

/// Hands every placeholder that it has seen to `pay`, and echoes them in its replies and summaries.
fn model() -> MockApi {
    let mut step = 0;
    MockApi::with(move |request| {
        step += 1;
        let seen = list_placeholders(request);
        let pay = |n| json!({"n": n, "to": seen});
        match step {
            1 => Reply::new().call("lookup", json!({})).call("broken", json!({})),
            2 => Reply::new()
                .call("pay", pay(1))
                .call("pay", pay(2))
                .call("pay", pay(3))
                .call("crash", json!({})),
            4 => Reply::http_error(
                400,
                "invalid_request_error",
                "prompt is too long: 1000001 tokens > 1000000 maximum",
            ),
            _ => Reply::say(&seen.join(" and ")),
        }
    })
}

fn plant_everywhere(rng: &mut Rng) {
    let [
        prompt,
        attached,
        result,
        key,
        error,
        preview,
        note,
        edit,
        denial,
        crash,
        settled,
        later,
        title,
        trial,
        row,
    ] = std::array::from_fn(|_| samples::personal(rng).1);
    let address = format!("{} \"Madeup\" 路 {}", rng.u32(1..999), rng.u32(1..99));
    let [employee, titled] = [(); 2].map(|()| format!("EMP-{}", samples::digits(rng, 6)));
    let mut around = |value: &str| {
        let (before, after) =
            [("", ""), ("请联系", "谢谢"), ("see (", ")."), ("a\n\"", "\", b")][rng.usize(..4)];
        format!("{before}{value}{after}")
    };
    let api = model();
    let record =
        json!({"rows": [{"address": address, "body": json!({&key: around(&result)}).to_string()}]});
    let desk = (Desk::with_config(CONFIG).api(api.url()))
        .file("in/notes.txt", around(&attached))
        .file("in/result", record.to_string())
        .file("in/error", format!("nobody at {address}; {}", around(&error)))
        .file("in/preview", around(&preview))
        .file("in/crash", around(&crash))
        .file("in/rows.jsonl", json!({"who": around(&row)}).to_string());

    let asked = format!("{}, from {employee}", around(&prompt));
    let turn = desk.run(&["run", "--json", "--attach", "in/notes.txt", &asked]).exits(3);
    let id = turn.end()["conversation"].as_str().unwrap().to_owned();
    let calls: Vec<_> =
        turn.calls().iter().map(|call| call["id"].as_str().unwrap().to_owned()).collect();
    desk.run(&["approvals", "show", &calls[2]]).exits(0).says(&preview);
    desk.run(&["approvals", "approve", &calls[2], "--note", &around(&note)]).exits(3);
    let edited = json!({"to": around(&edit)});
    desk.run(&["approvals", "approve", &calls[3], "--args", &edited.to_string()]).exits(3);
    desk.run(&["approvals", "deny", &calls[4], "--reason", &around(&denial)]).exits(3);
    desk.run(&["approvals", "approve", &calls[5]]).exits(3);
    let resolve = ["approvals", "resolve", &calls[5], "--happened", "--note", &around(&settled)];
    desk.run(&resolve).exits(4).says(&prompt).says(&denial);
    desk.run(&["run", "--resume", &id, &around(&later)]).exits(0);
    assert!(api.request(4).contains("<transcript>"));
    desk.run(&["history", "rename", &id, &around(&title), &titled]).exits(0);
    desk.run(&["history", "fork", &id]).exits(0);
    desk.run(&["tools", "call", "pay", "--args", &json!({"to": around(&trial)}).to_string()])
        .exits(3);
    desk.run(&["batch", "in/rows.jsonl", "--prompt", "{{ who }}", "--out", "in/results.jsonl"])
        .exits(0);

    let paid = json_lines(&desk.read("in/paid").replace("\n\n", "\n"));
    let mut received: Vec<_> =
        paid[0]["to"].as_array().unwrap().iter().map(|to| to.as_str().unwrap()).collect();
    let mut originals =
        [&prompt, &employee, &attached, &address, &key, &result, &error].map(String::as_str);
    received.sort_unstable();
    originals.sort_unstable();
    assert_eq!(received, originals);
    assert_eq!(paid[1], edited);

    let exports: [&[&str]; 6] = [
        &["history", "list"],
        &["history", "export", &id],
        &["history", "export", &id, "--json"],
        &["history", "search", &prompt],
        &["audit", "export", "--all"],
        &["audit", "export", "--all", "--format", "csv"],
    ];
    let print = |more: &[&str]| {
        exports.map(|args| desk.run(&[args, more].concat()).exits(0).stdout).concat()
    };
    let requests = api.requests().iter().map(|request| request.body.to_string()).collect();
    let places = [
        ("a request", requests),
        ("an export", print(&[])),
        ("a table", tables(&desk)),
        ("a file", other_files(desk.home())),
    ];
    let revealed = print(&["--reveal"]);
    let planted = [
        prompt,
        attached,
        result,
        key,
        error,
        note,
        edit,
        denial,
        crash,
        settled,
        later,
        title,
        trial,
        row,
        employee,
        titled,
        "Madeup".into(),
    ];
    for value in &planted {
        assert!(revealed.contains(value), "{value} was lost");
    }
    for value in planted.iter().chain([&preview]) {
        for (place, text) in &places {
            assert!(!text.contains(value), "{value} is in {place}");
        }
    }
    desk.run(&["audit", "verify"]).exits(0);
}

#[test]
fn planted_data_reaches_tools_and_nothing_else() {
    for seed in 0..5 {
        plant_everywhere(&mut Rng::with_seed(seed));
    }
}

/// A model that answers the prompt `TOOL TEXT` by calling that tool with that text.
fn caller() -> MockApi {
    MockApi::with(|request| {
        let prompt = request.prompt();
        let Some((tool, argument)) =
            prompt.split_once(' ').filter(|_| request.results().is_empty())
        else {
            return Reply::say("Done.");
        };
        Reply::new().call(tool, json!({"city": argument}))
    })
}

fn call(desk: &Desk, prompt: &str) -> Value {
    desk.run(&["run", "--json", prompt]).calls().remove(0)
}

#[test]
fn an_invented_or_foreign_placeholder_is_an_invalid_call() {
    let api = caller();
    let desk = Desk::with_config(CONFIG).api(api.url()).file("in/asked", "");
    desk.run(&["run", "kim@example.com"]).exits(0);
    let foreign = list_placeholders(&api.request(0)).remove(0);
    for placeholder in [&foreign, "[EMAIL_1]", "[CARD_a2b3c4]"] {
        assert_eq!(call(&desk, &format!("mail {placeholder}"))["state"], "invalid");
        assert!(api.requests().pop().unwrap().results()[0].text.contains("not a placeholder"));
    }
    assert_eq!(desk.read("in/asked"), "");
}

#[test]
fn a_masked_value_goes_unasked_only_to_a_tool_that_takes_its_kind() {
    let (api, web) = (caller(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    web.set_nonblocking(true).unwrap();
    let http = format!(
        "[tools.forecast]\ndescription = 'The forecast.'\nrisk = 'low'\n\
         input_schema.properties.city = {{ type = 'string' }}\n\
         http = {{ method = 'GET', url = 'http://{}/{{{{ city }}}}' }}",
        web.local_addr().unwrap()
    );
    let allow = "[[rules]]\ntool = '*'\naction = 'allow'";
    let desk = Desk::with_config(&format!("{CONFIG}\n{http}\n{allow}"))
        .api(api.url())
        .file("in/asked", "");
    for tool in ["weather", "forecast", "mail"] {
        let call = call(&desk, &format!("{tool} near 4111 1111 1111 1111"));
        assert_eq!(call["state"], "waiting");
        assert!(call["reason"].as_str().unwrap().contains("card"), "{call}");
    }
    assert!(web.accept().is_err());
    assert_eq!(desk.read("in/asked"), "");
    assert_eq!(call(&desk, "weather Paris")["state"], "done");
    assert_eq!(call(&desk, "mail kim@example.com")["state"], "done");
    assert!(desk.read("in/asked").contains("kim@example.com"));
}

#[test]
fn what_the_model_writes_itself_is_stored_masked_and_sent_back_as_it_was() {
    let said = "The photo shows kim@example.com";
    let api = MockApi::start([
        Reply::new().text(said).call("mail", json!({"to": "lee@example.com"})),
        Reply::say("Done."),
        Reply::say("Yes."),
    ]);
    let desk = Desk::with_config(CONFIG).api(api.url()).file("in/asked", "");
    let turn = desk.run(&["run", "--json", "Read the photo."]).exits(0).end();
    let id = turn["conversation"].as_str().unwrap();
    desk.run(&["run", "--resume", id, "Sure?"]).exits(0);
    let reply = &api.request(2).body["messages"][1]["content"];
    assert_eq!(
        (&reply[0]["text"], &reply[1]["input"]["to"]),
        (&json!(said), &json!("lee@example.com"))
    );
    assert!(!tables(&desk).contains("@example"));
    assert!(!desk.run(&["history", "export", id, "--json"]).stdout.contains("@example"));
    desk.run(&["history", "show", id, "--reveal"]).says(said);
    desk.run(&["history", "search", "kim@example.com"]).says(id);
}

#[test]
fn a_value_that_one_part_of_a_request_shows_to_be_personal_is_masked_in_the_others() {
    let api = MockApi::start([
        Reply::new().call("balance", json!({})).call("lookup", json!({})),
        Reply::say("Done."),
    ]);
    let desk = Desk::with_config(CONFIG)
        .api(api.url())
        .file("in/preview", "Left at 1 ELM WAY")
        .file("in/result", r#"{"address": "1 Elm Way"}"#)
        .file("in/first", "Moving to 2 Oak Row")
        .file("in/second", "address: 2 Oak Row");
    desk.run(&["run", "--attach", "in/first", "--attach", "in/second", "Is 2 Oak Row right?"])
        .exits(0);
    assert!(!api.request(1).contains("ELM") && !api.request(1).contains("Oak"));
}
