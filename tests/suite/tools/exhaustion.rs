//! Calls that start while the process has no free file descriptor.

use std::{env, fs, iter::from_fn, pin::pin, process::Command, time::Duration};

use countersign::tools::Outcome;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::time::timeout;

use super::bench::Bench;
use crate::{
    remote::{
        fake::{Fake, NEW, offer},
        web::Web,
    },
    support::outcome::Expect,
};

const CHILD_VARIABLE: &str = "COUNTERSIGN_TEST_CHILD";
const MAX_FREE_COUNT: usize = 9;

/// The limit applies to a whole process, so each test runs again in one of its own. Returns
/// whether this is that process.
fn enter_limited_process(test_name: &str) -> bool {
    if env::var_os(CHILD_VARIABLE).is_none() {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", &format!("tools::exhaustion::{test_name}")]);
        let output = child.env(CHILD_VARIABLE, "1").output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(stdout.contains("1 passed"), "{stdout}");
        return false;
    }
    setrlimit(Resource::Nofile, Rlimit { current: Some(96), ..getrlimit(Resource::Nofile) })
        .unwrap();
    true
}

/// Starts a call with only `free_count` file descriptors available, and then frees the others.
async fn run_while_exhausted(bench: &Bench, tool: &str, free_count: usize) -> Outcome {
    let mut files: Vec<_> = from_fn(|| fs::File::open("/dev/null").ok()).collect();
    files.truncate(files.len() - free_count);
    let mut call = pin!(bench.run(tool, json!({})));
    let early_outcome = timeout(Duration::from_millis(30), &mut call).await.ok();
    drop(files);
    match early_outcome {
        Some(outcome) => outcome,
        None => call.await,
    }
}

#[tokio::test]
async fn call_waits_for_file_descriptors_and_runs_once() {
    if !enter_limited_process("call_waits_for_file_descriptors_and_runs_once") {
        return;
    }
    let web = Web::ok();
    let config = format!(
        "[databases.d]\nurl = 'sqlite:d.db'\nseed = 'seed.sql'\n[tools]\n\
         program = {{ description = 't', command = ['sh', '-c', 'cat >> ledger'] }}\n\
         sql = {{ description = 't', sql = {{ database = 'd', query = 'insert into t values (1) returning rowid' }} }}\n\
         http = {{ description = 't', http = {{ method = 'POST', url = '{}' }} }}",
        web.url
    );
    // Each count makes another step of the start fail.
    for free_count in 0..=MAX_FREE_COUNT {
        let bench = Bench::with_files(&config, &[("seed.sql", "create table t (a)")]);
        for tool in ["program", "sql", "http"] {
            let text = run_while_exhausted(&bench, tool, free_count).await.text();
            assert!(tool != "sql" || text == r#"[{"rowid":1}]"#, "{text}");
        }
        assert_eq!(fs::read_to_string(bench.path("ledger")).unwrap(), "{}\n");
        assert_eq!(web.seen().len(), free_count + 1);
    }
}

#[tokio::test]
async fn mcp_call_waits_for_file_descriptors() {
    if !enter_limited_process("mcp_call_waits_for_file_descriptors") {
        return;
    }
    let fake = Fake::new(NEW, [offer("pay")]);
    for transport in [fake.url(), fake.command("")] {
        let bench = Bench::new(&format!("[mcp.shop]\n{transport}"));
        bench.registry.wait_until_ready().await;
        let tool = bench.registry.get_catalogue().tools()[0].name.clone();
        assert_eq!(run_while_exhausted(&bench, &tool, 0).await.text(), "pay");
        // The next call has to start the server again.
        bench.registry.shutdown_when_idle();
        assert_eq!(run_while_exhausted(&bench, &tool, 0).await.text(), "pay");
    }
    assert_eq!(fake.seen("tools/call").len(), 4);
}
