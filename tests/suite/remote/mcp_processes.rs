//! A server's process: its noise, its crashes and its end.

use std::{
    fs,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use countersign::tools::ServerState;
use serde_json::json;

use super::{
    fake::{Answer, Fake, NEW, OLD, config, offer, text},
    kit::Kit,
    servers::{approved, call, last_call, result},
};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::eventually,
    desk::{Desk, wait_until},
    outcome::Expect,
    terminal::Terminal,
};

/// A wrapper's child that minds neither the end of its input nor a request to stop.
const STUBBORN: &str = "trap '' TERM HUP; sleep 600 >/dev/null 2>&1 & echo $$ $! >pids";

#[track_caller]
fn living(desk: &Desk) -> usize {
    let pids = desk.read("pids");
    assert_eq!(pids.split_whitespace().count(), 2);
    let is_alive = |pid: &&str| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        state.trim_ascii().first().is_some_and(|state| *state != b'Z')
    };
    pids.split_whitespace().filter(is_alive).count()
}

#[test]
fn a_banner_and_ten_megabytes_of_noise_go_to_a_capped_log() {
    let noise = r#"echo 'Welcome!'; echo '{"level":"info"}'
        yes "$(printf '%0999d' 0 | tr 0 .)" | head -c 5000000 >&2
        head -c 5000000 /dev/zero >&2
        printf '\n\033[2J\377 last words\n' >&2"#;
    let fake = Fake::new(NEW, [offer("read")]);
    let desk = Desk::with_config(&config(&fake.command(noise), "startup_timeout_seconds = 55"));
    let ran = desk.run(&["tools", "call", "s__read"]).exits(0);
    assert_eq!(ran.stdout, "read\n");
    assert!(ran.stderr.len() < 500, "{}", ran.stderr);

    let log = desk.read("logs/mcp-s.log");
    assert!(log.contains("last words") && !log.contains('\x1b'));
    let files = fs::read_dir(desk.path("logs")).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() <= 1 << 20);
}

#[test]
fn what_a_server_prints_is_logged_without_secrets_or_personal_data() {
    let mut tool = offer("read");
    tool["inputSchema"]["additionalProperties"] = json!(true);
    let fake = Fake::new(OLD, [tool]);
    let chatty = r#"echo "key $KEY of ann@example.com" >&2
        exec < <(while read -r line; do echo "got $line" >&2; echo "$line"; done)"#;
    let desk = Desk::with_config(&config(&fake.command(chatty), "env = ['KEY']\ntakes = ['name']"))
        .env("KEY", "made-up-Zq81xT");
    result(&desk, "s__read", json!({ "to": { "name": "Maren Quist" } }));
    let log = desk.read("logs/mcp-s.log");
    assert!(log.contains("key ${KEY} of ***") && log.contains(r#""name":"***"#), "{log}");
    assert!(["Zq81xT", "ann@", "Quist"].iter().all(|private| !log.contains(private)), "{log}");
}

#[test]
fn no_process_is_left_after_a_normal_end() {
    let desk = Desk::with_config(&config(&Fake::new(OLD, [offer("read")]).command(STUBBORN), ""));
    for command in [&["tools", "list"][..], &["tools", "call", "s__read"], &["check"]] {
        desk.write("pids", "");
        desk.run(command);
        assert_eq!(living(&desk), 0, "{command:?}");
    }
}

#[test]
fn no_process_is_left_after_a_chat() {
    for ending in ["quit", "HUP", "TERM", "reload"] {
        let fake = Fake::new(OLD, [offer("read")]);
        let desk = Desk::with_config(&config(&fake.command(STUBBORN), ""));
        let mut chat = Terminal::open(&desk, &[], (100, 30));
        wait_until("the server", || !fake.seen("tools/list").is_empty());
        assert_eq!(living(&desk), 2);
        match ending {
            "quit" => chat.quit(),
            "reload" => {
                desk.write("countersign.toml", "");
                chat.enter("/reload");
                wait_until("the old server to end", || living(&desk) == 0);
            }
            signal => drop(chat.signal(signal).exit_code()),
        }
        assert_eq!(living(&desk), 0, "{ending}");
    }
}

#[test]
fn a_reload_lets_a_call_under_way_finish() {
    let (release, released) = std::sync::mpsc::channel();
    let released = std::sync::Mutex::new(released);
    let fake = Fake::answering(OLD, move |_| {
        released.lock().unwrap().recv().map_or(Answer::HangUp, |()| text("Paid."))
    });
    let api = MockApi::start([
        Reply::new().call("s__pay", json!({})),
        Reply::say("Over."),
        Reply::say("Again."),
    ]);
    let allow = "[[rules]]\ntool = 's__pay'\naction = 'allow'";
    let desk = Desk::with_config(&config(&fake.url(), allow)).api(api.url());
    let mut chat = Terminal::open(&desk, &[], (100, 30));
    chat.enter("Pay.");
    wait_until("the call", || fake.seen("tools/call").len() == 1);
    chat.enter("/reload");
    wait_until("the new session", || fake.seen("initialize").len() == 2);
    release.send(()).unwrap();
    chat.sees("Over.");
    assert_eq!(api.request(1).results()[0].text, "Paid.");
    assert!(!chat.enter("Hi.").sees("Again.").contains("missing"));
}

/// Signals the binary while a reply is on its way.
fn signalled(signal: &str) -> Desk {
    let gate = Gate::new();
    let api = MockApi::start([Reply::say("Wait.").midway().hold(&gate)]);
    let fake = Fake::new(OLD, [offer("read")]);
    let desk = Desk::with_config(&config(&fake.command(STUBBORN), "")).api(api.url());
    let running = desk.spawn(&["run", "Hello."]);
    api.request(0);
    assert_eq!(living(&desk), 2);
    running.signal(signal);
    running.finish();
    desk
}

#[test]
fn no_process_is_left_after_a_signal() {
    for signal in ["HUP", "TERM", "INT"] {
        assert_eq!(living(&signalled(signal)), 0, "{signal}");
    }
}

#[test]
fn no_process_is_left_soon_after_a_kill() {
    let desk = signalled("KILL");
    wait_until("the server to end", || living(&desk) == 0);
}

#[test]
fn a_call_whose_server_dies_is_unknown_until_a_person_retries_it() {
    for over_http in [false, true] {
        let has_died = AtomicBool::new(false);
        let fake = Fake::answering(OLD, move |_| {
            if has_died.swap(true, Ordering::Relaxed) { text("Paid.") } else { Answer::HangUp }
        });
        let transport = if over_http { fake.url() } else { fake.command("echo Starting >&2") };
        let desk = Desk::with_config(&config(&transport, ""));
        let cause = if over_http { "connection failed" } else { "It last printed: Starting" };
        let id = last_call(&approved(&desk, "s__pay", json!({})).exits(3).says(cause), "unknown");
        desk.run(&["approvals", "list"]).says(&id);
        assert_eq!(fake.seen("tools/call").len(), 1);

        desk.run(&["approvals", "retry", &id]).exits(0).says("Paid.");
        let [first, second] = &fake.seen("tools/call")[..] else { panic!("not two calls") };
        let key = "/params/_meta/countersign~1idempotencyKey";
        assert_eq!(first.pointer(key).unwrap(), second.pointer(key).unwrap());
    }
}

#[test]
fn a_call_is_not_sent_again_after_the_app_is_killed() {
    let fake = Fake::answering(OLD, |_| Answer::Silence);
    let allow = "[[rules]]\ntool = 's__pay'\naction = 'allow'";
    let desk = Desk::with_config(&config(&fake.command(STUBBORN), allow));
    let running = desk.spawn(&["tools", "call", "s__pay", "--json"]);
    wait_until("the call", || fake.seen("tools/call").len() == 1);
    let id = last_call(&running.kill(), "running");
    wait_until("the server to end", || living(&desk) == 0);
    desk.run(&["approvals", "list"]).says(&id).says("unknown");
    desk.run(&["approvals", "resolve", &id, "--happened"]).exits(0);
    assert_eq!(fake.seen("tools/call").len(), 1);
}

#[tokio::test]
async fn a_crash_is_shown_and_the_server_can_be_started_again() {
    let fake = Fake::answering(OLD, |_| text("up"));
    let kit = Kit::ready(&config(&fake.command(""), "")).await;
    let crash = async || {
        fake.crash();
        let stopped = |state| matches!(state, ServerState::Failed(why) if why.contains("stopped"));
        eventually("the crash to show", || stopped(kit.state())).await;
        assert_eq!(kit.names(), ["s__pay", "s__read"]);
    };
    crash().await;
    kit.registry.restart_server("s");
    kit.registry.wait_until_ready().await;
    assert_eq!(kit.state(), ServerState::Ready { tools: 2 });
    crash().await;
    assert_eq!(kit.call("s__pay", json!({})).await.text(), "up");
    assert_eq!(fake.seen("initialize").len(), 3);
}

#[tokio::test]
async fn a_call_to_a_server_that_stays_down_has_failed() {
    let fake = Fake::answering(OLD, |_| text("up"));
    let once = "[ -e broken ] && echo 'No database' >&2 && exit 4";
    let kit = Kit::ready(&config(&fake.command(once), "")).await;
    fs::write(kit.folder.path().join("broken"), "").unwrap();
    fake.crash();
    eventually("the crash to show", || matches!(kit.state(), ServerState::Failed(_))).await;
    kit.call("s__pay", json!({})).await.failed("No database");
    assert_eq!(fake.seen("tools/call").len(), 0);
}

#[test]
fn a_waiting_call_keeps_waiting_while_its_server_is_down() {
    let fake = Fake::answering(OLD, |_| text("Paid."));
    let desk = Desk::with_config(&config(&fake.command("[ -e broken ] && exit 4"), ""));
    let id = last_call(&call(&desk, "s__pay", json!({})), "waiting");
    desk.write("broken", "");
    desk.run(&["approvals", "approve", &id]).says("server s offers no tools");
    fs::remove_file(desk.path("broken")).unwrap();
    desk.run(&["approvals", "approve", &id]).exits(0).says("Paid.");
    assert_eq!(fake.seen("tools/call").len(), 1);
}

#[tokio::test]
async fn an_answer_past_the_limit_costs_one_call() {
    let fake = Fake::answering(OLD, |params| {
        text(&"x".repeat(if params["arguments"]["huge"] == true { 17 << 20 } else { 1 }))
    });
    for transport in [fake.command(""), fake.url()] {
        let kit = Kit::ready(&config(&transport, "")).await;
        kit.call("s__read", json!({ "huge": true })).await.failed("larger than 16 MiB");
        assert_eq!(kit.call("s__read", json!({})).await.text(), "x");
    }
}

#[test]
fn a_server_that_does_not_start_is_named_and_the_turn_goes_on() {
    let api = MockApi::start([Reply::say("Hello.")]);
    let desk = Desk::with_config(
        "[mcp.absent]\ncommand = ['./no-such-server']
         [mcp.broken]\ncommand = ['sh', '-c', 'echo No database >&2; exit 4']
         [mcp.mute]\ncommand = ['sleep', '600']\nstartup_timeout_seconds = 0.2",
    );
    let ran = desk.api(api.url()).run(&["run", "Hi."]).exits(0).says("Hello.");
    ran.says("Could not start ./no-such-server")
        .says("No database")
        .says("startup_timeout_seconds");
}
