//! The binary against the MCP project's own servers.

use std::process::Command;

use serde_json::json;

use super::{
    fake::{NEW, OLD},
    servers::{Served, approved, call, in_project, installed_path, last_call, result},
};
use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, KEY},
};

/// The server would listen on every interface. This keeps it to a free loopback port.
const ON_LOOPBACK: &str = "
    const { Server } = require('node:net');
    const listen = Server.prototype.listen;
    Server.prototype.listen = function () {
        const announce = () => console.log(`http://127.0.0.1:${this.address().port}`);
        return listen.call(this, 0, '127.0.0.1', announce);
    };";

fn desk(config: &str) -> Desk {
    Desk::with_config(config).env("PATH", installed_path())
}

#[track_caller]
fn speaks(desk: &Desk, tools: usize, revision: &str) {
    desk.run(&["check"]).says(&format!("{tools} tools, revision {revision}"));
}

/// One turn that asks for text, structure, an image and progress notices.
fn everything_works(desk: Desk) -> Desk {
    speaks(&desk, 15, OLD);
    let api = MockApi::start([
        Reply::new()
            .call("e__echo", json!({ "message": "返金 \"ok\"\n" }))
            .call("e__get-structured-content", json!({ "location": "Chicago" }))
            .call("e__get-tiny-image", json!({}))
            .call("e__trigger-long-running-operation", json!({ "duration": 0.1, "steps": 2 }))
            .call("e__get-sum", json!({ "a": "one", "b": 2 })),
        Reply::say("All seen."),
    ]);
    let desk = desk.api(api.url());
    desk.run(&["run", "Try them."]).exits(0).says("All seen.");
    assert_eq!(api.request(0).tool_names().len(), 15);
    let results = api.request(1).results();
    assert_eq!(results[0].text, "Echo: 返金 \"ok\"");
    assert_eq!(results[1].text.matches("humidity").count(), 1, "{}", results[1].text);
    assert!(api.request(1).contains(r#""media_type":"image/png""#));
    assert!(results[3].text.contains("completed"), "{}", results[3].text);
    assert!(results[4].is_error && results[4].text.contains("schema"));
    desk
}

#[test]
#[ignore = "needs the MCP servers that .ci/install installs"]
fn the_older_revision_over_standard_input() {
    let desk = everything_works(desk(
        "[mcp.e]\nsend_images = true\ncommand = ['mcp-server-everything', 'stdio']\nlow_risk = ['*']
         env = { REGION = 'north' }",
    ));
    let environment = result(&desk, "e__get-env", json!({}));
    assert!(environment.contains("north"), "{environment}");
    assert!(!environment.contains("ANTHROPIC") && !environment.contains(KEY), "{environment}");
}

#[test]
#[ignore = "needs the MCP servers that .ci/install installs"]
fn the_older_revision_over_http() {
    let desk = desk("").file("loopback.cjs", ON_LOOPBACK);
    let program = in_project("target/ci/node/node_modules/.bin/mcp-server-everything");
    let argv = ["node", "--require", "./loopback.cjs", program.to_str().unwrap(), "streamableHttp"];
    let server = Served::start(&desk, &argv);
    let config =
        format!("[mcp.e]\nsend_images = true\nurl = '{}/mcp'\nlow_risk = ['*']", server.url);
    everything_works(desk.file("countersign.toml", config));
}

#[test]
#[ignore = "needs the MCP servers that .ci/install installs"]
fn a_write_waits_and_so_does_a_read_that_only_the_server_vouches_for() {
    let desk = desk("[mcp.fs]\ncommand = ['mcp-server-filesystem', 'files']").file("files/a", "");
    speaks(&desk, 14, OLD);
    let path = desk.path("files/note.txt");
    let id = last_call(
        &call(&desk, "fs__write_file", json!({ "path": path, "content": "Hi" })),
        "waiting",
    );
    assert!(!path.exists());
    desk.run(&["approvals", "approve", &id]).exits(0);
    assert_eq!(desk.read("files/note.txt"), "Hi");
    last_call(&call(&desk, "fs__read_text_file", json!({ "path": path })).exits(3), "waiting");
}

#[test]
#[ignore = "needs the MCP servers that .ci/install installs"]
fn the_current_revision_over_standard_input() {
    let desk = desk(
        "[mcp.git]\ncommand = ['mcp-server-git', '-r', 'repo']\nlow_risk = ['git_status']
         [mcp.time]\ncommand = ['mcp-server-time']\nlow_risk = ['*']",
    )
    .file("repo/note.txt", "Hi");
    let repo = desk.path("repo");
    let mut git = Command::new("git");
    assert!(
        git.args(["init", "-q"])
            .arg(&repo)
            .env_clear()
            .envs(desk.environment())
            .status()
            .unwrap()
            .success()
    );
    desk.run(&["check"])
        .says(&format!("12 tools, revision {NEW}"))
        .says(&format!("2 tools, revision {NEW}"));

    let noon =
        json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo" });
    let api = MockApi::start([
        Reply::new()
            .call("time__convert_time", noon)
            .call("git__git_add", json!({ "repo_path": repo, "files": ["note.txt"] })),
        Reply::new().call("git__git_status", json!({ "repo_path": repo })),
        Reply::say("Staged."),
    ]);
    let desk = desk.api(api.url());
    let id = last_call(&desk.run(&["run", "--json", "Stage it."]).exits(3), "waiting");
    desk.run(&["approvals", "approve", &id]).exits(0).says("Staged.");
    assert!(api.request(1).results()[0].text.contains("T21:00:00+09:00"));
    assert!(api.request(2).results()[0].text.contains("new file:   note.txt"));
}

#[test]
#[ignore = "needs the MCP servers that .ci/install installs"]
fn the_current_revision_over_http() {
    let desk = desk("");
    let program = in_project("examples/mcp/warehouse.py");
    let server = Served::start(&desk, &["python3", program.to_str().unwrap(), "0"]);
    let config = format!("[mcp.w]\nurl = '{}/mcp'\nlow_risk = ['stock_level']", server.url);
    let desk = desk.file("countersign.toml", config);
    speaks(&desk, 2, NEW);
    let ship = |order, quantity| {
        let args = json!({ "order_id": order, "sku": "KETTLE-1", "quantity": quantity });
        approved(&desk, "w__ship_replacement", args)
    };
    last_call(&ship("A1", 3).exits(0), "done");
    // The configuration does not declare this error a refusal.
    last_call(&ship("A2", 3).exits(3), "unknown");
    let stock = result(&desk, "w__stock_level", json!({ "sku": "KETTLE-1" }));
    assert_eq!(stock, r#"{"in_stock":1}"#);
}
