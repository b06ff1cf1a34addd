//! `init` and `check`.

use std::process::Command;

use serde_json::json;

use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, Ran, wait_until},
};

fn problems(ran: &Ran) -> Vec<String> {
    let lines = ran.lines();
    let found = lines.iter().filter(|line| line["status"] == "problem");
    found.map(|line| super::text(&line["name"])).collect()
}

#[test]
fn the_starter_works_as_it_is_and_is_never_overwritten() {
    let api = MockApi::start([]);
    let desk = Desk::new().api(api.url());
    desk.run(&["init"]).exits(0).says("countersign check");
    desk.run(&["check"]).exits(0).says("database notes");
    desk.run(&["tools", "call", "find_notes"]).exits(0);
    desk.write("countersign.toml", "# mine");
    desk.run(&["init"]).exits(1).says("already exists");
    assert_eq!(desk.read("countersign.toml"), "# mine");
}

#[test]
fn a_starter_in_another_folder_is_used_only_when_named() {
    let desk = Desk::new().offline();
    desk.run(&["init", "my 工具"]).exits(0).says("--config 'my 工具/countersign.toml'");
    desk.run(&["tools", "list"]).exits(0).says("refund_order");
    desk.run(&["tools", "list", "--config", "my 工具/countersign.toml"]).exits(0).says("add_note");
}

#[test]
fn every_problem_is_reported_at_once() {
    let api = MockApi::start([]);
    let config = "model = 'claude-nosuch'\n[databases.gone]\nurl = 'sqlite:gone.db'";
    let desk = Desk::with_config(config).api(api.url());
    assert_eq!(problems(&desk.run(&["check", "--json"]).exits(1)), ["model", "database gone"]);
    assert_eq!(problems(&Desk::new().offline().run(&["check", "--json"]).exits(1)), ["key"]);
    assert_eq!(problems(&Desk::new().run(&["check", "--json"]).exits(1)), ["endpoint"]);
}

#[test]
fn a_mistake_in_the_configuration_is_shown_with_its_line() {
    let desk = Desk::with_config("system = 'Hi'\nmodle = 'x'").offline();
    desk.run(&["check"]).exits(2).says("countersign.toml:2").says("model");
}

#[test]
fn the_live_check_offers_none_of_the_persons_tools() {
    let api = MockApi::with(|request| match request.results().first() {
        Some(result) => Reply::say(&format!("It is {}.", result.text)),
        None => Reply::new().thinking("Call it.").call(request.tool_names()[0], json!({})),
    });
    let desk = Desk::new().api(api.url());
    desk.run(&["check"]).exits(0);
    assert!(api.requests().is_empty());
    desk.run(&["check", "--live"]).exits(0).says("used its result");
    assert_eq!(api.request(1).tool_names(), ["get_check_number"]);

    api.push(Reply::say("No."));
    desk.run(&["check", "--live"]).exits(1).says("called no tool");
}

#[test]
fn a_server_that_does_not_start_is_named_by_every_command_that_misses_it() {
    let api = MockApi::with(|_| Reply::say("Done."));
    let desk = Desk::with_config("mcp.broken.command = ['false']").api(api.url());
    desk.write("in.txt", "a\nb\n");
    desk.run(&["check"]).exits(1).says("broken");
    desk.run(&["tools", "list"]).exits(1).says("server broken");
    desk.run(&["run", "Hi"]).exits(0).says("server broken");
    let batch = desk.run(&["batch", "in.txt", "-p", "{{ text }}", "-o", "out.csv"]).exits(0);
    assert_eq!(batch.stderr.matches("server broken").count(), 1);
}

#[test]
fn an_interrupted_check_ends_its_servers() {
    let config = "mcp.mute.command = ['sh', '-c', 'echo $$ > pid; exec sleep 600']";
    let desk = Desk::with_config(config).offline();
    let running = desk.spawn(&["check"]);
    wait_until("the server", || desk.read("pid").ends_with('\n'));
    running.signal("TERM");
    running.finish().exits(1).says("interrupted");
    let state = || Command::new("ps").args(["-o", "stat=", "-p", desk.read("pid").trim()]).output();
    wait_until("its end", || matches!(state().unwrap().stdout.trim_ascii(), [] | [b'Z', ..]));
}

#[test]
fn mistakes_in_the_file_hide_no_other_problem() {
    let config = "modle = 'claude-nosuch'
        ca_file = 'gone.pem'
        ui.theme = 'nosuch'
        databases.gone.url = 'sqlite:gone.db'
        databases.unset.url = 'postgres://${NOT_SET}/shop'
        mcp.broken.command = ['false']
        mcp.slip = { command = ['touch', 'started'], evn = ['MODE'] }
        tools.absent = { description = 'a', command = ['./absent'], timeout = 5 }
        tools.bad = { description = 'b', command = ['true'], summary = '{{ nosuch }}' }
        tools.read = { description = 'r', sql = { database = 'unset', query = 'select 1' } }";
    let api = MockApi::start([]);
    let desk = Desk::with_config(config).api(api.url());
    let ran = desk.run(&["check", "--json"]).exits(2).says("database unset").says("server slip");
    assert_eq!(
        problems(&ran),
        [
            "configuration",
            "model",
            "ca_file",
            "theme",
            "database gone",
            "tool absent",
            "server broken"
        ]
    );
    assert!(!desk.path("started").exists());

    let not_toml = Desk::with_config("model = ");
    assert_eq!(
        problems(&not_toml.run(&["check", "--json"]).exits(2)),
        ["configuration", "endpoint"]
    );
}

#[test]
fn an_endpoint_that_a_mistake_leaves_in_doubt_is_not_tried() {
    for config in [
        "endpoint = 'http://localhost:1'",
        "[ui]\nbase_url = 'localhost:1'",
        "base_url = '${NOT_SET}'",
        "base_url = ",
    ] {
        let ran = Desk::with_config(config).offline().run(&["check", "--json"]).exits(2);
        assert_eq!(problems(&ran.says("not tried")), ["configuration"]);
    }
    let other = Desk::with_config("sytem = 'Hi'").offline();
    assert_eq!(problems(&other.run(&["check", "--json"]).exits(2)), ["configuration", "key"]);
}
