//! Programs as tools, the badly behaved ones included.

use std::{fs, process::Command};

use countersign::tools::may_be_alive;
use serde_json::json;

use super::bench::Bench;
use crate::support::{
    desk::eventually,
    desk::{Desk, wait_until},
    outcome::Expect,
};

/// `read` is low-risk and `pay` is high-risk; both run `script`.
fn bench(script: &str, settings: &str) -> Bench {
    let tool = format!("description = 't'\ncommand = ['sh', 'tool.sh']\n{settings}");
    let source = format!("[tools.read]\nrisk = 'low'\n{tool}\n[tools.pay]\n{tool}");
    Bench::with_files(&source, &[("tool.sh", script)])
}

/// Whether the process whose id a script wrote to `file` still runs.
pub fn runs(file: &std::path::Path) -> bool {
    let id = fs::read_to_string(file).unwrap();
    let listing = Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).output().unwrap();
    listing.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

pub fn written(file: &std::path::Path) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.ends_with('\n'))
}

#[tokio::test]
async fn arguments_arrive_as_json_and_nothing_else() {
    let args = json!({"text": "$(touch x); 'a' \"b\"\n返金", "amount": 59.9});
    assert_eq!(bench("cat", "").run("pay", args.clone()).await.json(), args);
}

#[tokio::test]
async fn the_environment_is_clean() {
    let bench =
        Bench::new("[tools.env]\ndescription = 'e'\ncommand = ['env']\nenv = { MODE = 'test' }");
    let context = bench.context();
    let key = format!("COUNTERSIGN_IDEMPOTENCY_KEY={}", context.idempotency_key);
    let text = bench.run_in("env", json!({}), &context).await.text();
    let basic =
        |line: &&str| ["PATH=", "HOME=", "LANG", "LC_"].iter().any(|name| line.starts_with(name));
    let mut others: Vec<_> = text.lines().filter(|line| !basic(line)).collect();
    others.sort_unstable();
    assert_eq!(others, ["COUNTERSIGN_APPROVER=tester", &key, "MODE=test"]);
}

#[tokio::test]
async fn only_a_declared_exit_or_no_start_is_a_failure() {
    let run = async |script, tool| bench(script, "refusal_exits = [3]").run(tool, json!({})).await;
    run("echo too much >&2; exit 3", "pay").await.failed("too much");
    run("echo oops; exit 1", "pay").await.unknown("exit status 1.\noops");
    run("kill -9 $$", "pay").await.unknown("SIGKILL");
    run("exit 1", "read").await.failed("exit status 1");
    assert_eq!(run("true", "pay").await.text(), "(no output)");

    assert_eq!(bench("", "").registry.run_diagnostics().await, []);
    for (program, remedy) in [("no-such-program", "Install it"), ("./plain", "executable")] {
        let source = format!("[tools.pay]\ndescription = 'p'\ncommand = ['{program}']");
        let bench = Bench::with_files(&source, &[("plain", "")]);
        assert!(bench.registry.run_diagnostics().await[0].1.as_ref().unwrap_err().contains(remedy));
        let context = bench.context();
        bench.run_in("pay", json!({}), &context).await.failed(remedy);
        eventually("the marker is released", || !may_be_alive(&context.marker)).await;
    }
}

#[tokio::test]
async fn a_call_that_cannot_leave_its_marker_or_was_cancelled_does_not_start() {
    let bench = bench("touch ran", "");
    let mut context = bench.context();
    context.marker = bench.path("no folder/marker");
    bench.run_in("pay", json!({}), &context).await.failed("Could not write");
    let context = bench.context();
    context.cancel.cancel();
    bench.run_in("pay", json!({}), &context).await.failed("before it started");
    assert!(!bench.path("ran").exists());
}

#[tokio::test]
async fn a_time_out_is_unknown_only_for_high_risk() {
    let bench = bench("sleep 100", "timeout_seconds = 0.2");
    bench.run("pay", json!({})).await.unknown("Timed out after 0.2 s");
    bench.run("read", json!({})).await.failed("Timed out after 0.2 s");
}

#[tokio::test]
async fn a_cancel_ends_the_whole_family_and_then_the_marker() {
    // The refusal on the way out proves nothing, and the grandchild ignores being asked.
    let script =
        "trap 'exit 3' TERM; sh -c 'trap \"\" TERM; echo $$ > child; exec sleep 100' & wait";
    let bench = bench(script, "refusal_exits = [3]");
    let context = bench.context();
    let (outcome, ()) = tokio::join!(bench.run_in("pay", json!({}), &context), async {
        eventually("it has started", || written(&bench.path("child"))).await;
        assert!(may_be_alive(&context.marker));
        bench.run_in("pay", json!({}), &context).await.unknown("earlier attempt");
        context.cancel.cancel();
    });
    outcome.unknown("Cancelled");
    eventually("the marker is released", || !may_be_alive(&context.marker)).await;
    assert!(!runs(&bench.path("child")) && !context.marker.exists());
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_cancel_reaches_descendants_in_other_groups_and_sessions() {
    for wrapper in ["timeout 100", "setsid --wait", "setsid --wait setsid --wait"] {
        let script = format!("{wrapper} sh -c 'trap \"\" TERM; echo $$ > child; exec sleep 100'");
        let bench = bench(&script, "");
        let context = bench.context();
        let (outcome, ()) = tokio::join!(bench.run_in("pay", json!({}), &context), async {
            eventually("it has started", || written(&bench.path("child"))).await;
            context.cancel.cancel();
        });
        outcome.unknown("Cancelled");
        eventually(wrapper, || !runs(&bench.path("child"))).await;
    }
}

#[tokio::test]
async fn dropping_a_call_ends_its_processes() {
    let bench = bench("sleep 100 & echo $! > child; wait", "");
    let child = bench.path("child");
    tokio::select! {
        outcome = bench.run("pay", json!({})) => panic!("{outcome:?}"),
        () = eventually("it has started", || written(&child)) => {}
    }
    eventually("the child is gone", || !runs(&child)).await;
}

#[test]
fn a_signal_to_the_app_leaves_no_process_behind() {
    let tool = "description = 't'\ntimeout_seconds = 600\ncommand = ['sh', '-c', \
        'trap \"\" TERM; sleep 600 & echo $! > child; wait']";
    let config = format!(
        "[tools.read]\nrisk = 'low'\n{tool}\n[tools.pay]\n{tool}\n\
         [[rules]]\ntool = 'pay'\naction = 'allow'"
    );
    for (tool, signal) in
        [("read", "KILL"), ("read", "TERM"), ("pay", "INT"), ("pay", "TERM"), ("pay", "HUP")]
    {
        let desk = Desk::with_config(&config);
        let app = desk.spawn(&["tools", "call", tool]);
        wait_until("it to start", || written(&desk.path("child")));
        app.signal(signal);
        app.finish();
        wait_until(&format!("{tool} to end after {signal}"), || !runs(&desk.path("child")));
    }
}

#[tokio::test]
async fn a_grandchild_that_holds_the_pipe_delays_nothing_and_is_ended() {
    let bench = bench("sleep 100 & echo $! > child; echo paid", "");
    let text = bench.run("pay", json!({})).await.text();
    assert!(text.starts_with("paid\n") && text.contains("left processes"), "{text}");
    eventually("the child is gone", || !runs(&bench.path("child"))).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_has_left_its_session_and_its_parent_is_ended() {
    let daemon = "(setsid sh -c 'echo $$ > child; exec sleep 100' > /dev/null 2>&1 &)";
    let bench =
        bench(&format!("{daemon}; until test -s child; do sleep 0.02; done; echo paid"), "");
    assert!(bench.run("pay", json!({})).await.text().contains("left processes"));
    eventually("the daemon is gone", || !runs(&bench.path("child"))).await;
}

#[tokio::test]
async fn large_input_need_not_be_read_and_noise_blocks_nothing() {
    let args = json!({"text": "x".repeat(1 << 20)});
    let bench = bench("yes noise | head -c 10000000 >&2; echo fine", "");
    assert_eq!(bench.run("pay", args).await.text(), "fine");
}

#[tokio::test]
async fn a_flood_stops_a_lookup_but_not_a_payment() {
    let text = bench("yes", "").run("read", json!({})).await.text();
    assert!(text.starts_with("y\ny\n") && text.contains("was stopped") && text.len() < 200_000);

    let bench = bench("yes | head -c 40000000; touch paid", "timeout_seconds = 120");
    assert!(bench.run("pay", json!({})).await.text().contains("discarded"));
    assert!(bench.path("paid").exists());
}

#[tokio::test]
async fn bytes_that_are_not_utf8_are_marked() {
    let text = bench(r"printf 'caf\351 ok'", "").run("pay", json!({})).await.text();
    assert!(text.starts_with("caf\u{fffd} ok\n") && text.contains("not valid UTF-8"), "{text}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_marker_is_not_fooled_by_a_restart_or_a_reused_id() {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let mut other = Command::new("setsid").args(["sleep", "100"]).spawn().unwrap();
    let id = other.id();
    let field =
        |stat: &str, at| stat.rsplit_once(") ").unwrap().1.split(' ').nth(at).unwrap().to_owned();
    let theirs = |at| field(&fs::read_to_string(format!("/proc/{id}/stat")).unwrap(), at);
    wait_until("it has a session", || theirs(3) != field(&stat, 3));

    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("marker");
    let alive = |boot: &str, birth: &str| {
        fs::write(&marker, format!("{}\n{id}\n{birth}\n", boot.trim())).unwrap();
        may_be_alive(&marker)
    };
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let seen =
        [alive(&boot, &theirs(19)), alive("an earlier boot", &theirs(19)), alive(&boot, "1")];
    other.kill().unwrap();
    other.wait().unwrap();
    assert_eq!(seen, [true, false, false]);
}

#[tokio::test]
async fn error_in_the_output_of_a_successful_exit_is_unknown() {
    let bench = bench(r#"echo '{"success": false}'"#, "");
    bench.run("pay", json!({})).await.unknown("`success` reports an error");
    assert_eq!(bench.run("read", json!({})).await.json()["success"], false);
}

#[test]
fn program_reads_its_complete_input_after_the_app_is_killed() {
    let config = "[tools.pay]\ndescription = 'p'\ninput_schema.properties.note.type = 'string'\n\
        command = ['sh', 'pay.sh']\n[[rules]]\ntool = 'pay'\naction = 'allow'\nreason = 'test'";
    let script =
        "echo > started; until [ -e killed ]; do sleep 0.05; done; cat > input; echo > ended";
    let desk = Desk::with_config(config).file("pay.sh", script);
    // It is larger than a pipe's buffer.
    let args = json!({ "note": "word ".repeat(20_000) }).to_string();
    let running = desk.spawn(&["tools", "call", "pay", "--args", &args]);
    wait_until("the program to start", || written(&desk.path("started")));
    running.kill();
    desk.write("killed", "");
    wait_until("the program to end", || written(&desk.path("ended")));
    assert!(desk.read("input") == args + "\n", "the input is incomplete");
}
